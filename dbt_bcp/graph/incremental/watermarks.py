"""Finds what a model's filters compare with, where that comes from `{{ this }}` or the clock.

    where loaded_at > (select max(loaded_at) from {{ this }}) - interval '3 days'
                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

Such an expression reads no row, so a generated test can hold it just as it is. If it goes through
a CTE, that CTE's query takes the place of its name.
"""

from __future__ import annotations

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.graph.incremental.clock import MAY_BE_CLOCKS, direction_in_time, is_clock, later
from dbt_bcp.graph.incremental.excerpts import Excerpts, Range
from dbt_bcp.graph.lowering.context import LoweringContext, place_of
from dbt_bcp.graph.lowering.stand_ins import stand_in
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import THIS, Template, Watermark, joined
from dbt_bcp.graph.volatility import is_unlisted, is_volatile
from dbt_bcp.project.jinja.spans import Span

_IS_THIS = "is_this"
_COMPARISONS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.EQ, exp.NEQ, exp.Between)
_DIFFERENCES = (exp.Sub, exp.DateDiff, exp.DatetimeDiff, exp.TimestampDiff, exp.TsOrDsDiff)
_CLAUSES = ("where", "having", "qualify", "on")
_SAME_EACH_TIME = (exp.Max, exp.Min, exp.Count, exp.Sum, exp.Avg)


class _NoWatermarkError(Exception):
    pass


def is_this(table: exp.Expr) -> bool:
    return bool(table.meta_get(_IS_THIS))


def prints_this(span: Span) -> bool:
    return span.kind == "environment" and span.label == "this" and span.start < span.end


def mark_watermarks(tree: exp.Expr, context: LoweringContext, own: Schema, hours: int) -> None:
    """Puts a stand-in for each watermark, and takes the spans that it accounts for off `context`.

    `own` is the schema of the model's table. Its build starts within `hours` of a test.
    """
    finder = _Finder(tree, context, own, hours)
    nodes = tree.find_all(exp.Table, *MAY_BE_CLOCKS)
    sources = [n for n in nodes if is_clock(n) or is_this(n) or finder.cte_named(n)]
    operands = {id(found): found for node in sources if (found := finder.operand_around(node))}
    for operand, watermark in [(each, finder.watermark(each)) for each in operands.values()]:
        if watermark:
            operand.replace(stand_in(watermark))
    read = [finder.cte_named(table) for table in tree.find_all(exp.Table)] if finder.ctes else []
    for cte in [cte for cte in finder.ctes.values() if not any(cte is each for each in read)]:
        clause = cte.parent
        (clause if clause and len(clause.expressions) == 1 else cte).pop()
    left = tuple(span for span in context.provenance.spans if span not in finder.accounted)
    context.provenance = replace(context.provenance, spans=left)
    context.overlooked[:] = [span for span in context.overlooked if span not in finder.accounted]


