"""A table of awkward values on each engine, and what calls give on it."""

import re
from dataclasses import dataclass, field
from itertools import product

from dbt_bcp.graph.signatures import FAMILIES, PLACE, UNITS

_TEXTS = ("", " ", "a", "a ", "A", "abc,d", "1", "01", "é", "%(", "2024-01-31", "2024-02-30")
_DATES = ("2024-01-31", "2024-02-29", "2023-12-31", "1970-01-01", "1969-12-31", "2024-01-30")
_VALUES = {
    "text": _TEXTS,
    "integer": (0, 1, -1, 2, 3, -7, 13, 30),
    "decimal": ("0", "0.5", "-0.5", "1", "-2.25", "0.001", "0.002", "30"),
    "float": ("0", "0.5", "-1", "2", "1e-20", "NaN", "Infinity"),
    "boolean": ("true", "false"),
    "date": _DATES,
    "timestamp": (*(f"{day} 00:00:00" for day in _DATES), "2024-01-31 23:59:59"),
}
# For each engine, a type's name there. `_OTHERS` has what a cast of text cannot make everywhere.
_TYPES = {
    "duckdb": "text, integer, decimal(12,3), double, boolean, date, timestamp",
    "postgres": "text, integer, numeric, double precision, boolean, date, timestamp",
    "spark": "string, int, decimal(12,3), double, boolean, date, timestamp",
    "trino": "varchar, integer, decimal(12,3), double, boolean, date, timestamp",
    "clickhouse": "Nullable(String), Nullable(Int32), Nullable(Decimal(12,3)), Nullable(Float64), "
    "Nullable(Bool), Nullable(Date32), Nullable(DateTime64(3))",
}
_JSON = ("null", "1", '"a"', "[]", '{"a": null}')
_OTHERS = {
    "duckdb": {
        "ARRAY": ("[1, 2]", "[]", "[null]"),
        "INTERVAL": ("interval '1 day'", "interval '-1 month'", "interval '0 second'"),
        "variant": tuple(f"'{text}'::json" for text in _JSON),
    },
    "postgres": {
        "ARRAY": ("array[1, 2]", "array[]::int[]", "array[null]::int[]"),
        "INTERVAL": ("interval '1 day'", "interval '-1 month'", "interval '0 second'"),
        "variant": tuple(f"'{text}'::jsonb" for text in _JSON),
        "DATERANGE": ("'[2024-01-01,)'::daterange", "'empty'::daterange"),
    },
    "spark": {
        "ARRAY": ("array(1, 2)", "array()", "array(null)"),
        "INTERVAL": ("interval '1' day", "interval '-1' day", "interval '0' day"),
    },
    "trino": {
        "ARRAY": ("array[1, 2]", "array[]", "array[null]"),
        "INTERVAL": ("interval '1' day", "interval '-1' day", "interval '0' day"),
        "variant": tuple(f"json '{text}'" for text in _JSON),
        "VARBINARY": ("x''", "x'61'", "x'ff'"),
    },
    "clickhouse": {},  # its arrays cannot be NULL
}
_HAVE_INFINITE_DATES = ("duckdb", "postgres")
_SHOWN = {
    "spark": "cast({} as string)",
    "trino": "{}",
    "clickhouse": "if(isNull({0}), null, toString({0}))",
}
_ONLY_COMPILE = {"spark": "describe query ", "trino": "explain (type validate) "}
_SLOW = ("spark", "trino")
_CONSTANTS = {
    "constant": ("2", "0", "-1", "0.5"),
    "nonzero": ("2", "-1", "0.5"),
    "positive": ("2", "1", "20"),
    "unit": UNITS,
}
_SIZE = 13  # a prime, so that any two arguments meet in every pair of values
_SLOTS = range(4)
_BATCH = 30


@dataclass(frozen=True)
class Sample:
    """A call, and the type of each column in it. Column `text_1` is the second, and holds text."""

    sql: str
    types: tuple[str, ...]

    @property
    def columns(self):
        return [f"{name.lower()}_{slot}" for slot, name in enumerate(self.types)]


@dataclass
class Outcome:
    """`results` maps the numbers of the arguments' values to the call's. Number 0 is NULL."""

    results: dict = field(default_factory=dict)
    raised: bool = False

    def nulls(self):
        """The words of the table that no row refutes."""
        tests = {
            "any": lambda row, is_null: is_null == (0 in row),
            "some": lambda row, is_null: is_null or 0 not in row,
            "all": lambda row, is_null: is_null == (not any(row)),
            "first": lambda row, is_null: is_null == (row[:1] == (0,)),
            "never": lambda row, is_null: not is_null,
            "unknown": lambda row, is_null: True,
        }
        rows = [(row, value is None) for row, value in self.results.items()]
        return {word for word, holds in tests.items() if all(holds(*row) for row in rows)}

    def is_one_to_one(self):
        return len(set(map(repr, self.results.values()))) == len(self.results)


