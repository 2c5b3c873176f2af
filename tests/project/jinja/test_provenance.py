import shutil
import subprocess
import sys

import pytest
from msgspec import structs

from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.resources import Macro
from tests.projects import PACKAGE, make_project, plain_macros


def found(project, name):
    (resource,) = (r for r in (*project.nodes.values(), *project.tests.values()) if r.name == name)
    result = provenance(resource, project)
    return result, [resource.compiled_code[span.start : span.end] for span in result.spans]


@pytest.mark.parametrize(
    ("name", "label", "texts"),
    [
        ("via_set", "env_var", ["8"]),
        ("via_list", "target.name", ["dev"]),
        ("via_block", "target.name", ["s = 'dev'"]),
        ("clock", "now", ["0"]),
        ("dev_only", "target.name", ["", "and n < 9"]),
        ("prod_only", "target.name", [""]),
        ("either", "target.name", ["", "order by 1"]),
        ("macro_dev", "target.name", ["", "where n < 3"]),
        ("macro_prod", "target.name", [""]),
        ("macro_query", "target.name", ["'dev'"]),
        ("macro_choice", "target.name", ["1"]),
        ("queried", "run_query", ["42"]),
        ("increment", "is_incremental", [""]),
        ("recent", "target.name", ["dev"]),
    ],
)
def test_environment_spans(compiled, name, label, texts):
    result, spanned = found(compiled, name)
    assert sorted(spanned) == texts
    assert {(span.kind, span.label) for span in result.spans} == {("environment", label)}
    assert not result.introspects


def test_only_the_part_of_a_literal_from_the_run_is_marked(compiled):
    result, (year,) = found(compiled, "started")
    assert (result.spans[0].label, len(year), year.isdigit()) == ("run_started_at", 4, True)


@pytest.mark.parametrize(
    "name", ["plain", "comment_only", "logs_only", "by_type", "macro_plain", "windows", "soft"]
)
def test_what_is_the_same_everywhere(compiled, name):
    result, _ = found(compiled, name)
    assert structs.astuple(result) == ((), False, ())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("var_plain", {"3": "{{ var('low', 3) }}", "paid": '{{ var("word") }}'}),
        ("var_set", {"3": "{{ var('low', 3) }}"}),
        ("positive", {"3": "{{ var('low', 3) }}"}),
        ("above", {"3": "{{ var('low', 3) }}"}),
        ("by_var", {"paid": "{{ var('word') }}"}),
    ],
)
def test_plain_vars_are_kept(compiled, name, expected):
    result, spanned = found(compiled, name)
    assert dict(zip(spanned, (span.jinja for span in result.spans), strict=True)) == expected
    assert result.variables == ()


def test_other_vars_are_flagged(compiled):
    result, _ = found(compiled, "var_shapes")
    assert (result.spans, result.variables) == ((), ("low", "more"))


@pytest.mark.parametrize(
    ("package", "variables", "flagged"),
    [("utils", {}, ()), ("utils", {"loud": True}, ("loud",)), (PACKAGE, {}, ("loud",))],
)
def test_a_packages_switch_is_flagged_only_once_it_is_set(package, variables, flagged, tmp_path):
    code = "{% macro word() %}{{ 'A' if var('loud', false) else 'a' }}{% endmacro %}"
    macro = Macro(unique_id=f"macro.{package}.word", name="word", package=package, code=code)
    project = make_project(
        {"m": ("select '{{ word() }}' as w", "select 'a' as w")},
        overrides={"m": {"macros": (macro.unique_id,)}},
        macros={macro.unique_id: macro},
        vars=variables,
        root=tmp_path,
    )
    assert found(project, "m")[0].variables == flagged


