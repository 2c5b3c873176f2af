"""Adapt a reader's SQL to its changed inputs: rename, alias, cast back or remove a column."""

from __future__ import annotations

from itertools import pairwise

from sqlglot.tokenizer_core import TokenType

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.rewriting.draft import Draft, cast_back
from dbt_bcp.evolution.rewriting.joins import state_keys
from dbt_bcp.evolution.rewriting.labels import is_pivoted, keep_label
from dbt_bcp.evolution.rewriting.nameless_reads import give_up_on_nameless_reads
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.evolution.rewriting.stars import is_absorbed_at, spell_out
from dbt_bcp.graph.axioms import Axiom, Projection, Relation, Scan, SetOperation
from dbt_bcp.graph.schema import Field
from dbt_bcp.graph.sql_positions import Item, Select
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.graph.uses import Use

_REMOVABLE = ("where", "group by", "having", "qualify", "order by")
_GROUPING_SETS = (TokenType.ROLLUP, TokenType.CUBE, TokenType.GROUPING_SETS)


def adapt(draft: Draft) -> None:
    """Draft the edits for all the events that arrive at the node."""
    shared = state_keys(draft)
    for use in draft.uses:
        if use.start not in shared:
            _adapt_use(draft, use)
    for select in draft.selects.values():
        for item in select.items:
            _adapt_item(draft, select, item)
        for star in select.stars:
            if any(is_absorbed_at(flow, star) for flow in draft.flows):
                draft.stars[star.start] = select, star
    for axiom in draft.relation.axioms:
        if isinstance(axiom, SetOperation) and not axiom.by_name:
            _keep_branches_even(draft, axiom)
    _adapt_column_lists(draft)
    _renumber(draft)
    for select, star in draft.stars.values():
        spell_out(draft, select, star)
    give_up_on_nameless_reads(draft)
    _give_up_on_hiding_fields(draft)
    _give_up_on_unresolved(draft)
    cuts = [(splice.start, splice.end) for splice in draft.splices()]
    for start in draft.emptied():
        if not any(a < start < b for a, b in cuts):
            draft.give_up(start, "nothing would be left of this select list; rewrite or remove it")
    for use in draft.uses:
        if draft.flow_of("dropped", use) and not any(a <= use.start < b for a, b in cuts):
            draft.give_up(use.start, f"remove {use.name} from the {use.clause} clause")


def new_names(draft: Draft) -> list[Splice]:
    """Only the renames, for SQL that is pieced together from a test's arguments."""
    uses = (use for use in draft.uses if draft.flow_of("renamed", use))
    return [Splice(use.start, use.end, draft.new_name(use)) for use in uses]


def defining(relation: Relation, term: Term) -> list[tuple[Select, Item]] | None:
    """The items that make a column, behind stars and in every branch. None if it is an input's."""
    if not isinstance(term, Column):
        return defining(relation, *term.columns) if len(term.columns) == 1 else None
    axiom = next((axiom for axiom in relation.axioms if axiom.id == term.owner), None)
    if isinstance(axiom, Scan) and (inner := axiom.definition(term)) is not None:
        return defining(relation, inner)
    if isinstance(axiom, Projection):
        selects = (s for s in relation.positions.selects if s.project == axiom.id)
        named = [(s, item) for s in selects for item in s.items if item.name == term.name]
        return named[:1] or None
    if isinstance(axiom, SetOperation):
        found = [
            defining(relation, axiom.column(port, term)) for port in range(len(axiom.branches))
        ]
        return [each for items in found for each in items or ()] if all(found) else None
    return None


def _adapt_use(draft: Draft, use: Use) -> None:
    old = draft.sql[use.start : use.end]
    renaming = draft.flow_of("renamed", use)
    new = draft.respelled(old, renaming.change) if renaming else old
    retyping = draft.flow_of("retyped", use)
    if retyping and retyping.absorbs == "all" and use.binding != "alias" and not use.is_listed:
        start = draft.lists.qualified(use.start)
        draft.replace(start, use.end, cast_back(draft.sql[start : use.start] + new, retyping))
        if is_pivoted(draft, use):
            draft.give_up(use.start, f"cast {use.name} back before it is pivoted")
        else:
            keep_label(draft, use)
    elif renaming and use.binding == "opaque" and _is_also_an_alias(draft, use):
        draft.give_up(use.start, f"rename {use.name} where it means the column, not the alias")
    elif renaming:
        draft.replace(use.start, use.end, new, stands_alone=True)
        keep_label(draft, use)
    elif draft.flow_of("dropped", use):
        _remove_use(draft, use)
    elif any(_may_need_a_cast(flow, use) for flow in draft.flows):
        draft.give_up(use.start, f"cast {use.name} back, if it is the retyped column")


def _may_need_a_cast(flow: EffectFlow, use: Use) -> bool:
    cause = flow.use(use) if flow.absorbs == "all" else None
    return cause is not None and cause.kind == "retyped" and not cause.is_certain


def _is_also_an_alias(draft: Draft, use: Use) -> bool:
    return any(
        before.token_type == TokenType.ALIAS and token.text.lower() == use.name.lower()
        for before, token in pairwise(draft.lists.within(0, len(draft.sql)))
    )


