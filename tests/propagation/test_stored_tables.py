"""What lies between a model's SELECT and its table: hooks, configs and contracts."""

import duckdb
import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Macro
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from dbt_bcp.stack import with_deep_stack
from tests.projects import generic, make_project

MACROS = {
    "grant_all(to)": "{% for r in to %}grant select on {{ this }} to {{ r }};{% endfor %}",
    "index(table, column)": "create index if not exists i on {{ table }} ({{ column }})",
    "purge(table)": "{% set sql %}delete from {{ table }}{% endset %}{% do run_query(sql) %}",
    "tidy()": "{{ return(adapter.dispatch('tidy')()) }}",
    "default__tidy()": "{% call statement('s') %}update {{ this }} set id = 1{% endcall %}",
    "by_target()": "{{ return('analyze ' ~ this if target.name == 'a' else 'truncate ' ~ this) }}",
    "audit()": "insert into {{ target.schema }}.audit select count(*) from {{ this }}",
    "forever()": "{{ forever() }}",
}
GRANTS = (
    "{% set q = [] %}{% for r in var('roles') %}"
    "{% do q.append('grant select on ' ~ this ~ ' to ' ~ r) %}{% endfor %}"
)
UNIQUE = generic("unique", "mart", "id")


def macro(signature, body, package="shop"):
    name = signature.partition("(")[0]
    code = f"{{% macro {signature} %}}{body}{{% endmacro %}}"
    uid = f"macro.{package}.{name}"
    return uid, Macro(unique_id=uid, name=name, package=package, code=code)


def run(mart, tests=(UNIQUE,), sql="select distinct id from @stg", other=None, **settings):
    models = {"stg": "select * from @orders", "mart": sql, "other": "select 1 as id"}
    settings.setdefault("macros", dict(macro(*item) for item in MACROS.items()))
    settings.setdefault("materialized", {"mart": "table"})
    overrides = {"mart": mart, "other": {"config": other or {}}}
    project = make_project(models, {"orders": None}, tests, overrides=overrides, **settings)
    result = with_deep_stack(lambda: propagate(Graph(project), Options()))
    rules = [f"{project.nodes[r.node].name}: {describe(r.rule, project)}" for r in result.rules]
    return next(o for o in result.outcomes if "_mart_" in o.name), rules


def with_hook(sql, **settings):
    return run({"config": {"post-hook": [{"sql": sql}]}}, **settings)[0]


@pytest.mark.parametrize(
    "sql",
    [
        "grant select on {{ this }} to role bi; revoke all on {{ this }} from public;",
        "comment on table {{ this }} is 'delete from; here' -- drop table",
        "create unique index if not exists {{ this.name }}_id on {{ this }} (id)",
        "analyze {{ this }}",
        "vacuum {{ this }}",
        "OPTIMIZE {{ this }} ZORDER BY (id)",
        "alter table {{ this }} add constraint pk primary key (id, n), owner to bi",
        "alter table {{ this }} add search optimization on equality(id, n)",
        "alter table {{ this }} set tag a = 'x', b.c = 'y'",
        "alter table {{ this }} alter column id set not null",
        "alter session set query_tag = 'x'",
        "set local work_mem to '1GB'",
        "set session task_scale_writers_enabled = false",
        "alter table {{ this }} set properties extra_properties = map(array['a'], array['b'])",
        "alter table {{ this }} set properties sorted_by = array['a', 'b'], bucket_count = 5",
        "copy {{ this }} to 'out/{{ this.identifier }}.parquet'",
        "copy into @stage/{{ this.name }} from {{ this }}",
        "{% if target.name == 'prod' %}analyze {{ this }}{% else %}select 1{% endif %}",
        "{{ grant_all(['a', 'b']) }}",
        "{{ shop.index(this, 'id') }}",
        "{{ audit() }}",
        "create table {{ this }}_backup as select * from {{ this }}",
        "{{ log('done') }}",
        "{{ 'grant select on {} to {}'.format(this, 'bi') }}",
        "{{ 'analyze %s' % this }}",
        "insert into {{ api.Relation.create(schema='meta', identifier='log') }} values (1)",
        "insert into {{ adapter.get_relation(target.database, 'meta', 'log') }} values (1)",
        "create stream if not exists changes on table {{ this }}",
        "refresh table {{ this }}",
        "grant select on {{ this }} to {{ ['a', 'b'] | join(', ') }}",
        GRANTS + "{{ q | join(';\\n') }}",
        "alter {{ model.config.materialized }} {{ this }} set tag a = 'b'",
        "create or replace table backup.{{ this.name }} clone {{ this }}",
        "create table backup.{{ this.name }} as select * from {{ this }}",
        "drop table if exists {{ this.schema }}_backup.{{ this.name }}",
    ],
)
@pytest.mark.parametrize("dialect", ["postgres", "snowflake"])
def test_a_harmless_hook(sql, dialect):
    assert with_hook(sql, dialect=dialect).status == "proven"


