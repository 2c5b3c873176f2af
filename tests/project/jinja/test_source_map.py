import re

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.jinja.source_map import SourceMap


def origins(source_map, word):
    """For each occurrence of a word, how it came about and from which source text."""
    found = [source_map.locate(*m.span()) for m in re.finditer(word, source_map.compiled)]
    return [(o.kind, o.place and source_map.raw[o.place.start : o.place.end]) for o in found]


def rendered(raw, **context):
    environment = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"])
    return SourceMap(raw, environment.from_string(raw).render(context))


def test_every_real_model_aligns(compiled):
    assert all(align(node, compiled).matched for node in compiled.nodes.values() if not node.is_raw)


def test_crlf_loops_and_whitespace_control(compiled):
    source_map = align(compiled.find_node("windows"), compiled)
    assert origins(source_map, "amount") == [("verbatim", "amount")] * 2
    assert origins(source_map, r"\bb\b") == [("tag", "{{ c }}")]
    at = source_map.compiled.index("id\n")
    assert source_map.locate(at, at + 2).place.line == 6


@pytest.mark.parametrize(
    ("name", "word", "kinds"),
    [
        ("on_eph", "select", ["injected"] * 3 + ["verbatim"]),
        ("outer_eph", "select", ["injected", "verbatim", "verbatim"]),
        ("on_eph", "__dbt__cte__outer_eph", ["injected", "tag"]),
    ],
)
def test_inlined_ephemeral_models(compiled, name, word, kinds):
    source_map = align(compiled.find_node(name), compiled)
    assert [kind for kind, _ in origins(source_map, word)] == kinds


def test_comments_raw_blocks_and_set_blocks():
    raw = "{# id #}{% set s %}id{% endset %}select {% raw %}'{{ id }}'{% endraw %}, {{ s }} from t"
    source_map = rendered(raw)
    assert origins(source_map, "id") == [("verbatim", "id"), ("tag", "{{ s }}")]


@pytest.mark.parametrize(
    ("raw", "context"),
    [
        ("{{ a }}, id, {{ b }}", {"a": "x, id, y", "b": "z"}),
        ("{% if a %}id{% else %}id{% endif %}", {"a": False}),
        ("{{ a }} {% if b %}, id{% endif %} {{ c }}", {"a": "x , id y", "b": False, "c": "z"}),
        ("{{ a }}{% if b %}, id{% endif %} from t", {"a": "x, id", "b": False}),
    ],
)
def test_two_readings_are_uncertain(raw, context):
    assert {kind for kind, _ in origins(rendered(raw, **context), "id")} == {"uncertain"}


def test_a_name_pieced_together_is_uncertain():
    assert origins(rendered("select {{ a }}_id from t", a="x"), "x_id") == [("uncertain", None)]


def test_a_loop_that_skips():
    raw = "{% for i in [1, 2] %}aa {% if i == 1 %}{% continue %}{% endif %}bb {% endfor %}"
    assert origins(rendered(raw), "bb") == [("verbatim", "bb")]


@pytest.mark.parametrize("raw", ["select other", "select {% if", "{% for a in b %}select id"])
def test_a_template_that_cannot_have_given_the_sql(raw):
    assert origins(SourceMap(raw, "select id"), "id") == [("uncertain", None)]


def _blocks(inner):
    trim = st.sampled_from(["", "-"])
    return st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.builds("{{%{} if {} %}}{}{{% endif {}%}}".format, trim, st.booleans(), inner, trim),
        st.builds("{{% if {} %}}{}{{% else %}}{}{{% endif %}}".format, st.booleans(), inner, inner),
        st.builds("{{% for i in range({}) %}}{}{{% endfor %}}".format, st.integers(0, 3), inner),
    )


LEAVES = [" @ ", "\n @,", " @\r\n", ", ", "{{ 'x, y' }}", "{{- '' -}}", "{# @ #}", "{{ ' as ' }}"]


@settings(max_examples=200)
@given(st.recursive(st.sampled_from(LEAVES), _blocks, max_leaves=14))
def test_a_certain_origin_is_the_true_one(template):
    """Words that all look alike are numbered in a second rendering, which tells their origins."""
    numbers = iter(range(1000, 2000))
    numbered = re.sub("@", lambda _: str(next(numbers)), template)
    truth = rendered(numbered).compiled
    for raw in (numbered, template.replace("@", "word")):
        source_map = rendered(raw)
        assert source_map.matched
        for word in re.finditer(r"\d{4}", truth):
            origin = source_map.locate(*word.span())
            if origin.kind != "uncertain":
                assert (origin.kind, origin.place.start) == ("verbatim", numbered.index(word[0]))