def _give_up_on_hiding_fields(draft: Draft) -> None:
    """To put a struct out as it was, it would have to be built anew."""
    for flow in (flow for flow in draft.flows if flow.change.within and flow.absorbs == "all"):
        if flow.absorbing("none").output:
            draft.give_up(-1, f"keep its columns as they are today, after `{flow.change.event}`")


def _give_up_on_unresolved(draft: Draft) -> None:
    """A union's ORDER BY may use a later branch's name, which cannot be followed."""
    for use in draft.relation.uses:
        if use.binding == "missing" and use.clause == "order by":
            namesakes = (other for other in draft.uses if other.name == use.name)
            if any(draft.flow_of("renamed", other) for other in namesakes):
                draft.give_up(use.start, f"say which column {use.name} means")


def _remove_use(draft: Draft, use: Use) -> None:
    if use.binding == "opaque":
        return
    listing = draft.lists.brackets(use.start) if use.is_listed else draft.lists.around(use.start)
    index = listing.index(use.start) if listing else None
    if listing and index is not None and listing.clause in (*_REMOVABLE, "exclude", "except"):
        tokens = draft.lists.within(*listing.elements[index])
        if not any(token.token_type in _GROUPING_SETS for token in tokens):
            draft.remove(listing, index)


def _adapt_item(draft: Draft, select: Select, item: Item) -> None:
    if any(use.query == select.id and use.item == item.name for use in draft.generated):
        return
    if draft.flow_with("dropped", item.term):
        draft.remove_item(select, item)
    elif not item.is_aliased:
        for use in (use for use in draft.uses if use.start == item.start):
            flows = draft.flow_of("renamed", use), draft.flow_of("retyped", use)
            if not any(flow and flow.absorbs != "none" for flow in flows):
                continue
            if item.is_modifier:  # REPLACE cannot give a column another name
                star = next(star for star in select.stars if star.index == item.index)
                draft.stars[star.start] = select, star
            else:
                draft.name_item(select, item, draft.sql[item.start : item.end])
            return


def _keep_branches_even(draft: Draft, axiom: SetOperation) -> None:
    """A column goes from every branch if the first loses it; a later one gives NULL instead."""
    for key in axiom.mappings[0]:
        terms = [mapping[key] for mapping in axiom.mappings]
        lost = [draft.flow_with("dropped", term) is not None for term in terms]
        if not any(lost) or all(lost):
            continue
        for term, branch, is_lost in zip(terms, axiom.branches, lost, strict=True):
            if lost[0] and not is_lost:
                for select, item in defining(draft.relation, term) or ():
                    draft.remove_item(select, item)
            elif is_lost and not lost[0]:
                _fill_with_null(draft, term, branch)


def _fill_with_null(draft: Draft, term: Term, branch: Axiom) -> None:
    for select, item in defining(draft.relation, term) or ():
        if select.root == branch.id and (listing := draft.select_list(select)):
            draft.keep_item(listing, item)
            null = f"{draft.keyword('null as', item.start)} {draft.spelled(item.name)}"
            draft.replace(*listing.elements[item.index], null)


def _adapt_column_lists(draft: Draft) -> None:
    """The names in `with t(a, b) as` and `(...) as t(a, b)`."""
    for listed in draft.relation.positions.column_lists:
        for (name, start, end), field in zip(listed.names, listed.schema.leading, strict=False):
            renaming = draft.flow_with("renamed", field.term)
            if renaming and name == renaming.change.column:
                draft.replace(start, end, draft.respelled(draft.sql[start:end], renaming.change))
            elif draft.flow_with("dropped", field.term) and (names := draft.lists.brackets(start)):
                draft.remove(names._replace(keywords=names.keywords[1:]), names.index(start) or 0)


def _renumber(draft: Draft) -> None:
    """Keep `group by 2` and `order by 2` on the same column when an earlier one comes or goes."""
    removed = {(item.name, item.term) for item in draft.removed}
    filled = {(item.name, item.term) for item in draft.kept}

    def adding_of(field: Field) -> EffectFlow | None:
        return None if field.is_item else draft.flow_with("added", field.term)

    def is_gone(field: Field) -> bool:
        adding = adding_of(field)
        if (field.name, field.term) in filled:
            return False
        return bool(
            (field.name, field.term) in removed
            or draft.flow_with("dropped", field.term)
            or (adding and adding.absorbs == "all")
        )

    for ordinal in draft.relation.positions.ordinals:
        fields = ordinal.schema.leading
        before = [i for i, field in enumerate(fields) if not adding_of(field)]
        if ordinal.start < 0 or not 0 < ordinal.position <= len(before):
            continue
        index = before[ordinal.position - 1]
        if not is_gone(fields[index]):
            position = sum(not is_gone(field) for field in fields[: index + 1])
            if position != ordinal.position:
                draft.replace(ordinal.start, ordinal.end, str(position))
            continue
        listing = draft.lists.around(ordinal.start)
        element = listing.index(ordinal.start) if listing else None
        is_dropped = draft.flow_with("dropped", fields[index].term)
        is_removable = is_dropped or ordinal.clause != "group by"
        if (
            listing
            and element is not None
            and listing.elements[element][0] == ordinal.start
            and is_removable
        ):
            draft.remove(listing, element)
        else:
            advice = f"say what {ordinal.clause} {ordinal.position} should become"
            draft.give_up(ordinal.start, advice)
