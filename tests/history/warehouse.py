"""Builds models on an engine as dbt would, run after run. A view is stored like a table."""

import re
from contextlib import suppress

from tests.history import strategies
from tests.history.snapshots import Snapshot
from tests.projects import REFERENCE
from tests.propagation.claims import bare, fresh_sources, load

_CLOCK = re.compile(
    r"(?i)\b(current_date|current_timestamp|localtimestamp|(?:now|today)(?=\(\)))\b(?:\(\))?"
)
_CLOCK_TYPES = {"current_date": "date", "today": "date", "localtimestamp": "timestamp"}
_COLUMNS = {
    "duckdb": "select name from pragma_table_info('{}')",
    "postgres": "select attname from pg_attribute"
    " where attrelid = '{}'::regclass and attnum > 0 order by attnum",
}


def at(now, sql):
    """The SQL with its clock stopped at this time."""

    def stopped(clock):
        return f"cast(timestamp '{now}' as {_CLOCK_TYPES.get(clock[1].lower(), 'timestamptz')})"

    return _CLOCK.sub(stopped, sql)


class Warehouse:
    """It starts with empty sources, and no model."""

    def __init__(self, pipeline, engine):
        self._pipeline, self._engine = pipeline, engine
        self._rows, self._built, self._columns = {}, set(), {}
        self._run = None
        engine.rows(fresh_sources(pipeline))

    def start(self, run):
        """Loads the sources for a run."""
        changed = {name: rows for name, rows in run.rows.items() if rows != self._rows.get(name)}
        statements = [load(changed), *(f"drop table if exists {name}" for name in run.dropped)]
        if any(statements):
            self._engine.rows(";".join(filter(None, statements)))
        self._run, self._rows = run, run.rows
        self._built -= {*run.dropped}

    def is_incremental(self, name):
        """Whether building it would add to its stored rows."""
        model = self._pipeline.nodes[name]
        refreshes = model.config.get("full_refresh", self._run.is_full_refresh)
        keeps_rows = model.materialized == "snapshot" or (model.keeps_history and not refreshes)
        return keeps_rows and name in self._built

    def has_columns(self, name, columns):
        return {*columns} <= {*self._columns_of(name)}

    def build(self, name):
        """Raises the engine's error if it fails."""
        model, now = self._pipeline.nodes[name], self._run.built_at
        has_rows = self.is_incremental(name)
        if model.materialized == "snapshot":
            self._snapshot(model, has_rows)
        elif model.config.get("incremental_strategy") == "microbatch":
            for index, period in enumerate(strategies.periods(model.config, now, has_rows)):
                self._store(model, has_rows or index > 0, period)
        else:
            self._store(model, has_rows)

    def _store(self, model, has_rows, period=None):
        name, code = model.name, model.sql(has_rows)
        query = bare(self._limited(code, period) if period else code)
        if has_rows:
            columns, adapter = self._columns_of(name), self._pipeline.adapter
            self._apply(query, strategies.incremental(name, columns, model.config, adapter, period))
        else:
            self._create(name, query)

    def _limited(self, code, period):
        """A microbatch reads only its period of each input that has an `event_time`."""
        for parent in dict.fromkeys(REFERENCE.findall(code)):
            if event_time := self._pipeline.config(parent).get("event_time"):
                rows = f"select * from {parent} where {strategies.during(event_time, period)}"
                code = re.sub(rf"@{parent}\b", f"{parent}_due", code)
                code = f"with {parent}_due as ({rows}) select * from ({code}\n) limited"
        return code

    def _snapshot(self, model, has_rows):
        name, query = model.name, bare(model.sql(has_rows))
        snapshot = Snapshot(model.config, self._run.built_at)
        if has_rows:
            columns = self._columns_of(name)
            self._apply(snapshot.changes(columns, name, query), snapshot.statements(name, columns))
        else:
            self._create(name, snapshot.versions(query))

    def _create(self, name, query):
        self._transaction(f"drop table if exists {name}", f"create table {name} as {query}")
        self._built.add(name)

    def _apply(self, batch, statements):
        self._transaction(f"create table batch as {batch}", *statements, "drop table batch")

    def _transaction(self, *statements):
        try:
            self._engine.rows(at(self._run.built_at, "\n;".join(["begin", *statements, "commit"])))
        except self._engine.error:
            with suppress(self._engine.error):  # none began if the SQL did not parse
                self._engine.rows("rollback")
            raise

    def _columns_of(self, name):
        if name not in self._columns:
            rows = self._engine.rows(_COLUMNS[self._engine.dialect].format(name))
            self._columns[name] = [column for (column,) in rows]
        return self._columns[name]
