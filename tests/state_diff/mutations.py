"""Random edits to a query: those that may change its result, and those that cannot."""

import sqlglot
from sqlglot import exp

_ALIKE = (
    (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ),
    (exp.Add, exp.Sub, exp.Mul, exp.Mod),
    (exp.And, exp.Or),
    (exp.Min, exp.Max, exp.Sum, exp.Count),
    (exp.Upper, exp.Lower),
    (exp.Lag, exp.Lead),
    (exp.Union, exp.Except, exp.Intersect),
    (exp.Rollup, exp.Cube),
    (exp.Cast, exp.TryCast),
)
_TYPES = ("int", "bigint", "text", "decimal(6, 1)", "decimal(12, 4)", "double")
_RESPELLED = (exp.Coalesce, exp.Nullif, exp.GT, exp.EQ, exp.And, exp.Add)
_NAMES = ("a", "b", "s", "n", "k")


def mutated(rng, sql, among=None):
    """The query with one part edited. Each kind of edit that applies is as likely as another."""
    tree = sqlglot.parse_one(sql, "duckdb")
    places = ((edit, list(tree.find_all(*kinds))) for edit, kinds in among or _EDITS)
    edit, nodes = rng.choice([(edit, nodes) for edit, nodes in places if nodes])
    holder = exp.Paren(this=tree)
    edit(rng, rng.choice(nodes))
    return holder.this.sql("duckdb")


def refactored(rng, models, name):
    """The models with one's logic moved or respelled, which often leaves its rows as they are."""
    trees = {key: sqlglot.parse_one(sql, "duckdb") for key, sql in models.items()}
    rng.choice([_extract, _extract, _inline, _push_filter, _push_filter])(rng, trees, name)
    moved = {key: tree.sql("duckdb") for key, tree in trees.items()}
    if moved == models or rng.random() < 0.3:
        among = ((_respell, _RESPELLED), (_swap, [exp.Union]), (_list, [exp.Select]))
        moved[name] = mutated(rng, moved[name], among)
    return moved


def _parents(trees, name):
    tables = trees[name].find_all(exp.Table)
    return [table for table in tables if table.name.removeprefix("ref_") in trees]


def _extract(rng, trees, name):
    tables = [part.this for part in trees[name].find_all(exp.From, exp.Join)]
    if subqueries := [table for table in tables if isinstance(table, exp.Subquery)]:
        chosen, later = rng.choice(subqueries), [*trees][[*trees].index(name) :]
        chosen.replace(
            exp.Table(this=exp.to_identifier("ref_part"), alias=chosen.args.get("alias"))
        )
        trees["part"] = chosen.this
        trees.update({key: trees.pop(key) for key in later})  # each is built after its parents


def _inline(rng, trees, name):
    if parents := _parents(trees, name):
        table = rng.choice(parents)
        query = trees[table.name.removeprefix("ref_")]
        table.replace(query.subquery(table.args.get("alias") or table.name))


def _push_filter(rng, trees, name):
    filters = [w for w in trees[name].find_all(exp.Where) if not w.find(exp.Select)]
    if filters and (parents := _parents(trees, name)):
        parent, condition = rng.choice(parents).name.removeprefix("ref_"), rng.choice(filters).pop()
        for column in condition.find_all(exp.Column):
            column.set("table", None)
        trees[parent] = exp.select("*").from_(trees[parent].subquery("t")).where(condition.this)


def restyled(sql):
    """The same query in another layout, with a comment, and other names for its tables."""
    tree = sqlglot.parse_one(sql, "duckdb")
    tables = (node for node in tree.find_all(exp.Table, exp.Subquery) if node.alias)
    aliases = {node.alias for node in tables}
    for name in tree.find_all(exp.Identifier):
        is_alias = isinstance(name.parent, exp.TableAlias) and name.arg_key == "this"
        is_cte = isinstance(name.parent.parent, exp.CTE)
        if name.name in aliases and (name.arg_key == "table" or (is_alias and not is_cte)):
            name.set("this", f"{name.name}_2")
    return f"-- a comment\n{tree.sql('duckdb', pretty=True)}"


def _literal(rng, node):
    values = ["x", "y", "X", ""] if node.is_string else ["0", "1", "2", "3"]
    node.set("this", rng.choice([value for value in values if value != node.this]))


def _operator(rng, node):
    kinds = next(kinds for kinds in _ALIKE if type(node) in kinds)
    node.replace(rng.choice([kind for kind in kinds if kind is not type(node)])(**node.args))


def _swap(_, node):
    left, right = node.this, node.expression
    node.set("this", right)
    node.set("expression", left)


def _column(rng, node):
    tables = [table.alias for table in node.root().find_all(exp.Table) if table.alias]
    if tables and rng.random() < 0.5:
        node.set("table", rng.choice([None, *map(exp.to_identifier, tables)]))
    elif not node.is_star:
        node.set("this", exp.to_identifier(rng.choice("aabbs")))


def _table(rng, node):
    if node.name.startswith("ref_"):
        node.set("this", exp.to_identifier(rng.choice(["ref_t1", "ref_t2", "ref_t3"])))


def _join(rng, node):
    if node.args.get("on") and rng.random() < 0.2:
        node.set("on", None)
        node.set("method", "NATURAL")
    else:
        node.set("kind", None)
        node.set("side", rng.choice([None, "LEFT", "RIGHT", "FULL"]))


