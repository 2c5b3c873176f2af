"""Rewrite USING and NATURAL as ON, where a key is renamed on one side or is cast back.

join b using (id)   ->   join b on a.order_id = b.id
"""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.evolution.rewriting.draft import Draft, cast_back
from dbt_bcp.graph.axioms import Join
from dbt_bcp.graph.sql_positions import Select, Star
from dbt_bcp.graph.terms import Unknown
from dbt_bcp.graph.uses import Use

Pair = Sequence[Use]  # one key, on the left and on the right


def state_keys(draft: Draft) -> set[int]:
    """Rewrite USING and NATURAL as ON where a key gets another name on one side only.

    Returns the offsets of the names that need no other edit.
    """
    sides: dict[int, list[Use]] = {}
    for use in draft.uses:
        if use.clause == "join":
            sides.setdefault(use.start, []).append(use)
    sides = {start: uses[-2:] for start, uses in sides.items() if len({*uses}) > 1}
    taken: set[int] = set()
    for start, pair in sides.items():
        if start not in taken and (
            _needs_on(draft, pair) or _is_doubled(draft, pair, sides, taken)
        ):
            taken |= _using_as_on(draft, start, sides)
    for select in draft.selects.values():
        taken |= _natural_as_on(draft, select)
    return taken


def _needs_on(draft: Draft, pair: Pair) -> bool:
    """Whether the sides differ in name, or one is cast back, which takes an expression."""
    retypings = (draft.flow_of("retyped", use) for use in pair)
    is_cast = any(flow and flow.absorbs == "all" for flow in retypings)
    return is_cast or len({draft.new_name(use) for use in pair}) > 1


def _is_doubled(draft: Draft, pair: Pair, sides: dict[int, list[Use]], taken: set[int]) -> bool:
    """Whether an earlier join, now with ON, leaves this key's name on both of its sides."""
    key = pair[0]
    return any(
        all(use.query == key.query and draft.new_name(use) == draft.new_name(key) for use in uses)
        for start, uses in sides.items()
        if start in taken and start < key.start
    )


def _using_as_on(draft: Draft, start: int, sides: dict[int, list[Use]]) -> set[int]:
    listing, select = draft.lists.brackets(start), draft.selects.get(sides[start][0].query)
    if listing is None or select is None or listing.clause != "using":
        return set()
    pairs = [sides.get(element[0], []) for element in listing.elements]
    bare = [use for use in _unqualified_keys(draft, select, pairs) if use.start not in sides]
    if _can_qualify(draft, select, pairs, bare):
        draft.replace(*listing.keywords[0], draft.keyword("on", start))
        for element, pair in zip(listing.elements, pairs, strict=True):
            draft.replace(*element, _equality(draft, select, pair))
        for separator in listing.separators:
            draft.replace(*separator, f" {draft.keyword('and', start)}")
        _unmerge(draft, select, pairs, bare)
    else:
        draft.give_up(start, "write this USING as ON, since its two sides now differ")
    return {use.start for uses in (*pairs, bare) for use in uses}


def _natural_as_on(draft: Draft, select: Select) -> set[int]:
    implied = [
        use
        for use in draft.relation.uses
        if use.query == select.id and use.clause == "join" and use.start < 0
    ]
    keys = [use for use in implied if use.binding != "star"]
    pairs = list(zip(keys[::2], keys[1::2], strict=False))
    if not any(_needs_on(draft, pair) for pair in pairs):
        return set()
    listing, bare = draft.select_list(select), _unqualified_keys(draft, select, pairs)
    anchor = listing.elements[0][0] if listing else -1
    joins = list(draft.lists.natural_joins(anchor)) if listing else []
    if keys != implied or len(joins) != 1 or not _can_qualify(draft, select, pairs, bare):
        draft.give_up(anchor, "state the keys of its natural join")
        return set()
    [(word, end)] = joins
    between = f" {draft.keyword('and', end)} "
    condition = between.join(_equality(draft, select, pair) for pair in pairs)
    draft.replace(*word, "")
    draft.replace(end, end, f" {draft.keyword('on', end)} {condition}")
    _unmerge(draft, select, pairs, bare)
    return {use.start for use in bare}


