"""Columns that meet by their names alone: in a union by name, a natural join, or a star."""

import pytest

from dbt_bcp.evolution.rewriting.splices import spliced
from tests.evolution.trial import Trial
from tests.projects import generic, singular

DROP = {"drop": "raw.orders.amount"}, "alter table raw.orders drop amount"
RENAME = (
    {"rename": "raw.orders.amount", "to": "total"},
    "alter table raw.orders rename amount to total",
)
ADD = {"add": "raw.orders.name"}, "alter table raw.orders add name text default 'new'"
TAKE = {"rename": "raw.orders.status", "to": "name"}, "alter table raw.orders rename status to name"
UNION = "select * from @orders union all by name select * from "
JOIN = "select * from @orders left join @legacy using (id)"
any_catalog = pytest.mark.parametrize("catalog", [True, False])
either_policy = pytest.mark.parametrize("policy", ["propagate", "block"])


def chain(*sql):
    """The last model is `top`; those before it are `m` and `n`."""
    return {**dict(zip("mn", sql[:-1], strict=False)), "top": sql[-1]}


def harmed(models, change, **options):
    """The trial of a change that, with no edit, breaks `top` or gives it other rows."""
    trial = Trial(models, change[0], **options)
    before = trial.build()["top"]
    assert before is not None
    assert trial.build(change[1]).get("top") != before
    assert trial.result.verdict not in ("safe", "unmentioned")
    return trial


@any_catalog
@either_policy
@pytest.mark.parametrize(
    "models",
    [
        chain(UNION + "@legacy", "select sum(amount) as s from @m"),
        chain(UNION + "@legacy", "select * from @m", "select id from @n where amount > 5"),
        chain(f"with u as ({UNION}@legacy) select sum(amount) as s from u", "from @m"),
        chain("select * from @legacy union by name select * from @orders", "select amount from @m"),
    ],
)
def test_the_readers_of_a_column_that_a_rename_splits_are_listed(models, policy, catalog):
    trial = harmed(models, RENAME, catalog=catalog, policy=policy)
    assert trial.effects["top"] == "changes"
    assert "uneven_branches" in [impact.code for impact in trial.impacts("m")]
    assert trial.result.is_complete == catalog
    assert not catalog or trial.build(RENAME[1], rewritten=True) == trial.build()


def test_a_union_that_breaks_gives_its_readers_no_other_values():
    union = "select amount from @orders union all by name select amount from @legacy"
    trial = Trial(chain(union, "select amount from @m"), RENAME[0])
    assert (trial.effects, trial.result.is_complete) == ({"m": "breaks"}, True)


def test_a_singular_test_keeps_its_column_in_one_piece():
    union = "select amount from @orders union all by name select amount from @legacy"
    test = singular("large", f"select * from ({union}) where amount > 9")
    trial = Trial({}, RENAME[0], tests=[test])
    edited = spliced(trial.project.tests[test.unique_id].raw_code, trial.plan.code[test.unique_id])
    assert edited.startswith("select * from (select total as amount from")
    assert trial.result.is_complete


@any_catalog
def test_a_rename_goes_through_a_union_whose_other_branch_lacks_the_column(catalog):
    models = chain(UNION + "(select 1 as id)", "select sum(amount) as s from @m")
    trial = harmed(models, RENAME, catalog=catalog)
    assert (trial.effects["top"], trial.result.is_complete) == ("breaks", True)
    assert trial.build(RENAME[1], rewritten=True)["top"] == trial.build()["top"]


@any_catalog
@pytest.mark.parametrize("other", ["@customers", "(select 1 as id)"])
def test_a_drop_from_the_only_branch_that_has_the_column_is_not_complete(other, catalog):
    trial = harmed(chain(UNION + other, "select sum(amount) as s from @m"), DROP, catalog=catalog)
    assert "missing_column" in [impact.code for impact in trial.impacts("top")]
    assert not trial.result.is_complete


@pytest.mark.parametrize(("catalog", "effect"), [(True, "changes"), (False, "possible")])
def test_an_added_column_joins_that_of_another_branch(catalog, effect):
    models = chain(UNION + "@customers", "select count(name) as n from @m")
    assert harmed(models, ADD, catalog=catalog).effects["top"] == effect


