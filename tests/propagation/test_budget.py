"""Work is bounded, and a result is the same whatever was worked out before it."""

import random

import pytest

from dbt_bcp.errors import RAISE_INTERNAL_ERRORS
from dbt_bcp.graph.axioms import Filter
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation import budget, pushdown, walks
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from dbt_bcp.stack import with_deep_stack
from tests.large_sql import QUERIES
from tests.projects import generic, make_project, singular
from tests.propagation.pipelines import random_pipeline


@pytest.mark.parametrize(
    ("title", "status", "code"),
    [
        ("CASEs in CTEs", "kept", "too_complex"),
        ("sums in CTEs", "kept", "too_complex"),
        ("filtered sums", "kept", "too_complex"),
        ("coalesce in CTEs", "kept", "too_complex"),
        ("windows", "kept", "window_function"),
        ("aggregates", "kept", "aggregate"),
        ("unions", "kept", "too_complex"),
        ("self-joins", "kept", "too_complex"),
        ("subqueries", "kept", "subquery"),
        ("doubled stars", "kept", "too_complex"),
        ("lateral aliases", "kept", "too_complex"),
        ("CASEs in conditions", "kept", "too_long"),
        ("simple CASEs", "kept", "too_complex"),
        ("BETWEENs", "kept", "too_complex"),
        ("NULLIFs", "kept", "too_long"),
        ("choices", "kept", "too_long"),
    ],
)
def test_sql_that_doubles_at_each_level_gets_an_answer(title, status, code):
    test = singular("large", "select * from @mart where not (v >= 10)")
    project = make_project({"mart": QUERIES[title]}, {"t": {"k": "int", "v": "int"}}, [test])
    (outcome,) = with_deep_stack(lambda: propagate(Graph(project), Options())).outcomes
    assert (outcome.status, outcome.code) == (status, code)


def test_a_test_over_its_budget_is_kept(monkeypatch):
    monkeypatch.setattr(budget, "MOST_STEPS", 1)
    tests = [generic("not_null", "mart", "v")]
    project = make_project({"mart": "select v from @t"}, {"t": None}, tests)
    (outcome,) = propagate(Graph(project), Options()).outcomes
    assert (outcome.status, outcome.code) == ("kept", "too_complex")


def results(project, order):
    propagator = Propagator(Graph(project), Options())
    origins = order(propagator.origins)
    return with_deep_stack(lambda: {each.unique_id: propagator.result(each) for each in origins})


def assert_independent(project, rng):
    full = results(project, list)
    assert results(project, lambda origins: rng.sample(origins, len(origins))) == full
    cache = ResultCache({})
    for uid in rng.sample(sorted(full), min(len(full), 4)):
        alone = results(project, lambda found, uid=uid: [o for o in found if o.unique_id == uid])
        assert alone == {uid: full[uid]}
        propagate(Graph(project), Options(selected=frozenset({uid})), Means(cache))
    fresh = propagate(Graph(project), Options())
    assert propagate(Graph(project), Options(), Means(ResultCache(cache.used))) == fresh
    return full


def test_rules_that_other_tests_have_worked_out_count_towards_the_limit():
    columns = [f"c{n}" for n in range(budget.MOST_RULES_AT_ONE_PLACE + 2)]
    models = {f"m{n + 1}": f"select * from @m{n}" for n in range(7)}
    models["mart"] = f"select {' + '.join(columns)} as v from @m7"
    tests = [generic("not_null", "m7", column, severity="warn") for column in columns[:5]]
    project = make_project(models, {"m0": None}, [*tests, generic("not_null", "mart", "v")])
    assert_independent(project, random.Random(0))


def test_order_selection_and_cache_change_nothing_at_the_limits(monkeypatch):
    limited = 0
    for seed in range(30):
        rng = random.Random(seed)
        project = random_pipeline(rng).project()
        unlimited = results(project, list)
        with monkeypatch.context() as patch:
            patch.setattr(budget, "MOST_RULES_AT_ONE_PLACE", rng.choice([1, 2, 4]))
            patch.setattr(budget, "MOST_STEPS", rng.choice([30, 100, 1000]))
            patch.setattr(walks, "_MOST_REMEMBERED_STEPS", rng.choice([10, 10_000]))
            limited += assert_independent(project, rng) != unlimited
    assert limited >= 10


def test_a_bug_costs_only_the_test_that_meets_it(monkeypatch):
    monkeypatch.delenv(RAISE_INTERNAL_ERRORS)
    monkeypatch.setitem(pushdown._STEPS, Filter, lambda *_: int("a bug"))
    models = {"odd": "select * from @t where a > 0", "plain": "select * from @t"}
    project = make_project(models, {"t": None}, [generic("not_null", m, "b") for m in models])
    assert [o.status for o in propagate(Graph(project), Options()).outcomes] == ["kept", "moved"]
