"""Small runs to store."""

from collections import Counter
from datetime import datetime, timedelta, timezone

from dbt_bcp.check_results import CheckRun, RuleResult
from dbt_bcp.store.records import StoredAnalysis, StoredEdge, StoredNode, StoredRule, StoredStatus

ORDERS, MART = "source.p.shop.orders", "model.p.fct_orders"
ANALYSIS = StoredAnalysis(
    project="p",
    nodes=(
        StoredNode(unique_id=ORDERS, label="shop.orders", resource_type="source"),
        StoredNode(unique_id=MART, label="fct_orders", resource_type="model"),
    ),
    edges=(StoredEdge(parent=ORDERS, child=MART),),
    rules=(
        StoredRule(
            name="a",
            node=ORDERS,
            rule="total >= 0",
            severity="error",
            strength="exact",
            origins=("test.p.positive",),
            sql="select * from {{ source('shop', 'orders') }} where total < 0",
        ),
    ),
    statuses=(
        StoredStatus(unique_id="test.p.positive", name="positive", status="moved", reason=""),
    ),
)


def day(number):
    return datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=number - 1)


def add_run(store, number, *, target="dev", selection=None, rows=1, analysis=ANALYSIS, **statuses):
    """A run on day `number`, with a status for each named rule, and rows for those that fail."""
    verdicts = [
        RuleResult(
            name=name,
            node=ORDERS,
            label="shop.orders",
            rule="total >= 0",
            severity="error",
            status=status,
            failures={"pass": 0, "fail": rows}.get(status),
            tests=("positive",),
        )
        for name, status in statuses.items()
    ]
    counts = Counter(statuses.values())
    run = CheckRun(
        project="p",
        target=target,
        started_at=day(number),
        seconds=1.5,
        selection=selection,
        outcome="aborted" if counts["fail"] else "passed",
        passed=counts["pass"],
        failed=counts["fail"],
        errors=counts["error"],
        skipped=counts["skipped"],
    )
    sample = [{"id": index, "total": "-5.00", "note": None} for index in range(rows)]
    failing = {name: sample for name, status in statuses.items() if status == "fail"}
    return store.add_run(analysis, run, verdicts, failing)
