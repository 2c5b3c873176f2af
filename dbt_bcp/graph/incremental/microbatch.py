"""The rows that a microbatch model loads.

dbt runs its SELECT once for each period, and cuts each input that has an `event_time` down to that
period. Where the model only carries one such input's rows along, the periods add up to a filter on
its own `event_time`. In any other model, each cut is a filter that is not known.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from dbt_bcp.graph.axioms import Axiom, Filter, Join, Projection, Relation, Scan
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.lowering.context import LoweringContext
from dbt_bcp.graph.storage.strategies import Microbatch
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import (
    TRUE,
    Column,
    IfIncremental,
    Template,
    Term,
    Unknown,
    Watermark,
    all_of,
    call,
    joined,
)
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.jinja.relation_names import template_code
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

T = TypeVar("T")

# A period's least length, and the format that rounds a moment down to its start.
_PERIODS = {
    "hour": (timedelta(hours=1), "%Y-%m-%d %H:00:00"),
    "day": (timedelta(days=1), "%Y-%m-%d 00:00:00"),
    "month": (timedelta(days=28), "%Y-%m-01 00:00:00"),
    "year": (timedelta(days=365), "%Y-01-01 00:00:00"),
}
# What stands around a moment in UTC, where the adapter's own filter has more than quotes.
_MOMENTS = {
    "snowflake": ("to_timestamp_tz('", "+00:00')"),
    "trino": ("timestamp '", "+00:00'"),
    "athena": ("timestamp '", "'"),
}
_NOW = "{{ run_started_at.strftime('%Y-%m-%d %H:%M:%S') }}"
_SHIFTED = "{{ (run_started_at + modules.datetime.timedelta(hours="


def period(node: Node, strategy: Microbatch, query: Relation, project: Project) -> Term | None:
    """The rows of its SELECT that the next run surely loads, if its periods add up to a filter."""
    is_carried = _carries(query, strategy.event_time, project)
    if not is_carried or ".render(" in template_code(node, project):  # that opts out of the cut
        return None
    opening, closing = _MOMENTS.get(project.adapter, ("'", "+00:00'"))

    def moment(text: Template) -> Watermark:
        literal = joined((opening,), text, (closing,))
        return Watermark(node.unique_id, literal, literal)

    length, rounding = _PERIODS[strategy.batch_size]
    hours = project.config.max_build_hours - strategy.lookback * (length // timedelta(hours=1))
    start = f"{_SHIFTED}{hours})).strftime('{rounding}') }}}}"
    begin = f"{strategy.begin[:10]} {strategy.begin[11:19] or '00:00:00'}"
    time, kind = strategy.event_time, parse_type("timestamp", project.dialect)
    time = cast(time, kind) if project.adapter == "bigquery" and kind else time
    recent = call("GTE", time, moment(("", start, "")))
    return all_of(
        [
            call("GTE", time, moment((begin,))),
            call("LT", time, moment(("", _NOW, ""))),
            IfIncremental(node.unique_id, recent, TRUE),
        ]
    )


def bound_in_words(bound: Watermark) -> str | None:
    """For a bound of `period` that Jinja works out."""
    if _NOW in bound.least:
        return "the start of the run"
    is_shifted = any(tag.startswith(_SHIFTED) for tag in bound.least[1::2])
    return "the start of the lookback" if is_shifted else None


def with_inputs_cut(context: LoweringContext, project: Project) -> LoweringContext:
    """A context in which each input with an `event_time` is read through an unknown filter."""

    def cutting(find: Callable[[T], Relation]) -> Callable[[T], Relation]:
        def found(name: T) -> Relation:
            relation = find(name)
            if not relation or not _event_time(relation, project):
                return relation
            scan, schema = cut.scan(relation)
            rows = Unknown("environment", "the period of a microbatch", cut.new_id())
            root = cut.add(Filter(cut.new_id(), scan, rows))
            return Relation(cut.new_id(), "subquery", relation.name, schema, root)

        return found

    cut = replace(context)
    cut.find_table = cutting(context.find_table)
    cut.find_ephemeral = cutting(context.find_ephemeral)  # type: ignore[arg-type]
    return cut


def _event_time(relation: Relation, project: Project) -> str | None:
    node = project.nodes.get(relation.id)
    name = node and node.config.get("event_time")
    return dialect_named(project.dialect).normalize(str(name)) if name else None


def _carries(query: Relation, event_time: Term, project: Project) -> bool:
    """Whether each of its rows is made from one row of the one input that is cut, at its time."""
    cut = [a for a in query.axioms if isinstance(a, Scan) and _event_time(a.relation, project)]
    if len(cut) != 1 or not isinstance(event_time, Column):
        return False
    axiom: Axiom | None = query.root
    column: Term | None = query.schema.column(event_time.name)
    while axiom is not None and isinstance(column, Column):
        if axiom is cut[0]:
            is_own = column.owner == axiom.id and _is_read_once(query)
            return is_own and column.name == _event_time(cut[0].relation, project)
        below = _toward(axiom, column)
        column = axiom.definition(column) if column.owner == axiom.id else column
        axiom = below
    return False


def _toward(axiom: Axiom, column: Column) -> Axiom | None:
    """The input that gives the column, if each row of that input is treated on its own."""
    match axiom:
        case Projection() | Filter():
            return axiom.input
        case Scan() if axiom.relation.is_inline:
            return axiom.relation.root
        case Join() if axiom.kind != "full" and axiom.left.reads(column):
            return axiom.left
        case Join() if axiom.kind in ("inner", "cross"):
            return axiom.right
    return None


def _is_read_once(query: Relation) -> bool:
    """Whether no CTE is read twice, as one that is joined to its own total would be."""
    read = [a.relation for a in query.axioms if isinstance(a, Scan) and a.relation.is_inline]
    return len(read) == len({*read})
