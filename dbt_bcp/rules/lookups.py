"""A constant that a lookup table lacks is that table's fault, and not each row's that refers to it.

    select id, 32827 as type_id from visits        tested with `relationships` to concept.id

As a rule on `visits` this fails once for each visit. As a `LookupRule` it fails once, on `concept`.
"""

from __future__ import annotations

from dbt_bcp.graph.terms import (
    ROW,
    Bound,
    Call,
    Exists,
    Term,
    all_of,
    conjuncts,
    exists,
    opened,
    walk,
)
from dbt_bcp.graph.type_inference import results_of
from dbt_bcp.rules.rule import RowRule


class LookupRule(RowRule, frozen=True, cache_hash=True):
    """Violated if another node has a row that needs a constant which this table lacks.

    Unlike any other row rule, it can be violated while the table is empty.
    """

    @property
    def needed_by(self) -> str:
        return self._search.node

    @property
    def on_rows(self) -> RowRule:
        """The rule that it was made from, on the rows of `needed_by`."""
        *guard, missing = conjuncts(opened(self._search, ROW))
        return RowRule((missing,), tuple(guard))

    @property
    def wanted(self) -> Exists:
        """The row that this table must have."""
        found = self.on_rows.violation[0].parts[0]
        assert isinstance(found, Exists)
        return found

    @property
    def values(self) -> tuple[Term, ...]:
        """What that row is looked up by."""
        return tuple(filter(None, map(_value_in, conjuncts(self.wanted.predicate))))

    @property
    def _search(self) -> Exists:
        (found,) = self.violation
        assert isinstance(found, Exists)
        return found


def as_lookup_rule(node: str, rule: RowRule) -> LookupRule | None:
    """The same rule for the table that it searches, if it searches only for constants."""
    match rule.violation:
        case (*_, Call("Not", (Exists(_, predicate, 1),))):
            terms = conjuncts(predicate)
            is_constant = all(_value_in(term) or not term.columns for term in terms)
            if is_constant and any(map(_value_in, terms)) and not all_of(rule.terms).reads_a_run:
                return LookupRule((exists(node, all_of(rule.terms), ROW),))
    return None


def _value_in(term: Term) -> Term | None:
    """The 1 of `c.id = 1`."""
    match term:
        case Call("EQ", (Bound(), value) | (value, Bound())) if _is_spelled_out(value):
            return value
    return None


def _is_spelled_out(term: Term) -> bool:
    """Whether it is a constant, or a CASE that chooses between constants."""
    if any(isinstance(part, (Bound, Exists)) for part in walk(term)):
        return False
    if isinstance(term, Call) and term.op in ("Case", "Cast"):
        return all(map(_is_spelled_out, results_of(term)))
    return not term.columns