@pytest.mark.parametrize(
    ("for_compile", "printed", "is_suspect"),
    [
        ("*", "select a, /* all */ b from @t", False),
        ("*", "select * from @t", False),
        ("*", "select a, count(*) from (select * from @t) t group by a", False),
        ("*", "select 1 as n, * from @t", True),
        ("*", "select a from (select * /* no columns */ from @t) t", True),
        ("limit 0", "select a, b from @t", True),
    ],
)
def test_a_stand_in_for_dbt_compile_counts_only_where_it_shows(for_compile, printed, is_suspect):
    code = (
        "{% macro all_of(t) %}select {{ adapter.get_columns_in_relation(t) }} "
        f"{{% if flags.WHICH == 'compile' %}}{for_compile}{{% endif %}} from {{{{ t }}}}"
        "{% endmacro %}"
    )
    macro = Macro(unique_id="macro.utils.all_of", name="all_of", package="utils", code=code)
    project = make_project(
        {"m": ("{{ all_of(source('raw', 't')) }}", printed)},
        {"t": None},
        overrides={"m": {"macros": (macro.unique_id,)}},
        macros={macro.unique_id: macro},
    )
    result, _ = found(project, "m")
    assert (bool(result.spans), result.introspects) == (is_suspect, True)


def test_a_test_argument_from_the_environment(compiled):
    result, spanned = found(compiled, "by_env")
    assert result.spans[0].kind == "environment"
    assert "'x'" in spanned[0]


def test_introspection(compiled):
    assert "cast(null as text) as id" in compiled.find_node("columns").compiled_code
    assert structs.astuple(found(compiled, "columns")[0]) == ((), True, ())


def test_inlined_ephemeral_models_bring_their_spans(compiled):
    result, spanned = found(compiled, "on_eph")
    assert spanned == ["dev", "3", "'"]
    assert [span.label for span in result.spans] == ["target.name", "low", "invocation_id"]


@pytest.mark.parametrize(
    ("variables", "kept"),
    [({"low": 3}, True), ({}, False), ({"low": 1, "pack": {"low": 3}}, False)],
)
def test_a_package_var_is_kept_only_if_the_root_sees_the_same(variables, kept):
    code = ("select {{ var('low') }} as n", "select 3 as n")
    project = make_project({"m": code}, overrides={"m": {"package": "pack"}}, vars=variables)
    result, _ = found(project, "m")
    assert (result.spans[0].jinja is not None, result.variables == ()) == (kept, kept)


def test_a_microbatch_window_is_the_runs():
    window = "at >= '2024-01-01' and at < '2024-01-02'"
    code = ("select * from @t", f"select * from (select * from @t where {window})")
    assert found(make_project({"m": code}, {"t": None}), "m")[1] == [window]


def test_without_an_alignment_everything_is_suspect():
    code = ("select 1 {% if target.name == 'a' %} limit 1 {% endif %}", "select 2 from t")
    assert found(make_project({"m": code}), "m")[1] == ["select 2 from t", ""]


NEWER = "{% if is_incremental() %} where n > (select max(n) from {{ this }}) {% endif %}"


@pytest.mark.parametrize("block", [NEWER, "{{ newer() }}", "{{ 'where n' if is_incremental() }}"])
@pytest.mark.parametrize("order", [1, -1])
def test_is_incremental_is_false_except_in_an_incremental_model(block, order):
    code = f"{{% macro newer() %}}{NEWER}{{% endmacro %}}"
    macro = Macro(unique_id=f"macro.{PACKAGE}.newer", name="newer", package=PACKAGE, code=code)
    kinds = ["incremental", "custom", "table", "view", "ephemeral", "snapshot"]
    project = make_project(
        dict.fromkeys(kinds, (f"select * from @t {block}", "select * from @t ")),
        {"t": None},
        materialized={kind: kind for kind in kinds},
        overrides={kind: {"macros": (macro.unique_id,)} for kind in kinds},
        macros={macro.unique_id: macro},
    )
    marked = {kind for kind in kinds[::order] if found(project, kind)[0].spans}
    assert marked == {"incremental", "custom"}


