"""The statements by which dbt keeps a snapshot on DuckDB and PostgreSQL.

They share no code with the product. `test_against_dbt.py` compares them with dbt's own.
"""

from tests.history.strategies import listed

_META = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")


class Snapshot:
    """One run of a snapshot with this config."""

    def __init__(self, config, now):
        self.config, self.now = config, f"timestamp '{now}'"
        renamed = config.get("snapshot_meta_column_names", {})
        self.meta = [renamed.get(name, name) for name in _META]
        self.scd_id, _, self.valid_from, self.valid_to, self.is_deleted = self.meta
        self.key = listed(config["unique_key"])
        self.updated_at = config.get("updated_at") or self.now
        self.open_end = config.get("dbt_valid_to_current") or "null"
        legacy = "invalidate" if config.get("invalidate_hard_deletes") else "ignore"
        self.hard_deletes = config.get("hard_deletes") or legacy
        self.marks_deletes = self.hard_deletes == "new_record"

    def versions(self, query):
        """A new version of each row, which is all that the first run stores."""
        at = self.updated_at
        values = [_hash(*self.key, at), at, at, f"coalesce(nullif({at}, {at}), {self.open_end})"]
        values += ["'False'"] * self.marks_deletes
        items = (f"{value} as {name}" for value, name in zip(values, self.meta, strict=False))
        return f"select *, {', '.join(items)} from ({query}) snapshot_query"

    def changes(self, columns, table, query):
        """The batch of a later run: the rows to add, and those that say which to close."""
        data = [column for column in columns if column not in self.meta]
        keys = ", ".join(f"{part} as key_{n}" for n, part in enumerate(self.key))
        same_key = " and ".join(f"o.key_{n} = n.key_{n}" for n in range(len(self.key)))
        changed = self._changed(data)
        new, old = (", ".join(f"{side}.{column}" for column in columns) for side in "no")
        parts = [
            f"select true as is_new, n.{self.valid_from} as closed_at, {new}"
            f" from arrived n left join stored o on {same_key} where o.key_0 is null or {changed}",
            f"select false, n.{self.valid_from}, {old}"
            f" from arrived n join stored o on {same_key} where {changed}",
        ]
        gone = f"from stored o where not exists (select 1 from arrived n where {same_key})"
        if self.marks_deletes:
            is_open = f"= {self.open_end}" if self.open_end != "null" else "is null"
            gone += f" and not (o.{self.is_deleted} = 'True' and o.{self.valid_to} {is_open})"
            meta = [_hash(self.scd_id, self.now), self.now, self.now, self.valid_to, "'True'"]
            parts.append(f"select true, null, {', '.join(data + meta)} {gone}")
        if self.hard_deletes != "ignore":
            parts.append(f"select false, {self.now}, {old} {gone}")
        return (
            f"with arrived as (select *, {keys} from ({self.versions(query)}) versions),"
            f" stored as (select *, {keys} from {table} where {self._is_open(table)})"
            f" {' union all '.join(parts)}"
        )

    def statements(self, table, columns):
        """Versions are closed by their id, which two of them may share."""
        return [
            f"update {table} set {self.valid_to} = batch.closed_at from batch where not is_new"
            f" and batch.{self.scd_id} = {table}.{self.scd_id} and {self._is_open(table)}",
            f"insert into {table} select {', '.join(columns)} from batch where is_new",
        ]

    def _changed(self, data):
        if self.config["strategy"] == "timestamp":
            signs = [f"o.{self.valid_from} < n.{self.valid_from}"]
        else:
            checked = data if self.config["check_cols"] == "all" else self.config["check_cols"]
            signs = [f"o.{column} is distinct from n.{column}" for column in checked]
        signs += [f"o.{self.is_deleted} = 'True'"] * self.marks_deletes
        return " or ".join(f"({sign})" for sign in signs)

    def _is_open(self, table):
        return f"({table}.{self.valid_to} is null or {table}.{self.valid_to} = {self.open_end})"


def _hash(*values):
    texts = (f"coalesce(cast({value} as varchar), '')" for value in values)
    return "md5(" + " || '|' || ".join(texts) + ")"