class Awkward:
    """Creates the table `awkward`, with a column of each type for each argument of a call."""

    def __init__(self, engine):
        self.engine = engine
        self.type_names = dict(zip(_VALUES, _TYPES[engine.dialect].split(", "), strict=True))
        self.values = {name: self._literals(name) for name in _VALUES} | _OTHERS[engine.dialect]
        self._create()

    def samples(self, call):
        """Calls of that form: the first choice for each place, then others in one or all places."""
        longer = re.sub(r"([\w?]+), \.\.\.", r"\1, \1", call)
        found = [*self._samples(call.replace(", ...", "")), *self._samples(longer)]
        return list(dict.fromkeys(found))

    def accepted(self, samples):
        """Those for which the engine has an overload."""
        if not samples or self._compiles(samples):
            return samples
        return [sample for sample in samples if len(samples) > 1 and self._compiles([sample])]

    def outcomes(self, samples, where="1 = 1"):
        found = {}
        for start in range(0, len(samples), _BATCH):
            found |= self._bisected(samples[start : start + _BATCH], where)
        return found

    def outcomes_on_nulls(self, samples):
        found = self.outcomes(samples, "k0 = 0")
        binary = [sample for sample in samples if len(sample.types) > 1]
        for sample, outcome in self.outcomes(binary, "k1 = 0").items():
            found[sample].results |= outcome.results
        return found

    def outcomes_around_errors(self, samples):
        """A call that raises is run again for each value of each argument."""
        found = self.outcomes(samples)
        for sample in (sample for sample, outcome in found.items() if outcome.raised):
            for slot, name in enumerate(sample.types):
                for number in range(len(self.values[name]) + 1):
                    for outcome in self._select([sample], f"k{slot} = {number}") or ():
                        found[sample].results |= outcome.results
            # What fails on every value, such as the hour of a date, is in no working model.
            found[sample].raised = any(0 not in row for row in found[sample].results)
        return found

    def _compiles(self, samples):
        query = f"select {', '.join(sample.sql for sample in samples)} from awkward where 1 = 0"
        try:
            self.engine.rows(_ONLY_COMPILE.get(self.engine.dialect, "") + query)
        except self.engine.error:
            return False
        return True

    def _bisected(self, samples, where):
        if (found := self._select(samples, where)) is not None:
            return dict(zip(samples, found, strict=True))
        if len(samples) == 1:
            return {samples[0]: Outcome(raised=True)}
        half = len(samples) // 2
        return self._bisected(samples[:half], where) | self._bisected(samples[half:], where)

    def _select(self, samples, where):
        shown = _SHOWN.get(self.engine.dialect, "cast({} as text)")
        items = [*(f"k{slot}" for slot in _SLOTS), *(shown.format(f"({s.sql})") for s in samples)]
        items = [f"{item} as c{index}" for index, item in enumerate(items)]
        if max(len(sample.types) for sample in samples) < 2:
            where += " and k0 = k1"
        try:
            rows = self.engine.rows(f"select {', '.join(items)} from awkward where {where}")
        except self.engine.error:
            return None
        return [
            Outcome({self._numbers(sample, row): row[index] for row in rows})
            for index, sample in enumerate(samples, len(_SLOTS))
        ]

    def _numbers(self, sample, row):
        sizes = (len(self.values[name]) + 1 for name in sample.types)
        return tuple(int(k) % size for k, size in zip(row, sizes, strict=False))

    def _samples(self, call):
        kinds = [kind for kind, _ in PLACE.findall(call)]
        choices = [self._choices(kind) for kind in kinds]
        if not all(choices):
            return
        first = [options[0] for options in choices]
        picks, is_slow = [first], self.engine.dialect in _SLOW
        for index, (kind, options) in enumerate(zip(kinds, choices, strict=True)):
            for option in options:
                picks.append(
                    [option if k == kind else f for k, f in zip(kinds, first, strict=True)]
                )
                if kind != "value" and not (kind == "x" and is_slow):  # values are of one type
                    picks.append([*first[:index], option, *first[index + 1 :]])
        if len(kinds) == 2 and "unit" in kinds and not is_slow:  # such as the hour of a date
            picks += product(*choices)
        for pick in picks:
            yield self._filled(call, pick)

    def _choices(self, kind):
        """The first choice meets all the others' choices, so it is the one that most calls take."""
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        names = [name for name in self.values if kind == "x" or name in FAMILIES[kind]]
        return sorted(names, key={"x": "integer", "moment": "timestamp"}.get(kind, "").__ne__)

    def _filled(self, call, pick):
        types, remaining = [], iter(pick)

        def fill(_):
            if (choice := next(remaining)) not in self.values:
                return f"({choice})" if choice.startswith("-") else choice
            types.append(choice)
            return f"{choice.lower()}_{len(types) - 1}"

        return Sample(PLACE.sub(fill, call), tuple(types))

    def _literals(self, name):
        values = _VALUES[name]
        if name in ("date", "timestamp") and self.engine.dialect in _HAVE_INFINITE_DATES:
            values = (*values, "infinity")
        return [f"cast('{value}' as {self.type_names[name]})" for value in values]

    def _create(self):
        def row(k):
            cells = (
                f"{['null', *values][k % (len(values) + 1)]} as {name.lower()}_"
                for name, values in self.values.items()
            )
            return f"select {k} as k, {', '.join(cells)}"

        # The row of NULLs comes last, where it takes the others' types.
        values = " union all ".join(row(k) for k in (*range(1, _SIZE), 0))
        items = [f"v{slot}.k as k{slot}" for slot in _SLOTS] + [
            f"v{slot}.{name.lower()}_ as {name.lower()}_{slot}"
            for slot, name in product(_SLOTS, self.values)
        ]
        self._store("awkward_values", values)
        self._store(
            "awkward",
            f"""select /*+ coalesce(1) */ {", ".join(items)}
            from awkward_values v0 cross join awkward_values v1
            join awkward_values v2 on v2.k = (v0.k + v1.k) % {_SIZE}
            join awkward_values v3 on v3.k = (v0.k + 2 * v1.k) % {_SIZE}""",
        )

    def _store(self, name, query):
        create = {"spark": "cache table {}", "clickhouse": "create table {} engine = Memory"}
        head = create.get(self.engine.dialect, "create table {}").format(name)
        self.engine.rows(f"{head} as {query}")
