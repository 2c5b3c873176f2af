"""Random pipelines with random tests, and random rows for their sources.

Every relation has the columns a, b (integers) and s (text), and those of its pipeline's `kinds`.
"""

from dataclasses import dataclass, field

from tests.projects import generic, make_project, singular
from tests.propagation.random_expressions import COLUMNS_OF
from tests.propagation.random_queries import Queries

SOURCES = ("t1", "t2", "t3")
_BASIC_KINDS, _MORE_KINDS = ("int", "text"), ("decimal", "date", "time", "bool", "json")
_KIND_OF = {name: kind for kind, names in COLUMNS_OF.items() for name in names}
_TYPES = {
    "int": "integer",
    "text": "varchar",
    "decimal": "numeric(6,2)",
    "date": "date",
    "time": "timestamp",
    "bool": "boolean",
    "json": "json",
    "struct": "struct(x integer, y varchar)",
}
_CLEAN = {
    "int": [1, 2, 3],
    "text": ["x", "y"],
    "decimal": ["0.5", "1", "1.5"],
    "date": ["2024-01-01", "2024-01-02"],
    "time": ["2024-01-01 00:00:00", "2024-01-02 00:00:00", "2024-01-01 12:30:00"],
    "bool": ["true", "false"],
    "json": ['{"k":"x"}', '{"k":"y","o":{"k":"x"},"l":[1]}'],
    "struct": ["{x: 1, y: x}", "{x: 2, y: y}", "{x: 3, y: x}"],
}
_AWKWARD = {
    "int": [-1, 0, 1, 2, 7],
    "text": ["X", "", "1", "01", "-2", "x ", "1.00", "2024-1-1"],
    "decimal": ["0", "-0.04", "0.96", "1.04", "2.5"],
    "date": ["2023-12-31", "2024-02-29", "2024-03-31"],
    "time": ["2024-01-01 00:00:00.5", "2024-03-30 23:59:59", "2024-03-31 23:59:59"],
    "bool": ["false"],
    "json": ["{}", '{"k":null}', '{"k":1}', '{"a.b":"x"}', '{"a":{"b":"y"}}', '{"o":{}}'],
    "struct": ["{x: NULL, y: NULL}", "{x: NULL, y: x}", "{x: -1, y: NULL}", "{x: 7, y: X}"],
}


@dataclass
class Pipeline:
    models: dict = field(default_factory=dict)
    tests: list = field(default_factory=list)
    queries: dict = field(default_factory=dict)  # each test's failing rows, by its name
    scopes: dict = field(default_factory=dict)  # the rows that each test looks at
    has_catalog: bool = False
    dialect: str = "duckdb"
    kinds: tuple = _BASIC_KINDS

    @property
    def columns(self):
        """The sources' columns, with their SQL types."""
        types = _TYPES | ({"json": "jsonb"} if self.dialect == "postgres" else {})
        return {name: types[kind] for kind in self.kinds for name in COLUMNS_OF[kind]}

    def project(self):
        sources = dict.fromkeys(SOURCES, self.columns if self.has_catalog else None)
        return make_project(self.models, sources, self.tests, dialect=self.dialect)

    def add_test(self, name, on, where=None, severity="error", by_sql=False, to=None, **test):
        """One test, as in `not_null="a"`. With `by_sql` it is read from its SQL, not by name."""
        ((kind, argument),) = test.items()
        rows = f"(select * from @{on} where {where or 'true'}) c"
        repeated = "select 1 from {} where {} group by {} having count(*) > 1".format
        values = _CLEAN[_KIND_OF[argument]] if kind == "accepted_values" else ()
        listed = ", ".join(f"'{value}'" for value in values)
        field = "a" if argument == "b" else argument
        parent = f"select 1 from @{to} p where p.{field} = c.{argument}"
        macro, arguments, query = {
            "not_null": (kind, {}, f"select 1 from {rows} where {argument} is null"),
            "unique": (kind, {}, repeated(rows, f"{argument} is not null", argument)),
            "accepted_values": (
                kind,
                {"values": [*values]},
                f"select 1 from {rows} where {argument} not in ({listed})",
            ),
            "relationships": (
                kind,
                {"to": f"@{to}", "field": field},
                f"select 1 from {rows} where {argument} is not null and not exists ({parent})",
            ),
            "unique_combination": (
                "dbt_utils.unique_combination_of_columns",
                {"combination_of_columns": argument},
                repeated(rows, "true", ", ".join(argument)),
            ),
            "holds": (
                "dbt_utils.expression_is_true",
                {"expression": argument},
                f"select 1 from {rows} where not ({argument})",
            ),
            "singular": (None, {}, argument),
        }[kind]
        self.queries[name] = query
        if macro is None or by_sql:
            self.tests.append(singular(name, query, severity=severity))
            return
        column = argument if macro == kind else None
        options = {"name": name, "where": where, "severity": severity}
        self.tests.append(generic(macro, on, column, **options, **arguments))
        self.scopes[name] = f"select 1 from {rows}"

    def __str__(self):
        tests = {f"{t.name} ({t.severity})": self.queries[t.name] for t in self.tests}
        lines = [f"{name}: {sql}" for name, sql in {**self.models, **tests}.items()]
        return "\n".join([f"{self.dialect}, {self.columns}, catalog: {self.has_catalog}", *lines])


