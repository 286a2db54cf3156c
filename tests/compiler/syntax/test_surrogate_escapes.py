import json

import pytest

from skillc.base.diagnostics import File, ParseError
from skillc.index.metadata import read_metadata
from skillc.syntax.yaml_nodes import Document

ESCAPED_PAIR = r"\ud83d\ude80"


def parse_yaml(text):
    document = Document(File("skill.yaml", text), [])
    return document.to_data(document.root)


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_with_escaped_pairs_reads_as_the_same_data(indent):
    data = {"é🚀": ["🚀🚀 a", {"k": "\\🚀", "literal": ESCAPED_PAIR}], "last": "😀"}
    assert parse_yaml(json.dumps(data, indent=indent)) == data


def test_only_double_quoted_scalars_have_escapes():
    text = f'a: {ESCAPED_PAIR}\nb: \'"{ESCAPED_PAIR}"\'\nc: |-\n  "{ESCAPED_PAIR}"\nd: "{ESCAPED_PAIR}\n  x" # \\ud83d\n'
    assert parse_yaml(text) == {
        "a": ESCAPED_PAIR,
        "b": f'"{ESCAPED_PAIR}"',
        "c": f'"{ESCAPED_PAIR}"',
        "d": "🚀 x",
    }


@pytest.mark.parametrize("escape", [r"\ud83d", r"\uDE80", r"\ude80\ud83d", r"\U0000D83D"])
def test_lone_surrogate_is_an_error_at_its_position(escape):
    with pytest.raises(ParseError) as raised:
        parse_yaml(f'a: "{ESCAPED_PAIR}"\nb: "{escape}"\n')
    assert "half of a surrogate pair" in raised.value.diagnostic.message
    assert raised.value.diagnostic.span.line == 2


@pytest.mark.parametrize(
    ("name", "template"), [("skill.yaml", "%s"), ("SKILL.md", "---\n%s---\nBody.\n")]
)
def test_index_reads_escaped_pairs(tmp_path, name, template):
    (tmp_path / name).write_text(template % f'name: ship\ndescription: "Ship {ESCAPED_PAIR}"\n')
    fields, problems = read_metadata(str(tmp_path / name))
    assert (fields["description"], problems) == ("Ship 🚀", [])
