"""Which source a table is, and which of its columns a column is."""

import pytest

from dbt_bcp import BcpError
from tests.migrations.application import analysis, said, translated

DROP = "alter table users drop a"


def project(*labels, migrations=None, models=None, **options):
    """Each label is `source.name`, or `source.name=identifier`."""
    pairs = [label.partition("=")[::2] for label in labels]
    overrides = {name.partition(".")[2]: {"identifier": to} for name, to in pairs if to}
    sources, config = dict.fromkeys(name for name, _ in pairs), {"migrations": migrations}
    return analysis(True, models or {}, sources, [], overrides=overrides, config=config, **options)


@pytest.mark.parametrize(
    ("labels", "migrations", "table", "source"),
    [
        (["app.people=USERS"], None, "users", "app.people"),
        (["app.users=app_users_v2"], None, "users", "app.users"),
        (["app.order_item"], None, '"OrderItem"', "app.order_item"),
        (["app.public_users"], None, "users", "app.public_users"),
        (["public.users", "crm.people=users"], None, "users", "public.users"),
        (["pg_auth.users", "crm.people=users"], None, "auth.users", "pg_auth.users"),
        (["app.users", "crm.people=users"], {"sources": "app"}, "users", "app.users"),
        (["app.users", "app.x"], {"tables": {"public.users": "app.x"}}, "users", "app.x"),
        (["app.users"], {"tables": {"shop_*": "app.*"}}, "shop_users", "app.users"),
        (["app.raw_users"], {"tables": {"*": "app.raw_*"}}, "users", "app.raw_users"),
        (["app.users"], {"tables": {"users": []}}, "users", None),
        (["public.users"], None, "audit.users", None),
    ],
)
def test_tables_match_sources(labels, migrations, table, source):
    found = translated(f"alter table {table} drop a", project(*labels, migrations=migrations))
    assert [event.node for event in found.events] == [source] * bool(source)
    assert found.unread_tables == (() if source else (table,))


def test_an_ambiguous_match_names_the_candidates():
    two = project("app.users", "crm.people=users")
    with pytest.raises(BcpError, match=r"users may be the source app\.users or crm\.people"):
        said(DROP, two)
    assert said("alter table other drop a; alter table users owner to x", two) == []
    with pytest.raises(BcpError, match=r"app\.users may be the table a\.users or b\.users"):
        said("alter table a.users drop x; alter table b.users drop x", project("app.users"))


@pytest.mark.parametrize(
    ("migrations", "message"),
    [
        ({"sources": "ap"}, "migrations.sources: the project has no source 'ap'. Did you mean"),
        ({"tables": {"users": "app.user"}}, "migrations.tables: the project has no source"),
        ({"columns": {"a": "b"}}, "write 'a' as TABLE.COLUMN"),
        ({"dialect": "oracle"}, "cannot be read in the dialect 'oracle'"),
    ],
)
def test_a_wrong_config_is_refused(migrations, message):
    with pytest.raises(BcpError, match=message):
        said(DROP, project("app.users", migrations=migrations))


def test_columns_match_as_loaders_respell_them():
    models = {"m": "select created_at, plan_c from @users"}
    loaded = project("app.users", models=models, migrations={"columns": {"users.plan": "plan_c"}})
    sql = 'alter table users rename "createdAt" to "joinedAt"; alter table users drop plan'
    assert said(sql, loaded) == [
        "rename app.users.created_at to joined_at",
        "drop app.users.plan_c",
    ]
    assert said('alter table users rename "createdAt" to created_at', loaded) == []
    sql = 'alter table users drop "createdAt", add created_at date'
    assert said(sql, loaded) == ["change the values of app.users.created_at"]


def test_a_table_that_a_model_spells_out_is_not_called_unread():
    found = translated(DROP, project("app.x", models={"m": "select a from public.users"}))
    assert [each.name for each in found.unanalysed] == ["m"]
    assert found.unread_tables == ()
