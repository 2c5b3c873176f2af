"""Drops the conditions and facts that cannot help `implication.refute`, before z3 sees them.

Dropping too much can lose a proof, and never makes a false one.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Exists, Term, conjuncts, is_not_null, walk
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import Terms

_Signs = frozenset[tuple[str, bool]]  # a node, and True for EXISTS or False for NOT EXISTS

_remembered = lru_cache(maxsize=1 << 14)


def worth_asking(terms: Terms, facts: Sequence[Terms], dialect: Dialect) -> tuple[Terms, list[int]]:
    """The terms to keep, and the indexes of the facts to keep."""
    absent = {term.parts[0] for term in terms if is_null_test(term)}
    present = {part for term in terms for part in _present(term, dialect)}
    asserted = frozenset[tuple[str, bool]]().union(*map(_signs, terms))

    def may_apply(term: Term) -> bool:
        """A fact forbids rows that make all its terms TRUE, so it needs each to be possible."""
        if is_null_test(term):
            return term.parts[0] not in present
        return absent.isdisjoint(_present(term, dialect)) and _signs(term) <= asserted

    usable = [index for index, fact in enumerate(facts) if all(map(may_apply, fact))]
    if not asserted:
        return terms, usable
    denied = {(node, not sign) for node, sign in asserted}
    denied.update(sign for index in usable for term in facts[index] for sign in _signs(term))
    kept: list[Term] = []
    for term in terms:
        if _signs(term).isdisjoint(denied) and _is_only_a_join(term):
            kept += map(is_not_null, _present(term, dialect))
        else:
            kept.append(term)
    return tuple(dict.fromkeys(kept)), usable


def is_null_test(term: Term) -> bool:
    return isinstance(term, Call) and term.op == "IsNull"


@_remembered
def null_tests(term: Term) -> bool:
    return any(map(is_null_test, walk(term)))


@_remembered
def _present(term: Term, dialect: Dialect) -> Terms:
    """The columns that are not NULL where the term is TRUE."""
    if isinstance(term, Exists):
        parts = conjuncts(term.predicate)
        return tuple(dict.fromkeys(c for part in parts for c in _present(part, dialect)))
    return tuple(part for part in non_null_when_true(term, dialect) if part in term.columns)


@_remembered
def _signs(term: Term, sign: bool = True) -> _Signs:
    if not term.exists_count:
        return frozenset()
    if isinstance(term, Exists):
        return _signs(term.predicate, sign) | {(term.node, sign)}
    op = term.op if isinstance(term, Call) else ""
    signs = {"And": [sign], "Or": [sign], "Not": [not sign]}.get(op, [True, False])
    return frozenset().union(*(_signs(part, each) for part in term.parts for each in signs))


@_remembered
def _is_only_a_join(term: Term) -> bool:
    """Whether it is a [NOT] EXISTS that reads the outer row only through equalities."""
    test = term.parts[0] if isinstance(term, Call) and term.op == "Not" else term
    if not isinstance(test, Exists):
        return False
    atoms = [part for part in walk(test) if any(not leaf.parts for leaf in part.parts)]
    others = [atom for atom in atoms if not (isinstance(atom, Call) and atom.op == "EQ")]
    return len(others) < 2 and not any(atom.columns for atom in others)
