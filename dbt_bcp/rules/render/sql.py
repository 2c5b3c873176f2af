"""Rules as SQL that runs, in the Jinja that dbt renders."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import Struct
from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect, dialect_named
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.terms import (
    FALSE,
    ROW,
    TRUE,
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Term,
    Variable,
    Watermark,
    opened,
    stored_node,
    walk,
)
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.evaluation_order import has_exists, in_order, rule_in_order
from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.render.aliases import Aliases, alias_for, column_names
from dbt_bcp.rules.render.correlation import Membership, as_membership, misplaced
from dbt_bcp.rules.render.elements import reads_row_inside
from dbt_bcp.rules.render.empty import IF_EMPTY, may_have_alias
from dbt_bcp.rules.render.formatting import spelled, verbatim
from dbt_bcp.rules.render.jinja import escaped, reference
from dbt_bcp.rules.render.runs import if_columns_stored, if_incremental, this, watermark_sql
from dbt_bcp.rules.rule import KeyRule, Rule


class KeySql(Struct, frozen=True):
    """A key rule's expressions and condition, as SQL."""

    key: tuple[str, ...]
    among: str | None  # the guard


def dialect_of(project: Project) -> Dialect:
    return dialect_named(project.dialect)


def relation_sql(node: Node, project: Project, window: str | None = None) -> str:
    """What follows `from`. With a window it is a subquery, which needs an alias."""
    relation = "{{ " + reference(node, project.name) + " }}"
    return f"(select * from {relation} where {_closed(window)})" if window else relation


def _aliased(node: Node, project: Project, alias: str, window: str | None = None) -> str:
    relation = relation_sql(node, project, window)
    is_wrapped = may_have_alias(project) and not window
    return f"(select * from {relation}) {alias}" if is_wrapped else f"{relation} {alias}"


def rows_sql(
    node: Node, rule: Rule, project: Project, alias: str | None, window: str | None = None
) -> tuple[str, str | None]:
    """What follows `from`, and the window if that is left for WHERE, as a pseudo-column needs."""
    if alias is None:
        return relation_sql(node, project), window
    if reads_pseudo_column(rule.terms, project):
        return f"{relation_sql(node, project)} {alias}", window
    return _aliased(node, project, alias, window), None


def reads_pseudo_column(terms: Iterable[Term], project: Project) -> bool:
    """Whether they must read their table itself, rather than `(select * from ...)`."""
    dialect = dialect_of(project).name
    return any(is_pseudo_column(column.name, dialect) for term in terms for column in term.columns)


def windowed(predicate: str | None, window: str | None) -> str | None:
    """The predicate and the configured row window, joined for a `where` config."""
    if predicate and window:
        return f"({_closed(window)}) and ({predicate})"
    return _closed(window) if window else predicate


def _closed(window: str) -> str:
    """A trailing comment must not swallow the bracket after it. dbt drops a last line end."""
    return f"({window}\n)" if "--" in window or "//" in window else window.strip()


def needs_alias(node: Node, rule: Rule, project: Project) -> bool:
    """Whether its columns must be qualified, to tell them from a subquery's or from the table."""
    is_nested = any(map(has_exists, rule.terms)) or reads_row_inside(rule.terms)
    return is_nested or is_shadowed(node, rule, project)


def is_shadowed(node: Node, rule: Rule, project: Project) -> bool:
    """Whether it reads a column that the table's own name would hide."""
    hides = dialect_of(project).tables_shadow_columns
    return hides and node.identifier.lower() in column_names(rule.terms)


def predicate_sql(terms: Iterable[Term], project: Project, alias: str | None = None) -> str:
    """A condition that is TRUE where all the terms are; elsewhere it may be FALSE or NULL.

    `alias` names the tested table. It is needed if a term has a subquery.
    """
    predicate = in_order(terms, dialect_of(project))
    return "1 = 1" if predicate == TRUE else _Renderer(predicate, project).jinja(alias, True)


def value_sql(term: Term, project: Project, alias: str | None = None) -> str:
    """A term as SQL, with no guard added against errors."""
    return _Renderer(term, project).jinja(alias, False)