def _distinct(_, node):
    is_set = isinstance(node, exp.SetOperation)
    node.set("distinct", None if node.args.get("distinct") else is_set or exp.Distinct())
    if is_set:
        node.set("distinct", bool(node.args.get("distinct")))


def _frame(rng, node):
    frame = rng.choice(["", "rows 1 preceding", "rows current row", "range current row"])
    window = sqlglot.parse_one(f"f() over ({frame})")
    node.set("spec", window.args.get("spec"))


def _direction(rng, node):
    flag = rng.choice(["desc", "nulls_first"])
    node.set(flag, not node.args.get(flag))


def _limit(rng, node):
    """It sorts by all columns, so that the rows that stay are not left to chance."""
    node.set("order", node.args.get("order") or exp.Order(expressions=[exp.var("ALL")]))
    bound = rng.choice([exp.Limit, exp.Offset])
    node.set(bound.key, bound(expression=exp.Literal.number(rng.randint(1, 3))))


def _grouping(rng, node):
    keys = node.expressions
    more = [*keys, exp.column(rng.choice("abs"))]
    node.set("expressions", rng.choice([more, [exp.Rollup(expressions=[k.copy() for k in keys])]]))


def _add_item(rng, node):
    value = rng.choice(["1", "a", "b", "unnest([1, 2])", "count(*)", "string_split(s, '')"])
    item = exp.alias_(sqlglot.parse_one(value, "duckdb"), rng.choice(_NAMES))
    items = list(node.expressions)
    items.insert(rng.randint(0, len(items)), item)
    node.set("expressions", items)


def _list(rng, node):
    """Drops one of a list's members, or shuffles them."""
    key = "partition_by" if isinstance(node, exp.Window) else "expressions"
    items = list(node.args.get(key) or ())
    if len(items) > 1 and rng.random() < 0.5:
        items.pop(rng.randrange(len(items)))
    else:
        rng.shuffle(items)
    node.set(key, items)


def _rename(rng, node):
    node.set("alias", exp.to_identifier(rng.choice(_NAMES)))


def _cast(rng, node):
    kind = exp.DataType.build(rng.choice(_TYPES), "duckdb")
    if isinstance(node, exp.Cast):
        node.set("to", kind)
    else:
        node.set("this", exp.Cast(this=node.this, to=kind))


def _add_join(rng, node):
    """It keeps the select list, so only the rows can differ."""
    source = node.args.get("from_")
    if not (source and source.this.alias):
        return
    table = rng.choice(["ref_t2", "(select b as a, count(*) as b from ref_t3 group by b)"])
    ends = (f"{source.this.alias}.{rng.choice('ab')}", f"joined.{rng.choice(['ja', 'jb'])}")
    right = f"(select a as ja, b as jb from {table} j) as joined"
    kind = rng.choice(["left", "inner"])
    node.join(right, on=" = ".join(ends), join_type=kind, dialect="duckdb", copy=False)


def _respell(rng, node):
    """Other words for the same thing, or for nearly the same."""
    x, y = node.this.sql("duckdb"), (node.expressions or [node.expression])[0].sql("duckdb")
    forms = {
        exp.Coalesce: [f"case when {x} is null then {y} else {x} end", f"coalesce({y}, {x})"],
        exp.Nullif: [f"case when {x} = {y} then null else {x} end", f"if({x} <> {y}, {x}, null)"],
        exp.GT: [f"not ({x} <= {y})", f"{x} >= {y} and {x} <> {y}", f"coalesce({x} > {y}, false)"],
        exp.EQ: [f"not ({x} <> {y})", f"{x} is not distinct from {y}", f"({x} = {y}) = true"],
        exp.And: [f"not (not ({x}) or not ({y}))", f"case when {x} then {y} else false end"],
        exp.Add: [f"{y} + {x}", f"{x} - (-({y}))", f"{x} + {y} + 0.0"],
    }
    node.replace(sqlglot.parse_one(f"({rng.choice(forms[type(node)])})", "duckdb"))


def _unwrap(_, node):
    node.replace(node.this)


def _drop(_, node):
    node.pop()


_EDITS = (
    (_literal, [exp.Literal]),
    (_operator, [kind for kinds in _ALIKE for kind in kinds]),
    (_swap, [exp.Sub, exp.LT, exp.GT, exp.DPipe, exp.Nullif, exp.SetOperation]),
    (_column, [exp.Column]),
    (_column, [exp.Column]),
    (_table, [exp.Table]),
    (_join, [exp.Join]),
    (_distinct, [exp.Select, exp.SetOperation]),
    (_frame, [exp.Window]),
    (_direction, [exp.Ordered]),
    (_limit, [exp.Select]),
    (_grouping, [exp.Group]),
    (_add_item, [exp.Select]),
    (_list, [exp.Select]),
    (_list, [exp.Order, exp.Rollup, exp.Window, exp.In, exp.Coalesce, exp.Tuple]),
    (_rename, [exp.Alias]),
    (_add_join, [exp.Select]),
    (_respell, _RESPELLED),
    (_cast, [exp.Cast, exp.Alias]),
    (_unwrap, [exp.Not, exp.Coalesce, exp.Filter, exp.Cast, exp.Abs, exp.And, exp.SetOperation]),
    (_drop, [exp.Where, exp.Having, exp.Qualify, exp.Limit, exp.Offset]),
)
# The edits that leave the select lists as they are.
OF_THE_ROWS = tuple(
    (edit, kinds) for edit, kinds in _EDITS if edit not in (_add_item, _rename, _cast, _respell)
)
