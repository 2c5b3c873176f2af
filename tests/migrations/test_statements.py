"""What statements come to, as events on the sources and as doubts."""

import pytest

from dbt_bcp import Scenario
from dbt_bcp.api.migrations import simulate_translation, translate_scripts
from dbt_bcp.migrations.scripts import Script
from dbt_bcp.reports.impact.text import review_text
from dbt_bcp.reports.impact.words import of_simulation
from tests.migrations.application import analysis, said, translated
from tests.projects import generic

PHONE = ["drop raw.customers.phone"]
NOTE = ["rename raw.orders.note to remark"]
ROWS = ["change the rows of raw.orders"]
VALUES = ["change the values of raw.orders.note"]
RETURNED = ["allow 'returned' in raw.orders.status"]
NOT_UNIQUE = ["drop unique(email) from raw.customers"]
UNLIMITED = ["drop accepted_values(status) from raw.orders"]
DROP_PHONE = "alter table customers drop phone"

NET = {
    "alter table orders add x int; alter table orders drop x": [],
    "alter table orders rename note to a; alter table orders rename column a to remark": NOTE,
    "alter table orders rename note to a; alter table orders rename a to note": [],
    "alter table orders rename note to a; alter table orders drop a": ["drop raw.orders.note"],
    "alter table orders add a text; alter table orders rename a to b": ["add raw.orders.b"],
    "alter table orders drop note, add note text": VALUES,
    "alter table orders drop note, add note int": ["retype raw.orders.note to int", *VALUES],
    "alter table orders rename note to old; alter table orders add note text": [
        *VALUES,
        "add raw.orders.old",
    ],
    "alter table orders drop note; alter table orders rename status to note": [
        *VALUES,
        "drop raw.orders.status",
    ],
    "alter table orders rename note to x; alter table orders rename status to note;"
    "alter table orders rename x to status": [
        "rename raw.orders.note to status",
        "rename raw.orders.status to note",
    ],
    "alter table orders add n text; update orders set n = upper(note);"
    "alter table orders drop note; alter table orders rename n to note": VALUES,
    "alter table orders alter note set not null; alter table orders alter note drop not null": [],
    "alter table orders alter note drop not null, alter note set not null": [],
    "alter table orders rename to a; alter table a rename to b; alter table b drop note": [
        "rename the table raw.orders to b",
        "drop raw.orders.note",
    ],
    "alter table orders rename to a; alter table a rename to orders": [],
    "alter table orders rename to a; drop table a": ["drop the table raw.orders"],
    "alter table orders drop note; drop table if exists sessions, orders": [
        "drop the table raw.orders"
    ],
    "alter table orders set schema archive": ["drop the table raw.orders"],
    "create table scratch (a int); drop table scratch": [],
    "create temp table orders (a int); alter table orders drop a; drop table orders": [],
    "create table orders_backup as select * from orders": [],
    "create table if not exists orders (id int)": [],
    "create table audit.orders (id int)": [],
    "alter table orders add column if not exists note text": [],
    f"begin; {DROP_PHONE}; rollback": [],
    f"{DROP_PHONE}; rollback": PHONE,
    f"begin; {DROP_PHONE}; savepoint s; drop table orders; rollback to savepoint s; end": PHONE,
    f"begin; {DROP_PHONE}; commit; begin; drop table orders; abort": PHONE,
    'ALTER TABLE IF EXISTS ONLY public."customers" DROP COLUMN IF EXISTS Phone RESTRICT': PHONE,
    "alter table ${schema}.customers drop phone": PHONE,
    'alter table "${schema}"."customers" drop phone': PHONE,
    "update app_${env}.orders set note = ''": VALUES,
    'alter table orders drop note cascade; alter table sessions drop "token" cascade': [
        "drop raw.orders.note"
    ],
    "alter table sessions drop id cascade": [],
    "create table scratch (a int); delete from scratch; drop table scratch cascade": [],
    "delete from alembic_version": [],
}
TYPES = {
    "alter table orders alter note type varchar(500)": [],
    "alter table orders alter weight type integer": [],
    "alter table orders alter note type text using note::text": [],
    "alter table orders alter weight set data type bigint": ["retype raw.orders.weight to bigint"],
    "alter table orders alter note type text using trim(note)": VALUES,
    "alter table orders alter total type numeric(10, 0)": [
        "retype raw.orders.total to decimal(10, 0)"
    ],
    "alter type order_status add value 'returned' after 'shipped'": RETURNED,
    "alter type order_status add value 'shipped'": [],
    "alter type order_status add value 'x'; alter table orders drop status": [
        "drop raw.orders.status"
    ],
    "alter type colour add value 'red' before 'blue'": [],
    "alter type order_status rename value 'shipped' to 'returned'": [
        *RETURNED,
        "change the values of raw.orders.status",
    ],
    # As Prisma swaps an enum.
    """BEGIN; CREATE TYPE "S_new" AS ENUM ('placed', 'returned');
    ALTER TABLE "orders" ALTER COLUMN "status" DROP DEFAULT;
    ALTER TABLE "orders" ALTER COLUMN "status" TYPE "S_new" USING ("status"::text::"S_new");
    ALTER TYPE "S" RENAME TO "S_old"; ALTER TYPE "S_new" RENAME TO "S";
    DROP TYPE "public"."S_old"; COMMIT;""": RETURNED,
}
CONSTRAINTS = {
    "alter table customers drop constraint customers_email_1a2b3c4d_uniq": NOT_UNIQUE,
    "alter table customers drop constraint uq_customers_email": NOT_UNIQUE,
    'drop index "customers_email_key"': NOT_UNIQUE,
    "drop index customers_email_key; create unique index u on customers (email)": [],
    "drop index customers_email_key; create unique index u on customers (email, id)": NOT_UNIQUE,
    "drop index customers_email_key; create unique index on customers (email) where id > 0": (
        NOT_UNIQUE
    ),
    "alter table customers add constraint c unique (name), drop constraint c": [],
    "alter table customers drop constraint customers_phone_key, drop phone": PHONE,
    "alter table orders drop constraint orders_total_check": ["drop check(total) from raw.orders"],
    "alter table orders drop constraint orders_customer_id_fkey": [],
    "alter table coupons drop constraint anything": [],
    "alter table customers drop constraint customers_pkey": [],
    "drop index concurrently if exists index_customers_on_name, ix_sessions_token": [],
    "alter table orders drop constraint c, add constraint c check (status in ('returned'))": (
        RETURNED
    ),
    "alter table orders add check (status in ('placed', 'returned'))": [],
}
DATA = {
    "update orders set note = '' where note is null": VALUES,
    "update orders o set note = c.name from customers c where c.id = o.customer_id": VALUES,
    "update sessions set token = (select note from orders)": [],
    "alter table orders add a int; update orders set a = 1": ["add raw.orders.a"],
    "truncate only orders restart identity": ROWS,
    "insert into orders (id) values (1) on conflict do nothing": ROWS,
    "merge into orders o using s on o.id = s.id when matched then update set note = 'a'": ROWS,
    "copy orders (id) from stdin;\n1\tit's; drop table coupons\n\\.\n": ROWS,
    "alter table orders detach partition orders_2019": ROWS,
}
HARMLESS = [
    "comment on table orders is 'drop table orders; '",
    "revoke delete, truncate on orders from app; grant select on all tables in schema public to x",
    "create index concurrently on orders using gin (lower(note) gin_trgm_ops) where id > 0",
    "alter table orders owner to app, alter note set default 'a, b', set (fillfactor = 70)",
    "alter table orders add constraint k foreign key (id) references t on delete cascade not valid",
    "create function f() returns int as $b$ begin drop table orders; end $b$ language plpgsql",
    "create trigger t before update on orders for each row execute function f()",
    "select setval('orders_id_seq', (select max(id) from orders)); set lock_timeout = '1s'",
    "create extension if not exists citext; drop function f(int) cascade; drop sequence s",
    "/* a /* nested */ drop table orders; */ -- drop table orders",
]
NOT_UNDERSTOOD = [
    "do $$ begin alter table orders drop note; end $$",
    "call tidy()",
    "select tidy()",
    "select * into orders from other",
    "\\i other.sql",
    "alter table orders frobnicate",
    "alter table orders alter note frobnicate",
    "alter table orders inherit parent",
    "alter table orders add a int drop column note",
    "alter table orders drop note drop status",
    "alter table `orders` drop note",
    "alter table ${table} drop note",
    'alter table "${prefix}orders" drop note',
    'alter table orders drop "{{ column }}"',
    'update "$(prefix)orders" set note = 1',
    "insert into ${prefix}orders values (1)",
    "insert into orders_${year} values (1)",
    "delete from ${prefix}orders",
    "alter domain other drop constraint c",
    "alter schema public rename to old",
    "drop schema public cascade",
    "drop type order_status cascade",
    "drop owned by app",
    "truncate customers cascade",
    "create index i on orders (id)\nalter table orders drop note",
    "create index i on orders (id; drop table orders",
    "comment on table orders is 'open",
    "/* drop table orders;",
    "begin alter table orders drop note",
    "set nocount on update orders set note = 1",
    "hello",
]
DOUBTS = {
    "alter table customers drop constraint uk6dotkott2kjsp8vw": "unique_customers_email may rely",
    "drop index index_customers_on_email": "unique_customers_email may rely",
    'drop index "IDX_97672ac88f789774dd47f7c8be"': "unique_customers_email may rely",
    "alter type stage add value 'x'": "accepted_values_stg_orders_state does not list 'x'",
    "alter type event add value 'x'": "does not list 'x'",
    "alter type stage rename value 'a' to 'b'": "the columns of stage are not known",
    "alter table orders alter note type ltree": "a type that is not known",
    "alter table orders alter note type varchar(5) using note::varchar(5)": "may cut",
    "alter table orders alter status type text": "may rely on an enum",
    "alter table audit.orders drop note": "loaded from audit.orders: drop raw.orders.note",
    "alter table charges drop amount cascade": "charges.amount, and raw.payments may be one",
    "drop view base cascade": "drops the views on base",
    "delete from tenants": "child tables",
    "alter table orders enable row level security": "may hide rows",
}


