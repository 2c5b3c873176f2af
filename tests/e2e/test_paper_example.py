"""Example 5 of "ETL Workflow Analysis and Verification Using Backwards Constraint Propagation"."""

import json

import pytest

from tests.dbt_runner import load_bad_rows

HR = ("--select", "senior_emp_in_large_dept")
KEY = {"eid is unique", "eid is not null"}

# The paper's rules by node. The union's `eid is not null` follows from that of its branches.
EXAMPLE_5 = {
    "int_all_employees": {"eid is unique"},
    "int_ds1_department_sizes": {"size >= 10"},
    "int_ds2_department_sizes": {"size >= 10"},
    "ds1.employee": {"salary >= 50000", "salary is not null", *KEY},
    "ds1.department": {"revenue >= 1000000"},
    "ds2.employee": {"salary >= 350000", "salary is not null", *KEY},
    "ds2.department": {"revenue >= 7000000"},
}


def generated(project, *options):
    done = project.bcp("propagate", "--format", "json", *HR, *options)
    return json.loads(done.stdout)["generated"]


def label(test):
    return test["node"].split(".", 2)[2]


def by_node(tests):
    rules = {}
    for test in tests:
        rule = test["rule"].replace(" (null counts as a value)", "")
        rules.setdefault(label(test), set()).add(rule)
    return rules


@pytest.mark.parametrize("project", ["sample", "sample_with_catalog"])
def test_strict_gives_the_rules_of_the_paper_at_its_nodes(project, request):
    assert by_node(generated(request.getfixturevalue(project), "--strict")) == EXAMPLE_5


def test_the_default_gives_the_same_rules_for_the_rows_that_pass_the_joins(sample):
    tests = generated(sample)
    unguarded = [{**test, "rule": test["rule"].partition(" where ")[0]} for test in tests]
    assert by_node(unguarded) == EXAMPLE_5
    assert {(test["severity"], test["strength"]) for test in tests} <= {
        ("error", "exact"),
        ("error", "necessary"),
    }
    for test in tests:
        assert ("where dept_id has a match" in test["rule"]) == test["node"].startswith("source.")


def test_strict_rules_pass_on_good_data_and_warn_of_a_low_salary(sample):
    tests = generated(sample, "--strict", "--write")
    load_bad_rows(sample, "low_salary")
    run = sample.dbt("test", "--select", "tag:dbt_bcp")
    (salary,) = (test["name"] for test in tests if test["rule"] == "salary >= 350000")
    assert run.names("warn") == {salary}
    assert run.names("pass") == {test["name"] for test in tests} - {salary}
