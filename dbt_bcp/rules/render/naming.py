"""Names for generated tests.

A name depends on its node and rule alone, and not on types, the order of conjuncts or the value of
a `var()`, so that it survives a new catalog, another target and changes to other tests.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

from dbt_bcp.graph.terms import Bound, Call, Column, Exists, Literal, Term, Variable, walk
from dbt_bcp.project.nodes import Node
from dbt_bcp.rules.render.built_in import built_in
from dbt_bcp.rules.rule import KeyRule, Rule

PREFIX = "bcp_"
_MAX_LENGTH = 63  # PostgreSQL's limit, for the table that `store_failures` makes
_DIGEST_LENGTH = 6
_UNORDERED = frozenset(("And", "Or", "EQ", "NEQ", "NullSafeEQ"))


def name_for(node: Node, rule: Rule, attempt: int = 0) -> str:
    """Such as `bcp_shop_orders_amount_not_null_5f0c2a`. Another `attempt` gives another ending."""
    kind, columns = _subject(rule)
    main = rule.key if isinstance(rule, KeyRule) else rule.terms
    guard = rule.guard if isinstance(rule, KeyRule) else ()
    identity = (node.unique_id, type(rule).__name__, _canonicals(main), _canonicals(guard), attempt)
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:_DIGEST_LENGTH]
    ending = f"_{kind}_{digest}"
    room = _MAX_LENGTH - len(PREFIX) - len(ending)
    table, subject = _slug(node.label), _slug("_".join(columns))
    # Long table names differ at their ends more often than at their starts.
    table = _first_words(table[::-1], max(room - len(subject) - 1, room // 2))[::-1]
    return PREFIX + _slug(_first_words(_slug(f"{table}_{subject}"), room) + ending)


def _first_words(slug: str, room: int) -> str:
    """As many whole words as fit, or else what fits of the first."""
    return f"{slug}_"[: room + 1].rpartition("_")[0] or slug[:room]


def _subject(rule: Rule) -> tuple[str, list[str]]:
    if shape := built_in(rule):
        return shape.kind, [shape.column.name]
    terms = rule.key if isinstance(rule, KeyRule) else rule.violation or rule.guard
    names = {part.name for term in terms for part in walk(term) if isinstance(part, Column)}
    return "unique" if isinstance(rule, KeyRule) else "rule", sorted(names)


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))


def _canonicals(terms: Iterable[Term]) -> list[str]:
    return sorted(map(_canonical, terms))


def _canonical(term: Term) -> str:
    match term:
        case Column():
            return ascii(term.name)
        case Bound():
            return f"{term.depth}.{term.name!a}"
        case Literal():
            return f"{term.kind}:{term.text!a}"
        case Variable():
            return f"var:{term.jinja!a}"
        case Exists():
            return f"exists({term.node}, {term.at_least}, {_canonical(term.predicate)})"
        case Call():
            fixed = len(term.args) if term.op not in _UNORDERED else 0
            fixed = 1 if term.op == "In" else fixed
            args = [*map(_canonical, term.args[:fixed]), *_canonicals(term.args[fixed:])]
            flags = sorted(
                f"{key}={_constant(value)}"
                for key, slot, value in term.form
                if slot == "constant" and value
            )
            return f"{term.op}({', '.join(args + flags)})"
    return type(term).__name__


def _constant(value: object) -> str:
    if isinstance(value, tuple):
        return str([_constant(item) for item in value])
    return _canonical(value) if isinstance(value, Call) else str(value)
