"""A microbatch model reads the `event_time` of each input, though its SQL need not name it."""

import pytest

from tests.evolution.trial import Trial


def trial(event, strategy="microbatch", **options):
    configs = {
        "orders": {"config": {"event_time": "amount"}},
        "m": {"config": {"incremental_strategy": strategy, "event_time": "id"}},
    }
    models = {"m": "select id from @orders", "top": "select id from @m"}
    return Trial(models, event, materialized={"m": "incremental"}, overrides=configs, **options)


@pytest.mark.parametrize("catalog", [True, False])
@pytest.mark.parametrize(
    ("event", "effect", "is_complete"),
    [
        ({"drop": "raw.orders.amount"}, "breaks", False),
        ({"rename": "raw.orders.amount", "to": "cents"}, "breaks", True),
        ({"retype": "raw.orders.amount", "to": "text"}, "possible", False),
    ],
)
def test_a_change_to_it_reaches_only_a_microbatch(event, effect, is_complete, catalog):
    tried = trial(event, catalog=catalog)
    assert (tried.effects["m"], tried.result.is_complete) == (effect, is_complete)
    assert tried.result.verdict != "unmentioned"
    assert "m" not in trial(event, "append").effects


def test_another_column_does_not():
    assert trial({"drop": "raw.orders.status"}).result.verdict == "safe"
