import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project.selection import select_nodes, select_tests
from tests.projects import generic, make_project, singular

PROJECT = make_project(
    sources={"orders": None, "crm.people": None},
    models={
        "stg_orders": "select * from @orders",
        "stg_people": "select * from @people",
        "mart": "select * from @stg_orders, @stg_people",
    },
    tests=[
        generic("unique", "stg_orders", "id", name="key"),
        generic("not_null", "mart", "id", name="filled"),
        singular("both", "select * from @mart, @stg_people"),
    ],
    materialized={"mart": "table"},
    overrides={
        "mart": {"tags": ("daily",), "path": "models/marts/m.sql", "fqn": ("shop", "marts", "mart")}
    },
)


def names(ids):
    return {unique_id.rpartition(".")[2] for unique_id in ids}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        *[
            (selector, "mart")
            for selector in (
                "mart",
                "marts",
                "shop.marts.*",
                "tag:dai*",
                "./models/marts/",
                "path:models/marts/m.sql",
                "m.sql",
                "config.materialized:table",
                "stg_orders+,stg_people+",
            )
        ],
        ("stg_*", "stg_orders stg_people"),
        ("source:crm", "people"),
        ("source:raw.orders+1", "orders stg_orders"),
        ("1+mart", "mart stg_orders stg_people"),
        ("+stg_orders mart", "orders stg_orders mart"),
        ("@stg_orders", "orders people stg_orders stg_people mart"),
        ("package:this", "orders people stg_orders stg_people mart"),
    ],
)
def test_nodes(selector, expected):
    assert names(select_nodes(PROJECT, [selector])) == set(expected.split())


@pytest.mark.parametrize(
    ("select", "exclude", "expected"),
    [
        (["mart"], [], "mart filled both"),
        (["filled"], [], "filled"),
        (["mart"], ["stg_people"], "mart filled"),
        (["+mart,test_name:unique"], [], "key"),
        (["test_type:singular"], [], "both"),
        ([], ["stg_orders+", "source:*"], "stg_people"),
    ],
)
def test_tests_follow_their_nodes(select, exclude, expected):
    assert names(select_tests(PROJECT, select, exclude)) == set(expected.split())


def test_versions_and_exposures(compiled):
    assert select_nodes(compiled, ["versioned.v1"]) == {"model.shop.versioned.v1"}
    assert select_nodes(compiled, ["1+exposure:board"]) == {"model.shop.versioned.v2"}


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("stg_ordres+", "Did you mean 'stg_orders'"),
        ("tag:dayly", "Did you mean 'tag:daily'"),
        ("raw.orders", "Did you mean 'source:raw.orders'"),
        ("tga:daily", "'tga' is not supported. Did you mean 'tag'"),
        ("@mart+", "is not a selector"),
        ("mart,", "is not a selector"),
    ],
)
def test_mistakes(selector, message):
    with pytest.raises(BcpError, match=message):
        select_tests(PROJECT, [selector])
