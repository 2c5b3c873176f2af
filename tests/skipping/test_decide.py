"""Which tests may be skipped, and why each other must run."""

import json

import pytest
from msgspec.structs import replace

import dbt_bcp
from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import CatalogEntry, Constraint
from dbt_bcp.project.resources import Macro
from dbt_bcp.project.run_results import NodeResult, RunResults, load_run_results
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.projects import generic, make_project, singular
from tests.skipping.builds import decided, derived, tagged, tags_for, written

SOURCES = {"t": {"id": "int", "x": "int"}, "u": {"id": "int"}}
MODELS = {"stg": "select * from @t", "mart": "select * from @stg", "end": "select 1 from @mart"}
CHAIN = [generic("not_null", on, "x", name=f"on_{on}") for on in ("stg", "mart")]
BOTH = {f"test.shop.{test.name}": ["dbt_bcp_skip"] for test in CHAIN}


def project(tests=CHAIN, models=MODELS, **more):
    return make_project(models, SOURCES, tests, **more)


def verdicts(state, run=None):
    """For each of the user's tests, the nodes of those it relies on, or why it must run."""
    found, tests = decided(state, run), state.tests
    return {
        **{
            tests[u].name: why.code
            for u, why in found.must_run.items()
            if not tests[u].is_generated
        },
        **{
            tests[uid].name: [state.label(catcher.reads[0]) for catcher in each.relies_on]
            for uid, each in found.skippable.items()
        },
    }


def test_grounds_are_followed_to_tests_that_run():
    assert verdicts(project()) == {"on_stg": "not_written", "on_mart": ["stg"]}
    assert verdicts(written(project())) == {"on_stg": ["raw.t"], "on_mart": ["raw.t"]}


@pytest.mark.parametrize(
    "change",
    [
        {"severity": "warn"},
        {"has_threshold": True},
        {"where": "id > 5"},
        {"column_name": "id"},
        {"overridden": True},
    ],
    ids=str,
)
def test_a_weakened_generated_test_excuses_nothing(change):
    state = written(project(), lambda test: replace(test, **change))
    assert verdicts(state) == {"on_stg": "not_written", "on_mart": ["stg"]}


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"propagate": {"severity": "warn"}}, "less_severe"),
        ({"propagate": {"only_new": True}}, "can_fail"),
        ({"propagate": {"exclude": ["on_stg"]}}, "can_fail"),
        ({"sources": {"raw.t": {"where": "id > 5"}}}, "can_fail"),
        ({"tests": {"on_stg": {"ignore": True}}}, "can_fail"),
    ],
    ids=str,
)
def test_options_that_weaken_what_is_generated(config, code):
    assert verdicts(written(project(config=config))) == {"on_stg": code, "on_mart": ["stg"]}


def test_a_test_with_two_parents_stops_fewer_models():
    models = {"stg": "select * from @t", "dim": "select * from @u", "end": "select 1 from @stg"}
    sql = "select 1 from @t t left join @u u on t.x = u.id where t.x is null"
    tests = [singular("both", sql), generic("not_null", "stg", "x", name="one")]
    assert verdicts(project(tests, models))["one"] == "stops_less"
    del models["end"]
    assert verdicts(project(tests, models))["one"] == ["raw.t"]


def test_a_constraint_covers_a_test_and_is_never_skipped():
    overrides = {"stg": {"constraints": (Constraint("not_null", ("x",), enforced=True),)}}
    state = written(project(CHAIN[1:], overrides=overrides))
    assert verdicts(state) == {"on_mart": ["stg"]}
    assert [*decided(state).skippable] == ["test.shop.on_mart"]


def test_tests_that_cover_each_other_run():
    state = written(project())
    found = derived(state)
    mart, stg = found.outcomes
    found = replace(found, outcomes=(mart, replace(stg, cites=(mart.unique_id,))))
    must_run = decided(state, None, found).must_run
    assert [must_run[o.unique_id].code for o in found.outcomes] == ["circular", "circular"]


