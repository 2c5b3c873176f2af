"""Spell out `*` as its columns, so that one can be left out, aliased or cast back."""

from __future__ import annotations

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.rewriting.draft import Draft, cast_back
from dbt_bcp.graph.schema import Field
from dbt_bcp.graph.sql_positions import Item, Select, Star
from dbt_bcp.graph.terms import Call, Term


def is_absorbed_at(flow: EffectFlow, star: Star) -> bool:
    return flow.absorbs == "all" and any(
        cause.kind in ("renamed", "added", "retyped") and cause.is_certain
        for cause in flow.affected(star.schema).values()
    )


def spell_out(draft: Draft, select: Select, star: Star) -> None:
    extent, fields = draft.extent(select, star.index), star.schema.fields
    if select.is_restated:
        advice = "list the columns in a subquery, and let array_agg take that subquery's rows"
        return draft.give_up(star.start, advice)
    if star.schema.is_open:
        advice = "list the columns in place of this *, or run `dbt docs generate` for a catalog"
        return draft.give_up(star.start, advice)
    is_qualified = star.qualifier is not None or len(select.tables) > 1
    modifiers = {item.name: item for item in select.items if item.index == star.index}
    items: list[str | None] = []
    for field in fields:
        item = modifiers.get(field.name) if field.is_item else None
        if not field.is_item and (merged := _merged(draft, select, field)):
            items.append(merged)
            continue
        is_column = item is None or item.is_aliased
        prefix = _prefix(draft, select, field.term) if is_qualified and is_column else ""
        modified = item and _modified(draft, item, prefix or "")
        if extent is None or prefix is None or (field.is_item and not modified):
            return draft.give_up(star.start, "list the columns in place of this *")
        items.append(modified or _written(draft, field, prefix))
    if extent is None:
        return None
    indent = draft.sql[draft.sql.rfind("\n", 0, extent[0]) + 1 : extent[0]]
    between = f",\n{indent}" if indent.isspace() else ", "
    edit = draft.rearrange if modifiers else draft.replace
    return edit(*extent, between.join(filter(None, items)))


def _merged(draft: Draft, select: Select, field: Field) -> str | None:
    """The key of FULL JOIN ... USING, as an item."""
    if not isinstance(field.term, Call) or draft.own or draft.flow_with("retyped", field.term):
        return None
    sides = []
    for side in field.term.args:
        prefix, flow = _prefix(draft, select, side), draft.flow_with("renamed", side)
        if prefix is None:
            return None
        sides.append(prefix + (flow.change.spelling if flow else draft.spelled(field.name)))
    flow = draft.flow_with("renamed", field.term)
    name = flow.change.spelling if flow and flow.absorbs == "none" else draft.spelled(field.name)
    return f"coalesce({', '.join(sides)}) as {name}"


def _modified(draft: Draft, item: Item, prefix: str) -> str | None:
    """An entry of a star's REPLACE or RENAME, as an item."""
    listing = draft.lists.brackets(item.start)
    index = listing.index(item.start) if listing else None
    if not listing or index is None or listing.clause not in ("replace", "rename") or draft.own:
        return None
    flows = (draft.flow_of("renamed", use) for use in draft.uses if use.start == item.start)
    is_kept = any(flow and flow.absorbs != "none" for flow in flows)
    name = draft.sql[item.start : item.end] if is_kept else draft.edited(item.start, item.end)
    return prefix + draft.edited(listing.elements[index][0], item.start) + name


def _prefix(draft: Draft, select: Select, term: Term) -> str | None:
    alias = draft.alias_of(select, term)
    return alias and f"{alias}."


def _written(draft: Draft, field: Field, prefix: str) -> str | None:
    """One column of a star, as an item."""
    name = output = draft.spelled(field.name)
    adding, own = draft.flow_with("added", field.term), draft.own.get(field.term)
    if draft.flow_with("dropped", field.term) or (adding and adding.absorbs == "all"):
        return None
    if renaming := draft.flow_with("renamed", field.term):
        name = renaming.change.spelling
        output = name if renaming.absorbs == "none" else output
    value = prefix + name
    if (retyping := draft.flow_with("retyped", field.term)) and retyping.absorbs == "all":
        value = cast_back(value, retyping)
    if own and own.event.kind == "drop":
        return None
    if own and own.event.kind == "retype":
        value = f"cast({value} as {own.spelling})"
    output = own.spelling if own and own.new_name else output
    return value if value == prefix + output else f"{value} as {output}"