@any_catalog
@pytest.mark.parametrize(
    "models",
    [
        chain("select id, amount from @orders", "select id from @m natural join @legacy"),
        chain("select id from (select id, amount from @legacy) natural join @orders"),
        chain("select id from @orders natural anti join (select id, amount from @legacy)"),
    ],
)
def test_the_drop_of_a_natural_key_is_asked_about(models, catalog):
    trial = harmed(models, DROP, catalog=catalog)
    assert [(d.name, d.changes_rows) for d in trial.result.decisions] == [("top", True)]
    assert "join_key_lost" in [impact.code for impact in trial.impacts("top")]


@any_catalog
@either_policy
@pytest.mark.parametrize("change", [ADD, TAKE])
def test_a_new_key_of_a_natural_join_is_not_complete(change, policy, catalog):
    models = chain("select id from @customers natural join @orders")
    assert not harmed(models, change, catalog=catalog, policy=policy).result.is_complete


@any_catalog
def test_a_column_that_the_other_side_lacks_is_no_key(catalog):
    models = chain("select id from @orders natural join (select 1 as id)")
    assert Trial(models, DROP[0], catalog=catalog).result.is_complete


@any_catalog
@pytest.mark.parametrize("change", [DROP, RENAME])
@pytest.mark.parametrize(
    "models",
    [
        chain(JOIN, "select amount_1 from @m"),
        chain(JOIN, "select * from @m", 'select id from @n where n."AMOUNT_1" > 0'),
        chain(JOIN, "select * exclude (amount) from @m", "select amount_1 from @n"),
        chain(f"with j as ({JOIN}) select amount_1 from j"),
        chain("select l.*, o.* from @legacy l, @orders o", "select amount_1 from @m"),
        chain(f"{JOIN} left join @legacy again using (id)", "select amount_2 from @m"),
        chain("select *, 1 as amount from @orders", "select amount_1 from @m"),
        chain("select *, 1 as amount from @orders", "select amount from @m"),
    ],
)
def test_a_renumbered_column_is_not_complete(models, change, catalog):
    trial = harmed(models, change, catalog=catalog)
    assert not trial.result.is_complete


@any_catalog
@either_policy
@pytest.mark.parametrize("change", [ADD, TAKE])
@pytest.mark.parametrize("name", ["name", "name_1"])
def test_a_new_name_that_renumbers_a_column_is_not_complete(name, change, policy, catalog):
    join = "select * from @orders join @customers using (id) join @customers c on c.id = 2"
    trial = harmed(chain(join, f"select {name} from @m"), change, catalog=catalog, policy=policy)
    assert not trial.result.is_complete


@pytest.mark.parametrize(
    ("models", "dialect", "is_complete"),
    [
        (chain(JOIN, 'select "amount:1" from @m'), "sqlite", False),
        (chain(JOIN, "select amount_1 from @m"), "snowflake", True),
        (chain(JOIN, "select id, amount_usd, amount_30d from @m"), "duckdb", True),
        (chain(JOIN, "select id as amount_1 from @m order by amount_1"), "duckdb", True),
        (chain(JOIN, "select c.amount_1 from @m join @customers c using (id)"), "duckdb", True),
        (chain("select * from @orders", "select amount_1 from @m"), "duckdb", True),
        (chain(JOIN.replace("*", "*, 1 as amount_1"), "select amount_1 from @m"), "duckdb", True),
    ],
)
def test_only_a_name_that_may_be_numbered_needs_a_person(models, dialect, is_complete):
    trial = Trial(models, DROP[0], catalog=False, dialect=dialect)
    assert trial.result.is_complete == is_complete


def test_a_test_of_a_numbered_column_is_a_reader():
    trial = Trial({"m": JOIN}, DROP[0], catalog=False, tests=[generic("unique", "m", "amount_1")])
    assert not trial.result.is_complete


def test_a_column_that_has_been_added_may_be_read_through_a_join():
    trial = Trial(chain(JOIN, "select name from @m"), ADD[0], catalog=False, happened=True)
    assert "different_column" not in [impact.code for impact in trial.result.impacts]


@pytest.mark.parametrize(("name", "verdict"), [("amount", "changes"), ("id", "unmentioned")])
def test_a_blocked_rename_is_mentioned_by_a_reader_behind_a_star(name, verdict):
    models = chain("select * from @orders", f"select {name} from @m")
    assert Trial(models, RENAME[0], catalog=False, policy="block").result.verdict == verdict
