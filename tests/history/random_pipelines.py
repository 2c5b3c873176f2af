"""Random pipelines with incremental models and snapshots. Most are plain, so that rules move."""

from tests.history.models import configured
from tests.history.pipelines import KINDS, HistoryPipeline
from tests.propagation.pipelines import SOURCES
from tests.propagation.random_queries import Queries

_THIS = "{{ this }}"
_FAR_FUTURE = "cast('9999-12-31' as timestamp)"
_CONDITIONS = ("{0}b > 0", "{0}b < 3", "{0}s = 'x'", "{0}b <> {0}a", "{0}b is not null")
_ROW_RULES = ("b > 0", "b between 1 and 3", "s <> ''", "a + b > 1", "b < 3 or s = 'x'", "a <> b")


def random_pipeline(rng, dialect="duckdb"):
    pipeline = HistoryPipeline(has_catalog=rng.random() < 0.5, dialect=dialect)
    models = _Models(rng, pipeline)
    count = rng.choice([1, 1, 1, 2, 2, 2, 3, 3])
    certain = rng.randrange(count)
    for index in range(count):
        models.add(f"m{index}", keeps_history=index == certain or rng.random() < 0.35)
    marts = [f"m{count - 1}"] * 3 + [*pipeline.models]
    for subject in rng.choices(marts, k=rng.randint(2, 3)):
        models.add_test(subject)
    for _ in range(rng.choice([0, 0, 1, 2])):
        models.add_test(rng.choice(["t1", "t1", "t1", "t2"]))
    if rng.random() < 0.3:
        for test in ("unique", "not_null"):
            pipeline.add_test(f"key_{test}", "t1", **{test: "a"})
    return pipeline


def _branch(incremental, full=None):
    otherwise = f"{{% else %}} {full} " if full else ""
    return f"{{% if is_incremental() %}} {incremental} {otherwise}{{% endif %}}"


