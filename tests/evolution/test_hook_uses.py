"""Hooks that use a table with no edge in dbt's graph."""

import pytest

from dbt_bcp.project.hooks import Hook
from tests.evolution.trial import Trial

DROP, ADD = {"drop": "raw.orders.amount"}, {"add": "raw.orders.note"}
RENAME_TABLE = {"rename_table": "raw.orders", "to": "sales"}


@pytest.mark.parametrize(
    ("sql", "event", "is_used"),
    [
        ("insert into log (n) select sum(amount) from raw.orders", DROP, True),
        ("insert into log (n) select sum(amount) from {{ source('raw', 'orders') }}", DROP, True),
        ("insert into log (n) select sum(amount) from raw.legacy", DROP, False),
        ("insert into log select count(*) from raw.orders", DROP, False),
        ("insert into backup select * from raw.orders", ADD, True),
        ("analyze raw.orders", RENAME_TABLE, True),
        ("analyze raw.orders", {"drop_table": "raw.orders"}, True),
        ("analyze raw.legacy", RENAME_TABLE, False),
    ],
)
def test_an_on_run_hook(sql, event, is_used):
    result = Trial({}, event, run_hooks=(Hook("on-run-end", sql),)).result
    assert (result.verdict, result.is_complete) == ("possible" if is_used else "safe", not is_used)


@pytest.mark.parametrize(
    ("sql", "event", "is_used"),
    [
        ("insert into {{ this }} values (-1, -1, 'unknown', 0)", ADD, True),
        ("insert into {{ this }} (id) values (-1)", ADD, False),
        ("insert into audit.history select * from {{ this }}", DROP, True),
        ("create table backup as select * from {{ this }}", DROP, False),
        ("analyze raw.legacy", {"rename_table": "raw.legacy", "to": "old"}, True),
        ("analyze {{ this }}", {"rename_table": "m", "to": "mart"}, False),
    ],
)
def test_a_models_hook(sql, event, is_used):
    overrides = {"m": {"config": {"post-hook": [{"sql": sql}]}}}
    result = Trial({"m": "select * from @orders"}, event, overrides=overrides).result
    assert result.is_complete != is_used
