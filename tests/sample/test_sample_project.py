"""The sample project does what the other tests and the demo take for granted."""

from tests.dbt_runner import load_bad_rows

MART_TEST_BROKEN_BY = {
    "negative_total": "order_total_is_not_negative",
    "unknown_status": "order_status_is_known",
    "unknown_customer": "not_null_fct_orders_customer_name",
    "duplicate_email": "unique_dim_customers_email",
    "zero_quantity": "quantity_is_positive",
    "refund_above_total": "refund_is_within_order_total",
    "unknown_method": "payment_method_is_known",
    "negative_payment": "daily_cash_is_not_negative",
    "low_salary": "dw_ic1_min_salary",
    "eid_at_both_sites": "dw_ic5_eid_unique",
}


def test_clean_data_builds_and_each_bad_row_fails_its_mart_test(sample):
    # The fixture has passed `dbt build --warn-error` on the clean rows.
    load_bad_rows(sample, *MART_TEST_BROKEN_BY)
    sample.dbt("run")

    tested = sample.dbt("test", check=False)

    failures = {r.name: r.failures for r in tested.results.values() if r.status != "pass"}
    assert failures == dict.fromkeys(MART_TEST_BROKEN_BY.values(), 1)


def test_sample_is_compiled_and_holds_no_generated_test(built_sample):
    nodes = built_sample.manifest()["nodes"].values()

    assert [node["name"] for node in nodes if not node.get("compiled_code")] == []
    assert [node["name"] for node in nodes if "dbt_bcp" in node["tags"]] == []


def test_second_headquarters_is_converted_to_american_units(sample):
    rows = sample.sql(
        "select start_date, salary, size, revenue, source"
        " from senior_emp_in_large_dept where eid = 201"
    )

    assert rows == [("11-02-2001", 52_000, 10, 1_000_000, "DS2")]