@pytest.fixture(scope="module")
def project():
    return analysis()


@pytest.mark.parametrize(("sql", "expected"), {**NET, **TYPES, **CONSTRAINTS, **DATA}.items())
def test_events(project, sql, expected):
    assert said(sql, project) == expected


@pytest.mark.parametrize("sql", HARMLESS)
def test_harmless_statements(project, sql):
    assert said(sql, project) == []


@pytest.mark.parametrize("sql", NOT_UNDERSTOOD)
def test_a_statement_that_is_not_understood_is_listed_and_stops_nothing(project, sql):
    event, unknown = said(f"{DROP_PHONE};\n\n{sql}", project)
    assert [event] == PHONE
    assert unknown.startswith("? m.sql:3: ")


@pytest.mark.parametrize(("sql", "reason"), DOUBTS.items())
def test_what_cannot_be_told_is_a_doubt(project, sql, reason):
    (doubt,) = said(sql, project)
    assert doubt.startswith("? ") and reason in doubt


@pytest.mark.parametrize(
    "sql",
    [
        f"-- migrate:up transaction:false\n{DROP_PHONE};\n-- migrate:down\ndrop table orders;",
        f"-- +goose Down\ndrop table '\n-- +goose Up\n-- +goose StatementBegin\n{DROP_PHONE}",
        f"-- +migrate Up\n{DROP_PHONE}\n-- +migrate Down notransaction\ndrop table orders;",
        f"--liquibase formatted sql\n--changeset a:1\nanalyze\n--changeset a:2 endDelimiter://\n"
        f"{DROP_PHONE}//\n--rollback drop table orders;",
        f"select '\n-- migrate:down\n', e'\\';', \"a;\", $1, a$b$c from t;{DROP_PHONE}",
        f"\ufeff\\set ON_ERROR_STOP on\r\nanalyze\r\nGO\r\n{DROP_PHONE}\r\n",
        f"create function f() begin atomic select case when a then 1 end; end; {DROP_PHONE}",
    ],
)
def test_only_the_way_up_is_played(project, sql):
    assert said(sql, project) == PHONE


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("mysql", "ALTER TABLE `orders` CHANGE `Note` remark LONGTEXT AFTER id, LOCK=NONE", NOTE),
        ("mysql", f"begin; {DROP_PHONE}; rollback # it's committed", PHONE),
        ("mysql", f"/*!40101 {DROP_PHONE} */;", PHONE),
        ("mysql", "alter table orders modify weight int(11) not null comment 'it\\'s;'", []),
        ("mysql", "alter table orders add key k (note(10)), add (a int)", ["add raw.orders.a"]),
        ("mysql", "drop index customers_email_key on customers", NOT_UNIQUE),
        ("mysql", "update s join orders o on s.id = o.id set o.note = 1", VALUES),
        ("mysql", "update s join orders o on s.id = o.id set s.note = o.note", []),
        ("mysql", "update customers c, orders o set note = c.name", VALUES),
        ("mysql", "update s join (select id from orders) o on s.id = o.id set note = 1", []),
        ("sqlserver", "update s set note = 1 from sessions s join orders o on s.id = o.id", []),
        ("sqlserver", "update o set note = 1 from sessions s join orders o on s.id = o.id", VALUES),
        ("mysql", "alter table `${schema}`.`customers` drop phone", PHONE),
        ("mysql", "rename table coupons to a, a to b", ["rename the table raw.coupons to b"]),
        (
            "mysql",
            "DELIMITER $$\ncreate definer=`a`@`%` procedure p()\n"
            "begin if a then drop table orders; end if; end$$\n"
            f"DELIMITER ;\n{DROP_PHONE};",
            PHONE,
        ),
        (
            "sqlite",
            f"create trigger t after insert on x begin delete from orders; end; {DROP_PHONE}",
            PHONE,
        ),
        ("sqlserver", "ALTER TABLE [dbo].[customers] DROP COLUMN [phone]\nGO\n", PHONE),
    ],
)
def test_other_dialects(project, dialect, sql, expected):
    assert said(sql, project, dialect=dialect) == expected


