"""An encoded problem put to z3.

A proof comes from a context of its own, with a limit on steps rather than on time, so it depends on
no other question, thread or machine. A context takes longer to make than most questions do. So a
thread's shared one is asked first, and believed only if it finds a solution.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

from dbt_bcp.graph.terms import FALSE, NULL, TRUE, Call, Column, Term
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.rules.solver.encoding import Problem
from dbt_bcp.rules.solver.values import Number, number_in, simplest

_STEPS = 300_000
_OF_THREAD = threading.local()
_RELATIONS = {"EQ": "=", "NEQ": "distinct", "LT": "<", "LTE": "<=", "GT": ">", "GTE": ">="}
_OPERATORS = {"Add": "+", "Sub": "-", "Neg": "-", "Mul": "*", "Ratio": "/"}


def unsatisfiable_core(problem: Problem) -> frozenset[int] | None:
    """A minimal set of facts that leaves no solution; None if there is one, or z3 cannot tell."""
    script = _Script(problem)
    solver, facts = _load(script, len(problem.facts), _shared_context())
    if str(solver.check(*facts)) == "sat":
        return None
    solver, facts = _load(script, len(problem.facts))
    if str(solver.check(*facts)) != "unsat":
        return None
    core = {fact.decl().name() for fact in solver.unsat_core()}
    needed = {index: fact for index, fact in enumerate(facts) if f"fact{index}" in core}
    for spare in sorted(needed, reverse=True):
        others = {index: fact for index, fact in needed.items() if index != spare}
        if str(solver.check(*others.values())) == "unsat":
            needed = others
    return frozenset(needed)


def solution(problem: Problem) -> dict[Column, Number]:
    """The columns' values in some solution, whether or not they are NULL in it."""
    script = _Script(problem)
    solver, facts = _load(script, len(problem.facts))
    if str(solver.check(*facts)) != "sat":
        return {}
    model = solver.model()
    columns = {name: column for column, name in script.names.items()}
    return {
        columns[symbol.name()]: simplest(Fraction(model[symbol].as_string()))
        for symbol in model.decls()
        if symbol.name() in columns
    }


def _shared_context() -> Any:
    import z3

    if not hasattr(_OF_THREAD, "context"):
        _OF_THREAD.context = z3.Context()
    return _OF_THREAD.context


def _load(script: _Script, facts: int, context: Any = None) -> tuple[Any, list[Any]]:
    """A solver, and the switch that turns each fact on."""
    import z3

    context = context or z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    solver.set("rlimit", _STEPS)
    solver.set("ctrl_c", False)  # z3 would take over the process's signal handler
    solver.from_string("\n".join(script.lines))
    return solver, [z3.Bool(f"fact{index}", context) for index in range(facts)]


class _Nullable(NamedTuple):
    """A value in SMT-LIB: whether it is NULL and, if not, its number and its truth."""

    null: str
    number: str
    truth: str

    @property
    def is_true(self) -> str:
        return f"(and (not {self.null}) {self.truth})"

    @property
    def is_false(self) -> str:
        return f"(and (not {self.null}) (not {self.truth}))"