class _Finder:
    def __init__(self, tree: exp.Expr, context: LoweringContext, own: Schema, hours: int) -> None:
        self._context, self._dialect, self._own, self._hours = context, context.dialect, own, hours
        self._excerpts = Excerpts(context.sql, context.tokens, context.dialect)
        self.accounted: set[Span] = set()
        for table in tree.find_all(exp.Table):
            if table.this and (span := context.span_at(table.this)) and prints_this(span):
                table.meta[_IS_THIS] = True
                self.accounted.add(span)
        self.ctes: dict[str, exp.CTE] = {}  # those that read `{{ this }}` and nothing else
        ctes = [*tree.find_all(exp.CTE)]
        names = [self._dialect.name_of(cte.args["alias"].this) for cte in ctes]
        self.ctes = {
            name: cte
            for name, cte in zip(names, ctes, strict=True)
            if names.count(name) == 1 and self._is_about_this(cte)
        }

    def cte_named(self, node: exp.Expr) -> exp.CTE | None:
        if not self.ctes or not isinstance(node, exp.Table) or node.db or not node.this:
            return None
        return self.ctes.get(self._dialect.name_of(node.this))

    def operand_around(self, node: exp.Expr) -> exp.Expr | None:
        """The largest operand of a filter that holds the node, and reads no row."""
        found = None
        while node.parent is not None:
            is_operand = isinstance(node.parent, (*_COMPARISONS, *_DIFFERENCES))
            if is_operand and _is_in_a_filter(node) and self._reads_no_row(node):
                found = node
            node = node.parent
        return found

    def watermark(self, node: exp.Expr) -> Watermark | None:
        if (sign := direction_in_time(node)) is None:
            return None
        spans: set[Span] = set()
        try:
            now, then = (self._template(node, hours, spans) for hours in (0, self._hours))
        except _NoWatermarkError:
            return None
        self.accounted |= spans
        if isinstance(node, exp.Binary) and not isinstance(node.parent, _COMPARISONS):
            now, then = (joined(("(",), text, (")",)) for text in (now, then))
        return Watermark(self._context.node, *((now, then) if sign >= 0 else (then, now)))

    def _template(self, node: exp.Expr, hours: int, spans: set[Span]) -> Template:
        """Its text, with the clock put forward. Adds the spans that became tags to `spans`."""
        place = self._excerpts.range_of(node) if all(map(self._is_steady, node.walk())) else None
        if place is None:
            raise _NoWatermarkError
        clocks = self._excerpts.clocks(place)
        if len(clocks) != sum(map(is_clock, node.walk())):
            raise _NoWatermarkError
        replaced = self._tags(place, spans)
        for at, word in clocks.items() if hours else ():
            replaced[at] = (later(word, self._excerpts.text(*at), hours, self._dialect),)
        for table in node.find_all(exp.Table):
            if cte := self.cte_named(table):
                name = "" if table.alias else f" {self._excerpts.text(*place_of(table.this))}"
                replaced[place_of(table.this)] = joined(self._template(cte.this, 0, spans), (name,))
        return self._excerpts.template(place, replaced)

    def _tags(self, place: Range, spans: set[Span]) -> dict[Range, Template]:
        tags: dict[Range, Template] = {}
        for span in self._context.provenance.spans:
            tag = THIS if prints_this(span) else span.jinja
            if tag and place[0] <= span.start and span.end <= place[1]:
                tags[span.start, span.end] = ("", tag, "")
                spans.add(span)
            elif span.kind == "environment" and span.start <= place[1] and place[0] <= span.end:
                raise _NoWatermarkError
        return tags

    def _is_about_this(self, cte: exp.CTE) -> bool:
        query = cte.this
        is_plain = isinstance(query, exp.Select) and not cte.args["alias"].columns
        table = query.find(exp.Table) if is_plain else None
        is_own = table is not None and is_this(table) and self._reads_no_row(query)
        return is_own and not any(map(is_clock, query.walk()))

    def _reads_no_row(self, node: exp.Expr) -> bool:
        """Whether each table in it is `{{ this }}` or a CTE of that, and each column theirs."""
        tables = [*node.find_all(exp.Table)]
        ctes = [cte for table in tables if (cte := self.cte_named(table))]
        if len(ctes) + sum(map(is_this, tables)) < len(tables):
            return False
        for part in node.walk(prune=lambda part: isinstance(part, exp.Query)):
            if isinstance(part, (exp.AggFunc, exp.Window, exp.Star)):
                return False
        name_of = self._dialect.name_of
        aliases = {name_of(t.args["alias"].this if t.alias else t.this) for t in tables}
        given = {self._dialect.normalize(name) for cte in ctes for name in cte.this.named_selects}
        for column in node.find_all(exp.Column):
            *qualifiers, name = map(name_of, column.parts)
            is_known = name in given or (self._own.candidates(name) and len(ctes) < len(tables))
            is_inner = qualifiers[-1] in aliases if qualifiers else is_known
            if not is_inner or not _is_under_a_from(column, node):
                return False
        return True

    def _is_steady(self, node: exp.Expr) -> bool:
        """Whether a test and the model get the same from it, the clock aside."""
        if is_clock(node) or isinstance(node, _SAME_EACH_TIME):
            return True
        if isinstance(node, exp.Anonymous) or (isinstance(node, exp.Func) and is_unlisted(node)):
            name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
            return name.lower() in self._context.functions
        if isinstance(node, exp.Select) and node.args.get("limit"):
            keys = node.args["order"].expressions if node.args.get("order") else ()
            return [key.this for key in keys[:1]] == node.selects
        return not is_volatile(node) and not isinstance(node, (exp.TableSample, exp.Window))


def _is_in_a_filter(node: exp.Expr) -> bool:
    while node.parent is not None and not isinstance(node.parent, (exp.Select, exp.Join)):
        node = node.parent
    return node.arg_key in _CLAUSES


def _is_under_a_from(column: exp.Expr, top: exp.Expr) -> bool:
    """Whether it is part of a SELECT that has a table, and is itself `top` or part of that."""
    while column is not top and column.parent is not None:
        column = column.parent
        if isinstance(column, exp.Select) and column.args.get("from_"):
            return True
    return False
