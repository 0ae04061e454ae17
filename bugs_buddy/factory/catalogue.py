"""The projects that `tasks build --catalogue` builds. Only their names, versions and hashes are kept here."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from bugs_buddy.models import Split


class Release(BaseModel):
    name: str
    version: str
    licence: str
    split: Split
    sha256: str
    """Of its source archive."""

    @property
    def source(self) -> str:
        return f"pypi:{self.name}=={self.version}"


def catalogue() -> list[Release]:
    return TypeAdapter(list[Release]).validate_json(Path(__file__).with_name("catalogue.json").read_bytes())