BEFORE = """
    create type stage as enum ('placed', 'shipped');
    create table customers (id int primary key, email text, name text, phone text);
    create unique index one_each on customers (email);
    create table orders (
        id int, customer_id int references customers on delete cascade, status stage,
        total numeric(10, 2) constraint positive check (total > 0), weight int, note text
    );
    create table charges (id int, amount int, fee int);
    create view payments as select id, amount from charges;
"""


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("alter index one_each rename to u; drop index u", NOT_UNIQUE),
        (
            "alter table customers drop constraint customers_pkey",
            ["drop unique(id) from raw.customers"],
        ),
        ("alter type stage add value 'returned'", RETURNED),
        ("drop type stage cascade", ["drop raw.orders.status"]),
        ("delete from customers", ["change the rows of raw.customers", *ROWS]),
        ("alter table charges drop fee cascade", []),
        ("alter table charges drop amount cascade", ["drop the table raw.payments"]),
        ("alter table charges rename to c; drop table c cascade", ["drop the table raw.payments"]),
        ("update charges set amount = 0", ["change the rows of raw.payments"]),
        ("drop view payments; create view payments as select id, amount from charges", []),
        (
            "create or replace view payments as select id from charges",
            ["drop raw.payments.amount", "change the rows of raw.payments"],
        ),
        ("alter table orders drop constraint positive, add check (TOTAL > 0)", []),
        (
            "alter table orders drop constraint positive, add check (total > -5)",
            ["change check(total) of raw.orders"],
        ),
        ("alter table orders alter note drop not null", []),
        ("alter table orders alter note type varchar(5) using note::varchar(5)", VALUES),
        ("alter table orders alter note type text using cast(note as char)::text", VALUES),
        ("alter table orders alter note type varchar(5)", []),
        ("create domain d varchar(5); alter table orders alter note type d using note::d", VALUES),
        (
            "alter table orders alter total type int, alter total type numeric(10, 2)",
            ["change the values of raw.orders.total"],
        ),
        ("alter table orders alter status type varchar(9) using status::varchar(9)", UNLIMITED),
        (
            "alter table orders alter status type text, add check (status in ('placed','shipped'))",
            [],
        ),
        ("with gone as (delete from orders returning id) insert into log select * from gone", ROWS),
        ("drop table if exists sessions, orders cascade", ["drop the table raw.orders"]),
        ("set search_path to audit; create table orders (a int); drop table orders", []),
    ],
)
def test_with_the_schema_before(project, sql, expected):
    assert said(sql, project, BEFORE) == expected


