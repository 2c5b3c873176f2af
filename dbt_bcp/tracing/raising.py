"""The rows on which a model's SQL is an error: those that a cast cannot read, and zero divisors."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from dbt_bcp.checks.stored_models import tables_and_views
from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Axiom, Scan
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import NULL, Call, Term, all_of, call, is_not_null, is_null, number, string
from dbt_bcp.graph.types import TEXT, SqlType, integer_range
from dbt_bcp.tracing.evaluation import Evaluation
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.plan_sql import COUNT
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.steps.moves import fits
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError

Guard = tuple[Term, ...]

_PARSES = {"StrToDate": "a date", "StrToTime": "a time", "ParseJSON": "JSON"}
_HAVE_TRY = ("duckdb", "trino", "athena", "presto")
_RISKY = ("Cast", "Div", "IntDiv", "Mod", *_PARSES)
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


def raising_rows(unique_id: str, probe: Probe) -> list[Suspects]:
    """Each is confirmed: the warehouse refuses to evaluate the expression on those rows.

    First it tries what any warehouse must evaluate. But one may also compute a column that nothing
    reads, or the right side of an AND before the left.
    """
    query = probe.graph.relation(unique_id)
    run, obstacles = Evaluation(query, probe.graph), list[StuckError]()

    def confirmed(terms: Iterable[tuple[Axiom, Term]], is_lazy: bool) -> Iterator[Suspects]:
        risks = ((axiom, *risk) for axiom, term in terms for risk in _risks(term, (), is_lazy))
        for axiom, term, guard in dict.fromkeys(risks):
            try:
                rows = _reaching(axiom, term, guard, probe)
                if rows and probe.any(rows) and _raises(rows.plan, [term], probe):
                    yield replace(rows, path=_views_between(unique_id, axiom.node, probe))
            except QueryError:  # an error further upstream is found there
                continue
            except StuckError as obstacle:
                obstacles.append(obstacle)

    if found := list(confirmed(run.terms, is_lazy=True)):
        return found
    if obstacles:
        raise obstacles[0]
    whole = Scan(probe.new_id(), dataclasses.replace(query, kind="subquery"))
    if not _raises(whole, query.schema.owned_by(whole.id).terms, probe):
        raise StuckError("its SELECT raises no error on the rows as they are now")
    every = ((axiom, term) for axiom in run.axioms for term in terms_of(axiom))
    if found := [rows.loosely() for rows in confirmed(every, is_lazy=False)]:
        return found
    raise StuckError("no row was found on which a cast or a division in it fails")


def _views_between(reader: str, node: str, probe: Probe) -> tuple[str, ...]:
    """The models from the one that raised up to the one that holds the expression."""
    project = probe.graph.project
    read = {reader, *tables_and_views(project, project.parents(reader))}
    between = project.nodes.keys() & read & {node, *project.descendants(node)}
    return tuple(sorted(between, key=lambda uid: (-len(project.ancestors(uid)), uid)))


def _risks(term: Term, guard: Guard, is_lazy: bool) -> Iterator[tuple[Call, Guard]]:
    """Each cast and division, with the conditions under which it is reached."""
    op = term.op if isinstance(term, Call) else None
    if isinstance(term, Call) and op in _RISKY and term.columns:
        yield term, guard
    for index, part in enumerate(term.parts):
        is_result = op == "Case" and index % 2 == 1
        yield from _risks(part, (*guard, term.parts[index - 1]) if is_result else guard, is_lazy)
        if is_result:
            guard = (*guard, is_not_true(term.parts[index - 1]))
        elif op == "Coalesce":
            guard = (*guard, is_null(part))
        elif is_lazy and op in ("And", "Or"):
            guard = (*guard, part if op == "And" else is_not_true(part))


def _reaching(axiom: Axiom, term: Call, guard: Guard, probe: Probe) -> Suspects | None:
    """The rows of the axiom's input that seem to make the term fail."""
    port = next((port for port in axiom.inputs if fits(term, port, probe)), None)
    if port is None or not (rows := _candidates(axiom, port, term, probe)):
        return None
    return rows.at(port, (*(each for each in guard if fits(each, port, probe)), *rows.where))


def _candidates(axiom: Axiom, port: Axiom, term: Call, probe: Probe) -> Suspects | None:
    value, model = term.args[0 if term.op in _PARSES else -1], probe.label(axiom)
    if not value.columns:
        return None
    if term.op in _PARSES:
        if probe.dialect.name not in _HAVE_TRY:
            return None
        fault = Fault("value", (value,), f"cannot be read as {_PARSES[term.op]} in {model}", axiom)
        return Suspects(port, (is_not_null(value), is_null(measure("Try", term))), fault)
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


def _raises(plan: Axiom, terms: Sequence[Term], probe: Probe) -> bool:
    try:
        probe.totals(plan, [COUNT, *(measure("Count", term) for term in terms)])
    except QueryError:
        return True
    return False