def random_rows(rng, kinds=_BASIC_KINDS):
    """Mostly clean, so that one fault decides, and the sources' own tests often pass."""
    dirt = rng.choice([0.05, 0.15, 0.4])

    def cell(name, kind, index):
        if rng.random() < dirt:
            return rng.choice([None, None, *_AWKWARD[kind]])
        return index + 1 if name == "a" else rng.choice(_CLEAN[kind])

    return {
        table: [
            tuple(cell(name, kind, index) for kind in kinds for name in COLUMNS_OF[kind])
            for index in range(rng.choice([0, 1, 2, 3, 3, 3, 4]))
        ]
        for table in SOURCES
    }


def random_pipeline(rng, dialect="duckdb", kinds=None):
    """Besides integers and text, it has up to two more types: with all, few would ever meet."""
    more = (*_MORE_KINDS, "struct") if dialect == "duckdb" else _MORE_KINDS
    kinds = kinds or (*_BASIC_KINDS, *rng.sample(more, rng.choice([0, 1, 1, 1, 2, 2])))
    pipeline = Pipeline(has_catalog=rng.random() < 0.5, dialect=dialect, kinds=kinds)
    sql = Queries(rng, dialect, kinds, [*SOURCES])
    for index in range(rng.randint(1, 4)):
        pipeline.models[f"m{index}"] = sql.query(depth=rng.random() < 0.3)
        sql.nodes.append(f"m{index}")
    marts = [sql.nodes[-1]] * 3 + [*pipeline.models]
    subjects = rng.choices(marts, k=rng.randint(2, 5)) + rng.choices(SOURCES, k=rng.randint(0, 3))
    for index, subject in enumerate(subjects):
        _add_test(pipeline, f"test{index}", subject, sql)
    return pipeline


def _add_test(pipeline, name, on, sql):
    rng = sql.rng
    (column, _), holds = sql.column(), sql.condition()
    test = rng.choice(
        [
            *[{"not_null": column}] * 3,
            *[{"unique": column}] * 3,
            *[{"accepted_values": column}] * 2,
            *[{"relationships": column, "to": rng.choice(sql.nodes)}] * 2,
            {"unique_combination": rng.sample([*sql.kinds], 2)},
            *[{"holds": holds}] * 3,
            {"singular": f"select * from ({sql.query(0, on)}) q where {holds}"},
        ]
    )
    where = sql.condition() if rng.random() < 0.15 else None
    severity = rng.choice(["error", "error", "warn"])
    pipeline.add_test(name, on, where=where, severity=severity, by_sql=rng.random() < 0.15, **test)
