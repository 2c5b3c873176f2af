"""A rule says which rows must not exist.

At a relation's edge a rule reads columns owned by `ROW`; inside a model, those of its axioms.
Conjuncts are kept in the order in which the pipeline evaluates them, guard first, because an
earlier one may protect a later one (`code ~ '^[0-9]+$'` before `cast(code as int) < 0`).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Term, flat_conjuncts

Terms = tuple[Term, ...]


class RowRule(Struct, frozen=True, cache_hash=True):
    """Violated by a row on which every conjunct of `guard` and of `violation` is TRUE."""

    violation: tuple[Term, ...]
    guard: tuple[Term, ...] = ()

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.guard + self.violation

    def map(self, change: Callable[[Term], Term]) -> RowRule:
        return RowRule(_mapped(self.violation, change), _mapped(self.guard, change))


class KeyRule(Struct, frozen=True, cache_hash=True):
    """Violated by two rows that pass `guard` and agree on `key`.

    NULLs agree. A test that ignores them, as `unique` does, has `k is not null` in its guard. An
    empty key says that at most one row passes the guard.
    """

    key: tuple[Term, ...]
    guard: tuple[Term, ...] = ()

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.guard + self.key

    def map(self, change: Callable[[Term], Term]) -> KeyRule:
        return KeyRule(tuple(dict.fromkeys(map(change, self.key))), _mapped(self.guard, change))


Rule = RowRule | KeyRule

Strength = Literal["exact", "necessary", "sufficient", "neither"]
"""How an upstream rule relates to a downstream one.

necessary: if the upstream rule fails, so does the downstream one.
sufficient: if it passes, along with its siblings, so does the downstream one.
"""


def _mapped(terms: tuple[Term, ...], change: Callable[[Term], Term]) -> tuple[Term, ...]:
    return flat_conjuncts(map(change, terms))