def test_tests_that_do_more_than_fail_run():
    for change, code in (("stores_failures", "has_other_use"), ("has_threshold", "can_fail")):
        state = project([CHAIN[0], replace(CHAIN[1], **{change: True})])
        assert verdicts(state)["on_mart"] == code
    macros = {"m": Macro(unique_id="m", name="create_constraints", package="dbt_constraints")}
    assert verdicts(project(macros=macros))["on_mart"] == "has_other_use"


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (("shop", "same"), ("shop", "same")),
        (("shop", "marts"), ("shop", "marts", "other")),
        (("shop", "a b"), ("shop", "a_b")),
        (("shop", "a"), ("package", "shop", "a")),
        (("shop", "mart"), ("shop", "other")),
        (("shop", "raw"), ("shop", "other")),
    ],
)
def test_a_name_that_dbt_takes_for_something_else_too(own, other):
    tests = [replace(CHAIN[0], fqn=other), replace(CHAIN[1], fqn=own)]
    assert verdicts(project(tests))["on_mart"] == "shares_a_name"


def test_twins_are_skipped_together():
    state = written(project([replace(test, fqn=("shop", "same")) for test in CHAIN]))
    result = dbt_bcp.skip(dbt_bcp.Analysis(state))
    assert (len(result.tests), result._findings.selection) == (2, "fqn:shop.same")


APPEND = """select a, b, v from @t1
{% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}"""


def incremental(sql=APPEND, on="m", config=(), **test):
    code = configured(sql, {"materialized": "incremental", **dict(config)})
    pipeline = HistoryPipeline({"m": code, "below": "select * from @m where a > 0"})
    pipeline.add_test("t", on, by_sql=True, **(test or {"not_null": "b"}))
    return written(pipeline.project(is_built=True))


def run_of(state, **statuses):
    """A build in which everything passed, but for `statuses`, where None leaves a thing out."""
    results = {}
    for each in state.resources():
        name = "generated" if each.name.startswith("bcp_") else each.name
        if status := statuses.get(name, "pass" if each.unique_id in state.tests else "success"):
            results[each.unique_id] = NodeResult(status=status, compiled_code=each.compiled_code)
    return RunResults(results=results)


def test_an_induction_starts_from_a_pass_of_this_code():
    state = incremental()
    assert verdicts(state, run_of(state)) == {"t": ["raw.t1"]}
    edited, retested = incremental(APPEND.replace("b,", "b + 1 as b,")), incremental(not_null="a")
    runs = [run_of(state, t=status) for status in (None, "success", "warn", "skipped")]
    for run in (None, *runs, run_of(state, m=None), run_of(edited), run_of(retested)):
        assert verdicts(state, run) == {"t": "needs_a_pass"}


@pytest.mark.parametrize(
    ("config", "invocation", "verdict"),
    [
        ({"warn_if": ">10", "error_if": ">100"}, "this", "needs_a_pass"),
        ({"warn_if": ">10", "error_if": ">100"}, "another", ["raw.t1"]),
        ({"error_if": "!= 0"}, "this", ["raw.t1"]),
    ],
)
def test_a_pass_under_a_threshold_does_not_count(config, invocation, verdict, tmp_path):
    nodes = {"test.shop.t": {"config": config}}
    manifest = {"metadata": {"invocation_id": invocation}, "nodes": nodes}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    state = incremental()
    run = replace(run_of(state), path=tmp_path / "run_results.json", invocation="this")
    assert verdicts(state, run) == {"t": verdict}


def test_its_tag_lasts_until_an_edit_a_failure_or_an_untested_batch():
    state = incremental()
    tags = tags_for(decided(state, run_of(state)))
    state = tagged(state, tags)
    for run in (None, run_of(state, t=None), run_of(state, t=None, m="skipped", generated="fail")):
        assert verdicts(state, run) == {"t": ["raw.t1"]}
    for run in (run_of(state, t="fail"), run_of(state, t=None, generated=None)):
        assert verdicts(state, run) == {"t": "needs_a_pass"}
    for other in (incremental(APPEND.replace("b,", "b + 1 as b,")), incremental(not_null="a")):
        assert verdicts(tagged(other, tags)) == {"t": "needs_a_pass"}


