"""The rows on which a model's SQL is an error: those that a cast cannot read, and zero divisors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import NULL, Call, Term, all_of, call, is_not_null, is_null, number, string
from dbt_bcp.graph.types import TEXT, SqlType, integer_range
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.steps.moves import fits
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError

_NUMBER = r"^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)\s*$"
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_TIME = rf"^\d{{4}}-({_DAY})([ t]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(z|[+-]\d\d(:\d\d)?)?)?$"
# What PostgreSQL, which has no TRY_CAST, surely reads. It reads dates in many other forms too.
_READABLE = {
    "integer": r"^\s*[+-]?\d+\s*$",
    "decimal": _NUMBER,
    "float": _NUMBER,
    "boolean": r"^\s*(t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|1|0)\s*$",
    "date": _TIME,
    "timestamp": _TIME,
}


def raising_rows(unique_id: str, probe: Probe) -> Iterator[Suspects]:
    """Each is confirmed: the warehouse refuses to evaluate the expression on those rows."""
    for axiom in probe.graph.relation(unique_id).axioms:
        risks = (risk for term in terms_of(axiom) for risk in _risks(term, ()))
        for term, guard in dict.fromkeys(risks):
            port = next((port for port in axiom.inputs if fits(term, port, probe)), None)
            if port is None or not (rows := _candidates(axiom, port, term, probe)):
                continue
            rows = rows.at(
                port, (*(each for each in guard if fits(each, port, probe)), *rows.where)
            )
            with suppress(QueryError, StuckError):  # an error further upstream is found there
                if probe.any(rows) and _raises(rows, term, probe):
                    yield rows


def _risks(term: Term, guard: tuple[Term, ...]) -> Iterator[tuple[Call, tuple[Term, ...]]]:
    """Each cast and division, with the conditions under which a CASE reaches it."""
    is_case = isinstance(term, Call) and term.op == "Case"
    for index, part in enumerate(term.parts):
        is_result = is_case and index % 2 == 1
        yield from _risks(part, (*guard, term.parts[index - 1]) if is_result else guard)
        if is_result:
            guard = (*guard, is_not_true(term.parts[index - 1]))
    if (
        isinstance(term, Call)
        and term.op in ("Cast", "Div", "IntDiv", "Mod")
        and term.args[-1].columns
    ):
        yield term, guard


def _candidates(axiom: Axiom, port: Axiom, term: Call, probe: Probe) -> Suspects | None:
    value, model = term.args[-1], probe.label(axiom)
    if term.op != "Cast":
        is_zero = call("EQ", value, number(0))
        return Suspects(
            port, (is_zero,), Fault("violation", (is_zero,), f"and {model} divides by it", axiom)
        )
    if (
        term.type is None
        or term.type.family == "text"
        or not (fails := _fails(term, term.type, probe.dialect))
    ):
        return None
    fault = Fault(
        "value", (value,), f"cannot be cast to {term.type.name.lower()} in {model}", axiom
    )
    is_superset = probe.dialect.name == "postgres" and term.type.is_time
    return Suspects(port, (is_not_null(value), fails), fault, is_superset=is_superset)


def _fails(term: Call, target: SqlType, dialect: Dialect) -> Term | None:
    if dialect.name != "postgres":
        return is_null(Call("TryCast", term.args, term.form, target))
    if target.family not in _READABLE:
        return None
    text, pair = cast(term.args[0], TEXT), (("this", "one", 1), ("expression", "one", 1))

    def matches(pattern: str) -> Term:
        return Call("RegexpILike", (text, string(pattern)), pair)

    kind = Call(
        "Anonymous", term.args, (("this", "constant", "pg_typeof"), ("expressions", "many", 1))
    )
    is_text = call("In", cast(kind, TEXT), *map(string, ("text", "character varying", "character")))
    fails = all_of([is_text, call("Not", matches(_READABLE[target.family]))])
    if target.family == "integer":
        bounds, amount = (
            integer_range(target) or range(0),
            cast(text, SqlType("decimal", "DECIMAL")),
        )
        is_outside = call(
            "Or", call("LT", amount, number(bounds.start)), call("GTE", amount, number(bounds.stop))
        )
        return call("Or", fails, call("Case", matches(_NUMBER), is_outside, NULL))
    return fails


def _raises(rows: Suspects, term: Term, probe: Probe) -> bool:
    try:
        probe.totals(rows.plan, [measure("Count", term)])
    except QueryError:
        return True
    return False
