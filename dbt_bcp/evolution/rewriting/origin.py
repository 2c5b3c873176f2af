"""Edit the model that an event is on, so that the event happens: drop its item, add a filter."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.own_columns import is_last_aggregate, reads_of
from dbt_bcp.evolution.retyping import stays_alike
from dbt_bcp.evolution.rewriting.adaptation import defining
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.lists import Listing
from dbt_bcp.graph.sql_positions import Item, Select


def make_happen(draft: Draft, change: ResolvedEvent) -> None:
    event = change.event
    if isinstance(event, (ev.DropColumn, ev.RenameColumn, ev.RetypeColumn)):
        is_done = not change.within and _alter_column(draft, change)
    elif isinstance(event, ev.ConditionEvent):
        is_done = "{" not in str(event) and _alter_condition(draft, event)
    else:
        is_done = not isinstance(event, (ev.AddColumn, ev.ChangeValues, ev.ChangeRows))
    if not is_done:
        draft.give_up(-1, str(event))


def _final_select(draft: Draft) -> Select | None:
    root = draft.relation.root
    return next((s for s in draft.selects.values() if root and s.root == root.id), None)


def _alter_column(draft: Draft, change: ResolvedEvent) -> bool:
    assert change.column is not None
    term = draft.relation.schema.column(change.column)
    items = defining(draft.relation, term)
    if items is None:
        final = _final_select(draft)
        for star in final.stars if final else ():
            if final and term in star.schema.candidates(change.column):
                draft.own[term] = change
                draft.stars[star.start] = final, star
        return term in draft.own
    for select, item in items[:1] if change.new_name else items:
        if isinstance(change.event, ev.DropColumn):
            if is_last_aggregate(draft.relation, select, item):
                return False
            draft.remove_item(select, item)
        elif change.new_name:
            _rename_item(draft, select, item, change)
        elif _may_refuse_the_cast(draft, change) or not _cast_item(draft, select, item, change):
            return False
    return True


def _may_refuse_the_cast(draft: Draft, change: ResolvedEvent) -> bool:
    """Whether the model computes with the column, which is to get a type of another kind."""
    reads = reads_of(draft.relation, change.column or "")
    computes = any(use.clause not in ("group by", "order by") for use in reads)
    return computes and not stays_alike(change.old_type, change.new_type)


def _rename_item(draft: Draft, select: Select, item: Item, change: ResolvedEvent) -> None:
    if not item.is_aliased:
        return draft.name_item(select, item, change.spelling)
    aliases = (
        u for u in draft.uses if (u.query, u.binding, u.name) == (select.id, "alias", item.name)
    )
    for start, end in [(item.start, item.end), *((use.start, use.end) for use in aliases)]:
        draft.replace(start, end, draft.respelled(draft.sql[start:end], change))
    return None


def _cast_item(draft: Draft, select: Select, item: Item, change: ResolvedEvent) -> bool:
    extent = draft.extent(select, item.index)
    if extent is None or item.is_modifier or item.start < 0:
        return False
    tokens = draft.lists.within(*extent)
    if item.is_aliased:
        tokens = tokens[: -2 if tokens[-2].token_type == TokenType.ALIAS else -1]
    alias = "" if item.is_aliased else f" as {draft.sql[item.start : item.end]}"
    draft.replace(extent[0], extent[0], "cast(")
    draft.replace(tokens[-1].end + 1, tokens[-1].end + 1, f" as {change.spelling}){alias}")
    return True


def _alter_condition(draft: Draft, event: ev.ConditionEvent) -> bool:
    try:
        stated = draft.dialect.sqlglot.tokenize(getattr(event, "to", event.condition))
        wanted = _words(draft.dialect.sqlglot.tokenize(event.condition))
    except SqlglotError:
        return False
    written = getattr(event, "to", event.condition)
    written = f"({written})" if _has_or(stated) else written
    if isinstance(event, ev.AddCondition):
        return _add_condition(draft, written)
    found = {
        (clause, index)
        for select in draft.selects.values()
        for clause in _clauses(draft, select)
        if clause.clause in ("where", "having", "qualify")
        for index, element in enumerate(clause.elements)
        if _words(draft.lists.within(*element)) == wanted
    }
    if len(found) != 1:
        return False
    ((clause, index),) = found
    if isinstance(event, ev.DropCondition):
        draft.remove(clause, index)
    else:
        draft.replace(*clause.elements[index], written)
    return True


def _add_condition(draft: Draft, condition: str) -> bool:
    final = _final_select(draft)
    clauses = {clause.clause: clause for clause in _clauses(draft, final)} if final else {}
    last = clauses.get("where") or clauses.get("from")
    if last is None or not last.elements:
        return False
    start, end = last.elements[-1]
    # Another compile may have a WHERE where this one has none, or the reverse.
    stretch = (
        (clauses["from"].elements[-1][1] - 1, end)
        if last.clause == "where" and "from" in clauses
        else (end - 1, draft.lists.past_next(end))
    )
    if draft.template.has_seam(stretch):
        return False
    if last.clause == "where" and not last.separators and _has_or(draft.lists.within(start, end)):
        draft.replace(start, start, "(")
        draft.replace(end, end, ")")
    word = draft.keyword("and" if last.clause == "where" else "where", start)
    draft.replace(end, end, f" {word} {condition}")
    return True


def _clauses(draft: Draft, select: Select) -> list[Listing]:
    items = draft.select_list(select)
    return draft.lists.clauses(items.elements[0][0]) if items else []


def _has_or(tokens: Sequence[Token]) -> bool:
    return any(token.token_type == TokenType.OR for token in tokens)


def _words(tokens: Sequence[Token]) -> list[str]:
    return [t.text if t.token_type == TokenType.STRING else t.text.lower() for t in tokens]