def test_its_tag_ends_when_a_macro_or_a_var_gives_it_other_sql():
    def state(limit):
        project = incremental(singular=f"select 1 from @m where b < {limit}")
        test = replace(project.tests["test.shop.t"], raw_code="{{ too_low(ref('m')) }}")
        return replace(project, tests={**project.tests, test.unique_id: test})

    tags = tags_for(decided(state(0), run_of(state(0))))
    assert verdicts(tagged(state(0), tags)) == {"t": ["raw.t1"]}
    assert verdicts(tagged(state(1), tags)) == {"t": "needs_a_pass"}


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ({"on": "below"}, "keeps_history"),
        ({"severity": "warn", "not_null": "b"}, "less_severe"),
        (
            {"sql": "select a, 1 as b, m from @t1", "where": "m < current_date", "not_null": "b"},
            "keeps_history",
        ),
        (
            {
                "sql": "select a, 1 as b, v from @t1",
                "config": {"unique_key": "a", "incremental_strategy": "merge"}
                | {"merge_update_columns": ["v"]},
                "singular": "select 1 from @m where b < 0 and v > 3",
            },
            "keeps_history",
        ),
    ],
    ids=["downstream", "warning", "clock", "partial merge"],
)
def test_a_pass_that_does_not_show_the_old_rows_to_be_clean(case, code):
    state = incremental(**case)
    assert verdicts(state, run_of(state)) == {"t": code}


def test_the_report_leads_with_the_saving_and_the_dearest_test(tmp_path):
    sized = {"t": {"catalog": CatalogEntry((("id", "int"), ("x", "int")), bytes=2 * 10**9)}}
    state = written(project(overrides=sized))
    results = [
        {"unique_id": "test.shop.on_mart", "status": "pass", "execution_time": 1.5},
        {"unique_id": "test.shop.on_stg", "status": "pass", "execution_time": 4}
        | {"adapter_response": {"bytes_processed": 10**9}},
    ]
    path = tmp_path / "run_results.json"
    path.write_text(json.dumps({"results": results, "args": {"which": "build"}}))
    result = dbt_bcp.skip(dbt_bcp.Analysis(state), run_results=path)
    assert [(test.name, test.bytes) for test in result.tests] == [
        ("on_stg", 10**9),
        ("on_mart", 2 * 10**9),
    ]
    assert " ".join(result.report().split()).startswith(
        "2 of 3 tests can be skipped. Each build saves 2 queries, 5.5 s of 5.5 s of test time and "
        "up to 3 GB read."
    )
    for args in ({"which": "compile"}, {"which": "build", "empty": True}):
        path.write_text(json.dumps({"results": results, "args": args}))
        assert not load_run_results(state, path).results
    for text in ("{}", '{"results": [{}]}', "["):
        path.write_text(text)
        with pytest.raises(dbt_bcp.BcpError, match=r"run_results\.json of `dbt build`"):
            load_run_results(state, path)


def skipping(state):
    return tagged(state, tags_for(decided(state)))


def restored(base, head):
    found = review(Graph(base), Graph(head))
    assert found.fails("break") == bool(found.restore)
    return [test.name for test in found.restore]


def test_the_gate_names_the_test_to_restore():
    base = skipping(project())
    tags = tags_for(decided(base))
    nulled = {**MODELS, "mart": "select id, nullif(x, 0) as x from @stg"}
    head = tagged(project(models=nulled), tags)
    assert restored(base, head) == ["on_mart"]
    assert restored(base, project(models=nulled)) == []
    assert restored(base, tagged(project(CHAIN[1:]), tags)) == ["on_mart"]
    assert restored(base, tagged(base, {"test.shop.on_stg": ["dbt_bcp_skip"]})) == ["on_stg"]
    assert restored(skipping(written(project())), tagged(base, BOTH)) == ["on_stg"]
    found = review(Graph(base), Graph(head))
    assert "1 skipped test must run again" in found.report()
    assert "**Restore:** `on_mart` is skipped, but" in found.report("markdown")


def test_the_gate_only_notes_what_the_branch_did_not_cause():
    base = tagged(project(), BOTH)
    other = tagged(project(models={**MODELS, "end": "select 2 from @mart"}), BOTH)
    assert restored(base, other) == []
    assert "already able to fail unseen: on_stg" in review(Graph(base), Graph(other)).report()
    above = tagged(project(models={**MODELS, "stg": "select * from @t where id > 0"}), BOTH)
    assert restored(base, above) == ["on_stg"]


@pytest.mark.parametrize(("tested", "expected"), [("t", "stops_less"), ("loaded", ["loaded"])])
def test_a_test_of_a_source_may_run_before_its_seed_is_loaded(tested, expected):
    same = {"relation_name": "main.t"}
    models = {"m": "select x from @t /* @loaded */"}
    tests = [generic("not_null", "m", "x", name="origin"), generic("not_null", tested, "x")]
    more = {"seeds": {"loaded": None}, "overrides": {"t": same, "loaded": same}}
    assert verdicts(make_project(models, {"t": None}, tests, **more))["origin"] == expected
