"""A small project with a table for each thing that `check` must cope with."""

import duckdb
import pytest

from tests.dbt_runner import write_project

FILES = {
    "dbt_project.yml": """
        name: p
        profile: p
        flags: {send_anonymous_usage_stats: false}
        vars: {least: 0}
        on-run-start: "{{ exceptions.raise_compiler_error('a hook ran') if flags.WHICH == 'test' }}"
    """,
    "profiles.yml": """
        p:
          target: dev
          outputs:
            dev: {type: duckdb, path: warehouse.duckdb, threads: 1}
            prod: {type: duckdb, path: warehouse.duckdb, threads: 2}
    """,
    "models/sources.yml": """
        sources:
          - name: raw
            schema: "{{ 'live' if target.name == 'prod' else 'raw' }}"
            tables:
              - name: orders
              - name: people
                meta: {dbt_bcp_mask: ["*mail"]}
              - name: events
              - name: clicks
              - name: secrets
              - name: vanished
        exposures:
          - {name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('summary')]}
    """,
    "models/orders.sql": """
        select * from {{ source('raw', 'orders') }}
        where status <> 'void {{ "{{" }} it''s' and id > {{ var('least') }}
    """,
    "models/summary.sql": "select count(*) as n from {{ ref('orders') }}",
    "models/people.sql": "select id, lower(email) as email from {{ source('raw', 'people') }}",
    "models/events.sql": "select * from {{ source('raw', 'events') }}",
    "models/clicks.sql": "select * from {{ source('raw', 'clicks') }}",
    "models/secrets.sql": "select * from {{ source('raw', 'secrets') }}",
    "models/vanished.sql": "select * from {{ source('raw', 'vanished') }}",
    "models/matched.sql": """
        select e.kind, v.n from {{ source('raw', 'events') }} e
        join {{ source('raw', 'vanished') }} v on v.n = e.day
    """,
    "models/unbuilt.sql": """
        {{ config(materialized='table') }}
        select status, sum(total) as total from {{ source('raw', 'orders') }} group by status
    """,
    "models/inner.sql": """
        {{ config(materialized='ephemeral', alias='innermost') }}
        select status, total from {{ source('raw', 'orders') }} -- a last comment
    """,
    "models/plain.sql": """
        {{ config(materialized='ephemeral') }}
        select status, sum(total) as total from {{ ref('inner') }} group by status
    """,
    "models/fancy.sql": """
        {{ config(materialized='ephemeral') }}
        select status, sum(total) as total, {{ dbt.string_literal(this.name) }} as made_by
        from {{ ref('inner') }} group by status
    """,
    "dbt_bcp.yml": """
        sources:
          raw.events: {where: "day >= {{ var('since', 2) }} -- recent"}
          raw.clicks: {max_rows: 2}
          raw.people: {max_rows: 3}
        rules:
          - {name: positive, model: orders, holds: total >= 0}
          - {name: has_id, model: orders, holds: id < 1000}
          - {name: dropped_column, model: orders, holds: gone > 0}
          - {name: one_email, model: people, unique: email, severity: warn}
          - {name: kind_is_set, model: events, holds: kind is not null}
          - {name: clicked, model: clicks, holds: n > 0}
          - {name: short_code, model: secrets, holds: length(code) < 3}
          - {name: numeric_code, model: secrets, holds: cast(code as integer) > 0}
          - {name: still_there, model: vanished, holds: n > 0}
          - {name: screened_out, model: matched, holds: kind <> 'never'}
          - {name: not_built, model: unbuilt, holds: total > 0}
          - {name: on_plain, model: plain, holds: total > 0}
          - {name: on_fancy, model: fancy, holds: total > 0}
        handlers:
          sources:
            raw.orders:
              on_violation: [default, quarantine, "alerts:crash", "alerts:leave", "alerts:page"]
              sample: 2
            raw.events: {on_violation: warn}
            raw.secrets: {sample: 0}
          models:
            plain: {on_violation: [record, quarantine]}
    """,
    "alerts.py": """
        import json, os, subprocess, sys

        def crash(violation):
            violation.rows[0].clear()
            raise ValueError("no pager")

        def leave(violation):
            sys.exit(0)

        async def page(violation):
            print("paging")
            subprocess.run([sys.executable, "-c", "print('not in the report')"])
            with open(os.environ["PAGES"], "a") as pages:
                page = [violation.verdict.tests, violation.rows, violation.run.run_id]
                print(json.dumps(page), file=pages)
    """,
}

DATA = """
    create schema raw;
    create table raw.orders (id int, status text, total decimal(9, 2), note text, paid date);
    insert into raw.orders values
        (1, 'paid', 100, 'fine', null),
        (2, 'open', -1.50, '{{ 1 / 0 }} é' || chr(27) || '[2J', '2024-02-29'),
        (3, 'open', -2, '007', null),
        (4, 'open', -3, repeat('long ', 500), null),
        (5, 'void {{ it''s', -4, 'never reaches the model', null);
    create table raw.people as from (
        values (1, 'A@example.com'), (2, 'a@example.com'), (3, 'b@example.com')
    ) t(id, "EMail");
    create table raw.events as from (values (1, null), (2, null), (3, 'x')) t(day, kind);
    create table raw.clicks as select 0 as n from range(3);
    create table raw.secrets as select repeat('hunter2', 100) as code;

    create schema live;
    create table live.orders as from raw.orders where id <= 2;
    create table live.events as from raw.events;
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiled, with no model built. Shared, so only read it."""
    project = write_project(tmp_path_factory.mktemp("checks") / "a project", FILES)
    with duckdb.connect(str(project.root / "warehouse.duckdb")) as connection:
        connection.execute(DATA)
    project.dbt("compile")
    return project


@pytest.fixture
def project(compiled, tmp_path):
    return compiled.copy_to(tmp_path / "project")