DOMAINS = """
    create domain stage as text not null constraint c check (value in ('placed', 'shipped'));
    create domain state as stage;
    create table orders (id int, status state);
"""


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("alter domain stage owner to app; alter domain state add check (value <> '')", []),
        (
            "alter domain stage drop constraint c;"
            "alter domain stage add check (value in ('placed', 'shipped', 'returned'))",
            RETURNED,
        ),
        ("alter domain stage drop constraint c", UNLIMITED),
        ("alter domain stage drop not null", ["drop not_null(status) from raw.orders"]),
        ("alter table orders alter status type text, alter status set not null", UNLIMITED),
    ],
)
def test_a_domain_constrains_its_columns(project, sql, expected):
    assert said(sql, project, DOMAINS) == expected


def test_a_domain_gains_a_value_between_two_dumps(project):
    after = DOMAINS.replace("'shipped'", "'shipped', 'returned'")
    found = translate_scripts(project, [], Script("a", DOMAINS), Script("b", after))
    assert [*map(str, found.events)] == RETURNED


@pytest.mark.parametrize(
    "sql",
    [
        "delete o from orders o join customers c on c.id = o.customer_id",
        "delete from o using orders o join customers c on c.id = o.customer_id",
    ],
)
def test_a_delete_only_reads_what_it_joins(project, sql):
    assert said(sql, project, BEFORE.partition(";")[2], "mysql") == ROWS


