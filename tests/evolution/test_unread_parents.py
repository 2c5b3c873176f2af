"""A parent in `depends_on` that the compiled SQL does not read under its own name."""

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import AddColumn, DropColumn
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import Constraint, DeclaredColumn
from tests.projects import make_project

HINT = "-- depends_on: @stg\n"


def effects(raw, compiled=None, **fields):
    models = {
        "stg": "select 1 as id, 2 as kind",
        "mart": (raw, compiled or raw),
        "top": "select kind from @mart",
    }
    project = make_project(models, {"t": None}, overrides={"mart": fields})
    plan = run(Graph(project), Scenario(events=(DropColumn("stg", "kind"),)))
    found = {(i.name, i.effect) for i in plan.simulation.impacts if i.name != "stg"}
    return dict(sorted(found, reverse=True))


def test_a_deferred_parent_breaks_its_readers():
    assert effects("select * from @stg", "select * from prod.stg")["top"] == "breaks"


@pytest.mark.parametrize(
    "sql",
    [
        HINT + "select * from elsewhere.t",
        HINT + "select * from elsewhere.stg",
        "select * from query_table('@stg')",
    ],
)
def test_an_unknown_table_may_be_the_parent(sql):
    assert effects(sql) == {"mart": "possible", "top": "possible"}


def test_a_hint_alone_reads_nothing():
    assert effects(HINT + "select * from @t") == {}
    assert effects(HINT + "select * from @t where id > (select max(id) from main.mart)") == {}


def test_a_foreign_key_reads_only_its_columns():
    key = Constraint("foreign_key", ("id",), True, to="model.shop.stg", to_columns=("id",))
    fields = {"constraints": (key,), "depends_on": ("model.shop.stg",)}
    assert effects("select * from elsewhere.t", **fields) == {}


@pytest.mark.parametrize(("column", "effect"), [("kind", "possible"), ("id", None)])
def test_a_query_at_compile_time_reads_what_it_names(column, effect):
    raw = f"select {{{{ get_column_values(ref('stg'), '{column}')[0] }}}} as v {{# @stg #}}"
    assert effects(raw, "select 2 as v ").get("mart") == effect


@pytest.mark.parametrize(
    ("items", "effect"), [("*", "possible"), ("kind", "possible"), ("id", None)]
)
def test_a_skipped_branch_reads_what_it_selects(items, effect):
    raw = f"select 2 as v {{% if var('more') %}}union all select {items} from @stg{{% endif %}}"
    assert effects(raw, "select 2 as v ").get("mart") == effect


def test_a_hint_beside_a_branch_is_still_a_hint():
    sql = HINT + "select 2 as kind "
    assert effects(sql + "{% if false %}from (select * from t){% endif %}", sql) == {}


def test_a_hook_reads_what_it_names():
    hook = "insert into audit select kind from {{ ref('stg') }}"
    fields = {"config": {"post-hook": [hook]}, "depends_on": ("model.shop.stg",)}
    assert effects("select 2 as v", **fields)["mart"] == "possible"


def test_a_declared_column_of_a_source_cannot_be_added():
    project = make_project({}, {"t": None}, overrides={"t": {"columns": (DeclaredColumn("a"),)}})
    with pytest.raises(BcpError, match="has a column 'a' already"):
        run(Graph(project), Scenario(events=(AddColumn("raw.t", "a"),)))
