"""Runs of `check` and traces of `why`, put straight into a store."""

from collections import Counter

from dbt_bcp.check_results import CheckRun, RuleResult
from dbt_bcp.why_results import Cause, Failure, Trace
from tests.store.samples import ANALYSIS, day

ORDERS = "source.shop.shop.orders"
TEST = "order_total_is_not_negative"
ROW = {"id": 1234567890123456789, "status": "placed ", "2": "0.10", "note": None}


def result(name, status="fail", **fields):
    """A failure aborts, unless its `handlers` are given."""
    usual = {"node": ORDERS, "label": "shop.orders", "rule": f"{name} >= 0", "tests": (TEST,)}
    if status == "fail":
        usual |= {"failures": 150, "handlers": ("record", "abort")}
    return RuleResult(name=name, status=status, severity="error", **{**usual, **fields})


def check(store, number, *results, target="prod", selection=None, project="shop"):
    """A run on day `number`. Each failure has 25 recorded rows."""
    counts = Counter(each.status for each in results)
    aborts = any("abort" in each.handlers for each in results)
    run = CheckRun(
        project=project,
        target=target,
        started_at=day(number),
        seconds=1,
        selection=selection,
        outcome="aborted" if aborts else "warned" if counts["fail"] else "passed",
        passed=counts["pass"],
        failed=counts["fail"],
        errors=counts["error"],
        skipped=counts["skipped"],
    )
    rows = {each.name: [ROW] * 25 for each in results if each.status == "fail"}
    store.add_run(ANALYSIS, run, results, rows)


def why(store, number, *tests, count=3, target="prod", project="shop", **fields):
    """A trace on day `number`, in which one cause explains all these tests of a manifest."""
    failures = tuple(Failure(unique_id=t["unique_id"], name=t["name"], count=count) for t in tests)
    usual = {"node": ORDERS, "label": "shop.orders", "path": ("stg_orders", "fct_orders")}
    cause = Cause(
        reason="total < 0",
        count=count,
        rows=(ROW,),
        query="select * from orders where total < 0",
        explains=tuple(failure.unique_id for failure in failures),
        **{**usual, **fields},
    )
    found = {"failures": failures, "causes": (cause,) if count else ()}
    store.add_trace(Trace(project=project, target=target, started_at=day(number), **found))


def named(project, name):
    return next(node for node in project.manifest()["nodes"].values() if node["name"] == name)
