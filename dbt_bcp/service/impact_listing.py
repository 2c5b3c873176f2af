"""Which of a simulation's impacts a request asks for, and in what order."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import Depends, Query
from msgspec import Struct

from dbt_bcp.evolution.results import Effect, Impact
from dbt_bcp.reports.impact.rows import severity
from dbt_bcp.reports.text import location

Order = Literal["upstream", "worst"]
ShownEffect = Literal["silent", Effect]


def shown_effect(impact: Impact) -> ShownEffect:
    """As in the command's headline, `silent` is only what is certain to go NULL or empty."""
    return "silent" if impact.is_silent and impact.effect != "possible" else impact.effect


class ImpactListing(Struct, frozen=True):
    """A filter, in which None admits all, and an order."""

    node: str | None
    effect: ShownEffect | None
    resource_type: str | None
    words: list[str]
    order: Order

    def of(self, impacts: Iterable[Impact]) -> list[Impact]:
        kept = [impact for impact in impacts if self._admits(impact)]
        return sorted(kept, key=severity) if self.order == "worst" else kept

    def _admits(self, impact: Impact) -> bool:
        return (
            self.node in (None, impact.unique_id)
            and self.effect in (None, shown_effect(impact))
            and self.resource_type in (None, impact.resource_type)
            and all(word in _text(impact) for word in self.words)
        )


async def _listing(
    node: str | None = None,
    effect: ShownEffect | None = None,
    resource_type: str | None = None,
    q: Annotated[str, Query(max_length=500)] = "",
    order: Order = "upstream",
) -> ImpactListing:
    return ImpactListing(node, effect, resource_type, q.casefold().split(), order)


Listing = Annotated[ImpactListing, Depends(_listing)]


def _text(impact: Impact) -> str:
    """What its row on the page says."""
    place = (impact.column, impact.clause, location(impact.file, impact.line))
    silence = "may go NULL" if impact.effect == "possible" else "goes NULL"
    effect = silence if impact.is_silent else impact.effect
    parts = (
        impact.name,
        impact.resource_type,
        *place,
        *impact.owners,
        effect,
        impact.reason,
        impact.status,
    )
    return " ".join(filter(None, parts)).casefold()
