"""Random queries. A pipeline's relations have the same columns, so any may follow any other."""

from tests.propagation.random_expressions import COLUMNS_OF, Expressions

_FRAMES = (
    "",
    "rows between unbounded preceding and current row",
    "rows between 1 preceding and 1 following",
    "rows between 1 following and unbounded following",
    "rows between 2 preceding and 1 preceding",
    "rows between unbounded preceding and unbounded following",
    "rows between unbounded preceding and unbounded following exclude current row",
)


class Queries:
    """Queries over `nodes`, which the caller extends as it adds models."""

    def __init__(self, rng, dialect, kinds, nodes):
        self.rng, self.dialect, self.nodes = rng, dialect, nodes
        self.kinds = {name: kind for kind in kinds for name in COLUMNS_OF[kind]}
        self.expression = Expressions(rng, dialect, kinds).of

    def query(self, depth, first=None):
        def table():
            if depth:
                return f"({self.query(depth - 1)})"
            return "@" + self.pick(self.nodes[-1], *self.nodes)

        latest = f"@{first or self.nodes[-1]}"
        left = latest if first or (not depth and self.rng.random() < 0.6) else table()
        return self.rng.choice(_SHAPES)(self, left, table())

    def pick(self, *options, **by_dialect):
        return self.rng.choice([*options, *by_dialect.get(self.dialect, ())])

    def condition(self, *tables):
        return self.expression("condition", tables or ("",))

    def column(self):
        """A column's name and its kind."""
        name = self.pick("a", *self.kinds, *[*self.kinds][3:])
        return name, self.kinds[name]

    def copies(self, table="", **others):
        """A select list of one table's columns, with `others` in place of some."""
        return ", ".join(
            f"{others[name]} as {name}" if name in others else table + name for name in self.kinds
        )

    def computed(self, *tables):
        # Qualified, because a bare name that is also an alias is outside what is promised.
        return self.copies(**{n: self.expression(kind, tables) for n, kind in self.kinds.items()})

    def projection(self, left, _):
        if "g" in self.kinds and self.rng.random() < 0.3:
            spread = f"select {self.copies('l.')}, g.* from {left} l"
            return f"select {self.copies(b='x', s='y')} from ({spread}) w"
        return self.pick(
            *[f"select {self.computed('l.')} from {left} l"] * 3,
            f"select {self.copies(a='b', b='a')} from {left} l",
            f"with c as (select * from {left} l) select * from c",
            duckdb=[f"select * replace ({self.expression('int')} as a) from {left} l"],
        )

    def filter(self, left, _):
        return f"select {self.pick('*', self.copies())} from {left} l where {self.condition()}"

    def join(self, left, right):
        kind = self.pick("inner", "inner", "left", "left", "left", "right", "full")
        name, key = self.column()
        equal = f"l.{self.pick('a', 'b')} = r.{self.pick('a', 'a', 'b')}"
        on = self.pick(
            *[equal] * 5,
            f"l.{name} = r.{name}",
            f"{equal} and l.{name} = r.{name}",
            f"{equal} and {self.condition('r.')}",
            f"{equal} and {self.condition('l.')}",
            f"{equal} and {self.condition('l.', 'r.')}",
            f"{self.expression(key, ['l.'])} = {self.expression(key, ['r.'])}",
            *([] if kind == "full" else ["l.a < r.b", f"l.{name} is not distinct from r.{name}"]),
        )
        where = self.pick("true", "true", "true", "r.a is null", self.condition("l.", "r."))
        items = self.pick(
            "l.*",
            self.copies("r.", a="l.a"),
            self.copies("l.", b="r.a"),
            *[self.computed("l.", "r.")] * 2,
        )
        return self.pick(
            *[f"select {items} from {left} l {kind} join {right} r on {on} where {where}"] * 8,
            f"select {items} from {left} l, {right} r where {on}",
            f"select {self.copies('r.', a='a', b='l.b')} from {left} l {kind} join {right} r"
            " using (a)",
            f"select {items} from {left} l, @t1 x {kind} join {right} r on x.a = r.b",
            duckdb=[f"select l.* from {left} l {self.pick('semi', 'anti')} join {right} r on {on}"],
        )

    def subquery(self, left, right):
        inner = f"from {right} r where {self.pick('true', self.condition('r.'))}"
        name, _ = self.column()
        test = self.pick(
            f"exists (select 1 {inner} and r.a = l.b)",
            f"exists (select 1 {inner} and {self.condition('l.', 'r.')})",
            f"l.b in (select r.a {inner})",
            f"l.{name} in (select r.{name} {inner})",
            f"l.b > (select min(r.a) {inner})",
        )
        return self.pick(
            f"select * from {left} l where {test}",
            f"select * from {left} l where not ({test})",
            f"select * from {left} l where {test} or l.a > 2",
            f"select {self.copies('l.', b=f'cast(({test}) as integer)')} from {left} l",
            f"select {self.copies('l.', b=f'case when not ({test}) then 0 end')} from {left} l",
            f"select {self.copies('l.', b='x.b')} from {left} l,"
            f" lateral (select r.b {inner} and r.a = l.b) x",
        )

    def set_operation(self, left, right):
        op = self.pick(*["union all"] * 4, "union", "except", "except all", "intersect")
        first, second = (
            self.pick("*", self.copies(), self.copies(a="b", b="a"), self.computed("t."))
            for _ in range(2)
        )
        third = self.pick("", "", "", "", f" union all select {self.copies()} from @t3 t")
        return f"select {first} from {left} t {op} select {second} from {right} t{third}"

    def aggregate(self, left, _):
        x = self.expression("int", ["t."])
        measure = self.pick(
            *(f"{function}({x})" for function in ("min", "max", "min", "max", "sum", "count")),
            "count(*)",
            f"count(distinct {x})",
            f"{self.pick('min', 'max', 'sum', 'count')}({x}) filter (where {self.condition('t.')})",
            f"sum({self.pick('distinct ', '')}abs({x})) + {self.pick('count(*)', 'max(t.b)')}",
            f"coalesce(sum({x}), 0)",
            f"cast(floor(avg({x})) as integer)",
            f"percentile_disc(0.5) within group (order by {x})",
            duckdb=[f"{self.pick('max_by', 'min_by')}(t.b, t.b + 10 * t.a)"],
        )
        picks = {name: self._one_of(name, kind) for name, kind in self.kinds.items()}
        key = self.pick(*[name for name in self.kinds if name not in "ab"])
        by_a = self.copies(**{**picks, "a": "t.a", "b": measure})
        by_two = self.copies(**{**picks, "a": "t.a", "b": measure, key: f"t.{key}"})
        by_value = self.copies(**{**picks, "a": self.expression("int", ["t."]), "b": measure})
        having = self.pick("true", "true", "true", "count(*) > 1", "t.a > 1", "max(t.b) > 2")
        return self.pick(
            f"select {by_a} from {left} t group by 1 having {having}",
            f"select {by_two} from {left} t group by t.a, t.{key} having {having}",
            f"select {by_value} from {left} t group by 1",
            f"select {self.copies(**{**picks, 'b': measure})} from {left} t",
            f"select {by_two} from {left} t group by rollup (t.a, t.{key})",
            f"select distinct {self.pick('*', self.copies(), self.computed('t.'))} from {left} t",
        )

    def _one_of(self, name, kind):
        if kind == "json":
            return f"(array_agg(t.{name}))[1]"
        functions = ("bool_or", "bool_and") if kind == "bool" else ("min", "max")
        return f"{self.pick(*functions)}(t.{name})"

    def window(self, left, _):
        partition = self.pick("t.a", "t.a", "t.b", f"t.a, t.{self.column()[0]}")
        order = f"t.b {self.pick('desc', 'asc', 'desc nulls last')}, {self.copies('t.')}"
        over = f"over (partition by {partition} order by {order})"
        framed = f"over (partition by {partition} order by {order} {self.pick(*_FRAMES)})"
        rank = self.pick("row_number()", "row_number()", "rank()")
        keep = self.pick("= 1", "= 1", "= 1", "<= 2", "> 1", "= 2")
        x = self.pick("t.b", "t.b", "t.a", "coalesce(t.b, 1)", "abs(t.b)", "-abs(t.a)")
        function = self.pick(
            *(f"{name}({x})" for name in ("sum", "sum", "count", "min", "max")),
            f"{self.pick('sum', 'max')}({x}) filter (where {self.condition('t.')})",
            "count(*)",
        )
        positional = self.pick(
            *(f"{name}({x})" for name in ("first_value", "last_value")),
            f"nth_value({x}, 2)",
            duckdb=[f"last_value({x} ignore nulls)"],
        )
        shift = f"{self.pick('lag', 'lead')}({x}{self.pick('', ', 1, 0', ', 2, 1', ', 1, t.a')})"
        value = self.pick(
            f"{rank} {over}",
            f"{self.pick(shift, shift, 'ntile(2)')} {over}",
            f"{positional} {framed}",
            f"cast(floor(avg({x}) {framed}) as integer)",
            f"{function} over (partition by {partition})",
            *[f"{function} {framed}"] * 2,
        )
        return self.pick(
            f"select {self.copies()} from (select *, {rank} {over} as n from {left} t) w"
            f" where n {keep}",
            f"select distinct on ({partition}) * from {left} t order by {partition}, {order}",
            *[f"select {self.copies('t.', b=value)} from {left} t"] * 3,
            f"select distinct {self.copies('t.', b=value, s='null::varchar')} from {left} t",
            duckdb=[f"select * from {left} t qualify {rank} {over} {keep}"],
        )

    def deduplication(self, left, _):
        """Ties are many. A model is built once, and each claim must hold whichever row wins."""
        partition = self.pick("t.a", "t.a", "t.b", f"t.a, t.{self.column()[0]}")
        directions = ("", "desc", "nulls first", "desc nulls last")
        names = self.rng.sample([name for name in self.kinds if self.kinds[name] != "json"], 2)
        order = ", ".join(f"t.{name} {self.pick(*directions)}" for name in names[: self.pick(1, 2)])
        rank = self.pick("row_number()", "row_number()", "rank()", "dense_rank()")
        number = f"{rank} over (partition by {partition} order by {order})"
        numbered = f"(select t.*, {number} as n from {left} t) w"
        return self.pick(
            f"select {self.copies()} from {numbered} where n {self.pick('= 1', '< 2')}",
            f"select distinct on ({partition}) * from {left} t order by {partition}, {order}",
            f"select distinct l.* from {left} l natural join {numbered} where w.n = 1",
            duckdb=[f"select * from {left} t qualify {number} = 1"],
        )

    def expansion(self, left, _):
        """Arrays that are NULL, empty, or hold NULL and repeats; and series."""
        bound = "cast(least(t.b, 3) as integer)"
        array = self.pick(
            "array[t.b, 1]",
            "array[t.a, t.b]",
            *["case when t.a > 1 then array[t.b, t.a] when t.a = 1 then array[]::int[] end"] * 3,
            duckdb=[f"range({bound})"],
        )
        series = f"generate_series({self.pick('1, 2', '2, 1', f'1, {bound}', f'{bound}, 1, -1')})"
        rows = self.pick(
            *[f"unnest({array}) u(n)"] * 2,
            f"unnest({array}) with ordinality u({self.pick('n, i', 'i, n')})",
            f"{series} u(n)",
            postgres=[f"unnest({array}, array[1]) u(n, i)"],
        )
        on = self.pick("true", "true", "u.n > 1")
        joined = self.pick(f", {rows}", f" join {rows} on {on}", f" left join {rows} on {on}")
        items = self.copies("t.", **{self.pick("a", "b", "b"): "u.n"})
        where = self.pick("true", "true", "u.n <> t.a", self.condition("t."))
        unnested = {"b": f"unnest({array})", **self.pick({}, {}, {"a": "unnest(array[1])"})}
        return self.pick(
            *[f"select {items} from {left} t{joined} where {where}"] * 4,
            f"select {self.copies('t.', **unnested)} from {left} t",
            duckdb=[self._pivot(left), self._unpivot(left)],
            postgres=[f"select {self.copies('t.', b=series)} from {left} t"],
        )

    def _pivot(self, left):
        keys = ", ".join(name for name in self.kinds if name != "s")
        measure = self.pick("min", "max", "sum", "count")
        return (
            f"select {self.copies('p.', b='p.x', s='cast(p.y as varchar)')}"
            f" from (select {keys}, t.s as k from {left} t)"
            f" pivot ({measure}(b) for k in ('x', 'y')) p"
        )

    def _unpivot(self, left):
        labels = self.pick("b as 'x', c as 'y'", "b as 'x', c as 'x'", "b, c")
        return (
            f"select {self.copies('p.', b='p.u', s='p.k')}"
            f" from (select t.*, t.a as c from {left} t)"
            f" unpivot {self.pick('', 'include nulls')} (u for k in ({labels})) p"
        )

    def other(self, left, _):
        constants = ", ".join(self.pick("null", _CONSTANTS[kind]) for kind in self.kinds.values())
        count = self.pick(1, 2, "1 offset 1")
        is_number = "t.s similar to '-?[0-9]+'"
        return self.pick(
            f"select * from {left} t order by {self.copies()} limit {count}",
            f"select * from {left} t order by b",
            *[f"select * from {left} t union all select {constants}"] * 2,
            f"select {self.copies('t.', b='v.n')} from {left} t"
            " left join (values (1, 2), (2, null)) v(k, n) on t.b = v.k",
            f"select {self.copies('t.', a='cast(t.s as integer)')} from {left} t where {is_number}",
            f"with recursive r as (select {self.copies()} from {left} t union"
            f" select {self.copies(a='a - 1')} from r where a between 2 and 9) select * from r",
            f"select {self.copies('t.', b='v.n')} from {left} t"
            " join (values (1, 2), (2, null)) v(k, n) on t.b = v.k",
        )


_CONSTANTS = {
    "int": "1",
    "text": "'x'",
    "decimal": "1",
    "date": "'2024-1-1'",
    "time": "'2024-01-01'",
    "bool": "'false'",
    "json": "'{}'",
    "struct": "{'x': 1, 'y': null}",
}
_SHAPES = (
    *[Queries.projection] * 3,
    *[Queries.filter, Queries.aggregate, Queries.window, Queries.set_operation] * 2,
    *[Queries.join] * 5,
    *[Queries.subquery, Queries.deduplication, Queries.expansion, Queries.other] * 2,
)