class _Models:
    """Adds models to a pipeline. Each has the sources' columns, and mostly reads the one before."""

    def __init__(self, rng, pipeline):
        self.rng, self.pipeline = rng, pipeline
        self.sql = Queries(rng, pipeline.dialect, KINDS, [*reversed(SOURCES)])
        self.sql.kinds["v"] = "int"
        self.pick, self.copies = self.sql.pick, self.sql.copies
        self.overwrites = rng.random() < 0.1  # then the adapter is Spark's, for every model
        self.current = {}  # for each snapshot, the condition for its current rows

    def add(self, name, keeps_history):
        if not keeps_history:
            how = self.pick("view", "view", "table", "table", "ephemeral")
            config, code = {"materialized": how}, self._query(self._latest)
        elif self.rng.random() < 0.25 and not self.overwrites:
            config, code = self._snapshot_config(), self._query(self._latest)
        elif self.rng.random() < 0.1 and not self.overwrites:
            config, code = self._microbatch_config(), self._query(self._latest)
        else:
            config, code = self._incremental_config(), self._incremental_query()
        for snapshot, is_current in self.current.items():
            where = self.pick(is_current, is_current, "true")
            rows = f"(select {self.copies()} from @{snapshot} where {where})"
            code = code.replace(f"@{snapshot}", rows)
        if "strategy" in config:
            end = config.get("snapshot_meta_column_names", {}).get("dbt_valid_to", "dbt_valid_to")
            is_open = f"= {_FAR_FUTURE}" if "dbt_valid_to_current" in config else "is null"
            self.current[name] = f"{end} {is_open}"
        elif config["materialized"] != "ephemeral" and self._sometimes(0.3):
            config["event_time"] = "m"
        self.pipeline.models[name] = configured(code, config)
        self.sql.nodes.append(name)

    def add_test(self, on):
        column = self.pick(*"aabbbsm")
        holds = self.sql.condition() if self._sometimes(0.3) else self.pick(*_ROW_RULES)
        where = self._condition() if self._sometimes(0.12) else None
        if on in self.current and self._sometimes(0.5):
            where = self.current[on]
            holds = self.pick(holds, holds, f"not ({where}) or b > 0")
        test = self.pick(
            *[{"not_null": column}] * 5,
            *[{"unique": "a"}] * 4,
            {"unique": self.pick(*"bsv")},
            {"unique_combination": ["a", self.pick(*"ssbvm")]},
            *[{"accepted_values": self.pick(*"ssb")}] * 2,
            *[{"holds": holds}] * 3,
            {"relationships": self.pick(*"ab"), "to": self.pick(*self.sql.nodes[1:])},
        )
        options = {"severity": self.pick("error", "error", "warn"), "by_sql": self._sometimes(0.1)}
        name = f"test{len(self.pipeline.tests)}"
        self.pipeline.add_test(name, on, where=where, **options, **test)

    def _incremental_config(self):
        config = {"materialized": "incremental"}
        if self._sometimes(0.05):
            config["full_refresh"] = self.pick(False, False, True)
        if self.overwrites:
            partition = self.pick(*[{"partition_by": by} for by in ("a", ["s"], ["a", "s"])], {})
            return config | {"incremental_strategy": "insert_overwrite", **partition}
        strategy = self.pick(None, "append", *["merge", "delete+insert"] * 3)
        keys = [*["a"] * 8, ["a"], ["a", "s"], ["a", "s"], "b", None]
        if strategy != "merge":
            keys += ["coalesce(a, 0)", "a % 3", "concat(a, '-', s)", "a, s"]
        config |= {"incremental_strategy": strategy, "unique_key": self.pick(*keys)}
        if strategy == "merge" and self._sometimes(0.35):
            columns = self.rng.sample("bbssvma", self.rng.randint(1, 3))
            config[self.pick("merge_update_columns", "merge_exclude_columns")] = sorted({*columns})
        if strategy in ("merge", "delete+insert") and self._sometimes(0.15):
            table = "DBT_INTERNAL_DEST." if strategy == "merge" else ""
            config["incremental_predicates"] = [table + self.pick("v > 2", "b < 3", "s = 'x'")]
        return {key: value for key, value in config.items() if value is not None}

    def _microbatch_config(self):
        for source in SOURCES:
            if self._sometimes(0.8 if source == "t1" else 0.2):
                self.pipeline.source_configs[source] = {"event_time": "m"}
        return {
            "materialized": "incremental",
            "incremental_strategy": "microbatch",
            "event_time": "m",
            "batch_size": "day",
            "begin": self.pick("2024-01-01", "2024-01-02"),
            **self.pick({}, {}, {"lookback": 0}, {"lookback": 2}),
            **({"unique_key": "a"} if self.pipeline.dialect == "postgres" else {}),
        }

    def _snapshot_config(self):
        check = {"strategy": "check", "check_cols": self.pick("all", ["b"], ["s"], ["b", "s"])}
        timestamp = {"strategy": "timestamp", "updated_at": "m"}
        config = self.pick(*[check, timestamp] * 3, check | {"updated_at": "m"})
        config["unique_key"] = self.pick(*["a"] * 6, ["a", "s"], "coalesce(a, 0)")
        if deletes := self.pick(None, None, "ignore", *["invalidate", "new_record"] * 2):
            config["hard_deletes"] = deletes
        if self._sometimes(0.2):
            config["dbt_valid_to_current"] = _FAR_FUTURE
        if self._sometimes(0.2):
            config["snapshot_meta_column_names"] = {"dbt_valid_to": "ends", "dbt_scd_id": "scd"}
        return config

    def _incremental_query(self):
        rows, other = self._latest, self._other()
        new = f"select * from {rows} l {self._filter('where')}"
        kind, items = self.pick("inner", "left", "left"), self._joined_items()
        one, another = self._items(), self._items()
        return self.pick(
            *[f"select {one} from {rows} l {self._filter('where')}"] * 5,
            *[f"select {one} from {rows} l where {self._condition('l.')} {self._filter('and')}"]
            * 2,
            *[f"with fresh as ({new}) select * from ({self._query('fresh')}) q"] * 2,
            *[self._query(f"({new})")] * 2,
            *[f"select * from ({self._query(rows)}) l {self._filter('where')}"] * 2,
            self._query(rows),
            f"select {items} from {rows} l {kind} join {other} r on l.b = r.a"
            f" {self._filter(self.pick('where', 'and'), self.pick('l.', 'l.', 'r.'))}",
            f"select {items} from {other} l {kind} join ({new}) r on l.b = r.a",
            f"select {self.copies('l.')} from {rows} l"
            + _branch(f"left join {_THIS} old on old.a = l.a where old.a is null"),
            f"select {_branch(one, another)} from {rows} l {self._filter('where')}",
            f"{new} " + _branch(f"union {self.pick('', 'all')} select * from {_THIS} where b = 1"),
        )

    def _filter(self, keyword, table="l."):
        full = f"{keyword} {self._condition(table)}" if self._sometimes(0.12) else None
        return _branch(f"{keyword} {self._is_new(table)}", full)

    def _is_new(self, t):
        column, floor = self.pick(*[("v", "0")] * 2, ("m", "'1900-01-01'"))
        after, step = self.pick(">", ">", ">="), "2" if column == "v" else "interval '1 day'"
        mark = self.pick(
            *[f"(select max({column}) from {_THIS})"] * 3,
            f"(select coalesce(max({column}), {floor}) from {_THIS})",
            f"coalesce((select max(old.{column}) from {_THIS} old), {floor})",
            f"(select max({column}) - {step} from {_THIS})",
            f"(select max({column}) from {_THIS}) - {step}",
        )
        watermark = f"{t}{column} {after} {mark}"
        clock = self.pick(
            f"{t}m >= current_date",
            f"{t}m {after} current_date - 1",
            f"{t}m {after} current_timestamp - interval '2 hours'",
            f"{t}m {after} now() - interval '1 day'",
            f"cast({t}m as date) = current_date",
            f"{t}m >= date_trunc('day', now() - interval '1 day') and {t}m < current_date",
            f"{watermark} and {t}m <= current_timestamp",
        )
        return self.pick(
            *[watermark] * 7,
            *[clock] * 2,
            f"{t}a not in (select a from {_THIS}{self.pick('', ' where a is not null')})",
            f"not exists (select 1 from {_THIS} old where old.a = {t}a"
            f"{self.pick('', '', f' and old.v >= {t}v')})",
            f"({watermark} or {t}a {self.pick('in', 'in', 'not in')} (select a from {_THIS}))",
        )

    def _query(self, rows):
        if self._sometimes(0.2):
            return self.sql.query(0, "latest").replace("@latest", rows)
        rank = "row_number() over (partition by l.a order by l.v desc, l.b, l.s, l.m)"
        latest = {name: f"max(l.{name})" for name in "bsmv"}
        return self.pick(
            *[f"select {self._items()} from {rows} l"] * 5,
            *[f"select {self._items()} from {rows} l where {self._condition('l.')}"] * 2,
            f"select {self.copies()} from (select *, {rank} as n from {rows} l) w where n = 1",
            f"select {self.copies('l.', **latest)} from {rows} l group by l.a",
            f"select {self._joined_items()} from {rows} l"
            f" {self.pick('inner', 'left')} join {self._other()} r on l.b = r.a",
            f"select * from {rows} l union all select * from {self._other()} r",
        )

    def _items(self):
        b = self.pick("coalesce(l.b, 1)", "l.b - 1", "abs(l.b)", self.sql.expression("int", ["l."]))
        return self.pick(
            "*",
            *[self.copies("l.")] * 2,
            *[self.copies("l.", b=b)] * 2,
            self.copies("l.", s="case when l.s = 'x' then 'x' else 'y' end"),
            self.copies("l.", **self.pick({"a": "l.b", "b": "l.a"}, {"v": "l.v + 1"})),
        )

    def _joined_items(self):
        return self.pick(self.copies("l."), self.copies("l.", s="r.s"), self.copies("r.", a="l.a"))

    def _condition(self, table=""):
        if self._sometimes(0.25):
            return f"({self.sql.condition(table)})"
        return self.pick(*_CONDITIONS).format(table)

    def _other(self):
        return "@" + self.pick("t2", "t2", *self.sql.nodes[2:])

    @property
    def _latest(self):
        return f"@{self.sql.nodes[-1]}"

    def _sometimes(self, chance):
        return self.rng.random() < chance
