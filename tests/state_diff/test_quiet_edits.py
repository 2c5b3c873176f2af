"""Everyday edits that reach less than they seem to."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.projects import generic, make_project
from tests.state_diff.shop import CATALOG, reviewed


def effects(found):
    return {impact.name: impact.effect for impact in found.simulation.impacts}


def test_a_test_that_the_sql_guarantees_is_not_affected():
    tests = [generic("not_null", "m", column, name=f"has_{column}") for column in ("a", "b")]
    edit = {"m": "select «'x'|'y'» as a, «'x'|nick» as b from @customers"}
    assert effects(reviewed(edit, CATALOG, *tests)) == {"has_b": "possible"}


def test_a_reader_that_names_a_new_column_does_not_get_it_by_a_star():
    edit = {
        "stg": "select id«|, id + 1 as next_id» from @orders",
        "m": "select «id + 1|next_id» as next_id from @stg",
    }
    assert effects(reviewed(edit)) == {}


@pytest.mark.parametrize(
    ("values", "column", "declared", "effect"),
    [
        ("7\na7", "Code", "varchar", None),
        ("7\n8", "Code", "integer", None),
        ("2024-01-31", "Code", "date", None),
        ("7\n8", "CODE", "varchar", None),  # dbt matches the header's own spelling
        ("7\n08", "Code", "varchar", "changes"),
        ("7\n8.5", "Code", "varchar", "possible"),
        (None, "Code", "varchar", "possible"),
    ],
)
def test_a_seeds_declared_type_is_compared_with_the_one_that_dbt_inferred(
    tmp_path, values, column, declared, effect
):
    (tmp_path / "seeds").mkdir()
    if values:
        (tmp_path / "seeds" / "z.csv").write_text(f"Code\n{values}\n")

    def state(types):
        overrides = {"z": {"config": {"column_types": types}}}
        models = {"m": "select code from @z"}
        return Graph(make_project(models, seeds={"z": None}, overrides=overrides, root=tmp_path))

    assert effects(review(state({}), state({column: declared}))).get("m") == effect


def test_a_source_that_follows_its_renamed_seed_has_the_same_rows():
    def state(name):
        table = {"identifier": name, "relation_name": f"raw.{name}", "schema": "raw"}
        overrides = {"codes": table, name: {**table, "checksum": "same"}}
        models = {"m": "select code from @codes"}
        return Graph(make_project(models, {"codes": None}, seeds={name: None}, overrides=overrides))

    assert effects(review(state("old"), state("new"))) == {}
