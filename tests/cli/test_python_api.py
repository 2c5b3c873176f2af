"""The public Python API, and the reports on projects that are large or oddly named."""

import json
import re

import pytest
from msgspec import structs

import dbt_bcp
from tests.projects import generic, make_project, singular


def analysis_of(*arguments, **options):
    return dbt_bcp.Analysis(make_project(*arguments, **options))


def test_load_propagate_write(sample):
    result = dbt_bcp.propagate(dbt_bcp.load(sample.root), select="quantity_is_positive")
    (outcome,), (test,) = result.tests, result.generated
    assert (outcome.status, outcome.caught_by) == ("moved", (test.name,))
    assert (test.rule, test.origins) == ("quantity >= 1", (outcome.unique_id,))
    assert not result.is_up_to_date()
    assert test.name in result.diff()

    planned = result.changes()
    assert result.write() == planned
    assert test.name in (sample.root / test.path).read_text()
    assert (result.is_up_to_date(), result.diff(), result.write()) == (True, "", ())


@pytest.mark.parametrize("option", [{"stop_at": "marts"}, {"severity": "fatal"}])
def test_a_wrong_option_is_refused(option):
    with pytest.raises(dbt_bcp.BcpError, match=next(iter(option))):
        dbt_bcp.propagate(analysis_of(), **option)


def test_a_project_without_tests():
    assert "no tests" in dbt_bcp.propagate(analysis_of()).report()


def test_repeats_are_summarised_and_only_new_leaves_them_out():
    analysis = analysis_of(
        {"stg": "select id, n from @orders", "mart": "select * from @stg where id > 0"},
        {"orders": None},
        [generic("not_null", "stg", "id"), generic("not_null", "mart", "n")],
        materialized={"mart": "table"},
    )
    everything, new = dbt_bcp.propagate(analysis), dbt_bcp.propagate(analysis, only_new=True)
    assert {test.column: test.is_repeat for test in everything.generated} == {
        "id": True,
        "n": False,
    }
    assert [test.column for test in new.generated] == ["n"]
    assert "Repeats of staging tests: 1, on raw.orders" in everything.report()
    assert "id is not null" not in everything.report()
    assert "id is not null" in everything.report(verbose=True)


def test_a_test_with_two_parents_says_which_model_it_leaves_building():
    analysis = analysis_of(
        {"items": "select * from @lines", "orders": "select * from @heads"},
        {"lines": None, "heads": None},
        [generic("relationships", "items", "order_id", to="@orders", field="id")],
    )
    result = dbt_bcp.propagate(analysis)
    (test,) = result.generated
    assert (test.skips, test.still_builds) == ((), ("model.shop.items",))
    assert (
        "Still built after a failure: items (not below both raw.lines and raw.heads)"
        in result.report()
    )


def test_a_selection_keeps_a_test_that_it_shares_with_another_origin(tmp_path):
    """`n >= 5` implies `n >= 0`, so one generated test stands for both."""
    tests = [
        generic("dbt_utils.accepted_range", "mart", "n", name=f"from_{low}", min_value=low)
        for low in (0, 5)
    ]
    (tmp_path / "models").mkdir()
    (tmp_path / "models/sources.yml").write_text("sources: [{name: raw, tables: [{name: t}]}]\n")
    project = make_project(
        {"mart": "select * from @t where n < 9"}, {"t": None}, tests, root=tmp_path
    )
    (tmp_path / "models/mart.sql").write_text(project.nodes["model.shop.mart"].raw_code)
    whole = dbt_bcp.propagate(dbt_bcp.Analysis(project))
    whole.write()
    meta = {"dbt_bcp_origins": ["from_5"], "dbt_bcp_catches": ["from_0"]}
    written = singular(whole.generated[0].name, "select 1", tags=("dbt_bcp",), meta=meta)
    compiled = structs.replace(project, tests={**project.tests, written.unique_id: written})
    for name in ("from_0", "from_5"):
        result = dbt_bcp.propagate(dbt_bcp.Analysis(compiled), select=name)
        assert [test.name for test in result.tests] == [name]
        assert result.diff() == ""


def test_the_report_of_a_large_project_is_capped():
    numbers = range(60)
    models = {f"m{i}": f"select * from @s{i} where id > 0" for i in numbers}
    models |= {f"broken{i}": "select ( from" for i in numbers}
    tests = [generic("not_null", name, "n") for name in models]
    sources, tables = {f"s{i}": None for i in numbers}, dict.fromkeys(models, "table")
    result = dbt_bcp.propagate(analysis_of(models, sources, tests, materialized=tables))
    assert len(result.report().splitlines()) < 100
    shown = result.report().count("n is not null where id > 0")
    assert f"and {60 - shown} more, which --verbose lists" in result.report()
    assert all(test.name in result.report(verbose=True) for test in result.generated)


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_names_and_values_stay_text(format, verbose):
    odd = "<b>\x1b[2J\x9b\r\u202e"
    analysis = analysis_of(
        {"mart": f"select * from @orders where kind = '{odd}'"},
        {"orders": None},
        [generic("not_null", "mart", "n", name=odd)],
        materialized={"mart": "table"},
    )
    for result in (dbt_bcp.propagate(analysis), dbt_bcp.explain(analysis, odd)):
        report = result.report(format, verbose=verbose)
        assert "2J" in report
        assert report.replace("\n", "").isprintable()
        if format == "markdown":
            assert "<b>" not in re.sub("`[^`]*`", "", report)
        if format == "json":
            assert json.dumps(odd) in report
