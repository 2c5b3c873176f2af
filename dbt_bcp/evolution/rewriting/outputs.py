"""Checks that edited SQL puts out the columns that the node's readers are told of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.evolution.messages import UNBOUND, ResolvedEvent
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.splices import Obstacle
from dbt_bcp.evolution.rewriting.verification import repeated_columns
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.schema import Schema, is_unnamed
from dbt_bcp.graph.sql_positions import Select
from dbt_bcp.graph.terms import Term


def output_faults(
    draft: Draft, own: Sequence[ResolvedEvent], after: Relation
) -> Iterator[Obstacle]:
    """`own` are the events on the node itself."""
    yield from _renumbered_namesakes(draft, after)
    before = draft.relation.schema
    causes = (cause for flow in draft.flows for cause in flow.output.having(*UNBOUND).values())
    is_told = all(cause.is_certain for cause in causes) and not repeated_columns(draft.relation)
    if draft.relation.kind == "test" or not is_told:
        return
    promised = _promised(draft, own)
    names = (field.name for field in after.schema.fields)
    found = [name for name in names if not (is_unnamed(name) or name in draft.made_up)]
    expected = [new for _, new in promised]
    has_others = not set(found) <= set(expected)
    for old, new in promised:
        if not after.schema.known(new) and (has_others or not after.schema.possible(new)):
            yield Obstacle(_place(draft, old), f"put out this column under the name {new}")
            return
    if not (before.is_open or after.schema.is_open) and found != expected:
        yield Obstacle(_place(draft, None), f"put out exactly {', '.join(expected)}")


def _promised(draft: Draft, own: Sequence[ResolvedEvent]) -> list[tuple[str, str]]:
    """Each column that stays, with its name before and after."""
    names = {f.name: f.name for f in draft.relation.schema.fields if not is_unnamed(f.name)}
    for flow in draft.flows:
        if flow.absorbs == "all":
            for name in flow.absorbing("none").output.certainly("added"):
                names.pop(name, None)
        for name, cause in flow.output.certainly(*UNBOUND).items():
            if cause.kind == "dropped":
                names.pop(name, None)
            elif name in names:
                names[name] = flow.change.new_name or name
    for change in own:
        if change.column in names and change.new_name:
            names[change.column] = change.new_name
        elif change.column in names and change.event.kind == "drop":
            del names[change.column]
    return [(f.name, names[f.name]) for f in draft.relation.schema.fields if f.name in names]


def _renumbered_namesakes(draft: Draft, after: Relation) -> Iterator[Obstacle]:
    """Of two columns named `a`, DuckDB calls the second `a_1`, for as long as there is a first."""
    parted = repeated_columns(draft.relation) - repeated_columns(after)
    for select in draft.selects.values():
        for name in _leaving_a_namesake(draft, select.schema):
            if name in parted:
                advice = f"give each of the columns named {name} a name of its own"
                yield Obstacle(_place(draft, name), advice)
        for name in _leaving_an_unlisted_namesake(draft, select):
            advice = f"give each of the columns named {name} a name of its own"
            yield Obstacle(_place(draft, name), advice)


def _leaving_a_namesake(draft: Draft, schema: Schema) -> Iterator[str]:
    for flow in draft.flows:
        for name in flow.names:
            causes = map(flow.term, schema.known(name))
            if len(schema.known(name)) > 1 and any(c and c.kind in UNBOUND for c in causes):
                yield name


def _leaving_an_unlisted_namesake(draft: Draft, select: Select) -> Iterator[str]:
    """Without a catalog, only the SQL or the YAML shows that two joined tables have one name."""
    for flow in draft.flows if len(select.tables) > 1 else ():
        for name, cause in flow.affected(select.schema).items():
            if cause.kind not in UNBOUND or select.schema.known(name):
                continue
            uses = [use for use in draft.uses if use.name == name and use.binding == "column"]
            shown: set[Term] = {column for use in uses for column in use.columns}
            shown.update(
                c for t in select.tables.values() if t.is_hinted(name) for c in t.possible(name)
            )
            has_namesake = any(
                c in shown and not flow.term(c) for c in select.schema.possible(name)
            )
            is_read = any(use.query != select.id and flow.use(use) for use in uses)
            if has_namesake and (is_read or name in flow.output.columns):
                yield name


def _place(draft: Draft, name: str | None) -> int:
    """Where a column is named; failing that, the first edit or star."""
    named = (use.start for use in draft.uses if use.name == name)
    stars = (use.start for use in draft.uses if use.binding == "star")
    return next(iter((*named, *(splice.start for splice in draft.splices()), *stars)), -1)
