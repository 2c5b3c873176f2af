"""Checks edited SQL against today's, for what changes its meaning though every name binds.

An added column takes over a name. One that comes or goes moves those after it, which an ordinal,
a list such as `t(a, b)` and a union all count.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from dbt_bcp.evolution.binding_faults import new_faults
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice
from dbt_bcp.evolution.rewriting.taken_names import added_by, renames_of
from dbt_bcp.evolution.rewriting.verification import ColumnOrigin, more_repeated, origins
from dbt_bcp.graph.axioms import Relation, SetOperation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.schema import is_unnamed

_Label = Callable[[str], str]  # a column's name, or "" if the edit may have changed it


def changed_meanings(
    draft: Draft, own: Sequence[ResolvedEvent], today: Relation, after: Relation
) -> Iterator[Obstacle]:
    """`today` has none of the added columns. `own` are the events on the node itself."""
    changes, splices = [*own, *(flow.change for flow in draft.flows)], draft.splices()
    renamed = {name for c in changes if c.new_name for name in (c.column, c.new_name)}
    added = {name for _, name in added_by(draft.flows)}

    def label(name: str) -> str:
        return "" if name in renamed or name in draft.made_up or is_unnamed(name) else name

    yield from _captured(draft, today, after, added)
    yield from _recounted(today, after, splices, label)
    yield from _misaligned(today, after, label, added)
    for fault in new_faults(today, after, draft.dialect):
        yield Obstacle(-1, f"after an edit, {fault.problem}")
    for problem in sorted(set(after.faults) - set(today.faults)):
        yield Obstacle(-1, f"after an edit, {problem}")
    for name in sorted(added & more_repeated(today, after)):
        yield Obstacle(-1, f"leave one of the two columns named {name} out of the select list")


def _captured(
    draft: Draft, today: Relation, after: Relation, added: Collection[str]
) -> Iterator[Obstacle]:
    """Wherever the name of an added column stands, it must read nothing that it did not."""
    splices, renames = draft.splices(), renames_of(draft.flows)
    old, new = InputFinder(today), InputFinder(after)
    meant: dict[int, set[ColumnOrigin]] = {}
    for use in (use for use in today.uses if use.name in added):
        read = ((node, renames.get((node, name)) or name) for node, name in origins(old, use))
        meant.setdefault(use.start, set()).update(read)
    named = [use for use in after.uses if use.name in added]
    if -1 not in meant and any(use.start < 0 for use in named):
        yield Obstacle(-1, "state the keys of its natural join")
    for start, expected in meant.items():
        first, last = _place(start, splices)
        for use in (use for use in named if first <= use.start < last):
            if use.binding == "conflict" or not origins(new, use) <= expected:
                yield Obstacle(start, f"say which column {use.name} means")


def _recounted(
    today: Relation, after: Relation, splices: Sequence[Splice], label: _Label
) -> Iterator[Obstacle]:
    now = dict(_counted(after))
    for start, name in _counted(today):
        first, last = _place(start, splices)
        if first < last and first in now and label(now[first]) != label(name):
            yield Obstacle(start, f"keep this position on {label(name) or 'its column'}")


def _counted(relation: Relation) -> Iterator[tuple[int, str]]:
    """Where each ordinal and each name of a `t(a, b)` stands, with the column that it means."""
    for ordinal in relation.positions.ordinals:
        if ordinal.start >= 0 and 0 < ordinal.position <= len(ordinal.schema.leading):
            yield ordinal.start, ordinal.schema.leading[ordinal.position - 1].name
    for listed in relation.positions.column_lists:
        for (_, start, _), field in zip(listed.names, listed.schema.leading, strict=False):
            yield start, field.name


def _misaligned(
    today: Relation, after: Relation, label: _Label, added: Collection[str]
) -> Iterator[Obstacle]:
    """The columns that a set operation lines up must have been lined up before, or all be new."""
    for was, now in zip(_set_operations(today), _set_operations(after), strict=False):
        if any(schema.is_open for schema in was.schemas):
            continue
        known = {tuple(map(label, names)) for names in _lined_up(was)}
        for names in _lined_up(now):
            if tuple(map(label, names)) not in known and not all(name in added for name in names):
                yield Obstacle(-1, f"give every branch of the {now.kind} the same columns")
                break


def _set_operations(relation: Relation) -> list[SetOperation]:
    return [a for a in relation.axioms if isinstance(a, SetOperation) and not a.by_name]


def _lined_up(axiom: SetOperation) -> Iterator[tuple[str, ...]]:
    names = ([field.name for field in schema.leading] for schema in axiom.schemas)
    return zip(*names, strict=False)


def _place(start: int, splices: Sequence[Splice]) -> tuple[int, int]:
    """The range of the edited SQL that stands for the character at `start`."""
    growth = 0
    for splice in splices:
        if splice.end <= start:
            growth += len(splice.text) - (splice.end - splice.start)
        elif splice.start <= start:
            return splice.start + growth, splice.start + growth + len(splice.text)
    return start + growth, start + growth + 1
