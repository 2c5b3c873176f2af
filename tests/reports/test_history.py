"""What the reports say of batches, of the last run, and of `unique_key`s."""

import json

import pytest

import dbt_bcp
from dbt_bcp.api.options import as_flags
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.history.test_cases import CASES, pipeline_of

NEWER = "{% if is_incremental() %} where v > (select max(v) from {{ this }}) {% endif %}"


def case(title):
    return dbt_bcp.Analysis(pipeline_of(CASES[title], has_catalog=True).project())


def model(strategy="merge", where="", **config):
    config = {"materialized": "incremental", "incremental_strategy": strategy, **config}
    return configured(f"select a, b, v from @t1 {where}", {"unique_key": "a", **config})


def keyed(config=None, **models):
    return dbt_bcp.Analysis(HistoryPipeline(models).project(config=config))


def words(report):
    return " ".join(report.split())


@pytest.mark.parametrize(
    "title", ["a watermark guards the rule", "what holds of every batch is proven"]
)
def test_every_report_says_that_a_result_rests_on_the_last_run(title):
    analysis = case(title)
    result, explanation = dbt_bcp.propagate(analysis), dbt_bcp.explain(analysis, "origin")
    for format in ("text", "markdown"):
        assert "Resting on the last run of mart: origin" in result.report(format)
        for report in (result.report(format, verbose=True), explanation.report(format)):
            assert words(report).count("provided that the last run of mart passed") >= 1
            assert "Redundant" not in report
    assert json.loads(result.report("json"))["tests"][0]["rests_on"] == ["model.shop.mart"]
    assert not result.redundant


SUMMARIES = {
    "a look-back is kept as it is written": "b is not null in the next batch of mart where s = 'x'",
    "in a chain each table guards the next": "b is not null in the next batch of inc and mart",
    "a left join to the stored table gives a test for each kind of run": "in a full run of mart",
    "an append is tested against the stored rows too": "a has no match in mart.a in the next batch",
}


@pytest.mark.parametrize("title", SUMMARIES)
def test_the_guard_on_a_batch_is_summed_up(title):
    result = dbt_bcp.propagate(case(title))
    assert SUMMARIES[title] in result.report()
    assert all(test.rule in words(result.report(verbose=True)) for test in result.generated)


def test_scans_tell_a_batch_from_a_table_and_count_the_stored_one():
    result = dbt_bcp.propagate(case("a watermark guards the rule"))
    scans = "mart x1 (1 to see what is loaded) and raw.t1 x1 (1 filtered to a batch)"
    assert f"Scans added: 2, of {scans}" in result.report()
    (test,) = result.generated
    assert test.batch_of == test.looks_up == ("model.shop.mart",)
    assert test.reads == (test.node,)
    (scan,) = dbt_bcp.propagate(case("with no filter every row is in the batch")).scans
    assert (scan.tests, scan.batched, scan.lookups) == (1, 0, 0)


@pytest.mark.parametrize("title", CASES)
def test_explain_speaks_in_words_and_guesses_no_row_of_a_batch(title):
    explanation = dbt_bcp.explain(case(title), "origin")
    report = explanation.report(verbose=True)
    assert not [text for text in ("{{", "{%", "#", "model.shop", "old row") if text in report]
    steps = [*explanation.derivations[0].steps]
    for step in steps:
        steps += step.upstream
        assert not (step.example and "the run of" in f"{step.rule} {step.guard}")


def test_by_default_a_key_is_reported_and_generates_nothing():
    result = dbt_bcp.propagate(keyed(by_day=model("delete+insert", "where a > 0"), mart=model()))
    assert (result.tests, result.generated) == ((), ())
    assert "that nothing guarantees: mart (may repeat or be NULL) and 1 more" in result.report()
    assert "fine if a run should replace groups of rows" in words(result.report(verbose=True))
    by_day, mart = json.loads(result.report("json"))["unique_keys"]
    assert (by_day["open"], mart["open"], mart["key"]) == (
        ["unique"],
        ["unique", "not_null"],
        ["a"],
    )
    assert mart["not_null"]["reason"] == "nothing is known to keep a from being NULL"


@pytest.mark.parametrize(
    "code",
    [
        model("append"),
        model(unique_key=None),
        model(full_refresh=True),
        model(materialized="table"),
    ],
)
def test_a_key_that_no_run_matches_by_is_no_rule(code):
    result = dbt_bcp.propagate(keyed(mart=code), unique_keys=True)
    assert (result.unique_keys, result.tests) == ((), ())


@pytest.mark.parametrize(
    ("config", "left"),
    [
        ({"models": {"mart": {"ignore": True}}}, ()),
        ({"tests": {"mart_unique_key_unique": {"ignore": True}}}, ("not_null",)),
    ],
)
def test_a_key_can_opt_out(config, left):
    analysis = keyed(config, mart=model())
    assert dbt_bcp.propagate(analysis).unique_keys[0].open == left
    assert len(dbt_bcp.propagate(analysis, unique_keys=True).generated) == len(left)


def test_a_key_that_cannot_be_followed_says_why():
    analysis = keyed(mart=model(unique_key="lower(a)"))
    result = dbt_bcp.propagate(analysis, unique_keys=True)
    assert [test.status for test in result.tests] == ["kept", "kept"]
    assert result.unique_keys[0].unique.reason.endswith(f"({result.tests[0].stops[0].reason})")
    assert "stopped here" in dbt_bcp.explain(analysis, "mart_unique_key_unique").report()


def test_the_option_propagates_the_keys_of_the_selected_models():
    analysis = keyed({"propagate": {"unique_keys": True}}, mart=model(where=NEWER), other=model())
    result = dbt_bcp.propagate(analysis, select="mart")
    names = ["mart_unique_key_unique", "mart_unique_key_not_null"]
    assert [(t.name, t.status, t.is_redundant) for t in result.tests] == [
        (name, "moved", False) for name in names
    ]
    assert [(key.node, key.open) for key in result.unique_keys] == [("model.shop.mart", ())]
    assert [d.test.name for d in dbt_bcp.explain(analysis, "mart.a").derivations] == names
    assert len(dbt_bcp.propagate(analysis, select=names[0]).generated) == 1
    assert not dbt_bcp.propagate(analysis, unique_keys=False).generated
    assert as_flags([], [], None, None, None, True) == "--unique-keys"


def test_keys_are_cached_until_their_config_changes(monkeypatch):
    def run(code, cache):
        graph = Graph(HistoryPipeline({"mart": code}).project())
        return propagate(graph, Options(unique_keys=True), Means(cache), judges_keys=True)

    cache = ResultCache({})
    first, changed = run(model(where=NEWER), cache), model(where=NEWER, unique_key="b")
    assert run(changed, ResultCache(cache.used)) == run(changed, None) != first
    for work in ("verdict", "result"):
        monkeypatch.delattr(Propagator, work)
    assert run(model(where=NEWER), ResultCache(cache.used)) == first
