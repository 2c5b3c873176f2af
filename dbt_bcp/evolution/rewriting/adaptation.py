"""The cells of the policy table, as edits."""

from __future__ import annotations

from sqlglot.tokenizer_core import TokenType

from dbt_bcp.evolution.flow import Flow
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.graph.axioms import Axiom, Project, Scan, SetOperation
from dbt_bcp.graph.layout import Item, Select, Star
from dbt_bcp.graph.schema import Field
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.graph.uses import Use

_REMOVABLE = ("where", "group by", "having", "qualify", "order by")
_GROUPING_SETS = (TokenType.ROLLUP, TokenType.CUBE, TokenType.GROUPING_SETS)


def adapt(draft: Draft) -> None:
    """Draft the edits for what the flows bring in."""
    shared = _joins_using(draft)
    for use in draft.uses:
        if use.start not in shared:
            _adapt_use(draft, use)
    for select in draft.selects.values():
        for item in select.items:
            _adapt_item(draft, select, item)
        for star in select.stars:
            if any(_is_absorbed_at(flow, star) for flow in draft.flows):
                draft.stars[star.start] = select, star
    for axiom in draft.relation.axioms:
        if isinstance(axiom, SetOperation) and not axiom.by_name:
            _keep_branches_level(draft, axiom)
    _adapt_column_lists(draft)
    _renumber(draft)
    for select, star in draft.stars.values():
        _spell_out(draft, select, star)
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
    return [Splice(use.start, use.end, _new_name(draft, use)) for use in uses]


def defining(draft: Draft, term: Term) -> list[tuple[Select, Item]] | None:
    """The items that make a column, behind stars and in every branch. None if it is an input's."""
    axioms = {axiom.id: axiom for axiom in draft.relation.axioms}
    axiom = axioms.get(term.owner) if isinstance(term, Column) else None
    if not isinstance(term, Column):
        return defining(draft, *term.columns) if len(term.columns) == 1 else None
    if isinstance(axiom, Scan) and axiom.relation.kind in ("cte", "subquery"):
        return defining(draft, axiom.relation.schema.column(term.name))
    if isinstance(axiom, Project):
        selects = (s for s in draft.selects.values() if s.project == axiom.id)
        return [(s, item) for s in selects for item in s.items if item.name == term.name][
            :1
        ] or None
    if isinstance(axiom, SetOperation):
        found = [defining(draft, axiom.column(port, term)) for port in range(len(axiom.branches))]
        return [each for items in found for each in items or ()] if all(found) else None
    return None


def _adapt_use(draft: Draft, use: Use) -> None:
    old = draft.sql[use.start : use.end]
    renaming = draft.flow_of("renamed", use)
    new = draft.respelled(old, renaming.change) if renaming else old
    retyping = draft.flow_of("retyped", use)
    if retyping and retyping.absorbs == "all" and use.binding != "alias" and not _is_listed(use):
        start = draft.lists.qualified(use.start)
        draft.replace(start, use.end, _cast(draft.sql[start : use.start] + new, retyping))
    elif renaming:
        draft.replace(use.start, use.end, new, stands_alone=True)
    elif draft.flow_of("dropped", use):
        _remove_use(draft, use)


def _is_listed(use: Use) -> bool:
    """Whether it is a name in a star's EXCLUDE or REPLACE, rather than a value."""
    return use.clause == "select" and use.item is None and use.binding != "opaque"


def _cast(value: str, flow: Flow) -> str:
    change = flow.change
    spelled = change.old_type_spelling or (change.old_type.name if change.old_type else "")
    return f"cast({value} as {spelled.lower() if spelled.isupper() else spelled})"


def _remove_use(draft: Draft, use: Use) -> None:
    if use.binding == "opaque":
        return
    listing = draft.lists.brackets(use.start) if _is_listed(use) else draft.lists.around(use.start)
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
            if any(flow and flow.absorbs != "none" for flow in flows):
                draft.name_item(select, item, draft.sql[item.start : item.end])
                return


def _is_absorbed_at(flow: Flow, star: Star) -> bool:
    return flow.absorbs == "all" and any(
        mark.fate in ("renamed", "added", "retyped") and mark.is_certain
        for mark in flow.marked(star.schema).values()
    )


def _spell_out(draft: Draft, select: Select, star: Star) -> None:
    extent, fields = draft.extent(select, star.index), star.schema.fields
    if star.schema.is_open:
        advice = "list the columns in place of this *, or run `dbt docs generate` for a catalog"
        return draft.give_up(star.start, advice)
    is_qualified = star.qualifier is not None or len(select.tables) > 1
    prefixes = [_prefix(draft, select, field.term) if is_qualified else "" for field in fields]
    if extent is None or None in prefixes or any(field.is_item for field in fields):
        return draft.give_up(star.start, "list the columns in place of this *")
    items = (_written(draft, f, prefix or "") for f, prefix in zip(fields, prefixes, strict=True))
    indent = draft.sql[draft.sql.rfind("\n", 0, extent[0]) + 1 : extent[0]]
    between = f",\n{indent}" if indent.isspace() else ", "
    return draft.replace(*extent, between.join(filter(None, items)))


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
        value = _cast(value, retyping)
    if own and own.event.kind == "drop":
        return None
    if own and own.event.kind == "retype":
        value = f"cast({value} as {own.spelling})"
    output = own.spelling if own and own.new_name else output
    return value if value == prefix + output else f"{value} as {output}"


