"""What a rule about a table's column names asks of the sources whose columns its stars pass on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.propagation.results import Stop
from dbt_bcp.propagation.schema_tests.listings import Listing, Rest
from dbt_bcp.propagation.schema_tests.models import stop
from dbt_bcp.rules.schema_rules import SchemaRule


class Asked(NamedTuple):
    """A rule of a source or a seed."""

    node: str
    rule: SchemaRule


class Broken(NamedTuple):
    """The rule fails, whatever the sources hold."""

    words: str  # what the table has or lacks


Verdict = list[Asked] | Broken | Stop
"""The rule holds exactly when all that is asked does; or it cannot hold; or that is not known."""


def of_names(rule: SchemaRule, listing: Listing, node: str) -> Verdict:
    if rule.demand == "has":
        return _has(rule, listing, node)
    if rule.demand == "lacks":
        return _lacks(rule, listing, node)
    if rule.demand in ("ordered", "position") and listing.unordered:
        return listing.unordered
    if listing.gap:
        return listing.gap
    if len(set(listing.names)) < len(listing.names):
        return stop(node, "unresolved_column", "two of its columns have one name")
    if not listing.rests:
        return [] if rule.is_met_by(listing.names) else Broken(_difference(rule, listing.names))
    if len(listing.rests) > 1:
        return _several_stars(node)
    (rest,) = listing.rests
    at = listing.entries.index(rest)
    left = _left_to(rule, listing.names[:at], listing.names[at:], rest)
    if isinstance(left, SchemaRule):
        return [Asked(rest.node, replace(left, ignoring=tuple(sorted(rest.ignoring))))]
    if left is None:
        return stop(node, "unresolved_column", "the column's position depends on a star before it")
    return [] if left else Broken("adds to a star, or leaves out of it, columns that do not fit")


def _has(rule: SchemaRule, listing: Listing, node: str) -> Verdict:
    missing = tuple(name for name in rule.columns if name not in listing.names)
    if missing and (doubt := listing.gap or _may_be_renamed(missing, listing, node)):
        return doubt
    asked: dict[str, tuple[str, ...]] = {}
    for name in missing:
        sources = {rest.node for rest in listing.rests if name not in rest.ignoring}
        if not sources:
            return Broken(f"has no column {name}")
        if len(sources) > 1:
            return _several_stars(node)
        source = sources.pop()
        asked[source] = (*asked.get(source, ()), name)
    return [Asked(source, SchemaRule("has", names)) for source, names in asked.items()]


def _lacks(rule: SchemaRule, listing: Listing, node: str) -> Verdict:
    if present := [name for name in rule.columns if name in listing.names]:
        return Broken(f"has the column {present[0]}")
    if doubt := listing.gap or _may_be_renamed(rule.columns, listing, node):
        return doubt
    return [
        Asked(rest.node, SchemaRule("lacks", names))
        for rest in dict.fromkeys(listing.rests)
        if (names := tuple(name for name in rule.columns if name not in rest.ignoring))
    ]


def _left_to(
    rule: SchemaRule, before: list[str], after: list[str], rest: Rest
) -> SchemaRule | bool | None:
    """The rule for the columns of a star that stands between these names, unless they decide it."""
    own, wanted = [*before, *after], list(rule.columns)
    match rule.demand:
        case "count":
            most = None if rule.most is None else rule.most - len(own)
            if most is None and rule.least <= len(own):
                return True
            least = max(rule.least - len(own), 0)
            return (most is None or most >= 0) and replace(rule, least=least, most=most)
        case "position" if rule.least <= len(before) or wanted[0] in before:
            return rule.is_met_by(before)
        case "position" if wanted[0] in after:
            return None
        case "position":
            others, fits = wanted, True
            rule = replace(rule, least=rule.least - len(before))
        case "only":
            others, fits = [name for name in wanted if name not in own], set(own) <= set(wanted)
        case _:
            others = wanted[len(before) : len(wanted) - len(after)]
            fits = [*before, *others, *after] == wanted and set(others).isdisjoint(own)
    return fits and rest.ignoring.isdisjoint(others) and replace(rule, columns=tuple(others))


def _may_be_renamed(names: Sequence[str], listing: Listing, node: str) -> Stop | None:
    """DuckDB calls a second `id` `id_1`."""
    for name in names:
        stem, _, number = name.rpartition("_")
        stars = sum(stem not in rest.ignoring for rest in listing.rests)
        if number.isdecimal() and listing.names.count(stem) + stars > 1:
            return stop(node, "unresolved_column", f"{name} may be the name of a second {stem}")
    return None


def _several_stars(node: str) -> Stop:
    return stop(node, "unresolved_column", "its columns come from the stars of several tables")


def _difference(rule: SchemaRule, names: list[str]) -> str:
    if rule.demand == "count":
        return f"has {len(names)} column{'s' if len(names) > 1 else ''}"
    if missing := [name for name in rule.columns if name not in names]:
        return f"has no column {missing[0]}"
    if rule.demand == "position":
        return f"has {rule.columns[0]} as column {names.index(rule.columns[0]) + 1}"
    extra = [name for name in names if name not in rule.columns]
    return f"also has the column {extra[0]}" if extra else "has its columns in another order"
