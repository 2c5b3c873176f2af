"""Terms in SQL as an analyst types it: lower case, `is not null` and `not in`."""

from __future__ import annotations

import re

from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ErrorLevel, TokenError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import is_element_test
from dbt_bcp.graph.signatures import UNITS
from dbt_bcp.graph.spelling import SPELLING
from dbt_bcp.graph.syntax import Writer, to_tree
from dbt_bcp.graph.terms import NULL, Call, Literal, Term, walk
from dbt_bcp.rules.render.elements import element_test_sql

_KEYWORDS = frozenset(
    """AND AS CASE CAST ELSE END EXISTS FALSE FROM IN IS LIKE NOT NULL OR SELECT THEN TRUE WHEN
    WHERE""".split()  # noqa: SIM905
)
_WORD = re.compile(r"\w+")
_NAMES = (exp.Identifier, exp.Anonymous, exp.JSONPathKey)
_WHOLE_UNITS = (*UNITS, "millisecond", "microsecond")
_UNSIZED_VARCHAR = 30  # the characters that SQL Server's cast keeps


def spelled(term: Term, dialect: Dialect, special: Writer) -> str:
    """A term as SQL. `special` is asked first about each part, and may give `verbatim` text."""
    lookalikes = _like_lambdas(term) if dialect.functions_of == "duckdb" else set()

    def printed(part: Term) -> str:
        return _text(to_tree(part, dialect, write), dialect)

    def write(part: Term) -> exp.Expr | None:
        found = special(part)
        if found is not None:
            return found
        if plain := plainer(part, dialect):
            return to_tree(plain, dialect, write)
        if is_element_test(part):
            return verbatim(element_test_sql(part, dialect, printed))
        if part in lookalikes:
            arrow = to_tree(part, dialect, lambda inner: None if inner is part else write(inner))
            return exp.Anonymous(this="json_extract", expressions=[arrow.this, arrow.expression])
        match part:
            case Call(op="Not", args=(Call(op="IsNull" | "In" | "NullSafeEQ") as positive,)):
                return _negated(to_tree(positive, dialect, write), dialect)
            case Call(op="Extract", args=(*_, moment)) if unit := part.flag(SPELLING):
                arguments = [verbatim(unit), to_tree(moment, dialect, write)]
                return exp.Anonymous(this="date_part", expressions=arguments)
            case Call(op="Log", args=(_, operand)) if name := part.flag(SPELLING):
                return exp.Anonymous(this=name, expressions=[to_tree(operand, dialect, write)])
            case Call(op="Interval", args=(Literal(),)) if unit := _short_unit(part, dialect):
                amount = to_tree(part.args[0], dialect, write).sql(dialect.sqlglot).strip("'")
                return verbatim(f"interval '{amount} {unit}'")
            case Call(op="RegexpLike", args=args) if operator := part.flag(SPELLING):
                sides = [to_tree(arg, dialect, write) for arg in args]
                left, right = (exp.Paren(this=s) if isinstance(s, exp.Binary) else s for s in sides)
                return exp.Paren(
                    this=verbatim(f"{_text(left, dialect)} {operator} {_text(right, dialect)}")
                )
        return None

    return printed(term)


def plainer(term: Term, dialect: Dialect) -> Term | None:
    """The same value in fewer words. Only print is changed, so that a test keeps its name."""

    def target(cast: Term) -> str:
        return _text(to_tree(cast.with_parts((NULL,)), dialect, lambda _: None), dialect)

    match term:
        case Call("Cast", (Call("Cast", (_,)) as inner,)) if target(inner) == target(term):
            return inner
        case Call("Coalesce", (Call("Cast", (value,), _, to) as cast, Literal("string", text))):
            is_whole = to and to.name in ("TEXT", "VARCHAR") and not to.parameters
            if value == NULL and is_whole and len(text) <= _UNSIZED_VARCHAR:
                return cast.with_parts(term.parts[1:])
    return None


def _short_unit(interval: Call, dialect: Dialect) -> str | None:
    """DuckDB takes `interval '15 min'`, but after the string only a whole word."""
    word = interval.flag("unit") if dialect.functions_of == "duckdb" else None
    unit = str(word.flag("this")).lower() if isinstance(word, Call) else ""
    return None if unit.removesuffix("s") in _WHOLE_UNITS else unit or None


def _like_lambdas(term: Term) -> set[Term]:
    """Each `doc -> '$.a[*]'` beside a lambda or in a comprehension. DuckDB takes it for one."""
    calls = (part for part in walk(term) if isinstance(part, Call))
    return {
        arg
        for call in calls
        for arg in call.args
        if isinstance(arg, Call) and arg.op == "JSONExtract"
        if call.op in ("ArrayAny", "Comprehension")
        or any(isinstance(other, Call) and other.op == "Lambda" for other in call.args)
    }


def verbatim(text: str) -> exp.Expr:
    """A node that sqlglot prints as this very text."""
    return exp.Var(this=text)


def _text(tree: exp.Expr, dialect: Dialect) -> str:
    """The tree is spent."""
    for kind in [kind for kind in tree.find_all(exp.DataType) if kind.args.get(SPELLING)]:
        kind.replace(exp.DataType(this=exp.DType.USERDEFINED, kind=kind.args[SPELLING]))
    kept, lenient = _spelled_words(tree), ErrorLevel.IGNORE
    sql = tree.sql(
        dialect.sqlglot, copy=False, normalize_functions=False, unsupported_level=lenient
    )
    return _lower_case(sql, kept, dialect)


def _negated(tree: exp.Expr, dialect: Dialect) -> exp.Expr:
    if isinstance(tree, exp.NullSafeEQ):
        return exp.NullSafeNEQ(this=tree.this, expression=tree.expression)
    if isinstance(tree, exp.Is):
        return exp.Is(this=tree.this, expression=verbatim("NOT NULL"))
    if isinstance(tree, exp.In) and tree.expressions:
        subject = exp.Var(this=_text(tree.this.pop(), dialect) + " NOT")
        return exp.In(this=subject, expressions=tree.expressions)
    return exp.Not(this=exp.Paren(this=tree))


def _spelled_words(tree: exp.Expr) -> set[str]:
    kept = {node.name for node in tree.find_all(*_NAMES)}
    for text in (node.name for node in tree.find_all(exp.Var)):
        if not text.isupper():
            kept.update(word for word in _WORD.findall(text) if word not in _KEYWORDS)
    return kept


def _lower_case(sql: str, kept: set[str], dialect: Dialect) -> str:
    """Lower the keywords and functions that sqlglot capitalised, but not the user's names."""
    try:
        tokens = dialect.sqlglot.tokenize(sql)
    except TokenError:  # words for people need not be SQL
        return sql
    minds_case = dialect.sqlglot.normalization_strategy == NormalizationStrategy.CASE_SENSITIVE
    letters = list(sql)
    for token in tokens:
        word = sql[token.start : token.end + 1]
        is_word = word.isascii() and word.isupper() and all(map(str.isidentifier, word.split()))
        if is_word and word not in kept and (word in _KEYWORDS or not minds_case):
            letters[token.start : token.end + 1] = word.lower()
    return "".join(letters)
