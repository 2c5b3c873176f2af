"""Terms as SQL that runs, also those that no rule could hold."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.display import phrase
from dbt_bcp.graph.terms import Call, Term, Unknown, rewrite
from dbt_bcp.rules.render.formatting import spelled, verbatim
from dbt_bcp.tracing.warehouse import StuckError


class UnprintableError(StuckError):
    """The graph does not hold enough to write some SQL again."""


def term_sql(term: Term, dialect: Dialect, known: Callable[[Term], str | None]) -> str:
    """`known` is asked first about each part, for the SQL of columns and subqueries."""

    def special(part: Term) -> exp.Expr | None:
        if (text := known(part)) is not None:
            return verbatim(text)
        if isinstance(part, Unknown) and part.kind == "volatile" and not part.columns:
            return verbatim(part.text)
        if not isinstance(part, Call) and (part.unknown or part.has_subquery):
            raise UnprintableError(f"{phrase(part, dialect)} cannot be written as a query")
        return None

    return spelled(rewrite(term, as_called), dialect, special)


def in_words(term: Term, dialect: Dialect) -> str:
    try:
        words = term_sql(term, dialect, lambda _: None)
    except UnprintableError:
        return phrase(term, dialect)
    return words if len(words) <= 200 else f"{words[:199]}…"


def as_called(term: Term) -> Term | None:
    """A function of which nothing is known can still be called again, as the model calls it."""
    if not isinstance(term, Unknown) or term.kind not in ("function", "expansion", "construct"):
        return None
    args, name = tuple(rewrite(arg, as_called) for arg in term.args), term.text.removesuffix("()")
    if term.kind == "construct":
        # With a form it wraps the call itself. So do `= any (...)` and what sqlglot would garble.
        is_whole = term.form or term.text in ("ANY", "ALL") or "written again" in term.text
        return args[0] if is_whole and len(args) == 1 else term
    if term.kind == "expansion":
        return Call(exp.EXPR_CLASSES[name].__name__, args, term.form)
    schema = next((value for key, _, value in term.form if key == "schema"), None)
    if term.form and schema is None:
        return Call(exp.FUNCTION_BY_NAME[name.upper()].__name__, args, term.form)
    spelling = ("this", "constant", f"{schema}.{name}" if schema else name)
    return Call("Anonymous", args, (spelling, ("expressions", "many", len(args))))