@pytest.mark.parametrize(
    "sql",
    [
        "insert into {{ this }} values (1)",
        "grant select on {{ this }} to bi; DELETE FROM {{ this }}",
        "update main.mart set id = 1",
        'update "{{ this.schema }}"."{{ this.table }}" set id = 1',
        "merge into {{ this }} t using s on true when matched then delete",
        "with old as (select 1) delete from {{ this }}",
        "with gone as (delete from {{ this }} returning *) select 1",
        "delete m from {{ this }} m where id = 1",
        "begin update {{ this }} set id = 1; end",
        "copy {{ this }} from 'rows.csv'",
        "copy into {{ this }} from @stage",
        "alter table {{ this }} add constraint c check (id > 0), alter column id type int",
        "alter table {{ this }} add row access policy p on (id)",
        "alter table {{ this }} modify column id set masking policy p",
        "alter table {{ this }} set options (labels = [], partition_expiration_days = 3)",
        "alter table staging swap with {{ this }}",
        "alter table staging rename to mart",
        "truncate staging, {{ this }}",
        "optimize table {{ this }} final deduplicate",
        "create trigger t after insert on orders execute function f()",
        "call tidy_up()",
        "select tidy_up()",
        "do $$ begin delete from t; end $$",
        "set timezone = 'Asia/Tokyo'",
        "alter session set query_tag = 'x' week_start = 1",
        "delete from {{ var('table') }}",
        "{{ var('statement') }}",
        "{% if target.name == 'prod' %}delete from {{ this }}{% endif %}",
        "{{ purge(this) }}",
        "{{ 'truncate {}'.format(this) }}",
        "{{ '{0} {1}'.format('truncate', this) }}",
        "truncate {{ api.Relation.create(schema=this.schema, identifier=this.name) }}",
        "truncate {{ adapter.get_relation(target.database, target.schema, var('table')) }}",
        "{{ tidy() }}",
        "{{ by_target() }}",
        "{{ forever() }}",
        "{{ no_such_macro() }}",
        "{% do adapter.truncate_relation(this) %}",
        "{% do adapter.drop_schema(this) %}",
        "create index i on {{ this }} (id)\ndelete from {{ this }}",
        "insert into audit values (1)\nupdate {{ this }} set id = 1",
        "refresh materialized view {{ this }}",
        GRANTS + "{% do q.append('truncate ' ~ this) %}{{ q | join(';') }}",
        GRANTS + "{% do q.insert(0, 'truncate ' ~ this) %}{{ q | join(';') }}",
        GRANTS + "{% set q = q + ['truncate ' ~ this] %}{{ q | join(';') }}",
        "alter {{ model.config.materialized }} {{ this }} drop column id",
        "create or replace table {{ this }} clone backup.{{ this.name }}",
        "create or replace table {{ this }} clone {{ this }} at (offset => -60)",
        "create or replace table prod.{{ this.name }} as select * from {{ this }} where id > 0",
        "{% if %}",
        "grant 'unclosed",
    ],
)
@pytest.mark.parametrize("dialect", ["postgres", "snowflake"])
def test_any_other_hook_stops_facts(sql, dialect):
    outcome = with_hook(sql, dialect=dialect)
    assert (outcome.status, outcome.code) == ("kept", "hook")
    assert "post-hook" in outcome.reason


