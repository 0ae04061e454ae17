"""Defines, reads and checks a project's settings, which are in `.debugger.yaml`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from bugs_buddy.core.errors import BadInputError, did_you_mean, other_format, shortened

FILE_NAME = ".debugger.yaml"
VERSION: Final = "1.0"
_MOST_BYTES = 100_000
TEMPLATE = """\
# Buggy's settings. Every key is optional, and these are the defaults.
version: "1.0"
# language: typescript # python, typescript or javascript; scans keep to it; by default they take every file
# parser:
#   command: tree-sitter-python # or grammar_path: a compiled grammar
# lsp:
#   command: ty server # any language server on stdio
sandbox:
  # runtime: deno # or node or bun, for TypeScript and JavaScript
  # python: .venv/bin/python # by default the active environment, or .venv
  memory_limit_mb: 512 # 64 to 8192
  timeout_seconds: 60 # 1 to 300, for each run
  egress_policy: deny # or allow_host_only, on Deno
oracles:
  timeout_threshold_seconds: 10 # 1 to 300, for one call
  determinism_check_count: 5 # 1 to 100; 1 turns it off
  crash_detection: true
  overflow_detection: true
probe:
  search_budget: 100 # properties to propose; 0 turns it off
  max_refinement_iterations: 10
plugs: {} # parsing, oracles (a list), repair, sandbox_executor: paths of Python modules
# bug_predict:
#   risk_threshold: 70 # `buggy predict` exits with 1 above this score, from 0 to 100
#   exclude_files: ["migrations/"] # as in .gitignore
#   acceptable_exception_contexts: [cleanup] # where a broad handler is no finding
# model: # for `buggy fix` and `buggy predict`. Addresses and keys come only from the environment
#   name: anthropic:claude-sonnet-4-5 # with none, no model is used
#   cheap_name: anthropic:claude-haiku-4-5 # for --cheap
#   max_cost_usd: 3
#   prompts: prompts.yaml
"""


def _whole_number(default: int, least: int, most: int) -> Any:
    return Field(default, ge=least, le=most, description=f"a whole number from {least} to {most}")


def _reject_bool(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Count = Annotated[int, BeforeValidator(_reject_bool)]
Paths = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
# YAML reads `off` and `no` as false.
Command = Annotated[str | list[str] | None, BeforeValidator(lambda value: "none" if value is False else value)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class ParserSettings(_Section):
    command: str | None = None
    grammar_path: str | None = None


class LspSettings(_Section):
    command: Command = None
    initialization_options: dict[str, Any] = {}


def _as_variable(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value  # As YAML reads `8000` and `true`.


class SandboxSettings(_Section):
    runtime: Literal["python", "node", "deno", "bun"] = "python"
    python: str | None = None
    environment: dict[Annotated[str, Field(pattern=r"^\w+$")], Annotated[str, BeforeValidator(_as_variable)]] = {}
    memory_limit_mb: Count = _whole_number(512, 64, 8192)
    timeout_seconds: Count = _whole_number(60, 1, 300)
    egress_policy: Literal["deny", "allow_host_only"] = "deny"

    @property
    def script_runtime(self) -> str:
        """The runtime for scripts. Python files always run on Python, so a project can have both."""
        return "deno" if self.runtime == "python" else self.runtime


class OracleSettings(_Section):
    timeout_threshold_seconds: Count = _whole_number(10, 1, 300)
    determinism_check_count: Count = _whole_number(5, 1, 100)
    crash_detection: bool = True
    overflow_detection: bool = True


class ProbeSettings(_Section):
    search_budget: Count = _whole_number(100, 0, 10_000)
    max_refinement_iterations: Count = _whole_number(10, 0, 100)


class PlugSettings(_Section):
    parsing: str | None = None
    oracles: Paths = []
    repair: str | None = None
    sandbox_executor: str | None = None


class PredictionSettings(_Section):
    risk_threshold: Annotated[float | None, BeforeValidator(_reject_bool)] = Field(
        None, ge=0, le=100, description="a number from 0 to 100"
    )
    exclude_files: Paths = []
    acceptable_exception_contexts: Paths = []


class ModelSettings(_Section):
    name: str | None = None
    cheap_name: str | None = None
    max_cost_usd: Annotated[float | None, BeforeValidator(_reject_bool)] = Field(
        None, gt=0, allow_inf_nan=False, description="a number of dollars above 0"
    )
    prompts: str | None = None


class ProjectSettings(_Section):
    version: Annotated[Literal["1.0"], BeforeValidator(lambda value: VERSION if value == 1 else value)] = VERSION
    language: Literal["python", "typescript", "javascript"] | None = None
    parser: ParserSettings = ParserSettings()
    lsp: LspSettings = LspSettings()
    sandbox: SandboxSettings = SandboxSettings()
    oracles: OracleSettings = OracleSettings()
    probe: ProbeSettings = ProbeSettings()
    plugs: PlugSettings = PlugSettings()
    bug_predict: PredictionSettings = PredictionSettings()
    model: ModelSettings = ModelSettings()


def read_settings(file: Path, overrides: Mapping[str, Any]) -> ProjectSettings:
    """Reads the settings, or gives the defaults if there is no file. `overrides` are merged in by section."""
    given = yaml_document(file) if file.exists() else {}
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(given.get(key), dict)
        given |= {} if value is None else {key: {**given[key], **value} if both else value}
    try:
        return ProjectSettings.model_validate(given)
    except ValidationError as error:
        raise BadInputError(" ".join(dict.fromkeys(map(_explain_error, error.errors()[:5])))) from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Rejects a key that is given twice, where PyYAML would silently keep the last."""
        keys = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in keys[:at]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def yaml_document(file: Path) -> dict[str, Any]:
    """Reads the settings file or the prompts file, and checks the `version` that they share."""
    if file.stat().st_size > _MOST_BYTES:
        raise BadInputError(f"{file.name} is over the limit of {_MOST_BYTES:,} bytes. Shorten it.")
    data = file.read_bytes()
    try:
        document = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces." if "'\\t'" in str(error.problem) else ""
        if "\xa0".encode() in data:
            hint += " The file has no-break spaces: make them plain ones."
        raise BadInputError(f"{file.name}:{line} is not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise BadInputError(f"{file.name} cannot be read as YAML. Save it as plain UTF-8 text.") from None
    if not isinstance(document, dict | None):
        raise BadInputError(f"{file.name} must hold keys and values. `buggy init` writes an example.")
    version = str((document or {}).get("version"))
    if re.fullmatch(r"\d+(\.\d+)?", version) and float(version) > float(VERSION):  # Its keys may all be unknown here.
        raise BadInputError(other_format(file.name, version, VERSION))
    return document or {}


def _explain_error(fault: Any) -> str:
    section: Any = ProjectSettings
    path = [str(part) for part in fault["loc"][:2]]
    if len(path) > 1 and inspect.isclass(inner := section.model_fields[path[0]].annotation):
        section = inner
    key, known = ".".join(path), section.model_fields
    if path[-1] not in known:
        hint = did_you_mean(path[-1], known, f"The keys there are: {', '.join(known)}.")
        return f"There is no setting `{key}`. {hint}"
    wanted = known[path[-1]].description or fault["msg"].removeprefix("Input should be ")
    wanted = "keys and values" if fault["type"] == "model_type" else wanted
    value = shortened(repr(fault["input"])) if isinstance(fault["input"], str | int | float) else "not valid"
    return f"The setting `{key}` is {value}. It must be {wanted}."
