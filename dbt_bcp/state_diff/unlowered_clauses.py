"""SQL that affects a model's result but that its axioms leave out, such as `limit 10`."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.project.jinja.cuts import CTE_PREFIX
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import Node

_CLAUSES: dict[type[exp.Expr], str] = {
    exp.Limit: "limit",
    exp.Offset: "limit",
    exp.Fetch: "limit",
    exp.TableSample: "limit",
    exp.Pivot: "expand",
    exp.Rollup: "group by",
    exp.Cube: "group by",
    exp.GroupingSets: "group by",
    exp.HistoricalData: "from",
    exp.Version: "from",
    exp.Columns: "star",
}


class UnloweredClauses(Struct, frozen=True):
    """The text of those clauses in one model, so that an edit to one is noticed."""

    rows: tuple[tuple[str, str], ...] = ()  # (clause, SQL)
    frames: tuple[tuple[str, frozenset[str], str], ...] = ()  # (function, its columns, SQL)
    qualifiers: frozenset[tuple[str, str]] = frozenset()  # (`function()`, its schema or package)

    def qualified(self, function: str) -> str:
        return ".".join([*sorted(q for name, q in self.qualifiers if name == function), function])

    def frames_of(self, function: Term) -> tuple[str, ...]:
        """The frames (`rows between ...`) of each window that may be this function's."""
        op = function.op if isinstance(function, Call) else ""
        names = {column.name for column in function.columns}
        alike = [frame for frame in self.frames if frame[0] == op] or self.frames
        same = [frame for frame in alike if frame[1] == names] or alike
        return tuple(sql for _, _, sql in same if sql)


def unlowered_clauses(graph: Graph, node: Node) -> UnloweredClauses:
    dialect = graph.dialect
    try:
        trees = dialect.sqlglot.parse(node.compiled_code or "") if node.language == "sql" else []
    except (SqlglotError, RecursionError):
        return UnloweredClauses()
    spans = [span for span in provenance(node, graph.project).spans if span.kind == "environment"]

    def is_fixed(part: exp.Expr) -> bool:
        places = [leaf.meta.get("start", -1) for leaf in part.find_all(exp.Literal)]
        return not any(span.start <= place < span.end for span in spans for place in places)

    def sql(part: exp.Expr) -> str:
        def bare(leaf: exp.Expr) -> exp.Expr:
            return exp.column(dialect.name_of(leaf.this)) if isinstance(leaf, exp.Column) else leaf

        plain = part.transform(bare)
        plain.args.pop("alias", None)
        return plain.sql(dialect.sqlglot, comments=False, normalize=True).strip()

    rows, frames, qualifiers = [], [], set()
    for part in (part for tree in trees if tree for part in _own_parts(tree)):
        ordered = part.parent if isinstance(part, exp.Order) else None
        if type(part) in _CLAUSES and is_fixed(part):
            rows.append((_CLAUSES[type(part)], sql(part)))
        elif isinstance(part, exp.Final):
            rows.append(("from", "FINAL"))
        elif ordered and _keeps_order(ordered):
            rows.append(("order by", sql(part)))
        elif isinstance(part, exp.Dot) and isinstance(part.expression, exp.Anonymous):
            name, qualifier = f"{part.expression.name}()".lower(), part.this.sql().lower()
            if qualifier in node.raw_code.lower():  # else it comes from the target
                qualifiers.add((name, qualifier))
        elif ordered and _picks_rows(ordered) and is_fixed(ordered):
            rows.append(("order by", ", ".join(map(_direction, part.expressions))))
        elif isinstance(part, exp.Window) and part.arg_key != "windows":
            names = frozenset(dialect.name_of(c.this) for c in part.this.find_all(exp.Column))
            specs = [window.args.get("spec") for window in _definitions(part)]
            frame = " ".join(sql(spec).lower() for spec in specs if spec)
            frames.append((type(part.this).__name__, names, frame))
    return UnloweredClauses(tuple(rows), tuple(frames), frozenset(qualifiers))


def _own_parts(tree: exp.Expr) -> Iterator[exp.Expr]:
    return tree.dfs(lambda part: isinstance(part, exp.CTE) and part.alias.startswith(CTE_PREFIX))


def _picks_rows(query: exp.Expr) -> bool:
    """Whether the query's ORDER BY decides which rows its LIMIT keeps."""
    if not isinstance(query, exp.Query):
        return False
    return bool(query.args.get("limit") or query.args.get("offset"))


def _keeps_order(query: exp.Expr) -> bool:
    """`array(select ...)` holds its rows in their order."""
    parent = query.parent.parent if isinstance(query.parent, exp.Subquery) else query.parent
    return isinstance(query, exp.Query) and isinstance(parent, exp.Array)


def _direction(key: exp.Expr) -> str:
    nulls = "FIRST" if key.args.get("nulls_first") else "LAST"
    return f"{'DESC' if key.args.get('desc') else 'ASC'} NULLS {nulls}"


def _definitions(window: exp.Window) -> list[exp.Expr]:
    named = window.parent_select.args.get("windows") if window.parent_select else None
    return [window, *(w for w in named or () if w.name.lower() == window.alias.lower())]
