"""Random pipelines with random tests. Every relation has the columns a, b (integers) and s (text).

That one shape lets any axiom follow any other. Orderings are total, so results are repeatable.
"""

from dataclasses import dataclass, field

from tests.projects import generic, make_project, singular

SOURCES = ("t1", "t2", "t3")
COLUMNS = {"a": "integer", "b": "integer", "s": "varchar"}


@dataclass
class Pipeline:
    models: dict = field(default_factory=dict)
    tests: list = field(default_factory=list)
    queries: dict = field(default_factory=dict)  # each test's failing rows, by its name
    scopes: dict = field(default_factory=dict)  # the rows that each test looks at
    has_catalog: bool = False

    def project(self):
        sources = dict.fromkeys(SOURCES, COLUMNS if self.has_catalog else None)
        return make_project(self.models, sources, self.tests)

    def add_test(self, name, on, where=None, severity="error", by_sql=False, to=None, **test):
        """One test, as in `not_null="a"`. With `by_sql` it is read from its SQL, not by name."""
        ((kind, argument),) = test.items()
        rows = f"(select * from @{on} where {where or 'true'})"
        repeated = "select 1 from {} where {} group by {} having count(*) > 1".format
        values = ("x", "y") if argument == "s" else (1, 2, 3)
        orphan = f"{argument} is not null and not exists (from @{to} p where p.a = c.{argument})"
        macro, arguments, query = {
            "not_null": (kind, {}, f"select 1 from {rows} where {argument} is null"),
            "unique": (kind, {}, repeated(rows, f"{argument} is not null", argument)),
            "accepted_values": (
                kind,
                {"values": [*values]},
                f"select 1 from {rows} where {argument} not in {values}",
            ),
            "relationships": (
                kind,
                {"to": f"@{to}", "field": "a"},
                f"select 1 from {rows} c where {orphan}",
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
        return "\n".join([f"catalog: {self.has_catalog}", *lines])


def random_rows(rng):
    """Mostly clean, so that one fault decides, and the sources' own tests often pass."""
    dirt = rng.choice([0.05, 0.15, 0.4])

    def cell(clean, awkward):
        return rng.choice(awkward) if rng.random() < dirt else clean

    numbers = [None, None, -1, 0, 1, 2, 7]
    return {
        table: [
            (
                cell(index + 1, numbers),
                cell(rng.randint(1, 3), numbers),
                cell(rng.choice("xy"), [None, None, "X", "", "1", "01", "-2"]),
            )
            for index in range(rng.choice([0, 1, 2, 3, 3, 3, 4]))
        ]
        for table in SOURCES
    }


def random_pipeline(rng):
    pipeline = Pipeline(has_catalog=rng.random() < 0.5)
    sql = _Sql(rng, [*SOURCES])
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
    column, holds = rng.choice("aabs"), sql.predicate()
    test = rng.choice(
        [
            *[{"not_null": column}] * 3,
            *[{"unique": column}] * 3,
            {"accepted_values": column},
            *[{"relationships": rng.choice("ab"), "to": rng.choice(sql.nodes)}] * 2,
            {"unique_combination": rng.sample("abs", 2)},
            *[{"holds": holds}] * 2,
            {"singular": f"select * from ({sql.query(0, on)}) where {holds}"},
        ]
    )
    where = sql.predicate() if rng.random() < 0.15 else None
    severity = rng.choice(["error", "error", "warn"])
    pipeline.add_test(name, on, where=where, severity=severity, by_sql=rng.random() < 0.15, **test)


class _Sql:
    def __init__(self, rng, nodes):
        self.rng, self.nodes = rng, nodes

    def pick(self, *options):
        chosen = self.rng.choice(options)
        return chosen() if callable(chosen) else chosen

    def column(self, tables, names="ab"):
        return self.rng.choice(tables) + self.rng.choice(names)

    def number(self, tables=("",), depth=1):
        x, y, n = self.column(tables), self.column(tables), self.rng.randint(0, 3)
        if depth < 0 or self.rng.random() < 0.55:
            return x
        x = self.number(tables, depth - 1)
        return self.pick(
            f"({x} + {n})",
            f"({n} - {x})",
            f"({x} * {n})",
            f"({x} - {y})",
            f"({x} // 2)",
            f"abs({x})",
            f"coalesce({x}, {n})",
            f"coalesce({x}, {y})",
            f"nullif({x}, {n})",
            f"greatest({x}, {y})",
            f"cast({x} as bigint)",
            f"length({self.column(tables, 's')})",
            f"try_cast({self.column(tables, 's')} as integer)",
            f"({n} + 0)",
            "cast(null as integer)",
            lambda: f"case when {self.predicate(tables, depth - 1)} then {x} else {n} end",
            lambda: f"case when {self.predicate(tables, depth - 1)} then {n} end",
        )

    def text(self, tables=("",)):
        s, x = self.column(tables, "s"), self.column(tables)
        if self.rng.random() < 0.6:
            return s
        return self.pick(
            f"lower({s})",
            f"coalesce({s}, 'x')",
            f"nullif({s}, '')",
            f"concat({s}, {x})",
            f"({s} || 'y')",
            f"cast({x} as varchar)",
            f"case when {x} > 1 then 'x' else 'y' end",
            f"case {s} when 'x' then 'y' when 'y' then 'z' end",
            "'x'",
            "'y'",
        )

    def predicate(self, tables=("",), depth=1):
        def part():
            return self.predicate(tables, depth - 1)

        if depth > 0 and self.rng.random() < 0.25:
            return self.pick(
                f"({part()} and {part()})", f"({part()} or {part()})", f"(not {part()})"
            )
        x, n = self.number(tables, depth - 1), self.rng.randint(0, 3)
        op = self.pick("=", "<>", "<", "<=", ">", ">=", ">", ">=")
        return self.pick(
            f"({x} {op} {n})",
            f"({x} {op} {n})",
            f"({x} / 2 {op} 1)",
            f"({x} {op} {self.column(tables)})",
            f"({x} is not null)",
            f"({x} is null)",
            f"({x} between 1 and 3)",
            f"({x} is distinct from {n})",
            f"({x} not in (0, 7))",
            f"({self.text(tables)} = 'x')",
            f"({self.text(tables)} in ('x', 'y'))",
        )

    def items(self, tables=("",)):
        # Qualified, because a bare name that is also an alias is outside what is promised.
        return f"{self.number(tables)} as a, {self.number(tables)} as b, {self.text(tables)} as s"

    def query(self, depth, first=None):
        def table():
            if depth:
                return f"({self.query(depth - 1)})"
            return "@" + self.pick(self.nodes[-1], *self.nodes)

        latest = f"@{first or self.nodes[-1]}"
        left = latest if first or (not depth and self.rng.random() < 0.6) else table()
        return self.rng.choice(_SHAPES)(self, left, table())

    def projection(self, left, _):
        return self.pick(
            f"select {self.items(['l.'])} from {left} l",
            f"select b as a, a as b, s from {left}",
            f"select * replace ({self.number()} as a) from {left}",
            f"with c as (select * from {left}) select * from c",
        )

    def filter(self, left, _):
        return f"select {self.pick('*', 'a, b, s')} from {left} where {self.predicate()}"

    def join(self, left, right):
        both = ["l.", "r."]
        kind = self.pick("inner", "inner", "left", "left", "left", "right", "full")
        equal = f"{self.column(['l.'])} = {self.column(['r.'], 'aab')}"
        on = self.pick(
            *[equal] * 5,
            f"{equal} and l.s = r.s",
            f"{equal} and {self.predicate(['r.'])}",
            f"{equal} and {self.predicate(['l.'])}",
            f"{equal} and {self.predicate(both)}",
            f"{self.number(['l.'])} = {self.number(['r.'])}",
            "l.a < r.b",
        )
        where = self.pick("true", "true", "true", "r.a is null", lambda: self.predicate(both))
        items = self.pick("l.*", "l.a, r.b, r.s", "l.a, r.a as b, l.s", *[self.items(both)] * 2)
        return self.pick(
            *[f"select {items} from {left} l {kind} join {right} r on {on} where {where}"] * 7,
            f"select {items} from {left} l, {right} r where {on}",
            f"select a, l.b, r.s from {left} l {kind} join {right} r using (a)",
            f"select l.* from {left} l {self.pick('semi', 'anti')} join {right} r on {on}",
        )

    def subquery(self, left, right):
        inner = f"from {right} r where {self.pick('true', lambda: self.predicate(['r.']))}"
        test = self.pick(
            f"exists (select 1 {inner} and r.a = l.b)",
            f"exists (select 1 {inner} and {self.predicate(['l.', 'r.'])})",
            f"l.b in (select r.a {inner})",
            f"l.b > (select min(r.a) {inner})",
        )
        return self.pick(
            f"select * from {left} l where {test}",
            f"select * from {left} l where not ({test})",
            f"select * from {left} l where {test} or l.a > 2",
            f"select l.a, cast(({test}) as integer) as b, l.s from {left} l",
            f"select l.a, case when not ({test}) then 0 end as b, l.s from {left} l",
            f"select l.a, x.b, l.s from {left} l, lateral (select r.b {inner} and r.a = l.b) x",
        )

    def set_operation(self, left, right):
        op = self.pick(*["union all"] * 4, "union", "except", "except all", "intersect")
        first, second = (
            self.pick("*", "a, b, s", "b as a, a as b, s", self.items(["t."])) for _ in "12"
        )
        return f"select {first} from {left} t {op} select {second} from {right} t"

    def aggregate(self, left, _):
        x = self.number(["t."])
        measure = self.pick(
            *(f"{function}({x})" for function in ("min", "max", "min", "max", "sum", "count")),
            "count(*)",
            f"count(distinct {x})",
            f"min({x}) filter (where {self.predicate(['t.'])})",
        )
        having = self.pick("true", "true", "true", "count(*) > 1", "t.a > 1", "max(t.b) > 2")
        return self.pick(
            f"select t.a, {measure} as b, max(t.s) as s from {left} t group by 1 having {having}",
            f"select t.a, {measure} as b, t.s from {left} t group by t.a, t.s having {having}",
            f"select {self.number(['t.'])} as a, {measure} as b, 'x' as s from {left} t group by 1",
            f"select min(t.a) as a, {measure} as b, 'x' as s from {left} t",
            f"select t.a, {measure} as b, t.s from {left} t group by rollup (t.a, t.s)",
            f"select distinct {self.pick('*', 'a, b, s', self.items(['t.']))} from {left} t",
        )

    def window(self, left, _):
        partition = self.pick("t.a", "t.a", "t.b", "t.a, t.s")
        over = f"over (partition by {partition} order by t.b desc, t.s, t.a)"
        rank = self.pick("row_number()", "row_number()", "rank()")
        keep = self.pick("= 1", "= 1", "= 1", "<= 2", "> 1", "= 2")
        return self.pick(
            f"select * from {left} t qualify {rank} {over} {keep}",
            f"select a, b, s from (select *, {rank} {over} as n from {left} t) where n {keep}",
            f"select distinct on ({partition}) * from {left} t order by t.b, t.s, t.a",
            f"select t.a, {self.pick(rank, 'sum(t.b)', 'count(*)')} {over} as b, t.s from {left} t",
        )

    def other(self, left, _):
        return self.pick(
            f"select * from {left} order by a, b, s limit 2",
            f"select * from {left} order by b",
            f"select * from {left} order by a, b, s limit 1",
            f"select t.a, unnest(range(t.b::integer)) as b, t.s from {left} t",
            f"select t.a, u.n as b, t.s from {left} t, unnest([t.b, 1]) u(n)",
            f"select * from {left} union all select 1, null, 'x'",
            f"select t.a, v.n as b, t.s from {left} t "
            "left join (values (1, 2), (2, null)) v(k, n) on t.b = v.k",
            f"select cast(t.s as integer) as a, t.b, t.s from {left} t "
            "where regexp_full_match(t.s, '-?[0-9]+')",
            f"with recursive r as (select a, b, s from {left} "
            "union select a - 1, b, s from r where a > 1) select * from r",
        )


_SHAPES = (
    *[_Sql.projection, _Sql.filter, _Sql.aggregate, _Sql.window, _Sql.set_operation] * 2,
    *[_Sql.join] * 5,
    *[_Sql.subquery] * 2,
    _Sql.other,
)
