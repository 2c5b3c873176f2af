"""Whether predicates can hold together, and whether one rule makes another redundant.

Only a proof gives a positive answer. Most questions have a plain "no", so the cheap ways of
finding that out come before z3.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache

from dbt_bcp.graph.dialects import STANDARD, Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Subquery,
    Term,
    Unknown,
    Variable,
    all_of,
    call,
    conjuncts,
    is_not_null,
    substitute,
    walk,
)
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Terms
from dbt_bcp.rules.solver import smt
from dbt_bcp.rules.solver.encoding import Problem, encode
from dbt_bcp.rules.solver.evaluation import Value
from dbt_bcp.rules.solver.quantifiers import is_true
from dbt_bcp.rules.solver.relevance import is_null_test, null_tests, worth_asking
from dbt_bcp.rules.solver.search import Assignment, numbers_around, search
from dbt_bcp.rules.solver.values import Number, number_in

_MEMORY = 1 << 14
_EFFORT, _EFFORT_BEFORE_Z3 = 80, 300  # the search is worth more while it may save z3's import


def refute(
    terms: Sequence[Term], facts: Sequence[Terms], dialect: Dialect
) -> frozenset[int] | None:
    """Show that no row makes all `terms` TRUE, given that none makes all of any one fact TRUE.

    Returns the indexes of the facts that it took, none of them superfluous. None means that there
    is such a row, or may be.
    """
    terms, usable = worth_asking(conjuncts(all_of(terms)), facts, dialect)
    found = _refute(terms, tuple(facts[index] for index in usable), dialect)
    return found and frozenset(usable[index] for index in found)


@lru_cache(maxsize=_MEMORY)
def implies(stronger: Rule, weaker: Rule, dialect: Dialect) -> bool:
    """Whether `weaker` holds on every table on which `stronger` does."""
    if stronger == weaker:
        return True
    rows = weaker.terms if isinstance(weaker, RowRule) else weaker.guard
    if isinstance(stronger, RowRule):
        return refute(rows, [stronger.terms], dialect) is not None
    if refute(rows, [], dialect) is not None:
        return True
    return (
        isinstance(weaker, KeyRule)
        and all(_determines(weaker, part, dialect) for part in stronger.key)
        and refute([*rows, call("Not", is_true(all_of(stronger.guard)))], [], dialect) is not None
    )


def _determines(rule: KeyRule, term: Term, dialect: Dialect) -> bool:
    """Whether two rows that violate the rule agree on `term` too."""
    if term in rule.key:
        return True
    if term.unknown or term.has_subquery:
        return False

    def twin(part: Term) -> Term:
        return substitute(part, lambda c: Column(f"\0twin {c.owner}", c.name, c.type))

    # What is not understood may differ between the rows, though it reads no column.
    guard, key = (
        [part for part in parts if not part.unknown and not part.has_subquery]
        for parts in (rule.guard, rule.key)
    )
    agree = [call("NullSafeEQ", part, twin(part)) for part in key]
    differ = call("Not", call("NullSafeEQ", term, twin(term)))
    return refute([differ, *guard, *map(twin, guard), *agree], [], dialect) is not None


@lru_cache(maxsize=_MEMORY)
def _refute(terms: Terms, facts: tuple[Terms, ...], dialect: Dialect) -> frozenset[int] | None:
    if any(_is_contradictory(group, dialect) for group, _ in _groups(terms, ())):
        return frozenset()
    if not facts:
        return None
    evident = _evident(terms)
    for index, fact in enumerate(facts):
        if evident.issuperset(fact):
            return frozenset({index})
    for group, indexes in _groups(terms, facts):
        if indexes and (core := _core(group, tuple(facts[i] for i in indexes), dialect)):
            return frozenset(indexes[i] for i in core)
    return None


def _groups(terms: Terms, facts: Sequence[Terms]) -> Iterator[tuple[Terms, list[int]]]:
    """Independent questions: some terms each, with the facts that bear on them."""
    symbols = [*map(_symbols, terms), *map(_symbols_of_all, facts)]
    left = list(range(len(symbols)))
    while left and left[0] < len(terms):
        members = [left.pop(0)]
        reach = set(symbols[members[0]])
        while linked := [index for index in left if not reach.isdisjoint(symbols[index])]:
            members += linked
            reach.update(*(symbols[index] for index in linked))
            left = [index for index in left if index not in linked]
        members.sort()
        yield (
            tuple(terms[index] for index in members if index < len(terms)),
            [index - len(terms) for index in members if index >= len(terms)],
        )


@lru_cache(maxsize=_MEMORY)
def _symbols(term: Term) -> frozenset[Hashable]:
    """Its columns, variables and searched nodes. Terms that share none are independent."""
    if isinstance(term, Literal):
        return frozenset()
    if not term.parts or isinstance(term, Unknown | Subquery):
        return frozenset({term})
    inner = _symbols_of_all(term.parts)
    if isinstance(term, Exists | IfIncremental):
        return inner | {term.node}
    return inner or frozenset({term})


@lru_cache(maxsize=_MEMORY)
def _symbols_of_all(terms: Terms) -> frozenset[Hashable]:
    return frozenset().union(*map(_symbols, terms))


def _evident(terms: Terms) -> set[Term]:
    """The terms, and the `x is not null` that each plain comparison of x implies."""
    found = {TRUE, *terms}
    for term in terms:
        if isinstance(term, Call) and term.op in COMPARISONS and all(map(_is_leaf, term.args)):
            found.update(map(is_not_null, term.args))
    return found


def _is_leaf(term: Term) -> bool:
    return isinstance(term, Column | Literal | Variable)


def _tests_one_column(term: Term) -> bool:
    """Whether it is like `x is null`, `x > 1` or `x not in ('a', 'b')`, which some row passes."""
    if isinstance(term, Call) and term.op == "Not":
        return _tests_one_column(term.args[0])
    if not isinstance(term, Call) or term.op not in ("IsNull", "In", *COMPARISONS):
        return isinstance(term, Column)
    subject, *constants = term.args
    is_plain = isinstance(subject, Column) and family_of(subject) != "boolean"
    kinds = {part.kind if isinstance(part, Literal) else None for part in constants}
    return is_plain and kinds <= {"number", "string"}


def _is_lone_test(tests: Terms) -> bool:
    """Whether there is just one test of the column, apart from `is not null`."""
    values = [test for test in tests if not null_tests(test)]
    return len(tests) == 1 or (len(values) == 1 and not any(map(is_null_test, tests)))


@lru_cache(maxsize=_MEMORY)
def _is_contradictory(terms: Terms, dialect: Dialect) -> bool:
    if all(map(_tests_one_column, terms)) and _is_lone_test(terms):
        return False
    evident = _evident(terms)
    if any(term in (FALSE, NULL) or call("Not", term) in evident for term in terms):
        return True
    return _core(_numbered(terms), (), dialect) is not None


def _numbered(terms: Terms) -> Terms:
    """With numbers for names, since each model that passes a column on gives it another owner."""
    if any(term.has_subquery for term in terms):
        return terms  # its plan reads columns too
    numbers: dict[Column, Term] = {}

    def numbered(column: Column) -> Term:
        if column not in numbers:
            numbers[column] = Column("\0numbered", str(len(numbers)), column.type)
        return numbers[column]

    return tuple([substitute(term, numbered) for term in terms])


@lru_cache(maxsize=_MEMORY)
def _core(terms: Terms, facts: tuple[Terms, ...], dialect: Dialect) -> frozenset[int] | None:
    problem = encode(terms, facts, dialect)
    return None if _has_plain_solution(problem) else smt.unsatisfiable_core(problem)


def _has_plain_solution(problem: Problem) -> bool:
    constants = {column: 1000 + 10 * index for index, column in enumerate(problem.constants)}
    conditions = [part for term in problem.conditions + problem.facts for part in _clauses(term)]
    effort = _EFFORT if "z3" in sys.modules else _EFFORT_BEFORE_Z3
    return search(conditions, _candidates, constants, effort, STANDARD) is not None


def _clauses(condition: Term) -> list[Term]:
    """`p or (a and b)` as `p or a` and `p or b`, so that a try evaluates only what reads it."""
    match condition:
        case Call("And", args):
            return [part for arg in args for part in _clauses(arg)]
        case Call("Or", (premise, Call("And") as conclusion)):
            return [call("Or", premise, part) for part in _clauses(conclusion)]
    return [condition]


def _candidates(column: Column, readers: Sequence[Term], row: Assignment) -> Iterable[Value]:
    family = family_of(column)
    if family == "boolean":
        return (True, False, None)
    landmarks: list[Number] = []
    for leaf in (leaf for reader in readers for leaf in _leaves(reader)):
        value = row.get(leaf) if isinstance(leaf, Column) else number_in(leaf)
        if value is not None:
            landmarks.append(value)
    numbers = dict.fromkeys(numbers_around([*landmarks, 0]))
    usable = [value for value in numbers if family != "integer" or value.denominator == 1]
    # Beyond the landmarks, for a column that is scaled before it is compared.
    return [usable[0], None, *usable[1:], 10**12, -(10**12)]


@lru_cache(maxsize=_MEMORY)
def _leaves(term: Term) -> Terms:
    return tuple(dict.fromkeys(filter(_is_leaf, walk(term))))
