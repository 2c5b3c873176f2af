"""What travels upstream: some rows of an axiom, and what is held against them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.graph.axioms import Axiom, Filter
from dbt_bcp.graph.terms import Column, Term, all_of, conjuncts
from dbt_bcp.tracing.pins import Pin
from dbt_bcp.tracing.reading import columns_of


class Fault(Struct, frozen=True):
    """Which part of their lineage is to blame for some rows.

    violation: the `terms` are conditions that hold of each row, and should not.
    repeat: each row has the same `terms` as another of them.
    value: the `terms` go into something wrong. If they read no column, the whole row does.
    """

    kind: Literal["violation", "repeat", "value"] = "value"
    terms: tuple[Term, ...] = ()
    effect: str = ""  # what comes of it downstream, such as "has no match in customers"
    logic: Axiom | Column | None = None  # the operation or item that is as likely at fault
    weight: Term | None = None  # what each row adds to a sum
    spares_joined: bool = False  # blames a row, but not those that were joined to it
    is_counted: bool = False  # only the number of the rows matters
    lacks_match: bool = False  # the `terms` are a key that finds no partner

    @property
    def columns(self) -> tuple[Column, ...]:
        return columns_of(*self.terms)

    @property
    def is_lineage(self) -> bool:
        """Whether all the rows that made these are to blame."""
        return self.kind != "repeat" and not self.columns


class Suspects(Struct, frozen=True):
    """The rows of `axiom` on which each of `where` is TRUE. An earlier one may protect a later."""

    axiom: Axiom
    where: tuple[Term, ...] = ()
    fault: Fault = Fault()
    path: tuple[str, ...] = ()  # the models entered so far
    is_superset: bool = False
    is_sampled: bool = False

    @property
    def plan(self) -> Axiom:
        return Filter("#suspects", self.axiom, all_of(self.where))

    def at(self, axiom: Axiom, where: Iterable[Term] | None = None) -> Suspects:
        terms = self.where if where is None else conjuncts(all_of(where))
        return replace(self, axiom=axiom, where=terms)

    def among(self, *conditions: Term) -> Suspects:
        return self.at(self.axiom, (*self.where, *conditions))

    def pinned(self, pin: Pin, terms: Iterable[Term]) -> Suspects:
        """Those on which the terms have the pin's values.

        The pin must come from these rows, so that it implies any condition on its columns alone.
        """
        terms = tuple(terms)
        others = (term for term in self.where if not term.columns or not term.columns <= {*terms})
        found = self.at(self.axiom, (*pin.on(terms), *others))
        return replace(found, is_sampled=self.is_sampled or pin.is_sampled)

    def rewritten(self, axiom: Axiom, rewrite: Callable[[Term], Term]) -> Suspects:
        """The same rows, over the columns of another axiom."""
        fault = self.fault
        terms, weight = tuple(map(rewrite, fault.terms)), fault.weight and rewrite(fault.weight)
        moved = self.at(axiom, map(rewrite, self.where))
        return moved.blamed(replace(fault, terms=terms, weight=weight))

    def blamed(self, fault: Fault) -> Suspects:
        return replace(self, fault=fault)

    def loosely(self, is_superset: bool = True) -> Suspects:
        return replace(self, is_superset=self.is_superset or is_superset)