@pytest.mark.parametrize(
    ("header", "status"), [("set threads = 4;", "proven"), ("set timezone = 'UTC';", "kept")]
)
def test_a_sql_header(header, status):
    assert run({"config": {"sql_header": header}})[0].status == status


@pytest.mark.parametrize("sql", ["{{ purge(this) }}", "call admin.Tidy_Up('{{ this }}')"])
def test_a_call_that_is_declared_harmless(sql):
    assert with_hook(sql, config={"harmless": {"calls": ["purge", "tidy_up"]}}).status == "proven"


@pytest.mark.parametrize(
    ("sql", "status"),
    [
        ("insert into {{ ref('mart') }} values (1)", "kept"),
        ("{{ purge(ref('mart')) }}", "kept"),
        ("delete from {{ target.schema }}.mart", "kept"),
        ("call refill('main.mart')", "kept"),
        ("insert into archive.mart select * from {{ ref('mart') }}", "proven"),
        ("delete from {{ this }} where id in (select id from {{ ref('mart') }})", "proven"),
        ("call refill()", "proven"),
    ],
)
def test_a_hook_elsewhere_counts_where_it_writes(sql, status):
    assert run({}, other={"pre-hook": [sql]})[0].status == status
    assert run({}, run_hooks=(Hook("on-run-end", sql),))[0].status == status


def test_a_table_that_a_hook_writes_to_takes_no_test_and_gives_no_fact():
    tests = [generic("not_null", "mart", "id"), generic("not_null", "orders", "id")]
    assert run({}, tests)[0].status == "covered"
    outcome, rules = run({}, tests, other={"pre-hook": ["{{ purge(source('raw', 'orders')) }}"]})
    assert (outcome.status, rules) == ("moved", ["stg: id is not null"])


@pytest.mark.parametrize(
    ("dialect", "key", "harmless", "other"),
    [
        ("clickhouse", "engine", "ReplicatedMergeTree('/a', 'b')", "SummingMergeTree()"),
        ("clickhouse", "ttl", None, "day + interval 1 month"),
        ("clickhouse", "query_settings", {"max_threads": 2}, {"join_use_nulls": 1}),
        ("starrocks", "table_type", "DUPLICATE", "PRIMARY"),
        ("doris", "unique_key", None, ["id"]),
        ("teradata", "table_kind", "MULTISET", "SET"),
        ("bigquery", "partition_expiration_days", None, 7),
        ("snowflake", "row_access_policy", "", "p on (id)"),
        ("snowflake", "target_lag", None, "1 hour"),
        ("spark", "file_format", "delta", "hudi"),
        ("duckdb", "location", "a.parquet", "a.csv"),
        ("duckdb", "never_heard_of", None, True),
    ],
)
def test_a_config_that_may_change_the_rows(dialect, key, harmless, other):
    assert run({"config": {key: harmless}}, dialect=dialect)[0].status == "proven"
    outcome, _ = run({"config": {key: other}}, dialect=dialect)
    assert (outcome.status, outcome.code) == ("kept", "table_config")
    assert f"`{key}`" in outcome.reason
    declared = {"harmless": {"configs": [key]}}
    assert run({"config": {key: other}}, dialect=dialect, config=declared)[0].status == "proven"


def test_a_key_that_only_the_models_own_macro_reads():
    uid, reader = macro("export()", "{{ config.get('folder') }}")
    mart = {"config": {"folder": "x"}, "macros": (uid,)}
    assert run(mart, macros={uid: reader})[0].status == "proven"
    both = dict([(uid, reader), macro("create()", "{{ config.get('folder') }}", "dbt_duckdb")])
    assert run(mart, macros=both)[0].status == "kept"


@pytest.mark.parametrize(("dialect", "status"), [("postgres", "proven"), ("clickhouse", "kept")])
def test_a_materialized_view_counts_only_if_it_is_said_to_have_its_present_sql(dialect, status):
    options = {"dialect": dialect, "materialized": {"mart": "materialized_view"}}
    assert run({}, **options)[0].status == "kept"
    declared = {"harmless": {"configs": ["materialized_view"]}}
    assert run({}, config=declared, **options)[0].status == status


