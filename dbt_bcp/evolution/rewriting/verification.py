"""Checks a draft by lowering its result: every name must mean what it meant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.terms import Column
from dbt_bcp.graph.uses import Use

ColumnOrigin = tuple[str, str]  # a node and its column


class Fault(NamedTuple):
    """Something that an edit would break."""

    start: int  # in the SQL before the edit, or -1
    name: str | None
    problem: str


def origins(finder: InputFinder, use: Use) -> frozenset[ColumnOrigin]:
    """The columns of upstream nodes that a name is computed from."""
    return frozenset((found.node, found.column) for found in finder.terms(use.columns))


def faults(
    before: Relation,
    after: Relation,
    splices: Sequence[Splice],
    renames: Mapping[ColumnOrigin, str | None],
) -> Iterator[Fault]:
    """`renames` gives the new name of each input column, or None for one that is dropped."""
    if after.opaque and not before.opaque:
        yield Fault(-1, None, "the edited SQL would not be understood")
        return
    for fault in Counter(after.faults) - Counter(before.faults):
        yield Fault(-1, None, fault)
    old_finder, new_finder = InputFinder(before), InputFinder(after)
    arrived = {(node, new) for (node, _), new in renames.items() if new}
    arriving = {name for _, name in arrived}
    now: dict[int, list[Use]] = {}
    for use in after.uses:
        now.setdefault(use.start, []).append(use)
    for use in before.uses:
        start = _moved(use, splices)
        if start is None or use.binding not in ("column", "alias", "star"):
            continue
        if use.binding == "star":  # the `t` of `to_json(t)` gives way to a column named t
            named = [u for u in now.get(start, ()) if u.binding == "column" and u.name in arriving]
            yield from (Fault(use.start, u.name, f"{u.name} would not mean a row") for u in named)
            continue
        was = origins(old_finder, use)
        if start not in now:
            new_names = (renames.get(origin) for origin in sorted(was) if origin[1] == use.name)
            if name := next(filter(None, new_names), None):
                yield Fault(use.start, name, f"{name} would mean a lambda's variable, or no column")
            continue
        is_shrunk = any(renames.get(origin, "") is None for origin in was)
        expected = {(node, renames.get((node, name)) or name) for node, name in was}
        found = now[start][-1]
        if all(each.binding in ("missing", "conflict") for each in now[start]):
            how = "name nothing" if found.binding == "missing" else "be ambiguous"
            yield Fault(use.start, found.name, f"{found.name} would {how}")
        elif not is_shrunk and not any(expected <= origins(new_finder, u) for u in now[start]):
            yield Fault(use.start, found.name, f"{found.name} would mean another column")
        elif use.binding == "column" and _is_computed_alias(after, found):
            yield Fault(use.start, found.name, f"{found.name} would mean an alias")
        elif use.name in arriving and (
            all((origins(new_finder, u) - expected) & arrived for u in now[start])
            or (found.binding == "column" and _is_computed_alias(before, use))
            or (use.binding == found.binding and _makers(before, use) != _makers(after, found))
        ):
            yield Fault(use.start, found.name, f"{found.name} would mean the renamed column")
    yield from _unbound_in_edits(after, splices)
    if len(_natural_keys(after)) > len(_natural_keys(before)):
        for name in sorted(set(_natural_keys(after)) - set(_natural_keys(before))):
            yield Fault(-1, name, f"a natural join would match on {name}")
    for name in repeated_columns(after) - repeated_columns(before):
        yield Fault(-1, name, f"it would have two columns named {name}")
    for name in sorted(arriving - repeated_columns(after)):
        if _selects_that_repeat(name, after) > _selects_that_repeat(name, before):
            yield Fault(-1, name, f"a CTE or a subquery would have two columns named {name}")


def _makers(relation: Relation, use: Use) -> set[str]:
    """The operations that define it. An array and its element have the same origins."""
    owners = {column.owner for column in use.columns}
    return {axiom.operation for axiom in relation.axioms if axiom.id in owners}


def _is_computed_alias(relation: Relation, use: Use) -> bool:
    items = (i for s in relation.positions.selects if s.id == use.query for i in s.items)
    return use.binding == "alias" and any(
        item.name == use.name and not isinstance(item.term, Column) for item in items
    )


def _unbound_in_edits(after: Relation, splices: Sequence[Splice]) -> Iterator[Fault]:
    """Each name that an edit writes must mean one column."""
    unbound, growth = [use for use in after.uses if use.binding in ("missing", "conflict")], 0
    for splice in splices:
        start = splice.start + growth
        growth += len(splice.text) - (splice.end - splice.start)
        for use in () if splice.stands_alone else unbound:
            if start <= use.start < start + len(splice.text):
                yield Fault(splice.start, use.name, f"{use.name} would not name one column")


def _natural_keys(relation: Relation) -> list[str]:
    return [use.name for use in relation.uses if use.start < 0 and use.clause == "join"]


def repeated_columns(relation: Relation) -> set[str]:
    """The names of several output columns. Most warehouses refuse these; DuckDB renames them."""
    counts = Counter(field.name for field in relation.schema.fields)
    return {name for name, count in counts.items() if count > 1}


def more_repeated(before: Relation, after: Relation) -> set[str]:
    """The names that several output columns have, and more of them than before."""
    was, now = (Counter(field.name for field in each.schema.fields) for each in (before, after))
    return repeated_columns(after) & set(now - was)


def _selects_that_repeat(name: str, relation: Relation) -> int:
    return sum(len(select.schema.known(name)) > 1 for select in relation.positions.selects)


def _moved(use: Use, splices: Sequence[Splice]) -> int | None:
    """Where a name stands after the edit, if it is still there as a name."""
    start = use.start
    for splice in splices:
        if splice.end <= use.start:
            start += len(splice.text) - (splice.end - splice.start)
        elif splice.start < use.end and not splice.stands_alone:
            return None
    return start if use.start >= 0 else None
