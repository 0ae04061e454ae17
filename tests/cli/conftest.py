import io
import json
import signal
import sys
from typing import NamedTuple

import pytest

from bugs_buddy.cli.main import main


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `bugs-buddy` in this process, which saves a second of imports each time."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def cli(*arguments, typed=""):
        monkeypatch.setattr(sys, "argv", ["bugs-buddy", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code, *capsys.readouterr())

    yield cli
    for number, handler in handlers.items():
        signal.signal(number, handler)
