"""Drafts, checks and places all the edits of one node's SQL."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.binding_faults import key_pairs
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect, ResolvedEvent
from dbt_bcp.evolution.rewriting.adaptation import adapt
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.made_up_names import keep_made_up_names
from dbt_bcp.evolution.rewriting.meanings import changed_meanings
from dbt_bcp.evolution.rewriting.origin import make_happen
from dbt_bcp.evolution.rewriting.outputs import output_faults
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice, spliced
from dbt_bcp.evolution.rewriting.taken_names import (
    added_by,
    doubtful_names,
    renames_of,
    taken_names,
)
from dbt_bcp.evolution.rewriting.verification import faults, origins
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.terms import Column
from dbt_bcp.graph.uses import Use

Today = Callable[[], Relation | None]  # the node before the events; None if they have happened


class Rewrite(NamedTuple):
    """The edits of one node, what is left for a person, and why no patch can be made, if so."""

    splices: Sequence[Splice] = ()  # of `raw_code`
    obstacles: Sequence[Obstacle] = ()
    conflicts: Sequence[str] = ()


def rewrite(
    draft: Draft,
    own: Sequence[ResolvedEvent],
    lowered: Callable[[str], Relation],
    today: Today,
    shown: Callable[[], Iterable[str]],
    is_by_hand: bool,
) -> Rewrite:
    """`own` are the events on the node itself. `lowered` lowers SQL over the changed inputs.

    `shown` gives the names that the project shows for the node's columns. `is_by_hand` says that
    a person is asked to finish the edit anyway.
    """
    for change in own:
        make_happen(draft, change)
    for flow in draft.flows:
        if isinstance(flow.change.event, ev.AddColumn):
            _qualify(draft, flow, today)
        elif isinstance(flow.change.event, ev.RenameTable):
            _rename_table(draft, flow.change)
    adapt(draft)
    keep_made_up_names(draft, shown)
    splices, obstacles = draft.splices(), draft.obstacles
    new_names = {c.new_name for c in (*own, *(flow.change for flow in draft.flows)) if c.new_name}
    conflicts: list[str] = []
    if new_names and today():
        conflicts += taken_names(draft)
        obstacles += doubtful_names(draft)
    is_table_edit = not own and all(f.change.event.kind == "rename_table" for f in draft.flows)
    if not is_table_edit:  # the graph knows no table by its new name
        after = lowered(spliced(draft.sql, splices))
        is_excused = bool(obstacles or draft.generated)
        # A name that an added column has taken over is meant to lose it.
        renames = {**dict.fromkeys(added_by(draft.flows)), **renames_of(draft.flows)}
        for fault in faults(draft.relation, after, splices, renames):
            if fault.name in new_names:
                conflicts.append(f"the name {fault.name} is taken: {fault.problem}")
            elif not is_excused:
                start = splices[0].start if splices and fault.start < 0 else fault.start
                obstacles.append(Obstacle(start, f"after an edit, {fault.problem}"))
        if not (is_excused or obstacles or conflicts):
            obstacles += output_faults(draft, own, after)
        if not (is_by_hand or obstacles or conflicts):
            is_adding = any(flow.change.event.kind == "add" for flow in draft.flows)
            before = today() if is_adding else draft.relation
            if before and (is_adding or not draft.generated):
                obstacles += changed_meanings(draft, own, before, after)
    obstacles += () if obstacles else draft.cuts_at_seams()
    if obstacles and not all(splice.stands_alone for splice in splices):
        return Rewrite((), obstacles, conflicts)
    placed, lost = draft.template.placed(splices) if splices else ([], [])
    return Rewrite(placed, [*obstacles, *lost], conflicts)


def captured(flow: EffectFlow, today: Today) -> Iterator[tuple[Use, ColumnEffect, Column | None]]:
    """The names that an added column comes to match, each with the column that it meant."""
    for use in flow.relation.uses:
        cause = flow.use(use) if use.name == flow.change.column else None
        if cause is None or cause.kind != "added" or use.binding not in ("column", "conflict"):
            continue
        others = [column for column in use.columns if not flow.column(column)]
        if use.binding == "conflict":
            yield use, cause, others[0] if len(others) == 1 else None
        elif before := today():
            was = next((u for u in before.uses if (u.start, u.name) == (use.start, use.name)), None)
            if was is None:
                yield use, cause, None  # a natural join gains a key
            elif was.binding == "ambiguous":  # the table that gains the column did not have it
                rivals = [column for column in was.columns if not _is_in(before, column, flow)]
                is_sure = len(rivals) == 1 and rivals[0].name == use.name
                if rivals and all(_is_beside(flow, use, rival) for rival in rivals):
                    use = replace(use, binding="conflict")
                yield use, cause, rivals[0] if is_sure else None
            elif was.binding in ("column", "alias") and (
                origins(InputFinder(before), was) != origins(InputFinder(flow.relation), use)
            ):
                if (
                    was.binding == "column"
                    and not use.qualifier
                    and _is_beside(flow, use, was.columns[0])
                ):
                    use = replace(use, binding="conflict")
                yield use, cause, was.columns[0] if was.binding == "column" else None


def _is_in(relation: Relation, column: Column, flow: EffectFlow) -> bool:
    """Whether a column would be the added one."""
    inputs = InputFinder(relation).term(column)
    return any(i.node in flow.inbox and i.column in flow.inbox[i.node].columns for i in inputs)


def _is_beside(flow: EffectFlow, use: Use, meant: Column) -> bool:
    """Whether the name meant a column of another input of the same select, which is open."""
    selects = [select for select in flow.relation.positions.selects if select.id == use.query]
    tables = [table for select in selects for table in select.tables.values()]
    if use.is_sort_key and any(select.schema.known(use.name) for select in selects):
        tables = [select.schema for select in selects]  # only another output is its rival
    owners = {unknown.owner for table in tables for unknown in table.unknown_columns}
    return meant.owner in owners - {column.owner for column in use.columns}


def _qualify(draft: Draft, flow: EffectFlow, today: Today) -> None:
    """Write `orders.name` for `name`, where an added column would match the bare name too."""
    keys = {left.start for left, _ in key_pairs(draft.relation.uses)}
    for use, _, column in captured(flow.absorbing("none"), today):
        if flow.absorbs == "all" and flow.use(use) is None:
            continue  # a star above it is spelled out
        # USING and EXCLUDE take bare names, and one table's name cannot tell two columns apart.
        is_in_vain = use.start in keys or use.is_listed or (column and flow.column(column))
        selects = () if is_in_vain else draft.selects.values()
        aliases = (draft.alias_of(select, column) for select in selects if column)
        alias = next(filter(None, aliases), None)
        if alias and not use.qualifier and use.start >= 0 and column not in draft.own:
            draft.replace(use.start, use.end, f"{alias}.{draft.sql[use.start : use.end]}")
        else:
            draft.give_up(use.start, f"say which column {use.name} means")


def _rename_table(draft: Draft, change: ResolvedEvent) -> None:
    """Edit hard-coded names of the table. `ref()` and `source()` are edited elsewhere."""
    for table in draft.relation.positions.tables:
        is_its = table.relation == change.node.unique_id
        if is_its and draft.template.is_verbatim(table.start, table.end):
            old = draft.sql[table.start : table.end]
            new = old[0] + change.spelling + old[-1] if old[0] in '"`' else change.spelling
            if "." in old:
                draft.give_up(table.start, f"call this table {change.spelling}")
            else:
                draft.replace(table.start, table.end, new, stands_alone=True)
        elif is_its and draft.template.hard_codes(table.start, table.end, change.node):
            draft.give_up(table.start, f"call this table {change.spelling}, which Jinja names here")
    name = draft.dialect.normalize(change.node.identifier)
    if _meets_a_namesake(draft, change, name):
        advice = f"give {change.node.label} an alias: another table here is {change.spelling}"
        draft.give_up(-1, advice)
        return
    for use in draft.uses:
        if use.qualifier == name and any(_scans(draft, c, change) for c in use.columns):
            start = draft.lists.qualified(use.start)
            token = draft.lists.within(start, use.start)[-2]
            if token.text.lower() == name.lower() and not _is_alias(draft, name):
                draft.replace(token.start, token.end + 1, change.spelling, stands_alone=True)


def _meets_a_namesake(draft: Draft, change: ResolvedEvent, old: str) -> bool:
    """Whether the table goes by its own name where another has the new one."""
    new = draft.dialect.normalize(change.spelling)
    for select in draft.selects.values():
        uses = [use for use in draft.uses if use.query == select.id]
        columns = [column for use in uses if use.qualifier == old for column in use.columns]
        if table := select.tables.get(old):
            columns += (column for term in table.every_column() for column in term.columns)
        is_taken = new in select.tables or any(use.qualifier == new for use in uses)
        if is_taken and any(_scans(draft, column, change) for column in columns):
            return not _is_alias(draft, old)
    return False


def _scans(draft: Draft, column: Column, change: ResolvedEvent) -> bool:
    scans = (axiom for axiom in draft.relation.axioms if isinstance(axiom, Scan))
    return any((s.id, s.relation.id) == (column.owner, change.node.unique_id) for s in scans)


def _is_alias(draft: Draft, name: str) -> bool:
    """Whether a table is followed by `name` or `as name`, which then stays its name."""
    for table in draft.relation.positions.tables:
        following = [t.text.lower() for t in draft.lists.within(table.start, len(draft.sql))[1:3]]
        if following[:1] == [name.lower()] or following == ["as", name.lower()]:
            return True
    return False