def _joins_using(draft: Draft) -> set[int]:
    """Turn USING into ON where its two sides' names part. Returns the places that it took over."""
    sides: dict[int, list[Use]] = {}
    for use in draft.uses:
        if use.clause == "join":
            sides.setdefault(use.start, []).append(use)
    sides = {start: uses[-2:] for start, uses in sides.items() if len({*uses}) > 1}
    taken: set[int] = set()
    for start, pair in sides.items():
        if start not in taken and len({_new_name(draft, use) for use in pair}) > 1:
            taken |= _using_as_on(draft, start, sides)
    return taken


def _new_name(draft: Draft, use: Use) -> str:
    old, flow = draft.sql[use.start : use.end], draft.flow_of("renamed", use)
    return draft.respelled(old, flow.change) if flow else old


def _using_as_on(draft: Draft, start: int, sides: dict[int, list[Use]]) -> set[int]:
    listing, select = draft.lists.brackets(start), draft.selects.get(sides[start][0].query)
    if listing is None or select is None or listing.clause != "using":
        return set()
    pairs = [sides.get(element[0], []) for element in listing.elements]
    names = {use.name for pair in pairs for use in pair}
    bare = [
        use
        for use in draft.uses
        if use.query == select.id and use.name in names and use.start not in sides
        if use.qualifier is None and use.binding != "alias" and not _is_listed(use)
    ]

    def qualified(use: Use) -> str | None:
        alias = draft.alias_of(select, use.columns[0]) if len(use.columns) == 1 else None
        return alias and f"{alias}.{_new_name(draft, use)}"

    places = {use.start for uses in (*pairs, bare) for use in uses}
    if not all(pairs) or not all(qualified(use) for uses in (*pairs, bare) for use in uses):
        draft.give_up(start, "write this USING as ON, since its two sides now differ in name")
        return places
    draft.replace(*listing.keywords[0], draft.keyword("on", start))
    for element, pair in zip(listing.elements, pairs, strict=True):
        draft.replace(*element, " = ".join(qualified(use) or "" for use in pair))
    for separator in listing.separators:
        draft.replace(*separator, f" {draft.keyword('and', start)}")
    for use in bare:
        draft.replace(use.start, use.end, qualified(use) or "")
    for star in select.stars:
        if star.qualifier is None:  # it would now have the column twice
            draft.stars[star.start] = select, star
    return places


def _keep_branches_level(draft: Draft, axiom: SetOperation) -> None:
    """A column goes from every branch if the first loses it; a later one gives NULL instead."""
    for key in axiom.mappings[0]:
        terms = [mapping[key] for mapping in axiom.mappings]
        lost = [draft.flow_with("dropped", term) is not None for term in terms]
        if not any(lost) or all(lost):
            continue
        for term, branch, is_lost in zip(terms, axiom.branches, lost, strict=True):
            if lost[0] and not is_lost:
                for select, item in defining(draft, term) or ():
                    draft.remove_item(select, item)
            elif is_lost and not lost[0]:
                _fill_with_null(draft, term, branch)


def _fill_with_null(draft: Draft, term: Term, branch: Axiom) -> None:
    for select, item in defining(draft, term) or ():
        if select.root == branch.id and (listing := draft.select_list(select)):
            draft.keep_item(listing, item)
            null = f"{draft.keyword('null as', item.start)} {draft.spelled(item.name)}"
            draft.replace(*listing.elements[item.index], null)


def _adapt_column_lists(draft: Draft) -> None:
    for listed in draft.relation.layout.column_lists:
        for (name, start, end), field in zip(listed.names, listed.schema.leading, strict=False):
            renaming = draft.flow_with("renamed", field.term)
            if renaming and name == renaming.change.column:
                draft.replace(start, end, draft.respelled(draft.sql[start:end], renaming.change))
            elif draft.flow_with("dropped", field.term) and (names := draft.lists.brackets(start)):
                draft.remove(names._replace(keywords=names.keywords[1:]), names.index(start) or 0)


def _renumber(draft: Draft) -> None:
    removed = {(item.name, item.term) for item in draft.removed}
    filled = {(item.name, item.term) for item in draft.kept}

    def is_gone(field: Field) -> bool:
        adding = draft.flow_with("added", field.term)
        if (field.name, field.term) in filled:
            return False
        return bool(
            (field.name, field.term) in removed
            or draft.flow_with("dropped", field.term)
            or (adding and adding.absorbs == "all")
        )

    for ordinal in draft.relation.layout.ordinals:
        fields = ordinal.schema.leading
        before = [i for i, field in enumerate(fields) if not draft.flow_with("added", field.term)]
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
        is_key_lost = ordinal.clause == "group by" and not draft.flow_with(
            "dropped", fields[index].term
        )
        if (
            listing
            and element is not None
            and listing.elements[element][0] == ordinal.start
            and not is_key_lost
        ):
            draft.remove(listing, element)
        else:
            draft.give_up(
                ordinal.start, f"say what {ordinal.clause} {ordinal.position} should become"
            )
