"""Lets a project replace the default prompts. Its prompts are only text: nothing in them is run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted

_PLACEHOLDERS = {
    "agent": (),
    "agent_task": ("description", "files", "reproduction"),
    "agent_reproduce": (),
    "pattern_scanner": (),
    "risk_correlator": (),
    "prevention_advisor": (),
}
"""The placeholders that each prompt may use, besides `default`."""
_PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")


@dataclass(frozen=True)
class Prompts:
    overrides: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, document: Mapping[Any, Any], file_name: str) -> Prompts:
        if str(document.get("version")) not in ("1", "1.0"):
            raise BadInputError(f'{file_name} must have the line `version: "1.0"`. Add it at the top.')
        overrides = {str(key): text for key, text in document.items() if key != "version"}
        for key, text in overrides.items():
            if key not in _PLACEHOLDERS:
                hint = did_you_mean(key, _PLACEHOLDERS, f"The prompts are: {', '.join(_PLACEHOLDERS)}.")
                raise BadInputError(f"{file_name}: there is no prompt {quoted(key)}. {hint}")
            if not isinstance(text, str) or not text.strip():
                raise BadInputError(f"{file_name}: `{key}` must be text. Write `{key}: |`, and indent it below.")
            known = ("default", *_PLACEHOLDERS[key])
            if unknown := next((name for name in _PLACEHOLDER.findall(text) if name not in known), None):
                hint = did_you_mean(unknown, known, f"It has: {', '.join(known)}.")
                raise BadInputError(f"{file_name}: `{key}` has no placeholder {quoted(unknown)}. {hint}")
        return cls(overrides)

    def text(self, key: str, default: str, **values: str) -> str:
        """Returns a prompt with its placeholders filled. The values are not searched for further placeholders."""

        def filled(template: str) -> str:
            return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)

        values["default"] = filled(default)
        return filled(self.overrides.get(key, "{{default}}"))