def key_sql(rule: KeyRule, project: Project, alias: str | None = None) -> KeySql:
    _, key = rule_in_order(rule, dialect_of(project))
    among = predicate_sql(rule.guard, project, alias) if rule.guard else None
    return KeySql(tuple(value_sql(term, project, alias) for term in key), among)


def query_sql(node: Node, rule: Rule, project: Project, window: str | None = None) -> str:
    """The rows that violate a row rule, or the values that repeat under a key rule."""
    if isinstance(rule, LookupRule):
        return _missing_values(rule, project)
    alias = alias_for(node, rule, project) if window or needs_alias(node, rule, project) else None
    table, filter_ = rows_sql(node, rule, project, alias, window)
    if not isinstance(rule, KeyRule):
        condition = windowed(predicate_sql(rule.terms, project, alias), filter_)
        return f"select *\nfrom {table}\nwhere {condition}"
    parts = key_sql(rule, project, alias)
    among = windowed(parts.among, filter_)
    names = [f"key_{index + 1}" for index in range(len(parts.key))]
    keys = ", ".join(f"{sql} as {name}" for sql, name in zip(parts.key, names, strict=True))
    lines = [
        f"select {', '.join([*names, 'count(*) as n_records'])}",
        "from (",
        f"    select {keys or '1 as any_row'}",
        f"    from {table}",
        f"    where {among}" if among else "",
        ") keyed",
        f"group by {', '.join(names)}" if names else "",
        "having count(*) > 1",
    ]
    return "\n".join(filter(None, lines))


def _missing_values(rule: LookupRule, project: Project) -> str:
    node, on_rows = project.nodes[rule.needed_by], rule.on_rows
    alias = alias_for(node, on_rows, project)
    values = (value_sql(value, project, alias) for value in rule.values)
    missing = ", ".join(f"{sql} as missing_{number}" for number, sql in enumerate(values, 1))
    condition = predicate_sql(on_rows.terms, project, alias)
    table, _ = rows_sql(node, on_rows, project, alias)
    return f"select distinct {missing}\nfrom {table}\nwhere {condition}"


