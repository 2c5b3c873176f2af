"""The rows of the report of `propagate`."""

import dbt_bcp
from tests.projects import generic, make_project


def row_for(name):
    test = generic("not_null", "orders", "amount", name=name)
    models = {"orders": "select amount from @payments where method = 'bank_transfer'"}
    project = make_project(models, {"payments": None}, [test], materialized={"orders": "table"})
    report = dbt_bcp.propagate(dbt_bcp.Analysis(project)).report()
    return next(" ".join(row.split()) for row in report.splitlines() if "is not null" in row)


def test_a_long_test_name_gives_way_to_the_rule():
    rule = "amount is not null where method = 'bank_transfer'"
    assert row_for("has_an_amount") == f"{rule} from has_an_amount"
    assert row_for("not_null_orders_amount_" + "long_" * 6) == f"{rule} from a test on orders"
