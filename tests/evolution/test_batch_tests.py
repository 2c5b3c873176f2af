"""Schema changes reach what a generated test reads on a kind of run that was not compiled."""

import pytest
from msgspec import structs

from dbt_bcp.evolution.events import DropColumn, RenameColumn
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project, singular
from tests.written_rules import generate

SELECT = "select id, amount, version as v, note from @t "
WATERMARK = "version > (select max(v) from {{ this }})"
NESTED = "version > (select max(v) from (select * from {{ this }}) old)"
ANTI_JOIN = "not exists (select 1 from {{ this }} old where old.v = version)"
LISTED = "id in (select key from @changes)"
COLUMNS = dict.fromkeys(("id", "key", "amount", "version", "note"), "integer")
STAMP = {"tags": ("dbt_bcp",), "meta": {"dbt_bcp_origins": ["origin"]}}


def project_with(only, test, is_singular, edit=str):
    """A mart with this incremental filter, and its generated test as compiled before a build."""
    raw = f"{SELECT}{{% if is_incremental() %}}where {only}{{% endif %}}"

    def project(*tests):
        return make_project(
            {"mart": (raw, SELECT)},
            {"t": COLUMNS, "changes": COLUMNS},
            tests,
            materialized={"mart": "incremental"},
            overrides={"mart": {"macros": ("macro.dbt.is_incremental",)}},
        )

    plain = project(generic(test, "mart", "amount"))
    written = generate(plain, propagate(Graph(plain), Options()).rules)
    found = next(each.generic for each in written if each.node.name == "t")
    sql = "select 1 from @t where amount is null" + " -- @changes" * ("@changes" in only)
    if is_singular:
        return project(structs.replace(singular("bcp", sql, **STAMP), raw_code=edit(found.query)))
    return project(
        generic(found.kind, "t", name="bcp", arguments=found.arguments, sql=sql, **STAMP)
    )


def effect(project, event):
    impacts = run(Graph(project), Scenario(events=(event,), policy="propagate")).simulation.impacts
    return next((i.effect for i in impacts if (i.name, i.code) == ("bcp", "missing_column")), None)


@pytest.mark.parametrize("is_singular", [False, True])
@pytest.mark.parametrize("test", ["not_null", "unique"])
@pytest.mark.parametrize(
    ("only", "column", "expected"),
    [
        (WATERMARK, "raw.t.version", "breaks"),
        (WATERMARK, "mart.v", "breaks"),
        (WATERMARK, "mart.note", None),
        (WATERMARK, "raw.t.note", None),
        (NESTED, "mart.v", "breaks"),
        (ANTI_JOIN, "mart.v", "breaks"),
        (ANTI_JOIN, "mart.id", None),
        (LISTED, "raw.changes.key", "breaks"),
        (LISTED, "raw.changes.amount", None),
        (LISTED, "raw.t.key", None),
    ],
)
def test_it_breaks_with_a_column_that_any_run_reads(only, column, expected, test, is_singular):
    project, names = project_with(only, test, is_singular), column.rsplit(".", 1)
    assert effect(project, RenameColumn(*names, "other")) == expected
    assert effect(project, DropColumn(*names)) == expected


@pytest.mark.parametrize(("column", "expected"), [("v", "possible"), ("note", None)])
def test_one_that_cannot_be_rendered_may_read_what_it_names(column, expected):
    project = project_with(WATERMARK, "not_null", True, lambda jinja: jinja + "{{ mine() }}")
    assert effect(project, DropColumn("mart", column)) == expected


def test_one_that_has_outlived_its_model_reads_nothing():
    project = project_with(WATERMARK, "not_null", True, lambda j: j.replace(".mart", ".gone"))
    assert effect(project, DropColumn("raw.t", "version")) is None