class _Renderer:
    """Prints SQL with numbered holes for Jinja, so that all the rest can be escaped."""

    def __init__(self, term: Term, project: Project) -> None:
        self._term, self._project, self._dialect = term, project, dialect_of(project)
        self._names = Aliases([term], project)
        self._holes: list[str] = []
        self._placeholder = "bcphole"
        while any(self._placeholder in text for text in _texts(term)):
            self._placeholder += "x"

    def jinja(self, alias: str | None, is_where: bool) -> str:
        sql = self._sql(self._term, {ROW: alias} if alias else {}, is_where)
        pieces = re.split(rf"{self._placeholder}(\d+)_", sql)
        return "".join(
            self._holes[int(piece)] if index % 2 else escaped(piece)
            for index, piece in enumerate(pieces)
        )

    def _hole(self, jinja: str) -> str:
        self._holes.append(jinja)
        return f"{self._placeholder}{len(self._holes) - 1}_"

    def _sql(self, term: Term, aliases: dict[str, str], is_where: bool = False) -> str:
        is_fussy = has_exists(term) and not self._dialect.correlates_anywhere
        elsewhere = misplaced(term, is_where) if is_fussy else set()

        def condition(part: Term) -> str:
            if part in (TRUE, FALSE):
                return f"1 = {int(part == TRUE)}"
            sql = spelled(part, self._dialect, special)
            return f"({sql})" if isinstance(part, Call) and part.op == "Or" else sql

        def special(part: Term) -> exp.Expr | None:
            match part:
                case Column() if part.owner in aliases:
                    table = exp.Identifier(this=aliases[part.owner], quoted=False)
                    return exp.Column(this=self._dialect.identifier(part.name), table=table)
                case Variable():
                    return verbatim(self._hole(part.jinja))
                case Watermark():
                    return verbatim(self._hole(watermark_sql(part)))
                case IfIncremental():
                    opening, middle, end = map(self._hole, if_incremental(part.node))
                    then, otherwise = map(condition, part.parts)
                    return verbatim(f"{opening}{then}{middle}{otherwise}{end}")
                case Call(op="Not", args=(IfIncremental() as positive,)):
                    return verbatim(f"not ({condition(positive)})")
                case Exists():
                    return self._exists(part, aliases, part in elsewhere, is_negated=False)
                case Call(op="Not", args=(Exists() as positive,)):
                    return self._exists(positive, aliases, positive in elsewhere, is_negated=True)
                case Call(op="Interval") if any(isinstance(p, Variable) for p in part.args):
                    return self._interval(part, aliases)
            return None

        return spelled(term, self._dialect, special)

    def _exists(
        self, term: Exists, aliases: dict[str, str], is_misplaced: bool, is_negated: bool
    ) -> exp.Expr:
        search = self._search(term, aliases, is_misplaced, is_negated)
        nothing_found = f"1 = {int(is_negated)}"
        if tags := if_columns_stored(term, self._project):
            return self._either(tags, search.sql(self._dialect.sqlglot), nothing_found)
        if not stored_node(term.node) and self._searches_pseudo_column(term):
            return self._either(IF_EMPTY, nothing_found, search.sql(self._dialect.sqlglot))
        return search

    def _either(self, tags: tuple[str, str, str], then: str, otherwise: str) -> exp.Expr:
        opening, middle, end = map(self._hole, tags)
        return verbatim(f"({opening}{then}{middle}{otherwise}{end})")

    def _searches_pseudo_column(self, term: Exists) -> bool:
        return reads_pseudo_column(opened(term, term.node).columns - term.columns, self._project)

    def _searched(self, term: Exists, node: Node, alias: str) -> str:
        """What follows `from` in its subquery."""
        if stored_node(term.node):
            return f"{this(node.unique_id)} {alias}"
        if self._searches_pseudo_column(term):
            return f"{relation_sql(node, self._project)} {alias}"
        return _aliased(node, self._project, alias)

    def _search(
        self, term: Exists, aliases: dict[str, str], is_misplaced: bool, is_negated: bool
    ) -> exp.Expr:
        if ROW not in aliases and any(column.owner == ROW for column in term.columns):
            raise ValueError("a correlated subquery needs an alias for the tested table")
        node = self._project.nodes[stored_node(term.node) or term.node]
        alias = self._names.fresh(node, aliases.values())
        rows = f"from {self._hole(self._searched(term, node, alias))}"
        aliases = {**aliases, alias: alias}
        if is_misplaced and (membership := as_membership(term, alias)):
            is_in = self._membership(membership, rows, aliases)
            return exp.Not(this=is_in) if is_negated else is_in
        rows += self._where(opened(term, alias), aliases)
        if term.at_least == 1:
            found = exp.Exists(this=verbatim(f"select 1 {rows}"))
            return exp.Not(this=found) if is_negated else found
        compare = exp.LT if is_negated else exp.GTE
        count = verbatim(f"(select count(*) {rows})")
        return compare(this=count, expression=exp.Literal.number(term.at_least))

    def _where(self, predicate: Term, aliases: dict[str, str]) -> str:
        return "" if predicate == TRUE else f" where {self._sql(predicate, aliases, True)}"

    def _membership(self, test: Membership, rows: str, aliases: dict[str, str]) -> exp.Expr:
        """Like the EXISTS that it stands for, it is never NULL."""
        query = f"select {self._sql(test.field, aliases)} {rows}{self._where(test.inside, aliases)}"
        value = self._sql(test.value, aliases)
        found = f"{value if isinstance(test.value, Column) else f'({value})'} in ({query})"
        if test.outside != TRUE:
            found = f"({self._sql(test.outside, aliases)}) and {found}"
        if self._dialect.has_booleans:
            return verbatim(f"coalesce({found}, false)")
        return verbatim(f"(case when {found} then 1 else 0 end = 1)")

    def _interval(self, term: Call, aliases: dict[str, str]) -> exp.Expr:
        """A `var()` may stand for a number here, where some dialects want a string."""
        (amount,) = term.args
        assert isinstance(amount, Variable)
        text = amount.jinja.removeprefix("'").removesuffix("'")
        hole = Literal("string", self._hole(text))
        return verbatim(self._sql(term.with_parts((hole,)), aliases))


def _texts(term: Term) -> Iterable[str]:
    for part in walk(term):
        if isinstance(part, Literal):
            yield part.text
        elif isinstance(part, (Column, Bound)):
            yield part.name
        elif isinstance(part, Call) and part.form:
            yield repr(part.form)
