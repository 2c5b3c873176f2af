"""Find the reads of a column that shares its name with a changed one, in ways no schema shows.

    select * from orders join refunds using (id)

If both tables have `amount`, DuckDB calls the second `amount_1`, for as long as there is a first.
Without a catalog any two tables may share a name, so only a reader that asks for one counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.evolution.asked_names import AskedNames, is_numbered
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, strongest
from dbt_bcp.graph.axioms import SetOperation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import Field, Schema
from dbt_bcp.graph.terms import Column, Term


class _Meeting(NamedTuple):
    """A select list or a union by name, in which an event's column may meet a namesake."""

    place: str  # the id of the select or the union
    start: int
    schema: Schema
    name: str
    cause: ColumnEffect
    is_unseen: bool  # lowering gives readers of `name` just one of them
    is_numbered: bool

    def puts_in_doubt(self, name: str) -> bool:
        if name == self.name:
            return self.is_unseen
        is_listed = self.schema.known(name) or self.schema.is_hinted(name)
        return self.is_numbered and is_numbered(name, self.name) and not is_listed


def namesake_reads(
    flow: EffectFlow, asked: AskedNames, dialect: Dialect, happened: bool
) -> Iterator[tuple[Finding, Message]]:
    """Each name that may come to mean another column, with what that passes on to readers."""
    relation, finder = flow.relation, InputFinder(flow.relation)

    def reads(meeting: _Meeting, name: str, terms: tuple[Term, ...]) -> bool:
        offered = meeting.schema.known(name) or meeting.schema.possible(name)
        wanted, found = ({i[:2] for i in finder.terms(each)} for each in (offered, terms))
        return meeting.puts_in_doubt(name) and wanted <= found

    for found in _meetings(flow, dialect):
        # After the event, a reader that asks for the name that it brought in means that column.
        is_new = found.cause.kind == "added" or found.name == flow.change.new_name
        meeting = found._replace(is_unseen=False) if happened and is_new else found
        doubt = meeting.cause.become("differs").doubted()
        for use in (use for use in relation.uses if meeting.puts_in_doubt(use.name)):
            is_outside = use.query != meeting.place and use.binding != "alias"
            if is_outside and reads(meeting, use.name, use.columns):
                yield _finding(flow, meeting, use.name, use.start), Message(rows=doubt)
        for name in asked.of(relation.id, meeting.name):
            if reads(meeting, name, relation.schema.candidates(name)):
                yield _finding(flow, meeting, name, meeting.start), Message({name: doubt})


def _meetings(flow: EffectFlow, dialect: Dialect) -> Iterator[_Meeting]:
    if flow.absorbs == "all" or flow.change.event.kind not in ("add", "drop", "rename"):
        return
    for select in flow.relation.positions.selects:
        start = next((star.start for star in select.stars), -1)
        yield from _in(flow, select.id, start, select.schema, dialect.numbers_namesakes)
    for axiom in flow.relation.axioms:
        if isinstance(axiom, SetOperation) and axiom.by_name:
            entries = tuple(entry for schema in axiom.schemas for entry in schema.entries)
            yield from _in(flow, axiom.id, -1, Schema(entries), numbers=False)


def _in(
    flow: EffectFlow, place: str, start: int, schema: Schema, numbers: bool
) -> Iterator[_Meeting]:
    listed = (field.name for field in schema.fields if len(schema.known(field.name)) > 1)
    for name in dict.fromkeys([*flow.names, *listed]):
        bearers = _bearers(schema, name)
        causes = {t: c for t in bearers if (c := flow.term(t)) and c.kind in (*UNBOUND, "added")}
        if (cause := strongest(causes.values())) is None:
            continue
        is_unlisted = any(term not in schema.known(name) for term in bearers)
        if len(bearers) > 1:
            # Of `select o.*, 1 as amount`, a reader of `amount` gets the star's.
            is_shadowed = numbers and bearers[0] in causes and not flow.affected(schema).get(name)
            is_unseen = is_unlisted and (cause.kind == "added" or is_shadowed)
            yield _Meeting(place, start, schema, name, cause, is_unseen, numbers)
        if cause.kind == "renamed" and (new := flow.change.new_name):
            tables = {column.owner for term in causes for column in term.columns}
            others = [c for term in schema.possible(new) for c in term.columns]
            is_unseen = any(column.owner not in tables for column in others)
            if is_unseen or schema.known(new):
                yield _Meeting(place, start, schema, new, cause, is_unseen, numbers)


def _bearers(schema: Schema, name: str) -> list[Term]:
    """The columns that have a name or may have it, in order."""
    picked = (f.term for f in schema.fields if f.name == name and f.position_unknown)
    seen = {column.owner for term in picked for column in term.columns}  # their tables have one
    bearers: list[Term] = []
    for entry in schema.positions:
        if isinstance(entry, Field):
            bearers += [entry.term] if entry.name == name else []
        elif entry.owner not in seen and name not in entry.hidden:
            seen.add(entry.owner)
            bearers.append(Column(entry.owner, name))
    return bearers


def _finding(flow: EffectFlow, meeting: _Meeting, name: str, start: int) -> Finding:
    what = f"{meeting.cause.path[-1]} {describe_change(meeting.cause, flow.change)}"
    return Finding(
        meeting.cause,
        "possible",
        "different_column",
        f"{name} may come to mean another column, or none, since {what}",
        column=name,
        start=start,
        needs_edit=True,
        instruction=f"give each of the columns named {meeting.name} a name of its own",
    )
