"""How long `buggy analyze` takes on 100,000 lines, and in how much memory.

Run: python benchmarks/indexing.py [FOLDER ...]

The projects are generated, in both languages. A FOLDER of real code is copied and measured too.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import measure
from sizes import sized

LINES, UNITS_A_FILE, FILES_A_PACKAGE = sized(100_000, tiny=600), 10, sized(20, tiny=2)
BUGGY = str(Path(sys.executable).with_name("buggy"))
PYTHON = '''
class Account{n}:
    """Holds a balance."""

    def __init__(self, owner: str, balance: int = 0) -> None:
        self.owner = owner.strip()
        self.balance = balance

    def deposit(self, amount: int) -> int:
        if amount <= 0:
            raise ValueError(f"{{amount}} is not positive")
        self.balance += amount
        return self.balance


def opened{n}(names: list[str]) -> list[Account{n}]:
    return [Account{n}(name) for name in names if name]


def total{n}(names: list[str], amount: int) -> int:
    result = total{previous}(names[1:], amount) if len(names) > 1 else 0
    for account in opened{n}(names):
        result += account.deposit(amount)
    return max(result, 0)

'''
TYPESCRIPT = """
/** Holds a balance. */
export class Account{n} {{
  constructor(private owner: string, private balance = 0) {{}}

  deposit(amount: number): number {{
    if (amount <= 0) {{
      throw new RangeError(`${{amount}} is not positive`)
    }}
    this.balance += amount
    return this.balance
  }}
}}

export const opened{n} = (names: string[]): Account{n}[] =>
  names.filter(Boolean).map((name) => new Account{n}(name))

export function total{n}(names: string[], amount: number): number {{
  let result = names.length > 1 ? total{previous}(names.slice(1), amount) : 0
  for (const account of opened{n}(names)) {{
    result += account.deposit(amount)
  }}
  return Math.max(result, 0)
}}

"""
LANGUAGES: dict[str, tuple[str, str, Callable[[str, int], str]]] = {
    "Python": (".py", PYTHON, lambda module, n: f"from {module.replace('/', '.')} import total{n}\n"),
    "TypeScript": (".ts", TYPESCRIPT, lambda module, n: f"import {{ total{n} }} from '../{module}'\n"),
}


def generate(folder: Path, language: str, units_a_file: int) -> list[Path]:
    """Each file imports from the first of its package, and that from the first of the project."""
    suffix, unit, importing = LANGUAGES[language]
    files, units = [], LINES // unit.count("\n")

    def module(at: int) -> str:
        return f"package{at // FILES_A_PACKAGE}/module{at}"

    for at, first in enumerate(range(0, units, units_a_file)):
        other = at - at % FILES_A_PACKAGE if at % FILES_A_PACKAGE else 0
        numbers = range(first, min(first + units_a_file, units))
        body = [unit.format(n=n, previous=n - 1 if n > first else other * units_a_file) for n in numbers]
        files.append(folder / (module(at) + suffix))
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_text(importing(module(other), other * units_a_file) * bool(at) + "".join(body))
    for name, text in (
        {"pyproject.toml": ""} if suffix == ".py" else {"package.json": "{}", "tsconfig.json": "{}"}
    ).items():
        (folder / name).write_text(text)
    return files


def show(label: str, folder: Path, target: Path) -> None:
    measured = measure([BUGGY, "analyze", str(target), "--json"], folder, every=0.2)
    found = measured.report
    size = (
        f"{found['lines']:,} lines, {found['unchanged']} of {len(found['files'])} files kept, "
        if "lines" in found
        else ""
    )
    figures = f"{measured.seconds:5.1f} s {measured.megabytes:4.0f} MB"
    print(f"{label:<42} {figures}  {size}{len(found['edges']):,} calls by {found['resolved_by']}", *found["notes"])


def show_project(name: str, folder: Path, one: Path) -> None:
    show(f"{name}: one file of the project", folder, one)
    shutil.rmtree(folder / ".debugger")
    show(f"{name}: the folder", folder, folder)
    show(f"{name}: again", folder, folder)
    one.write_bytes(one.read_bytes() + b"\n")
    show(f"{name}: after an edit to one file", folder, folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for language in list(LANGUAGES)[: sized(len(LANGUAGES), tiny=1)]:
            folder, huge = Path(scratch, language), Path(scratch, f"huge {language}")
            show_project(language, folder, generate(folder, language, UNITS_A_FILE)[-FILES_A_PACKAGE])
            show(f"{language}: one file of {LINES:,} lines", huge, generate(huge, language, LINES)[0])
        for given in map(Path, sys.argv[1:]):
            folder = Path(scratch, f"copy of {given.name}")
            shutil.copytree(given, folder / given.name)
            (folder / "pyproject.toml").touch()
            files = sorted(each for each in folder.rglob("*") if each.suffix in (".py", ".ts", ".js"))
            show_project(given.name, folder, files[len(files) // 2])


if __name__ == "__main__":
    main()
