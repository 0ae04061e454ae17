"""Reads a list of projects for `tasks build --catalogue`: the bundled one, or a user's."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bugs_buddy.core.errors import BadInputError, did_you_mean, explain, quoted
from bugs_buddy.core.models import Split
from bugs_buddy.factory.projects.fetching import is_url
from bugs_buddy.factory.projects.metadata import normalised

BUNDLED = Path(__file__).with_name("catalogue.json")
_SHAPE = 'A catalogue is a JSON list in UTF-8, such as [{"source": "pypi:semver==3.2.2", "split": "test"}].'


class Project(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    source: str = Field(min_length=1)
    sha256: str | None = None
    """The hash of a release's source archive."""
    licence: str = ""
    split: Split | None = None
    limit: int | None = Field(default=None, ge=1)
    """The most tasks to make from it, so that one large project does not fill the pack."""
    tests: list[str] = []
    with_packages: list[str] = Field(default=[], alias="with")
    """More packages for its tests, as `--with` gives them."""
    subsets: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        return {"source": given} if isinstance(given, str) else given

    @property
    def name(self) -> str:
        """A release's name, normalised and with no version."""
        return normalised(self.source.removeprefix("pypi:").partition("==")[0])

    def beside(self, folder: Path) -> Self:
        """A relative path counts from the catalogue, so that the two can be moved together."""
        if self.source.startswith("pypi:") or is_url(self.source):
            return self
        return self.model_copy(update={"source": str(folder / os.path.expanduser(self.source))})


def catalogue(files: Sequence[Path] = (), subset: str | None = None) -> list[Project]:
    projects = [each for file in files or [BUNDLED] for each in _read(file)]
    names = sorted({name for each in projects for name in each.subsets})
    if subset is not None and subset not in names:
        offered = f"There are: {', '.join(names)}." if names else "No project in it has `subsets`."
        raise BadInputError(f"The catalogue has no subset {quoted(subset)}. {did_you_mean(subset, names, offered)}")
    return [each for each in projects if subset is None or subset in each.subsets]


def _read(file: Path) -> list[Project]:
    try:
        entries = json.loads(file.read_bytes())
    except OSError as error:
        raise BadInputError(f"The catalogue {file} cannot be read: {error.strerror}. {_SHAPE}") from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"The catalogue {file} is not JSON: {error}. {_SHAPE}") from None
    if not isinstance(entries, list) or not entries:
        raise BadInputError(f"The catalogue {file} lists no project. {_SHAPE}")
    projects = []
    for number, entry in enumerate(entries, 1):
        try:
            projects.append(Project.model_validate(entry).beside(file.parent))
        except ValidationError as error:
            raise BadInputError(f"Project {number} in {file} is not valid. {explain(error, 'field')}") from None
    return projects
