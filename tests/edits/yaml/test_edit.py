"""The YAML editor changes what it is asked to, and no other byte."""

import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.edits.yaml.edit import Append, Remove, Replace, edited
from dbt_bcp.edits.yaml.tree import YamlFile
from dbt_bcp.errors import BcpError
from tests.edits.yaml_styles import styled

KEYS = st.sampled_from(["a", "b", "name", "tests"])
LEAVES = st.sampled_from([1, None, "x", "é: #", "two\nlines\n", "two\n# lines", "kept\n\n"])
DATA = st.dictionaries(
    KEYS,
    st.recursive(
        LEAVES,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
        max_leaves=8,
    ),
    min_size=1,
)
NEW = st.recursive(
    st.text(max_size=6) | st.sampled_from(["no", "007", "1e3", "a, b", "(a) = 'b'", 5, False]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


def paths(data, path=(0,)):
    yield path, data
    if isinstance(data, (dict, list)):
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from paths(child, (*path, step))


def container(documents, path):
    for step in path[:-1]:
        documents = documents[step]
    return documents


@given(DATA, NEW, st.data())
@settings(max_examples=200)
def test_what_is_added_can_be_removed_without_trace(data, new, draws):
    file = YamlFile.parse(draws.draw(styled(data)), "x.yml")
    places = [(path, old) for path, old in paths(data) if isinstance(old, (dict, list))]
    path, old = draws.draw(st.sampled_from(places))
    grown = edited(file, [Append(path, {"new": new} if isinstance(old, dict) else [new])])
    if isinstance(old, dict):
        assert grown.get(path) == {**old, "new": new}
        step = "new"
    else:
        assert grown.get(path) in ([*old, new], [*old[:-1], new, *old[-1:]])
        step = len(old) - (grown.get(path) != [*old, new])
    assert edited(grown, [Remove((*path, step))]).content == file.content


@given(DATA, NEW, st.data())
@settings(max_examples=200)
def test_anything_can_be_replaced_or_removed(data, new, draws):
    file = YamlFile.parse(draws.draw(styled(data)), "x.yml")
    path, _ = draws.draw(st.sampled_from(list(paths(data))[1:]))
    replaced, removed = [copy.deepcopy(data)], [copy.deepcopy(data)]
    container(replaced, path)[path[-1]] = new
    del container(removed, path)[path[-1]]
    assert list(yaml.safe_load_all(edited(file, [Replace(path, new)]).content)) == replaced
    assert list(yaml.safe_load_all(edited(file, [Remove(path)]).content)) == removed


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("a:\n- x\nb: 1", [Append((0, "a"), [{"k": [1]}])], "a:\n- x\n- k: [1]\nb: 1"),
        (
            "a:\r\n    -   k: 1",
            [Append((0, "a", 0), {"t": [{"u": 1}]}), Append((0, "a"), ["y"])],
            "a:\r\n    -   k: 1\r\n        t:\r\n            -   u: 1\r\n    -   'y'".replace(
                "'", '"'
            ),
        ),
        ("a:  # none\nb:\n", [Append((0, "a"), ["x"])], "a:  # none\n  - x\nb:\n"),
        (
            "- k: 1\n  # on k\n\n# on the rest\n",
            [Append((0,), [2])],
            "- k: 1\n  # on k\n- 2\n\n# on the rest\n",
        ),
        ("a: 'x'  # c\n", [Replace((0, "a"), "it's")], "a: 'it''s'  # c\n"),
        ("a: [1, 2, 3, 4]\n", [Remove((0, "a", i)) for i in (0, 1, 3)], "a: [3]\n"),
        ("a: [1,  # one\n  2]\n", [Remove((0, "a", 1))], "a: [1  # one\n  ]\n"),
        ("- a: 1\n  b: 2\n  c: 3\n", [Remove((0, 0, "a")), Remove((0, 0, "b"))], "- c: 3\n"),
        ("a:\n  - 1\n", [Remove((0, "a", 0)), Append((0, "a"), [2])], "a:\n  - 2\n"),
        ("a: |+\n  x\n\nb: 1\n\nc: 2\n", [Remove((0, "b"))], "a: |+\n  x\n\nc: 2\n"),
        ("a: 1\nb: >+\n  x\n\n", [Append((0,), {"c": 2})], "a: 1\nc: 2\nb: >+\n  x\n\n"),
        (
            "# on b\r\nb: |\r\n  x\r\n",
            [Append((0,), {"c": 2})],
            "c: 2\r\n# on b\r\nb: |\r\n  x\r\n",
        ),
        (
            "a:\n  # on x\n  - |\n    x\n",
            [Append((0, "a"), [2])],
            "a:\n  - 2\n  # on x\n  - |\n    x\n",
        ),
        ("b: |-\n  x\n", [Append((0,), {"c": 2})], "b: |-\n  x\nc: 2\n"),
        ("b: |\n  x\n# end\n", [Append((0,), {"c": 2})], "b: |\n  x\nc: 2\n# end\n"),
        ("a: 1\n---\na: 2\n", [Replace((1, "a"), 3)], "a: 1\n---\na: 3\n"),
        ("a: &unused\n  - 1\n", [Append((0, "a"), [2])], "a: &unused\n  - 1\n  - 2\n"),
        ("a: &x 1\n", [Replace((0, "a"), 2)], "a: 2\n"),
        ("a: &x [1]\nb: [*x]\n", [Append((0, "b"), [2])], "a: &x [1]\nb: [*x, 2]\n"),
    ],
)
def test_exact_text(before, changes, after):
    assert edited(YamlFile.parse(before.encode(), "x.yml"), changes).text == after


@pytest.mark.parametrize("header", ["|", ">", "|+", ">+", "|-"])
@pytest.mark.parametrize("end", ["", "\n", "\n\n", "  \n", "\n  "])
def test_a_last_block_scalar_keeps_its_value_for_dbt_which_strips_the_file(header, end):
    before = f"t:\n  name: a\n  description: {header}\n    Keep{end}"
    changes = [Append((0, "t"), {"tests": ["x"]}), Append((0,), {"more": 1})]
    after = edited(YamlFile.parse(before.encode(), "x.yml"), changes).text
    old, new = (yaml.safe_load(text.strip())["t"]["description"] for text in (before, after))
    assert old == new


@pytest.mark.parametrize(
    "change",
    [
        Append((0, "a", "k"), [2]),
        Append((0, "b"), {"z": 1}),
        Replace((0, "c", "k", 0), 2),
        Remove((0, "a")),
        Remove((0, "d", "k")),
    ],
)
def test_shared_nodes_are_refused_by_name(change):
    text = b"a: &x {k: [1]}\nb: *x\nc: {<<: *x}\nd: {<<: *x, k: []}\n"
    with pytest.raises(BcpError, match=r"^models/x\.yml: cannot edit"):
        edited(YamlFile.parse(text, "models/x.yml"), [change])


@pytest.mark.parametrize("content", [b"a: [", "a: é".encode("latin-1"), "a: 1".encode("utf-16")])
def test_unreadable_files_are_named(content):
    with pytest.raises(BcpError, match=r"^x\.yml is not"):
        YamlFile.parse(content, "x.yml")
