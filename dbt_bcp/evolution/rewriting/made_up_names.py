"""Keep the name that a warehouse makes up from an item's text, when an edit changes that text.

select sum(amount)   ->   select sum(total) as "sum(amount)"

Each warehouse spells such names in its own way, so only one that the project shows is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.evolution.rewriting.draft import Draft, is_bare_subquery
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.schema import is_unnamed
from dbt_bcp.graph.sql_positions import Item, Select
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.cuts import Range

_GIVE_AN_ALIAS = "give this column an alias: its name comes from its text"
_IGNORED = str.maketrans("", "", ' \t\r\n"`')


def names_shown(graph: Graph, uid: str) -> Iterator[str]:
    """The names that a node's catalog entry has, and those that it or its children ask for."""
    project = graph.project
    if (node := project.nodes.get(uid)) and node.catalog:
        yield from (name for name, _ in node.catalog.columns)
    for reader in (uid, *project.children(uid)):
        uses = graph.relation(reader).uses
        yield from (use.name for use in uses if any(is_unnamed(c.name) for c in use.columns))


def keep_made_up_names(draft: Draft, shown: Callable[[], Iterable[str]]) -> None:
    if draft.dialect.names_items_after_operands:
        _keep_operands_names(draft)
    if not draft.dialect.names_items_by_text or not (splices := draft.splices()):
        return
    edited = [splice.start for splice in splices if splice.text and splice.start < splice.end]
    for select in draft.selects.values():
        for item in select.items:
            if item.is_aliased or item.is_modifier or item in (*draft.removed, *draft.kept):
                continue
            extent = draft.extent(select, item.index)
            uses = (use for use in draft.uses if use.query == select.id or is_bare_subquery(item))
            places = () if extent else [use.start for use in uses]
            inside = [
                at for at in edited if (extent[0] <= at < extent[1] if extent else at in places)
            ]
            if not (inside and _is_made_up(draft, item, extent) and _is_seen(draft, item)):
                continue
            text = draft.sql[slice(*extent)] if extent else ""
            name = next((name for name in shown() if _gist(name) == _gist(text)), None)
            if name and is_unnamed(item.name):
                quoted = exp.to_identifier(name, quoted=True).sql(draft.dialect.sqlglot)
                draft.name_item(select, item, quoted)
                draft.made_up.add(draft.dialect.normalize(name, quoted=True))
            else:
                draft.give_up(inside[0], _GIVE_AN_ALIAS)
    for start in _pivots_measures(draft):
        if start in edited:
            draft.give_up(start, "give this aggregate an alias: PIVOT names columns by its text")


def _keep_operands_names(draft: Draft) -> None:
    for select in draft.selects.values():
        for item in select.items:
            if not is_unnamed(item.name) or item in (*draft.removed, *draft.kept):
                continue
            if extent := draft.extent(select, item.index):
                _keep_operands_name(draft, select, item, extent)
            elif any(draft.flow_of("renamed", use) for use in _uses_in(draft, item)):
                draft.give_up(item.start, _GIVE_AN_ALIAS)


def _uses_in(draft: Draft, item: Item) -> list[Use]:
    """Those that may stand in an item that cannot be found in the text."""
    is_bare = is_bare_subquery(item) and _is_seen(draft, item)
    return [use for use in draft.uses if is_bare or use.item == item.name]


def _keep_operands_name(draft: Draft, select: Select, item: Item, extent: Range) -> None:
    before, after = draft.sql[slice(*extent)], draft.edited(*extent)
    if before == after or not _is_seen(draft, item):
        return
    try:
        old, new = (_naming(parse(f"select {sql}", draft.dialect)[0]) for sql in (before, after))
    except (SqlglotError, RecursionError):
        draft.give_up(extent[0], _GIVE_AN_ALIAS)
        return
    if old is None or old == new:
        return
    name = draft.dialect.name_of(old)
    sorting = (use for use in draft.uses if (use.query, use.clause) == (select.id, "order by"))
    if any(use.name == name and not use.qualifier for use in sorting):  # it means the item
        draft.give_up(extent[0], _GIVE_AN_ALIAS)
    else:
        draft.name_item(select, item, old.sql(draft.dialect.sqlglot))
        draft.made_up.add(name)


def _naming(node: exp.Expr | None) -> exp.Identifier | None:
    """The identifier that PostgreSQL names an item after, if there is one."""
    match node:
        case exp.Identifier():
            return node
        case exp.Select():
            return _naming(node.expressions[0])
        case exp.Alias():
            return _naming(node.args["alias"])
        case exp.Case():
            return _naming(node.args.get("default"))
        case exp.Dot():
            return _naming(node.expression)
        case exp.Column() | exp.Paren() | exp.Cast() | exp.Bracket() | exp.Collate():
            return _naming(node.this)
        case exp.Subquery() | exp.SetOperation():
            return _naming(node.this)
    return None


def _is_made_up(draft: Draft, item: Item, extent: Range | None) -> bool:
    """Lowering names a cast after its operand, which these warehouses do not."""
    tokens = draft.lists.within(*extent) if extent else ()
    is_cast = any(token.token_type in (TokenType.DCOLON, TokenType.ALIAS) for token in tokens)
    return is_unnamed(item.name) or is_cast


def _is_seen(draft: Draft, item: Item) -> bool:
    """Whether the name is put out or read, unlike that of `(select max(amount) from t)`."""
    relation = draft.relation
    if relation.kind != "test" and relation.schema.known(item.name):
        return True
    reads = (use for use in relation.uses if use.binding == "ambiguous" or draft.reads_rows(use))
    return any(column.name == item.name for use in reads for column in use.columns)


def _gist(text: str) -> str:
    """
    >>> _gist('SUM( "amount" )'), _gist("(amount + 1)")
    ('sum(amount)', 'amount+1')
    """
    text = text.translate(_IGNORED).casefold()
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def _pivots_measures(draft: Draft) -> Iterator[int]:
    """The names in a PIVOT's aggregates, where it has several and they have no alias."""
    try:
        trees = parse(draft.sql, draft.dialect) if "pivot" in draft.sql.lower() else ()
    except (SqlglotError, RecursionError):
        return
    for pivot in (pivot for tree in trees for pivot in tree.find_all(exp.Pivot)):
        measures = pivot.expressions if pivot.args.get("fields") else pivot.args.get("using") or ()
        if len(measures) > 1 and not pivot.args.get("unpivot"):
            bare = (measure for measure in measures if not isinstance(measure, exp.Alias))
            yield from (n.meta.get("start", -1) for m in bare for n in m.find_all(exp.Identifier))
