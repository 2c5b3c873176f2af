"""YAML that a parser chokes on, through both of the ways in which files are read."""

import pytest

from dbt_bcp.edits.yaml.tree import YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.files import parse_yaml


def layers(template, count):
    return "k0: &k0 {a: 1}\n" + "".join(
        f"k{n + 1}: &k{n + 1} {template.replace('@', f'*k{n}')}\n" for n in range(count)
    )


@pytest.mark.parametrize("read", [parse_yaml, YamlFile.parse])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (layers("[@, @, @]", 30), "nested or repeated"),
        (layers("{<<: [@, @, @]}", 30), "nested or repeated"),
        (layers("[[[[@]]]]", 30), "nested or repeated"),
        ("- " * 50_000, "nested or repeated"),
        ("a: &a {b: *a}", "nested or repeated"),
        ("a: !!bool perhaps", "is no bool"),
        ("a: !!timestamp soon", "is no timestamp"),
        ("a: !!int ''", "is no int"),
        ("a: 2024-13-45", "is no timestamp"),
        ("a: !custom 1", "constructor"),
    ],
    ids=lambda value: value[:24],
)
def test_one_message_names_the_file_and_the_line(read, text, cause):
    with pytest.raises(BcpError, match=rf"x\.yml.*(line \d.*{cause}|{cause}.*line \d)"):
        read(text.encode(), "x.yml")


def test_an_anchor_may_be_used_by_thousands_of_entries():
    text = f"shared: &s {list(range(30))}\nuses:\n" + "  - {name: one, tests: *s}\n" * 5000
    assert len(parse_yaml(text.encode(), "x.yml")["uses"]) == 5000
