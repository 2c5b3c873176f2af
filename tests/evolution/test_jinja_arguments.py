"""A name in a Jinja string is edited only if the Jinja does nothing but print it."""

import jinja2
import pytest

from tests.evolution.trial import Trial

LOOP = "select {%% for c in ['status', 'amount']%s %%}%s as v{{ loop.index }}, {%% endfor %%} id"


@pytest.mark.parametrize(
    ("order", "value", "is_edited"),
    [
        ("", "{{ c }}", True),
        ("", "{{ c }}{% if loop.last %} * 2{% endif %}", True),
        ("", "{{ c }}{% if c.endswith('unt') %} * 2{% endif %}", False),
        ("", "{{ c }}{% if 'amo' in c %} * 2{% endif %}", False),
        (" | sort", "{{ c }}", False),
    ],
)
def test_a_list_of_columns(order, value, is_edited):
    raw = LOOP % (order, value) + " from @orders"
    models = {"m": (raw, jinja2.Template(raw).render())}
    trial = Trial(models, {"rename": "raw.orders.amount", "to": "total"})
    assert trial.result.is_complete == ("'total'" in trial.sql("m")) == is_edited
    if is_edited:
        after = trial.build("alter table raw.orders rename amount to total", rewritten=True)
        assert after == trial.build()
