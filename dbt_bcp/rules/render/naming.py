"""Names for generated tests.

A name depends on its node and rule alone, and not on types, the order of conjuncts or the value of
a `var()`, so that it survives a new catalog, another target and changes to other tests.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

from sqlglot import exp

from dbt_bcp.graph.behaviours import OF_DOCUMENT
from dbt_bcp.graph.dialects import STANDARD, Dialect
from dbt_bcp.graph.fields import IMPLIED
from dbt_bcp.graph.spelling import SPELLING
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import (
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Term,
    Variable,
    Watermark,
    rewrite,
    walk,
)
from dbt_bcp.project.nodes import Node
from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.render.built_in import built_in
from dbt_bcp.rules.render.vocabulary import frozen_words
from dbt_bcp.rules.rule import KeyRule, Rule
from dbt_bcp.rules.schema_rules import SchemaRule

PREFIX = "bcp_"
_MAX_LENGTH = 63  # PostgreSQL's limit, for the table that `store_failures` makes
_DIGEST_LENGTH = 6
_JSON_CALLS = ("json_value", "json_query")
_UNORDERED = frozenset(("And", "Or", "EQ", "NEQ", "NullSafeEQ"))


def name_for(
    node: Node, rule: Rule | SchemaRule, attempt: int = 0, dialect: Dialect = STANDARD
) -> str:
    """Such as `bcp_shop_orders_amount_not_null_5f0c2a`. Another `attempt` gives another ending."""
    kind, columns = _subject(rule)
    identity: tuple[str, str, list[str], list[str]]

    def canonicals(terms: Iterable[Term]) -> list[str]:
        return _canonicals(_as_sqlglot_reads(term, dialect) for term in terms)

    if isinstance(rule, SchemaRule):
        bounds = [str(rule.least), str(rule.most), *rule.types]
        identity = (node.unique_id, rule.demand, [*rule.columns], [*bounds, "", *rule.ignoring])
    elif isinstance(rule, KeyRule):
        identity = (node.unique_id, "KeyRule", canonicals(rule.key), canonicals(rule.guard))
    else:
        identity = (node.unique_id, "RowRule", canonicals(rule.terms), [])
    digest = hashlib.sha256(ascii((*identity, attempt)).encode()).hexdigest()[:_DIGEST_LENGTH]
    ending = f"_{kind}_{digest}"
    room = _MAX_LENGTH - len(PREFIX) - len(ending)
    table, subject = _slug(node.label), _slug("_".join(columns))
    # Long table names differ at their ends more often than at their starts.
    table = _first_words(table[::-1], max(room - len(subject) - 1, room // 2))[::-1]
    return PREFIX + _slug(_first_words(_slug(f"{table}_{subject}"), room) + ending)


def _first_words(slug: str, room: int) -> str:
    """As many whole words as fit, or else what fits of the first."""
    return f"{slug}_"[: room + 1].rpartition("_")[0] or slug[:room]


def _subject(rule: Rule | SchemaRule) -> tuple[str, list[str]]:
    """The kind of test and the columns that the name shows: `not_null`, `["amount"]`."""
    if isinstance(rule, SchemaRule):
        return "type" if rule.types else "columns", [*rule.columns]
    if isinstance(rule, LookupRule):
        return "has_row", [x.text for v in rule.values for x in walk(v) if isinstance(x, Literal)]
    if test := built_in(rule, STANDARD):
        return test.kind, [test.column.name]
    terms = rule.key if isinstance(rule, KeyRule) else rule.violation or rule.guard
    names = {part.name for term in terms for part in walk(term) if isinstance(part, Column)}
    return "unique" if isinstance(rule, KeyRule) else "rule", sorted(names)


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))


def _as_sqlglot_reads(term: Term, dialect: Dialect) -> Term:
    """BigQuery's `json_value` is printed as written, and named as `json_extract_scalar`."""

    def read(part: Term) -> Term | None:
        match part:
            case Call("Anonymous", (document, Literal("string", path))):
                if (name := str(part.flag("this")).lower()) not in _JSON_CALLS:
                    return None
                tree = exp.func(name, exp.null(), exp.Literal.string(path), dialect=dialect.sqlglot)
                found = to_term(tree)
                return found.with_parts((rewrite(document, read), *found.parts[1:]))
        return None

    return rewrite(term, read) if dialect.name == "bigquery" else term


def _canonicals(terms: Iterable[Term]) -> list[str]:
    return sorted(map(_canonical, terms))


def _canonical(term: Term) -> str:
    """The text that is hashed, such as `GT('total', number:'0')`. Changing it renames tests."""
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
        case IfIncremental():
            return f"if_incremental({term.node}, {', '.join(map(_canonical, term.parts))})"
        case Watermark():
            return f"watermark({term.node}, {''.join(''.join(term.least).lower().split())!a})"
        case Call(args=(Column() as column,)) if _is_labelled_after(term, column):
            return _canonical(column)
        case Call():
            word, changed = frozen_words(term.op)
            fixed = 0 if word in _UNORDERED else 1 if word == "In" else len(term.args)
            args = [*map(_canonical, term.args[:fixed]), *_canonicals(term.args[fixed:])]
            flags = sorted(
                f"{name}={_constant(value)}"
                for key, slot, value in term.form
                if slot == "constant"
                and value
                and key not in (SPELLING, OF_DOCUMENT, IMPLIED)
                and (name := changed.get(key, key))
            )
            return f"{word}({', '.join(args + flags)})"
    return type(term).__name__


def _is_labelled_after(field: Call, column: Column) -> bool:
    """Whether it is the `a` of `struct(a)`, which a term holds as `a as a`."""
    label = field.flag("this").flag("this") if field.flag(IMPLIED) else ""
    return bool(label.lower() == column.name.lower())


def _constant(value: object) -> str:
    if isinstance(value, tuple):
        return str([_constant(item) for item in value])
    if isinstance(value, exp.DType):
        return f"DType.{value.name}"
    return _canonical(value) if isinstance(value, Call) else str(value)
