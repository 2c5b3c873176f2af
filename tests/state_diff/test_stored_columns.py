"""Edits to settings that only matter because the model's table exists already."""

import pytest

from dbt_bcp.project.nodes import CatalogEntry
from tests.state_diff.test_unedited_sql import effects, state

META = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
SNAPSHOT = {"strategy": "check", "unique_key": "id", "check_cols": "all"}


def kept(materialized, config, stored):
    catalog = stored and CatalogEntry(tuple((name, "integer") for name in stored))
    fields = {"m": {"config": config, "catalog": catalog}}
    return state({"m": "select id, x from @a"}, materialized={"m": materialized}, overrides=fields)


@pytest.mark.parametrize(
    ("was", "now", "stored", "effect"),
    [
        (None, "fail", None, "possible"),
        ("ignore", "append_new_columns", ["id"], "possible"),
        ("append_new_columns", "sync_all_columns", ["id", "x", "old"], "possible"),
        (None, "fail", ["id", "x"], None),
        ("sync_all_columns", "fail", None, None),
        ("fail", "ignore", None, None),
    ],
)
def test_another_on_schema_change(was, now, stored, effect):
    base, head = (kept("incremental", {"on_schema_change": each}, stored) for each in (was, now))
    assert effects(base, head).get("m") == effect


@pytest.mark.parametrize(
    ("setting", "column"),
    [
        ({"hard_deletes": "new_record"}, "dbt_is_deleted"),
        ({"snapshot_meta_column_names": {"dbt_valid_to": "ends"}}, "ends"),
    ],
)
def test_a_snapshot_needs_its_own_columns(setting, column):
    def effect(stored):
        base, head = (kept("snapshot", c, stored) for c in (SNAPSHOT, SNAPSHOT | setting))
        return effects(base, head).get("m")

    assert effect(["id", "x", *META]) == "breaks"
    assert effect(["id", "x", *META, column]) != "breaks"
    assert effect(None) != "breaks"
