"""Reads the project's own prompts, from the file that the setting `model.prompts` names."""

from __future__ import annotations

from pathlib import Path

from bugs_buddy.buggy.project.settings import ModelSettings, yaml_document
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.llm.prompts import Prompts


def read_prompts(root: Path, settings: ModelSettings) -> Prompts:
    if not settings.prompts:
        return Prompts()
    if not (file := root / settings.prompts).is_file():
        raise BadInputError(
            f"The setting `model.prompts` is {quoted(settings.prompts)}, and there is no such file. "
            "Give its path from the project's folder."
        )
    return Prompts.of(yaml_document(file), file.name)
