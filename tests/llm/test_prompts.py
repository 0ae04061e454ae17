import pytest

from bugs_buddy.buggy.project.prompts import read_prompts
from bugs_buddy.buggy.project.settings import ModelSettings
from bugs_buddy.core.errors import BadInputError


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "prompts.yaml").write_bytes(text.encode(encoding))
        return read_prompts(tmp_path, ModelSettings(prompts="prompts.yaml"))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prompt_is_replaced_by_key_and_the_rest_keep_their_defaults(read, encoding):
    prompts = read("version: 1.0\r\nagent: |\r\n  {{default}} Réponds.\r\n", encoding)
    assert prompts.text("agent", "Debug.") == "Debug. Réponds.\n"
    assert prompts.text("risk_correlator", "Correlate.") == "Correlate."


def test_nothing_in_a_prompt_or_a_value_is_evaluated(read):
    prompts = read('version: "1.0"\nagent_task: "{{ 7*7 }} {a.b} $HOME %s {{description}}"')
    text = prompts.text("agent_task", "", description=r"{{files}} \1", files="a.py")
    assert text == r"{{ 7*7 }} {a.b} $HOME %s {{files}} \1"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("agent: Go.", "version"),
        ("version: 2\nagent: Go.", "version"),
        ("version: 1\npattern_scaner: Go.", "Did you mean 'pattern_scanner'"),
        ("version: 1\nagent: [Go]", "must be text"),
        ("version: 1\nagent_task: Fix {{descripton}}", "Did you mean 'description'"),
        ("version: 1\nagent: a\nagent: b", "given twice"),
        ("version: 1\nagent: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_bad_file_is_refused_with_a_hint(read, text, complaint):
    with pytest.raises(BadInputError, match=complaint):
        read(text)


def test_missing_file_names_the_setting(tmp_path):
    with pytest.raises(BadInputError, match=r"model\.prompts"):
        read_prompts(tmp_path, ModelSettings(prompts="gone.yaml"))
