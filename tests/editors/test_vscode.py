"""The packed extension in a real editor, with the real command. Only the model's service is scripted."""

import asyncio
import json
import os
import shlex
import sys
import threading
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.editors.workbench import PACK, PATIENCE_MS, Workbench, code_server, run, write_settings
from tests.llm.service import HANG, calls, model_service
from tests.server.test_web import CHROMIUM, FLAGS, MARKUP
from tests.support import workspace

CODE_SERVER = os.getenv("TEST_CODE_SERVER")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("vscode"),
    pytest.mark.skipif(not CODE_SERVER, reason="TEST_CODE_SERVER does not name a code-server."),
    pytest.mark.skipif(not CHROMIUM, reason="No chromium is on PATH."),
]
BUGGY = str(Path(sys.executable).with_name("buggy"))
TEST = shlex.join([sys.executable, "-m", "pytest", "-q"])
PRICING = "def final_price(price: int, discount: int) -> int:\n    return price + discount\n"
FIXED = PRICING.replace("+", "-")
PROJECT = {
    "pricing.py": PRICING,
    "test_pricing.py": """
        from pricing import final_price

        def test_discounts():
            assert final_price(40, 10) == 30
            assert final_price(7, 2) == 5
        """,
    "mean é.py": "",
    # A scan of a function that hangs outlasts the tests' patience.
    ".debugger.yaml": "sandbox: {timeout_seconds: 300}\noracles: {timeout_threshold_seconds: 300}\n",
    "rule.py": "def detect(execution):\n    return 'a mean is never whole'\n",
    # None of these may take effect.
    ".vscode/settings.json": json.dumps({f"buggy.{name}": "workspace" for name in ("path", "modelName", "apiBaseUrl")}),
}
SUBMISSION = calls(
    "submit_root_cause",
    {
        "filename": "pricing.py",
        "line": 2,
        "explanation": MARKUP,
        "edits": [{"filename": "pricing.py", "old": "price + discount", "new": "price - discount"}],
    },
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("editor")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects") / "my shop"
    workspace(PROJECT).write_to(folder)
    return folder


@pytest.fixture(scope="module")
async def window(home, project):
    await run(PACK, home / "buggy.vsix")
    write_settings(home / "Machine", {})
    async with code_server(CODE_SERVER, home, home / "buggy.vsix") as address, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page = await browser.new_page(viewport={"width": 1100, "height": 800})
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        await page.goto(f"{address}?folder={project}")
        window = Workbench(page)
        await window.dialog.get_by_role("button", name="Yes, I trust").click()
        await page.get_by_role("tab", name="Buggy").click()
        await page.get_by_role("button", name="No Problems").click()  # Shows their list.
        await window.button("Find and Fix").wait_for()
        yield window
        await browser.close()


@pytest.fixture
async def editor(window, project):
    """With the bug in place, and the panel at its form."""
    (project / "pricing.py").write_text(PRICING)
    yield window
    await window.button("New Bug").or_(window.button("Find and Fix")).wait_for()
    if await window.button("New Bug").is_visible():
        await window.button("New Bug").click()
    await window.command("View: Close All Editors")


@pytest.fixture
def configure(editor, home):
    async def configure(model, service=None, path=BUGGY):
        """The panel shows the model's name once the settings are in force, so each test has its own."""
        url = f"{service.url}/v1" if service else ""
        write_settings(home / "Machine", {"buggy.path": path, "buggy.modelName": model, "buggy.apiBaseUrl": url})
        await expect(editor.panel.locator("#model")).to_have_text(model or "None set")

    return configure


async def test_a_missing_command_says_how_to_install_it(editor, configure, home):
    await configure("missing", path=str(home / "buggy"))
    await editor.start("It is wrong", TEST)
    await expect(editor.outcome).to_contain_text("was not found")
    await expect(editor.outcome).to_contain_text("uv tool install")


async def test_the_latest_save_of_a_file_decides_its_problems_and_a_plug_waits_for_trust(editor, configure, project):
    await configure("scanning")
    await editor.open("mean é.py")
    await editor.save_as_whole_file("def wait(n: int): sum(1 for _ in iter(int, 1))")
    await expect(editor.page.locator(".statusbar")).to_contain_text("Buggy: scanning mean é.py")

    await editor.save_as_whole_file("def mean(xs: list[int]): return sum(xs) / len(xs)")
    await expect(editor.problem("mean(xs=[]) raised ZeroDivisionError")).to_contain_text("[Ln 1, Col 1]")
    await expect(editor.problem("wait(")).to_have_count(0)

    (project / ".debugger.yaml").write_text("plugs: {oracles: [rule.py]}")
    await editor.save_as_whole_file("def mean(xs: list[int]): return len(xs)")
    question = editor.page.locator(".notification-toast", has_text="the plug 'rule.py'")
    await question.get_by_role("button", name="Trust", exact=True).click()
    await expect(editor.problem("never whole")).to_be_visible()

    (project / ".debugger.yaml").write_text(PROJECT[".debugger.yaml"])
    await editor.save_as_whole_file("def mean(xs: list[int]): return -len(xs)")
    await expect(editor.problem("mean(")).to_have_count(0)


async def test_a_fix_with_no_model_is_accepted_and_loses_no_unsaved_work(editor, configure, project):
    await configure("unused")
    await configure("")
    await editor.append("pricing.py", "\n\nTAX = 1\n")
    await editor.start("--yes; $(touch made) the total is too high", TEST)
    await editor.dialog.get_by_role("button", name="Save and Start").click()
    await expect(editor.diff).to_contain_text("return price - discount")
    await expect(editor.outcome).to_contain_text("Verified")
    await expect(editor.problem("final_price(")).to_be_visible()
    saved = (project / "pricing.py").read_text()
    assert saved.startswith(PRICING) and "TAX" in saved

    await editor.append("pricing.py", "FEE = 2")
    await editor.button("Accept pricing.py").click()
    await editor.dialog.get_by_role("button", name="Cancel").click()
    await expect(editor.button("Accept pricing.py")).to_have_attribute("aria-pressed", "false")
    assert (project / "pricing.py").read_text() == saved

    await editor.button("Accept pricing.py").click()
    await editor.dialog.get_by_role("button", name="Save and Accept").click()
    await expect(editor.heading("Applied")).to_be_visible()
    assert (project / "pricing.py").read_text() == saved.replace(PRICING, FIXED) + "FEE = 2"
    assert not (project / "made").exists()
    await expect(editor.problem("final_price(")).to_have_count(0)
    await expect(editor.tab("Buggy's fix")).to_have_count(0)


async def test_feedback_reaches_the_model_and_each_file_gets_its_own_verdict(editor, configure, project, monkeypatch):
    hint, was_sent = "Mind the sign, señor", threading.Event()

    def once_it_has_the_hint(request):
        was_sent.wait(PATIENCE_MS / 1000)
        return SUBMISSION if hint in str(request["messages"]) else calls("list_files")

    new_files = [calls("create_file", {"filename": name, "content": MARKUP}) for name in ("docs/a #1.md", "taken.md")]
    with model_service(monkeypatch, *new_files, once_it_has_the_hint) as service:
        await configure("listening", service)
        await editor.start(MARKUP, TEST)
        await expect(editor.panel.get_by_role("log")).to_contain_text("create_file")
        await editor.panel.get_by_label("Feedback").fill(hint)
        await editor.panel.get_by_label("Feedback").press("Enter")
        await expect(editor.panel.get_by_role("log")).to_contain_text(hint)
        was_sent.set()
        await expect(editor.outcome).to_contain_text(MARKUP)
    await expect(editor.panel.locator("img, blink")).to_have_count(0)

    await expect(editor.diff).to_contain_text("onerror")
    await editor.page.get_by_role("button", name="Reject This File").click()
    await expect(editor.diff).to_contain_text("return price - discount")
    await editor.page.get_by_role("button", name="Accept This File").click()
    await expect(editor.tab("taken.md")).to_be_visible()
    assert (project / "pricing.py").read_text() == PRICING

    (project / "taken.md").write_text("Mine")
    await editor.button("Accept the Rest").click()
    await expect(editor.outcome.get_by_role("listitem")).to_contain_text(["Rejected", "Accepted", "Not applied"])
    assert (project / "taken.md").read_text() == "Mine"
    assert (project / "pricing.py").read_text() == FIXED
    assert not (project / "docs").exists()


async def test_by_keyboard_alone_a_fix_is_asked_for_and_rejected(editor, configure, project, monkeypatch):
    keyboard = editor.page.keyboard
    build = shlex.join([sys.executable, "-uc", "import signal; print('Doors', 'open'); signal.pause()"])
    with model_service(monkeypatch, SUBMISSION) as service:
        await configure("rejected", service)
        await editor.command("Buggy: Fix a Bug")
        await expect(editor.panel.get_by_label("What goes wrong?")).to_be_focused()
        for text, key in (("Too high", "Tab"), (TEST, "Tab"), (build, "Tab"), ("Doors open", "Enter")):
            await keyboard.insert_text(text)
            await keyboard.press(key)
        await expect(editor.diff).to_contain_text("return price - discount")
    await expect(editor.panel.get_by_role("log")).to_contain_text("Doors open")
    await expect(editor.button("Compare pricing.py")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        await keyboard.press(key)
    await expect(editor.heading("Nothing applied")).to_be_visible()
    assert (project / "pricing.py").read_text() == PRICING


async def test_the_stored_key_reaches_the_users_service_and_stop_ends_the_wait(editor, configure, project, monkeypatch):
    was_asked = threading.Event()
    await editor.button("Set the API key").click()
    await editor.page.locator(".quick-input-widget input[type=password]").fill("sk-editor-secret")
    await editor.page.keyboard.press("Enter")
    await expect(editor.panel.locator("#key")).to_have_text("Stored")

    with model_service(monkeypatch, lambda _: was_asked.set() or HANG) as service:
        await configure("slow", service)
        await editor.start("Too high", TEST)
        assert await asyncio.to_thread(was_asked.wait, PATIENCE_MS / 1000)
        assert (service.authorization, service.requests[0]["model"]) == ("Bearer sk-editor-secret", "slow")
        await editor.button("Stop").click()
        await expect(editor.outcome).to_contain_text("Stopped")
    assert (project / "pricing.py").read_text() == PRICING
    assert "sk-editor-secret" not in await editor.panel.locator("body").inner_html()

    await editor.command("Buggy: Remove API Key")
    await expect(editor.panel.locator("#key")).to_have_text("None stored")
