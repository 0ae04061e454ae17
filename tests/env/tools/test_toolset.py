import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import ToolName
from bugs_buddy.env.toolbox import ALL_TOOLS
from bugs_buddy.env.tools.search_code import SearchCode
from bugs_buddy.env.tools.toolset import Reworded, openai_schemas, parse_call

OFFERED = {
    "grep": Reworded(SearchCode, "Grep.", {"regex": {"default": True}}, aliases={"pattern": "query"}),
    "search": SearchCode,
}


def test_every_name_on_the_wire_has_a_tool():
    assert set(ALL_TOOLS) == set(ToolName)


def test_a_reworded_tool_is_the_same_tool_with_other_defaults_and_names():
    assert parse_call(OFFERED, "grep", {"pattern": "a", "regex": None}) == SearchCode(query="a", regex=True)
    assert parse_call(OFFERED, "grep", {"query": "a", "regex": False}) == SearchCode(query="a")


def test_rewording_leaves_the_tools_own_schema_alone():
    grep, search = (each["function"] for each in openai_schemas(OFFERED))
    assert (grep["description"], grep["parameters"]["properties"]["regex"]["default"]) == ("Grep.", True)
    assert search["description"] == SearchCode.__doc__
    assert "default" not in search["parameters"]["properties"]["regex"]


@pytest.mark.parametrize(
    ("name", "args", "advice"),
    [
        ("grap", {}, "Did you mean 'grep'. The tools are: grep, search."),
        ("grep", {"query": "\ud800"}, "surrogate"),
        ("search", {"pattern": "a"}, "Unknown argument 'pattern'"),
    ],
)
def test_a_bad_call_is_explained(name, args, advice):
    with pytest.raises(BadInputError, match=advice):
        parse_call(OFFERED, name, args)