@pytest.mark.parametrize(
    ("source", "sql"),
    [
        ("v_takings", "alter table sessions drop a cascade"),
        ("session_totals", "alter table sessions drop a cascade"),
        ("v_takings", "drop function f(int) cascade"),
    ],
)
def test_a_source_that_is_named_as_a_view_may_go_with_a_cascade(source, sql):
    (doubt,) = said(sql, analysis(False, {}, {source: None, "other": None}, []))
    assert f"raw.{source} may be one" in doubt


def test_a_dump_tells_which_schema_a_source_is_loaded_from(project):
    found = translated(
        "alter table app.orders drop note", project, "create table app.orders (note text)"
    )
    assert [*map(str, found.events)] == ["drop raw.orders.note"]
    assert found.notes == ("raw.orders is taken to be loaded from app.orders.",)


@pytest.mark.parametrize(("key", "is_doubted"), [("id", True), ("code", False)])
def test_a_primary_key_is_taken_to_be_the_id(key, is_doubted):
    sources, drop = {"t": {"id": "int", "code": "text"}}, "alter table t drop constraint t_pkey"
    tests = [generic("unique", "t", key)]
    assert bool(said(drop, analysis(True, {}, sources, tests))) == is_doubted
    assert said(drop, analysis(True, {}, {"t": {key: "int"}}, tests))


