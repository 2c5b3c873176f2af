"""The work that one attempt may take, counted in steps, so that it is the same on every run.

Tests share what they work out. If shared work were free, a test would get further after its
neighbours than alone. So each remembered value keeps the list of those that it was made from, and
an attempt pays once for all that it uses, whether that is new or remembered.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
T = TypeVar("T")

MOST_STEPS = 500_000  # a step is one operator or operand of a rule, taken through one axiom
MOST_RULES_AT_ONE_PLACE = 96


class OverBudgetError(Exception):
    """An attempt has taken too many steps, or reached one place with too many rules."""


class Work:
    """What one value took: steps of its own, perhaps for a rule at a place, and other values."""

    __slots__ = ("place", "steps", "used")

    def __init__(self, steps: int = 0, place: Hashable = None) -> None:
        self.steps, self.place = steps, place
        self.used: list[Work] = []


class _Attempt:
    def __init__(self) -> None:
        self.current = Work()  # of the value that is being worked out
        self.paid: set[Work] = set()
        self.steps = 0
        self.rules_at: dict[Hashable, int] = {}

    def pay(self, work: Work) -> None:
        """Pay for the work and all that it used, but for what is paid for already."""
        self.paid.add(work)
        if work.place is not None:
            self.steps += work.steps
            rules = self.rules_at[work.place] = self.rules_at.get(work.place, 0) + 1
            if rules > MOST_RULES_AT_ONE_PLACE or self.steps > MOST_STEPS:
                raise OverBudgetError
        for used in work.used:
            if used not in self.paid:
                self.pay(used)


class Budget:
    """Knows which attempt is under way, and so pays for the work."""

    def __init__(self) -> None:
        self.payer = _Attempt()
        self.memos: list[Memo[Any, Any]] = []

    def forget(self) -> None:
        """Empty every memo. They are in cycles, which the garbage collector would find late."""
        self.payer = _Attempt()
        for memo in self.memos:
            memo.clear()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A full allowance. An attempt within another costs the outer one nothing."""
        outer, self.payer = self.payer, _Attempt()
        try:
            yield
        finally:
            self.payer = outer


class Memo(Generic[Key, T]):
    """A pure function that is worked out once for each key, and paid for by each attempt."""

    def __init__(
        self,
        budget: Budget,
        compute: Callable[[Key], T],
        own_work: Callable[[Key], Work] | None = None,
    ) -> None:
        self._budget, self._compute, self._own_work = budget, compute, own_work
        self._known: dict[Key, tuple[T, Work]] = {}
        budget.memos.append(self)

    def clear(self) -> None:
        self._known.clear()

    def __len__(self) -> int:
        return len(self._known)

    def get(self, key: Key) -> T:
        attempt = self._budget.payer
        user = attempt.current
        if known := self._known.get(key):
            value, work = known
            user.used.append(work)
            if work not in attempt.paid:
                attempt.pay(work)
            return value
        work = self._own_work(key) if self._own_work else Work()
        user.used.append(work)
        attempt.pay(work)
        attempt.current = work
        try:
            value = self._compute(key)
        finally:
            attempt.current = user
        self._known[key] = value, work
        return value
