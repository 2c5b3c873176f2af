"""SQL predicates restated over numbers and NULL, so that every real row gives a solution.

Booleans become 0 and 1, dates become days, and strings become constants of unknown value.
Whatever is not modelled exactly becomes a fresh column, tied to the others by a few laws.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from itertools import combinations

from msgspec import Struct
from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import keeps_equality
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.signatures import FAMILIES, MODIFIERS, type_name
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Term,
    Variable,
    all_of,
    any_of,
    call,
    is_not_null,
    is_null,
    number,
    substitute,
    walk,
)
from dbt_bcp.graph.type_inference import family_of, is_quoted, type_of
from dbt_bcp.graph.types import BOOLEAN, SqlType
from dbt_bcp.rules.nulls import is_strict, nulls_of
from dbt_bcp.rules.solver import quantifiers, values
from dbt_bcp.rules.solver.quantifiers import implication, is_true
from dbt_bcp.rules.solver.values import number_in

_FRESH = "\0fresh"
_ZERO = number(0)
_DAY = 86_400
_MOST_PEERS = 12  # laws relate pairs, so their number is quadratic

_DOMAINS = {"integer": "number", "decimal": "number", "float": "number", "timestamp": "date"}


class Problem(Struct, frozen=True):
    """The question whether all of `conditions` and `facts` can be TRUE at once."""

    conditions: tuple[Term, ...]
    facts: tuple[Term, ...]
    constants: tuple[Column, ...]  # never NULL
    distinct: tuple[tuple[Column, ...], ...]  # groups of string constants that all differ


def encode(terms: Sequence[Term], facts: Sequence[Sequence[Term]], dialect: Dialect) -> Problem:
    encoder = _Encoder(dialect)
    conditions = [encoder.value(term) for term in terms]
    obeyed = [call("Not", is_true(encoder.value(all_of(fact)))) for fact in facts]
    encoder.relate_quantifiers()
    encoder.relate_calls()
    return Problem(
        (*conditions, *encoder.laws), tuple(obeyed), tuple(encoder.constants), encoder.distinct()
    )


class _Encoder:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.laws: list[Term] = []
        self.constants: dict[Column, None] = {}
        self._fresh: dict[Hashable, Column] = {}
        self._encoded: dict[Term, Term] = {}
        self._strings: defaultdict[str, dict[str, Column]] = defaultdict(dict)
        self._quantifiers: list[Exists] = []
        self._calls: list[Call] = []

    def value(self, term: Term, family: str | None = "text") -> Term:
        """`family` is that of the type to which a string constant is coerced here."""
        if isinstance(term, Column):
            return term
        if isinstance(term, Variable):
            return self._constant((term, is_quoted(term) and family))
        if isinstance(term, IfIncremental):
            is_incremental = call("EQ", self._constant((IfIncremental, term.node)), _ZERO)
            return call("Case", is_incremental, *map(self.value, term.parts))
        if isinstance(term, Literal) and term.kind == "string":
            return self._string(term.text, family)
        if isinstance(term, Literal) and (term.kind != "number" or number_in(term) is not None):
            return term
        if term not in self._encoded:
            exact = self._exact(term) if isinstance(term, Call) else None
            self._encoded[term] = self._opaque(term) if exact is None else exact
        return self._encoded[term]

    def relate_quantifiers(self) -> None:
        """Add the laws that follow from each EXISTS. Each round opens one level of nesting."""
        while tests := self._quantifiers[:_MOST_PEERS]:
            self._quantifiers = []
            laws = quantifiers.laws(tests, f"\0witness {len(self._fresh)} ")
            self.laws += [self.value(law) for law in laws]

    def relate_calls(self) -> None:
        """Add the laws that `f(a)` equals `f(b)` wherever `a` equals `b`."""
        by_expression: defaultdict[Term, list[tuple[Call, list[Column]]]] = defaultdict(list)
        for term in filter(self._is_function_of_columns, self._calls):
            expression = substitute(term, lambda column: Column("", "", column.type))
            by_expression[expression].append(
                (term, [part for part in walk(term) if isinstance(part, Column)])
            )
        for peers in by_expression.values():
            for (f, xs), (g, ys) in combinations(peers[:_MOST_PEERS], 2):
                equal = all_of(call("NullSafeEQ", x, y) for x, y in zip(xs, ys, strict=True))
                same = call("NullSafeEQ", self._fresh[f], self._fresh[g])
                self.laws.append(implication(equal, same))

    def distinct(self) -> tuple[tuple[Column, ...], ...]:
        if self.dialect.loose_collation and not self.dialect.only_ignores_blanks:
            return ()
        words = tuple(self._strings["word"].values())
        kinds = [tuple(group.values()) for kind, group in self._strings.items() if kind != "word"]
        return tuple(group for kind in kinds or [()] if len(group := words + kind) > 1)

    def _column(self, key: Hashable, kind: SqlType | None = None) -> Column:
        return self._fresh.setdefault(key, Column(_FRESH, str(len(self._fresh)), kind))

    def _constant(self, key: Hashable) -> Column:
        self.constants[column := self._column(key)] = None
        return column

    def _string(self, text: str, family: str | None) -> Term:
        if not text and self.dialect.empty_string_is_null:
            return NULL
        # ISO dates are in the same order whether the other side is text or a date.
        is_time = family in (None, "date", "timestamp")
        if is_time and (moment := values.moment_in(text, with_time=family == "timestamp")):
            return _days(moment)
        kind, meaning = values.coercion_of(text)
        if kind == "integer" and family in ("integer", "decimal", "float"):
            return number(text)
        if kind == "word":
            meaning = meaning.casefold() if family == "other" else meaning  # it may be citext
            family = None
        elif family == "text":
            kind, meaning = "text", text.rstrip()
        else:
            kind = f"{family} {kind}"
        column = self._constant((text, family))
        self._strings[kind].setdefault(meaning, column)
        return column

    def _alike(self, terms: Sequence[Term]) -> list[Term] | None:
        """Encode operands that SQL casts to one type; None if that cast may change them."""
        parts = (part for term in terms if isinstance(term, Call) for part in walk(term))
        if any(isinstance(part, Call) and part.op in MODIFIERS for part in parts):
            return None
        families = {family_of(term) for term in terms if term != NULL and not is_quoted(term)}
        if len({_DOMAINS.get(family, family) for family in families if family}) > 1:
            return None
        if "variant" in families or any(map(self._may_hide_null, terms)):
            return None
        family = "text" if not families else families.pop() if len(families) == 1 else None
        return [self.value(term, family) for term in terms]

    def _may_hide_null(self, term: Term) -> bool:
        """Whether it is like an array with a NULL in it, which some engines cannot compare."""
        is_plain = type_name(term) in (None, *FAMILIES["value"])
        return not is_plain and not is_strict(call("EQ", term, term), self.dialect)

    def _exact(self, term: Call) -> Term | None:
        op, args = term.op, term.args
        if op in ("And", "Or", "Not", "IsNull"):
            return call(op, *map(self.value, args))
        if op in COMPARISONS or op in ("NullSafeEQ", "In", "Coalesce", "Nullif"):
            return None if term.form else self._comparison(term)
        if op == "Case":
            if (results := self._alike((*args[1::2], args[-1]))) is None:
                return None
            branches = zip(map(self.value, args[:-1:2]), results[:-1], strict=True)
            return call(op, *(part for branch in branches for part in branch), results[-1])
        if moment := values.cast_moment(term):
            return _days(moment)
        if op == "Cast" and (args[0] == NULL or values.cast_keeps_value(term)):
            return self.value(args[0])
        if all(_may_be_number(arg) for arg in args):
            return self._arithmetic(term)
        return None

    def _comparison(self, term: Call) -> Term | None:
        operands = self._alike(self._as_times(term))
        if operands is None:
            return None
        if term.op == "NullSafeEQ" and {TRUE, FALSE} & set(operands):
            # IS TRUE reads a value of any type as a boolean.
            operands = [call("Not", call("Not", operand)) for operand in operands]
        return call(term.op, *operands)

    def _as_times(self, term: Call) -> Sequence[Term]:
        """A column that meets a time may be text. '2024-01-02 00:00' is then above '2024-01-02'."""
        is_equality = term.op in ("EQ", "NEQ", "NullSafeEQ", "In")
        if self.dialect.strict_types and not (self.dialect.equality_casts and is_equality):
            return term.args
        time = next((kind for kind in map(type_of, term.args) if kind and kind.is_time), None)
        return [
            cast(arg, time) if time and isinstance(arg, Column) and not arg.type else arg
            for arg in term.args
        ]

    def _arithmetic(self, term: Call) -> Term | None:
        op, args = term.op, term.args
        if op in ("Greatest", "Least") and len(args) <= 4:
            return self._extreme(term)
        if not is_strict(term, self.dialect):
            return None
        has_constant = any(number_in(arg) is not None for arg in args)
        if op == "Add" and self.dialect.loose_collation and not any(map(type_of, args)):
            return None  # T-SQL joins strings with `+`
        if op in ("Add", "Sub", "Neg", "Abs") or (op == "Mul" and has_constant):
            return call(op, *map(self.value, args))
        if op not in ("Div", "IntDiv") or not (divisor := number_in(args[1])):
            return None
        ratio, mode = call("Ratio", *map(self.value, args)), values.truncates(term)
        if mode == "always":
            return call("Whole", ratio)
        digits = values.quotient_digits(term, self.dialect)
        if digits is not None and abs(divisor) > 10**digits:
            return None  # a small quotient is rounded to 0
        if mode == "never":
            return ratio
        return call("Case", self._column(("truncates", term), BOOLEAN), call("Whole", ratio), ratio)

    def _extreme(self, term: Call) -> Term | None:
        operands, nulls = self._alike(term.args), nulls_of(term, self.dialect)
        if operands is None or nulls not in ("any", "all"):
            return None
        best, *others = operands
        beats = "GTE" if term.op == "Greatest" else "LTE"
        for other in others:
            fallback = call("Coalesce", best, other) if nulls == "all" else NULL
            best = call(
                "Case", call(beats, best, other), best, call(beats, other, best), other, fallback
            )
        return best

    def _opaque(self, term: Term) -> Column:
        column = self._column(term, type_of(term))
        if nulls_of(term, self.dialect) == "never":
            self.laws.append(is_not_null(column))
        if isinstance(term, Exists):
            self._quantifiers.append(term)
        if isinstance(term, Call) and term.args:
            self._calls.append(term)
            self.laws += self._call_laws(term, column)
        return column

    def _call_laws(self, term: Call, result: Column) -> list[Term]:
        op, nulls = term.op, nulls_of(term, self.dialect)
        if nulls in ("unknown", "never"):
            return []
        args = [self.value(arg) for arg in (term.args[:1] if nulls == "first" else term.args)]
        cause = (all_of if nulls == "all" else any_of)(map(is_null, args))
        laws = [implication(cause, is_null(result))]
        if nulls != "some":
            laws.append(implication(is_null(result), cause))
        if op in ("Mul", "Div") and all(map(_may_be_number, term.args)):
            usable = call("GTE" if op == "Mul" else "GT", args[1], _ZERO)
            both = all_of([call("GTE", args[0], _ZERO), usable])
            laws.append(implication(both, _is_not_negative(result)))
        if op == "Length":
            laws.append(_is_not_negative(result))
        return laws

    def _is_function_of_columns(self, term: Call) -> bool:
        if term.unknown or term.has_subquery:
            return False
        if not keeps_equality(term, term.columns, self.dialect):
            return False
        classes = (getattr(exp, part.op, object) for part in walk(term) if isinstance(part, Call))
        return not any(issubclass(cls, exp.AggFunc | exp.Window) for cls in classes)


def _may_be_number(term: Term) -> bool:
    return family_of(term) in (None, "integer", "decimal", "float")


def _is_not_negative(term: Term) -> Term:
    return call("Not", is_true(call("LT", term, _ZERO)))


def _days(moment: datetime) -> Term:
    """In days, since a column of unknown type to which 1 is added may be a date."""
    seconds = (moment - datetime.min) // timedelta(seconds=1)
    days, remainder = divmod(seconds, _DAY)
    return call("Ratio", number(seconds), number(_DAY)) if remainder else number(days)