class _Script:
    """SMT-LIB text, which z3 reads far faster than its Python API builds terms."""

    def __init__(self, problem: Problem) -> None:
        self.lines: list[str] = []
        self.names: dict[Column, str] = {}
        self._values: dict[Term, _Nullable] = {
            NULL: _number("true", "0.0"),
            TRUE: _truth("false", "true"),
            FALSE: _truth("false", "false"),
        }
        for condition in problem.conditions:
            self._assert(self._value(condition).is_true)
        for index, fact in enumerate(problem.facts):
            self.lines.append(f"(declare-const fact{index} Bool)")
            self._assert(f"(=> fact{index} {self._value(fact).is_true})")
        for constant in problem.constants:
            self._assert(f"(not {self._value(constant).null})")
        for group in problem.distinct:
            self._assert(_apply("distinct", (self._value(column).number for column in group)))

    def _assert(self, formula: str) -> None:
        self.lines.append(f"(assert {formula})")

    def _value(self, term: Term) -> _Nullable:
        if term not in self._values:
            if isinstance(term, Column):
                value = self._declare(term)
            elif isinstance(term, Call):
                value = self._define(_call(term.op, [self._value(arg) for arg in term.args]))
            else:
                ratio = number_in(term) or 0
                size = f"(/ {abs(ratio.numerator)}.0 {ratio.denominator}.0)"
                value = _number("false", f"(- {size})" if ratio < 0 else size)
            self._values[term] = value
        return self._values[term]

    def _declare(self, column: Column) -> _Nullable:
        name = f"c{len(self._values)}"
        sort = {"boolean": "Bool", "integer": "Int"}.get(family_of(column) or "", "Real")
        self.lines.append(f"(declare-const {name} {sort}) (declare-const {name}n Bool)")
        if sort == "Bool":
            return _truth(f"{name}n", name)
        self.names[column] = name
        return _number(f"{name}n", f"(to_real {name})" if sort == "Int" else name)

    def _define(self, value: _Nullable) -> _Nullable:
        """Name the parts, or the text would double with each level."""
        name = f"d{len(self._values)}"
        self.lines.append(
            f"(define-fun {name}n () Bool {value.null}) (define-fun {name} () Real {value.number})"
            f" (define-fun {name}t () Bool {value.truth})"
        )
        return _Nullable(f"{name}n", name, f"{name}t")


def _call(op: str, args: list[_Nullable]) -> _Nullable:
    first = args[0]
    any_null = _apply("or", (arg.null for arg in args))
    if op in _RELATIONS:
        return _truth(any_null, _apply(_RELATIONS[op], (arg.number for arg in args)))
    if op in _OPERATORS:
        return _number(any_null, _apply(_OPERATORS[op], (arg.number for arg in args)))
    x = first.number
    match op:
        case "And":
            fails = _apply("or", (arg.is_false for arg in args))
            return _truth(f"(and {any_null} (not {fails}))", f"(not {fails})")
        case "Or":
            holds = _apply("or", (arg.is_true for arg in args))
            return _truth(f"(and {any_null} (not {holds}))", holds)
        case "Not":
            return _truth(first.null, f"(not {first.truth})")
        case "IsNull":
            return _truth("false", first.null)
        case "In":
            return _call("Or", [_call("EQ", [first, arg]) for arg in args[1:]])
        case "NullSafeEQ":
            both_null = f"(and {first.null} {args[1].null})"
            return _truth("false", f"(or {both_null} {_call('EQ', args).is_true})")
        case "Nullif":
            return first._replace(null=f"(or {first.null} {_call('EQ', args).is_true})")
        case "Coalesce":
            return _first([(f"(not {arg.null})", arg) for arg in args[:-1]], args[-1])
        case "Case":
            branches = zip(args[:-1:2], args[1::2], strict=True)
            return _first([(when.is_true, then) for when, then in branches], args[-1])
        case "Abs":
            return _number(first.null, f"(ite (< {x} 0.0) (- {x}) {x})")
        case "Whole":
            whole = f"(ite (< {x} 0.0) (- (to_int (- {x}))) (to_int {x}))"
            return _number(first.null, f"(to_real {whole})")
    raise AssertionError(f"{op} is not part of an encoded problem")


def _first(branches: list[tuple[str, _Nullable]], result: _Nullable) -> _Nullable:
    for condition, value in reversed(branches):
        parts = zip(value, result, strict=True)
        result = _Nullable(*(f"(ite {condition} {then} {other})" for then, other in parts))
    return result


def _number(null: str, value: str) -> _Nullable:
    return _Nullable(null, value, f"(distinct {value} 0.0)")


def _truth(null: str, value: str) -> _Nullable:
    return _Nullable(null, f"(ite {value} 1.0 0.0)", value)


def _apply(operator: str, operands: Iterable[str]) -> str:
    return f"({operator} {' '.join(operands)})"