@pytest.mark.parametrize(
    "block",
    [
        "{% if is_incremental() or target.name == 'ci' %} where n > 1 {% endif %}",
        "{% if is_incremental() and execute or target.name == 'ci' %} where n > 1 {% endif %}",
        "{% if is_incremental() %} where n > 1 {% elif target.name == 'ci' %} limit 1 {% endif %}",
    ],
)
def test_a_view_still_depends_on_the_target_beside_is_incremental(block):
    project = make_project({"m": (f"select * from @t {block}", "select * from @t ")}, {"t": None})
    assert [span.label for span in found(project, "m")[0].spans] == ["target.name"]


def test_plain_models_do_not_load_jinja(compiled_root, tmp_path):
    manifest = shutil.copy(compiled_root / "target/manifest.json", tmp_path)
    script = f"""
import sys
from dbt_bcp.project.loading import load_project
from dbt_bcp.project.jinja.provenance import provenance
project = load_project(manifest={manifest!r})
for name in ("plain", "by_type", "windows", "columns"):
    provenance(project.find_node(name), project)
assert "jinja2" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("tag", "value", "kind", "is_repeated"),
    [
        ("var('n')", "env_var('N', '3')", "variable", True),
        ("var('n') | int", "env_var('N')", "environment", False),
        ("var('n')", "three()", "environment", False),
        ("var('n')", "env_var(this.name)", "environment", False),
    ],
)
def test_a_var_that_holds_jinja(tag, value, kind, is_repeated):
    code = ("select {{ " + tag + " }} as n", "select 3 as n")
    macros = plain_macros({"three": "3"})
    project = make_project({"m": code}, vars={"n": "{{ " + value + " }}"}, macros=macros)
    result, spanned = found(project, "m")
    assert (result.spans[0].kind, bool(result.spans[0].jinja)) == (kind, is_repeated)
    assert spanned == ["3"]


def test_inlined_models_are_found_where_the_manifest_does_not_list_them():
    inner = ("select '{{ target.name }}' as t", "select 'dev' as t")
    project = make_project(
        {"e": inner, "m": "select * from @e"},
        materialized={"e": "ephemeral"},
        overrides={"m": {"injected_ctes": ()}},
    )
    assert found(project, "m")[1] == ["dev"]


@pytest.mark.parametrize(
    "end", ["{{ return(x) }}", "{% do return(x) %}", "{% set _ = return(x) %}"]
)
def test_what_a_macro_returns_depends_on_the_run_however_it_returns(end):
    code = "{% macro latest() %}{% set x = run_query('select 1') %}" + end + "{% endmacro %}"
    macro = Macro(unique_id=f"macro.{PACKAGE}.latest", name="latest", package=PACKAGE, code=code)
    project = make_project(
        {"m": ("select '{{ latest() }}' as day", "select '2024' as day")},
        macros={macro.unique_id: macro},
        overrides={"m": {"macros": (macro.unique_id,)}},
    )
    result, spanned = found(project, "m")
    assert (result.spans[0].kind, spanned) == ("environment", ["2024"])


@pytest.mark.parametrize(("arguments", "is_suspect"), [("", False), (", prefix='o_'", True)])
def test_the_star_of_a_macro_that_found_no_columns(arguments, is_suspect):
    code = (
        "{% macro star(t, prefix='') %}{% set found = adapter.get_columns_in_relation(t) %}"
        "{% if flags.WHICH == 'compile' %}{% do return('*') %}{% endif %}{{ found }}{% endmacro %}"
    )
    macro = Macro(unique_id="macro.utils.star", name="star", package="utils", code=code)
    project = make_project(
        {"m": ("select {{ star('t'" + arguments + ") }} from t", "select * from t")},
        overrides={"m": {"macros": (macro.unique_id,)}},
        macros={macro.unique_id: macro},
    )
    assert bool(found(project, "m")[0].spans) == is_suspect
