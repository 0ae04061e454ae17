"""An application is scanned as its tests would set it up, and a failed import names a cure that works."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.buggy.scan import scan
from bugs_buddy.sandbox.packages import installed


def found(report):
    return {each.function: each.inputs for each in report.findings}


def install(root, *packages):
    folder = installed(packages, sys.executable, sysconfig.get_config_var("EXT_SUFFIX"))
    venv.create(root / "env", symlinks=True)
    Path(sysconfig.get_path("purelib", vars={"base": root / "env"}), "package.pth").write_text(str(folder))


async def test_variables_paths_and_fixtures_come_from_the_conftest(project):
    files = {
        "tests/conftest.py": """
            import os, sys, pytest
            sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "shared"))
            sys.path.append("backend")
            os.environ["PARTS"] = "3"

            @pytest.fixture(autouse=True)
            def started():
                from app import main
                main.rates = {}
                yield
                main.rates = None
        """,
        "shared/units.py": "CENTS = 100",
        "backend/app/main.py": """
            import logging, os, pathlib, units
            (logs := pathlib.Path(__file__).parent / "logs").mkdir()
            logging.basicConfig(filename=logs / "app.log")
            PARTS, rates = int(os.environ["PARTS"]), None
            def share(n: int) -> float: return units.CENTS / (n - PARTS)
            def rate(flag: bool) -> int: return rates.get(flag, 1)
        """,
        "backend/app/web.py": "name = 'web'\nfrom app.views import home",
        "backend/app/views.py": "from app.web import name\ndef home(flag: bool) -> str: return name",
        "backend/app/mail.py": "import os\nPORT = os.environ['SMTP_PORT']\ndef port() -> int: return int(PORT)",
    }
    async with project(files) as debugger:
        report = await scan(parts_of(debugger).project)
    assert (found(report), report.counts.scanned, report.doubts) == ({"share": {"n": "3"}}, 3, [])
    (error,) = report.errors
    assert "KeyError: 'SMTP_PORT' (backend/app/mail.py:2)" in error.message and "sandbox.environment" in error.message

    async with project({".debugger.yaml": "sandbox: {environment: {SMTP_PORT: 25}}"}) as debugger:
        assert (await scan(parts_of(debugger).project, "backend/app/mail.py")).counts.scanned == 1


@pytest.mark.slow
async def test_django_is_started_on_a_database_that_is_empty_for_each_call(project, tmp_path):
    install(tmp_path, "django==5.2.*")
    files = {
        "server/manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'config')",
        "server/config.py": """
            INSTALLED_APPS = ["lending"]
            DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "loans"}}
        """,
        "server/lending/__init__.py": "",
        "server/lending/migrations/0001_initial.py": "def forwards(apps, editor): pass",
        "server/lending/models.py": """
            from django.db import models
            class Loan(models.Model):
                days = models.IntegerField(unique=True)
                parts = models.PositiveIntegerField(choices=[(1, "One"), (2, "Two")])
                reader = models.CharField(max_length=9)
                def share(self) -> tuple[float, str]: return 1 / self.parts / (self.parts - 2), self.reader[0]
            def lend(flag: bool) -> int: return Loan.objects.create(days=flag, parts=1).pk
            def mean_days() -> float: return sum(each.days for each in Loan.objects.all()) / Loan.objects.count()
        """,
    }
    async with project(files) as debugger:
        report = await scan(opened := parts_of(debugger).project)
        assert ([*found(report)], report.counts.scanned, report.doubts) == (["Loan.share", "mean_days"], 3, [])
        assert "parts=2" in report.findings[0].call

        (tmp_path / "server/config.py").write_text("INSTALLED_APPS = ['lending', 'taggit']")
        assert "No module named 'taggit'. Install it" in (await scan(opened)).errors[0].message


@pytest.mark.slow
async def test_flask_gets_a_request_and_sqlalchemy_a_database(project, tmp_path):
    install(tmp_path, "flask==3.*", "sqlalchemy==2.*")
    shop = """
        import flask
        def create_app():  # buggy: ignore
            (app := flask.Flask(__name__)).config["PARTS"] = 1
            return app
        def share(flag: bool) -> float: return len(flask.request.path) / (flask.current_app.config["PARTS"] - flag)
    """
    conftest = """
        import pytest, shop
        @pytest.fixture
        def app():
            (app := shop.create_app()).config["PARTS"] = 0
            return app
    """
    stock = """
        from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
        class Base(DeclarativeBase): pass
        class Item(Base):
            __tablename__ = "items"
            id: Mapped[int] = mapped_column(primary_key=True)
        def each(session: Session) -> float: return 100 / session.query(Item).count()
    """
    async with project({"shop.py": shop, "stock.py": stock}) as debugger:
        findings = found(await scan(parts_of(debugger).project))
        assert findings["share"] == {"flag": "True"} and "sqlite://" in findings["each"]["session"]
        project({"tests/conftest.py": conftest})
        assert found(await scan(parts_of(debugger).project, "shop.py")) == {"share": {"flag": "False"}}