def _unqualified_keys(draft: Draft, select: Select, pairs: Sequence[Pair]) -> list[Use]:
    """The names that mean a merged key."""
    names = {use.name for pair in pairs for use in pair}
    return [
        use
        for use in draft.uses
        if use.query == select.id and use.name in names and use.qualifier is None
        if use.binding != "alias" and (use.clause != "select" or use.item)
    ]


def _can_qualify(draft: Draft, select: Select, pairs: Sequence[Pair], bare: Sequence[Use]) -> bool:
    return all(pairs) and all(_value(draft, select, u) for uses in (*pairs, bare) for u in uses)


def _equality(draft: Draft, select: Select, pair: Pair) -> str:
    operator = " >= " if _is_asof_key(draft, pair) else " = "
    return operator.join(_value(draft, select, use) or "" for use in pair)


def _is_asof_key(draft: Draft, pair: Pair) -> bool:
    """Whether it is the last key of `asof join ... using`, whose whole condition is unknown."""
    keys = {column for use in pair for column in use.columns}
    conditions = (axiom.on for axiom in draft.relation.axioms if isinstance(axiom, Join))
    return any(
        isinstance(on, Unknown) and on.args and on.args[-1].columns == keys for on in conditions
    )


def _value(draft: Draft, select: Select, use: Use) -> str | None:
    """A USING key as SQL: `o.id`, or `coalesce(o.id, c.id)` in a full join.

    None if a side has no alias.
    """
    values = []
    for column in use.columns:
        if (alias := draft.alias_of(select, column)) is None:
            return None
        old, flow = draft.written(use), draft.flow_with("renamed", column)
        value = f"{alias}.{draft.respelled(old, flow.change) if flow else old}"
        flow = draft.flow_with("retyped", column)
        values.append(cast_back(value, flow) if flow and flow.absorbs == "all" else value)
    if len(values) > 1 and use.binding == "column":
        return f"{draft.keyword('coalesce', use.start)}({', '.join(values)})"
    return values[0] if len(values) == 1 else None


def _unmerge(draft: Draft, select: Select, pairs: Sequence[Pair], bare: Sequence[Use]) -> None:
    """USING merges each key into one column and ON does not, so adapt bare names and stars."""
    items = {item.start: item for item in select.items if not item.is_aliased}
    for use in bare:
        draft.replace(use.start, use.end, _value(draft, select, use) or "")
        flow = draft.flow_of("renamed", use)
        if len(use.columns) > 1 and use.start in items and (flow is None or flow.absorbs == "none"):
            draft.name_item(select, items[use.start], draft.new_name(use))
    keys = {column for use in pairs[0] for column in use.columns}
    joins = (axiom for axiom in draft.relation.axioms if isinstance(axiom, Join))
    if any(join.kind in ("semi", "anti") and keys <= set(join.on.columns) for join in joins):
        return
    for star in (star for star in select.stars if star.qualifier is None):
        if not _excludes(draft, select, star, pairs):
            draft.stars[star.start] = select, star


def _excludes(draft: Draft, select: Select, star: Star, pairs: Sequence[Pair]) -> bool:
    """Where a star cannot be spelled out, DuckDB can leave one table's column out of it."""
    extent = star.start, star.start + 1
    if not (
        draft.dialect.qualified_exclude
        and star.schema.is_open
        and len(select.tables) == 2
        and draft.extent(select, star.index) == extent
        and all(star.schema.known(left.name) == left.columns for left, _ in pairs)
    ):
        return False
    copies = ", ".join(_value(draft, select, right) or "" for _, right in pairs)
    draft.replace(extent[1], extent[1], f" {draft.keyword('exclude', star.start)} ({copies})")
    return True