def test_the_report_names_statements_and_unlisted_values(project):
    found = translated("call f(); alter type order_status add value 'x'", project)
    review = of_simulation(simulate_translation(project, found, Scenario()))
    text = review_text(review, verbose=False)
    assert "1 statement could not" in text and "it does not list 'x'" in text


def test_a_rebuild_as_prisma_writes_it(project):
    sql = """
        PRAGMA defer_foreign_keys=ON;
        CREATE TABLE "new_customers" ("id" INTEGER NOT NULL PRIMARY KEY, "email" TEXT, "name" TEXT);
        INSERT INTO "new_customers" ("email", "id", "name") SELECT "email", "id", "name" FROM "customers";
        DROP TABLE "customers";
        ALTER TABLE "new_customers" RENAME TO "customers";
        CREATE UNIQUE INDEX "customers_email_key" ON "customers"("email");
    """  # noqa: E501
    before = "create table customers (id integer primary key, email text unique, name text, phone)"
    assert said(sql, project, before, "sqlite") == PHONE
    event, doubt = said(sql, analysis(catalog=False), dialect="sqlite")
    assert [event] == PHONE and "made anew" in doubt
    filtered = sql.replace('FROM "customers"', 'FROM "customers" WHERE id > 0')
    assert "change the rows of raw.customers" in said(filtered, project, before, "sqlite")


def test_swapped_tables_are_never_safe(project):
    sql = "alter table orders rename to old; alter table other rename to orders"
    event, doubt = said(sql, project)
    assert [event] == ROWS and "another table takes its place" in doubt


def test_a_whole_history_shows_what_dbt_reads_and_is_gone(project):
    sql = f"""
        create table customers (id int, email text, name text, phone text); {DROP_PHONE};
        create table coupons (id int); drop table coupons
    """
    *events, doubt = said(sql, project)
    assert events == ["drop the table raw.coupons", *PHONE] and "pass just the new ones" in doubt


def test_a_clause_that_is_not_understood_hides_no_other(project):
    event, doubt = said("alter table customers frobnicate, drop phone", project)
    assert [event] == PHONE and doubt.startswith("? m.sql:1: not understood")


def test_a_column_that_the_source_lacks_is_a_note(project):
    found = translated("alter table orders drop secret, alter hash type int", project)
    assert found.events == found.unanalysed == ()
    assert found.notes == (
        "raw.orders has no column secret: it is not loaded, or is migrated already.",
    )


def test_a_rename_to_a_column_that_the_source_has_is_a_drop(project):
    assert said("alter table orders rename note to weight", project) == ["drop raw.orders.note"]


def test_types_are_the_warehouses():
    sources = {"orders": {"ID": "NUMBER", "NOTE": "TEXT"}}
    project = analysis(
        True, {"m": "select id, note from @orders"}, sources, [], dialect="snowflake"
    )
    assert said("alter table orders alter id type bigint", project) == []
    (event,) = translated(
        "alter table orders alter note type jsonb using note::jsonb", project
    ).events
    assert (event.column, event.to) == ("note", "variant")


def test_a_column_that_only_a_stale_catalog_lacks_still_breaks():
    project = analysis(True, {"m": "select a from @t"}, {"t": {"id": "int"}}, [])
    assert said("alter table t drop a", project) == ["drop raw.t.a"]


@pytest.mark.parametrize("catalog", [True, False])
def test_every_case_can_be_simulated(catalog):
    project = analysis(catalog)
    for sql in {**NET, **TYPES, **CONSTRAINTS, **DATA}:
        found = translated(sql, project)
        simulation = simulate_translation(project, found, Scenario())
        assert simulation.events == found.events
        assert simulation.verdict != "unmentioned"
