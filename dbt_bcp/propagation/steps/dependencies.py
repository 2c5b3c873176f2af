"""Functional dependencies, for keys that cover only some of what a GROUP BY or DISTINCT compares.

    select c.id, c.name, count(*) from orders o join customers c on ... group by 1, 2

has one row for each `id` if `id` determines `name`, and it does if it is unique in customers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, product

from dbt_bcp.graph.aggregates import is_same_in_partition
from dbt_bcp.graph.axioms import Axiom, Distinct, Filter, Join, Projection, Scan, Sort, Window
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import is_interchangeable, keeps_equality
from dbt_bcp.graph.terms import Term, all_of, columns_in_order, conjuncts, is_not_null
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, inlined
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.rule import KeyRule, Rule

_MOST_KEY_SETS = 4
Keys = tuple[Goal, ...]  # if all of these hold, so does the dependency


def determined(
    axiom: Axiom, rule: KeyRule, terms: Sequence[Term], note: str, loss: Reason, dialect: Dialect
) -> Iterator[Step]:
    """Steps that show that two rows which violate `rule` agree on `terms` as well."""
    rule = KeyRule((*rule.key, *fixed_by(rule.guard)), rule.guard)
    for keys in islice(_key_sets(axiom, rule, terms, dialect), _MOST_KEY_SETS):
        yield Step(tuple(Branch(goal, "proof", loss) for goal in keys), note=note)


def of_merged_rows(branch: Branch, rule: Rule, dialect: Dialect) -> Branch:
    """The branch of a row rule on the output of a DISTINCT or a GROUP BY.

    Of 1.0 and 1.00 they keep one, so the other's text may never arrive.
    """
    whole = all_of(rule.terms)
    # Text is left out, since a collation that merges two strings compares them alike too.
    typed = [column for column in whole.columns if family_of(column) not in (None, "text")]
    if keeps_equality(whole, typed, dialect):
        return branch
    loss = Reason("distinct", "it tells apart equal values, of which only one is kept")
    return branch.weakened("sufficient", loss)


def _key_sets(
    axiom: Axiom, rule: KeyRule, terms: Sequence[Term], dialect: Dialect
) -> Iterator[Keys]:
    """Alternative sets of keys, each enough for the rule's key to determine `terms`."""
    terms = [term for term in terms if not determines(rule.key, term, dialect)]
    if not terms:
        yield ()
        return
    rule = KeyRule(_statable(rule.key), _statable(rule.guard))
    if _statable(terms) == tuple(terms):
        yield from islice(_below(axiom, rule, terms, dialect), _MOST_KEY_SETS - 1)
    yield (Goal(axiom, rule),)


def _statable(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(term for term in terms if not term.unknown and not term.has_subquery)


def _below(axiom: Axiom, rule: KeyRule, terms: Sequence[Term], dialect: Dialect) -> Iterator[Keys]:
    inline = partial(inlined, axiom)
    if isinstance(axiom, Projection):
        yield from _key_sets(axiom.input, rule.map(inline), [*map(inline, terms)], dialect)
    elif isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
        yield from _key_sets(axiom.relation.root, rule.map(inline), [*map(inline, terms)], dialect)
    elif isinstance(axiom, (Filter, Sort, Distinct)):
        yield from _key_sets(axiom.input, rule, terms, dialect)
    elif isinstance(axiom, Window):
        yield from _below_window(axiom, rule, terms, dialect)
    elif isinstance(axiom, Join) and axiom.kind != "full" and not axiom.is_lateral:
        yield from _across(axiom, rule, terms, dialect) if _statable([axiom.on]) else ()


def _below_window(
    window: Window, rule: KeyRule, terms: Sequence[Term], dialect: Dialect
) -> Iterator[Keys]:
    """Rows that agree on `a` agree on `max(b) over (partition by a)`."""

    def below(some: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(term for term in some if not window.defines(term))

    needed = below(terms)
    if reading := [term for term in terms if window.defines(term)]:
        is_kept = all(keeps_equality(term, term.columns, dialect) for term in reading)
        if not (is_kept and is_same_in_partition(window, dialect)):
            return
        needed += (*window.partition, *below(columns_in_order(*reading)))
    yield from _key_sets(window.input, KeyRule(below(rule.key), below(rule.guard)), needed, dialect)


def _across(join: Join, rule: KeyRule, terms: Sequence[Term], dialect: Dialect) -> Iterator[Keys]:
    left, on = Side(join.left, join.right), conjuncts(join.on)
    right = left.swapped()
    if not all(keeps_equality(term, term.columns, dialect) for term in (*terms, *on)):
        return  # rows that agree on the columns may yet differ

    def joined_on(side: Side) -> list[tuple[Term, Term]]:
        return [(a, b) for a, b in side.equalities(on) if is_interchangeable(a, b)]

    def given(side: Side) -> KeyRule:
        pairs = joined_on(side) if join.kind == "inner" else []
        equal = [own for own, other in pairs if determines(rule.key, other, dialect)]
        guard = (*filter(side.only_own, rule.guard), *(is_not_null(own) for own, _ in pairs))
        return KeyRule((*filter(side.only_own, rule.key), *equal), guard)

    def needed(side: Side, found: Sequence[Term]) -> list[Term]:
        return [*filter(side.own.reads, columns_in_order(*found))]

    if join.kind != "left" or not needed(right, terms):
        each = [
            _key_sets(side.own, given(side), needed(side, terms), dialect) for side in (left, right)
        ]
        yield from (first + second for first, second in product(*map(list, each)))
    if needed(right, terms):
        # Equal left rows have the same partners, and those agree on what the ON compares.
        matched = tuple(own for own, _ in joined_on(right))
        partners = KeyRule(matched, tuple(map(is_not_null, matched)))
        each = [
            _key_sets(join.left, given(left), needed(left, [*terms, *on]), dialect),
            _key_sets(join.right, partners, needed(right, terms), dialect),
        ]
        yield from (first + second for first, second in product(*map(list, each)))
