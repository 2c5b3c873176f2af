"""Rules in words: what must hold, rather than which rows must not exist."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.elements import is_element_test, variable_of
from dbt_bcp.graph.incremental.microbatch import bound_in_words
from dbt_bcp.graph.terms import (
    FALSE,
    THIS,
    TRUE,
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Term,
    Variable,
    Watermark,
    all_of,
    any_of,
    call,
    columns_in_order,
    conjuncts,
    is_not_null,
    opened,
    runs_read,
    stored_node,
)
from dbt_bcp.project.project import Project
from dbt_bcp.rules.logic import NEGATED
from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.next_batch import is_kind_of_run
from dbt_bcp.rules.render.formatting import spelled, verbatim
from dbt_bcp.rules.render.runs import filled
from dbt_bcp.rules.render.schema_test import describe_schema
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import KeyRule, Rule
from dbt_bcp.rules.schema_rules import SchemaRule

_HASHES = ("MD5", "MD5Digest", "SHA", "SHA2", "FarmFingerprint")
SHORT = 200  # characters that a reader takes in at once
_MOST_REMEMBERED = 1 << 15


def describe(rule: Rule | SchemaRule, project: Project) -> str:
    """Such as `amount is not null where status = 'paid'`.

    A long rule is told tersely. It names an incremental filter, which its model spells out.
    """
    if isinstance(rule, SchemaRule):
        return describe_schema(rule)
    words = _described(rule, _Words(project))
    return words if len(words) <= SHORT else _described(rule, _Words(project, is_terse=True))


def summarise(rule: Rule | SchemaRule, project: Project) -> str:
    """With the guard on a run in a few words: `amount is not null in the next batch of orders`."""
    if isinstance(rule, SchemaRule) or not (runs := runs_read(*rule.terms)):
        return describe(rule, project)
    full = [node for node in runs if IfIncremental(node, FALSE, TRUE) in rule.guard]
    kinds = ("a full run", full), ("the next batch", [node for node in runs if node not in full])
    scopes = (
        f"{kind} of {' and '.join(map(project.label, nodes))}" for kind, nodes in kinds if nodes
    )
    rest = replace(rule, guard=tuple(term for term in rule.guard if not term.reads_a_run))
    return _described(rest.map(_if_incremental), _Words(project, f" in {' and '.join(scopes)}"))


def _if_incremental(term: Term) -> Term:
    """What is left of a violation that only an incremental run can have."""
    return term.then if isinstance(term, IfIncremental) and term.otherwise == FALSE else term


def _described(rule: Rule, words: _Words) -> str:
    if isinstance(rule, KeyRule):
        return words.key_rule(rule)
    if isinstance(rule, LookupRule):
        return words.lookup_rule(rule)
    if not rule.violation:
        return "no rows" + words.where(rule.guard)
    # As in dbt's `relationships`, it goes without saying that NULL needs no match.
    implied = {
        is_not_null(column)
        for term in rule.violation
        if isinstance(missing := _opposite(term), Exists) and (pairs := _pairs(missing))
        for column, _ in pairs
    }
    violation = [term for term in rule.violation if term not in implied]
    guard = [term for term in rule.guard if term not in implied]
    demand = words.across(violation[-1]) or words.condition(_opposite(violation[-1]))
    return demand + words.where([*guard, *violation[:-1]])


def describe_term(term: Term, project: Project) -> str:
    return _Words(project).condition(term)


def _opposite(term: Term) -> Term:
    """The condition that must hold: `a >= 0` for the violation `a < 0`."""
    match term:
        case Call(op="Not", args=(positive,)):
            return positive
        case Call(op="And"):
            return any_of(map(_opposite, term.args))
        case Call(op="Or"):
            return all_of(map(_opposite, term.args))
        case Call(op=op) if op in NEGATED:
            return call(NEGATED[op], *term.args)
        case IfIncremental():
            return term.with_parts(tuple(map(_opposite, term.parts)))
    if term in (TRUE, FALSE):
        return FALSE if term == TRUE else TRUE
    return call("Not", term)


def _pair(term: Term) -> tuple[Term, Bound] | None:
    """The outer value and the inner column that an equality matches."""
    if isinstance(term, Call) and term.op == "EQ":
        for outer, inner in (term.args, term.args[::-1]):
            is_outer = outer.columns and not _reads_bound(outer)
            if isinstance(inner, Bound) and inner.depth == 0 and is_outer:
                return outer, inner
    return None


def _reads_bound(term: Term) -> bool:
    return isinstance(term, Bound) or any(map(_reads_bound, term.parts))


def _pairs(term: Exists) -> list[tuple[Term, Bound]]:
    return [pair for part in conjuncts(term.predicate) if (pair := _pair(part))]


def _var(jinja: str) -> str:
    inside = jinja.strip("'").removeprefix("{{").removesuffix("}}").strip()
    return inside if inside.startswith("var(") and inside.endswith(")") else jinja


@cached_on_argument
def _conditions(_: Project) -> dict[Hashable, str]:
    """The rules that pass through a model share its joins and filters."""
    return {}


class _Words:
    def __init__(self, project: Project, scope: str = "", is_terse: bool = False) -> None:
        self._is_terse = is_terse
        self._scope = scope  # it stands before a rule's `where`
        self._project, self._dialect = project, dialect_of(project)
        self._tables: dict[str, str] = {}  # the owner of each open subquery, and its name if needed

    def key_rule(self, rule: KeyRule) -> str:
        if not rule.key:
            return "at most one row" + self.where(rule.guard)
        if len(rule.key) > 1:
            return f"{self._tuple(rule.key)} is unique{self.where(rule.guard)}"
        (key,) = rule.key
        guard = [term for term in rule.guard if term != is_not_null(key)]
        if isinstance(key, Call) and key.op in _HASHES and key.columns:
            inputs = self._tuple(columns_in_order(key))
            return f"the hash of {inputs} is unique{self.where(guard)}"
        nulls = " (null counts as a value)" if not rule.guard else ""
        return f"{self.condition(key)} is unique{nulls}{self.where(guard)}"

    def lookup_rule(self, rule: LookupRule) -> str:
        row, reader = self.condition(rule.wanted.predicate), self._project.label(rule.needed_by)
        return f"has a row with {row}, which {reader} needs{self.where(rule.on_rows.guard)}"

    def across(self, violation: Term) -> str | None:
        """A rule on two tables: `amount <= orders.total for the match of order_id in ...`."""
        if not isinstance(violation, Exists) or violation.at_least > 1:
            return None
        pairs, terms = _pairs(violation), conjuncts(violation.predicate)
        others = [term for term in terms if not _pair(term)]
        compares_tables = pairs and others and others[-1].columns
        if not compares_tables or violation.node not in self._project.nodes:
            return None
        node, owner = self._project.nodes[violation.node], f"exists {len(self._tables)}"
        *guard, broken = (opened(Exists(violation.node, term), owner) for term in others)
        self._tables[owner] = node.name
        demand, condition = self.condition(_opposite(broken)), self.condition(all_of(guard))
        del self._tables[owner]
        match = f"for the match of {self._tuple(outer for outer, _ in pairs)} in {node.label}"
        return f"{demand} {match}" + (f" (with {condition})" if guard else "")

    def where(self, terms: Iterable[Term]) -> str:
        condition = all_of(terms)
        return self._scope + ("" if condition == TRUE else f" where {self.condition(condition)}")

    def condition(self, term: Term) -> str:
        known, key = _conditions(self._project), (term, self._is_terse, *self._tables.items())
        if (words := known.get(key)) is None:
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            words = known[key] = spelled(term, self._dialect, self._special)
        return words

    def _tuple(self, terms: Iterable[Term]) -> str:
        texts = [self.condition(term) for term in terms]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    def _special(self, term: Term) -> exp.Expr | None:
        match term:
            case Column() if self._tables.get(term.owner):
                name = self._dialect.identifier(term.name).sql(self._dialect.sqlglot)
                return verbatim(f"{self._tables[term.owner]}.{name}")
            case Variable():
                return verbatim(_var(term.jinja))
            case Watermark():
                return verbatim(bound_in_words(term) or self._watermark(term))
            case IfIncremental():
                return verbatim(self._by_run(term))
            case Exists():
                return verbatim(self._match(term, is_negated=False))
            case Call(op="Not", args=(Exists() as positive,)):
                return verbatim(self._match(positive, is_negated=True))
            case Call("Or", (Call("Not", (Column() as x,)), Call("IsNull", (y,)))) if x == y:
                return verbatim(f"{self.condition(x)} is not true") if self._is_terse else None
            case Call(op="Not", args=(positive,)) if is_element_test(positive):
                return verbatim(self._element(positive, "no"))
        return verbatim(self._element(term, "an")) if is_element_test(term) else None

    def _element(self, test: Call, amount: str) -> str:
        array, predicate = test.args
        condition = "" if predicate == TRUE else f" (with {self.condition(predicate)})"
        return f"{self.condition(array)} has {amount} {variable_of(test)}{condition}"

    def _watermark(self, term: Watermark) -> str:
        table = self._project.label(term.node)
        return filled(term.least, str, lambda tag: table if tag == THIS else _var(tag))

    def _by_run(self, term: IfIncremental) -> str:
        table = self._project.label(term.node)
        if is_kind_of_run(term):
            return f"the run of {table} is {'incremental' if term.then == TRUE else 'full'}"
        then, otherwise = (self.condition(part) for part in term.parts)
        if term.then == TRUE:
            return f"({otherwise}, if the run of {table} is full)"
        if term.otherwise == FALSE:
            return f"the run of {table} is incremental and ({then})"
        if term.otherwise == TRUE and self._is_terse:
            return f"{table} loads it next"
        alternative = "" if term.otherwise == TRUE else f"; else {otherwise}"
        return f"({then}, if the run of {table} is incremental{alternative})"

    def _match(self, term: Exists, is_negated: bool) -> str:
        node = self._project.nodes.get(stored_node(term.node) or term.node)
        label, name = (node.label, node.name) if node else (term.node, term.node)
        owner = f"exists {len(self._tables)}"
        pairs = _pairs(term)
        others = [part for part in conjuncts(term.predicate) if not _pair(part)]
        subject = self._tuple(outer for outer, _ in pairs) if pairs else "it"
        fields = self._tuple(inner for _, inner in pairs) if pairs else ""
        place = f"{label}.{fields}" if len(pairs) == 1 else f"{label} {fields}".strip()
        if term.at_least == 1:
            amount = "no match" if is_negated else "a match"
        elif is_negated:
            most = term.at_least - 1
            amount = "at most one match" if most == 1 else f"at most {most} matches"
        else:
            amount = f"at least {term.at_least} matches"
        if not others:
            return f"{subject} has {amount} in {place}"
        inside = opened(Exists(term.node, all_of(others)), owner)
        is_alone = self._is_terse and all(column.owner == owner for column in inside.columns)
        self._tables[owner] = "" if is_alone else name
        condition = self.condition(inside)
        del self._tables[owner]
        if is_alone and not pairs and term.at_least == 1:
            return f"{label} has {'no' if is_negated else 'a'} row (with {condition})"
        return f"{subject} has {amount} in {place} (with {condition})"