@pytest.mark.parametrize(
    ("test", "status"),
    [
        ("model.config.materialized == 'view'", "proven"),
        ("config.get('materialized') not in ('table', 'incremental')", "proven"),
        ("model.config.materialized != 'view'", "kept"),
        ("model.config.materialized in ['view', var('other')]", "kept"),
        ("model.config.materialized == 'view' or var('always')", "kept"),
    ],
)
def test_a_hook_that_asks_how_its_node_is_materialized(test, status):
    hook = f"{{% if {test} %}}call tidy(){{% else %}}analyze {{{{ this }}}}{{% endif %}}"
    assert with_hook(hook).status == status


def test_a_property_that_is_not_known_stops_rules():
    hook = "alter table {{ this }} set properties sorted_by = array['id'], null_format = 'x'"
    assert with_hook(hook).code == "hook"


def test_a_masked_column_and_a_replaced_materialization():
    assert run({"columns": (DeclaredColumn("id", mask="column_mask"),)})[0].code == "table_config"
    replaced = dict([macro("materialization_table_default()", "")])
    assert run({}, macros=replaced)[0].code == "table_config"


@pytest.mark.parametrize(
    ("dialect", "declared", "status"),
    [
        ("postgres", "numeric(10, 2)", "kept"),
        ("postgres", "timestamp(0)", "kept"),
        ("postgres", "varchar(3)", "kept"),
        ("postgres", "real", "kept"),
        ("snowflake", "number", "kept"),
        ("postgres", "double precision", "proven"),
        ("postgres", "numeric", "proven"),
        ("postgres", "integer", "proven"),
        ("snowflake", "varchar(3)", "proven"),
    ],
)
def test_a_contract_may_merge_values(dialect, declared, status):
    mart = {"contract_enforced": True, "columns": (DeclaredColumn("id", declared),)}
    is_proven = run(mart, dialect=dialect)[0].status == "proven"
    assert is_proven == (status == "proven")
    assert run(mart, dialect=dialect, materialized={})[0].status == "proven"


def test_a_rule_allows_for_a_contracts_rounding():
    mart = {"contract_enforced": True, "columns": (DeclaredColumn("id", "decimal(10, 2)"),)}
    test = generic("dbt_utils.accepted_range", "mart", "id", min_value=0)
    outcome, (rule,) = run(mart, [test], "select id from @stg")
    holds = rule.removeprefix("orders: ")
    rows = duckdb.sql(f"select {holds} from (values (-0.004), (-0.006)) t(id)").fetchall()
    assert (outcome.status, rows) == ("moved", [(True,), (False,)])


@pytest.mark.parametrize(
    ("mart", "may_have_more"),
    [
        ({"materialized": "stamped"}, True),
        ({"config": {"post-hook": ["alter table {{ this }} add column seen int"]}}, True),
        ({"config": {"post-hook": ["alter table {{ this }} add primary key (id)"]}}, False),
    ],
)
def test_columns_that_the_select_does_not_give(mart, may_have_more):
    project = make_project({"mart": "select 1 as id"}, overrides={"mart": mart})
    schema = Graph(project).relation("model.shop.mart").schema
    assert bool(schema.candidates("seen")) == may_have_more


@pytest.mark.parametrize(
    ("table", "stated", "status"),
    [
        ("{{ var('t') }}", {"t": "meta.audit"}, "proven"),
        ("{{ var('t') }}", {"t": "main.mart"}, "kept"),
        ("{{ var('t') }}", {"t": "audit", "shop": {"t": "mart"}}, "kept"),
        ("{{ var('t') }}", {"t": "{{ env_var('T') }}"}, "kept"),
        ("{{ var('t') }}.mart", {"t": "dev"}, "kept"),
        ("{{ var('t') }}rt", {"t": "ma"}, "kept"),
    ],
)
def test_a_hook_writes_to_the_table_that_a_var_names(table, stated, status):
    assert with_hook(f"insert into {table} values (1)", vars=stated).status == status
