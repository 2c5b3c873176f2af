"""Builds the `Options` of a run from the caller's keywords, with defaults from `dbt_bcp.yml`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import Severity
from dbt_bcp.project.project import Project
from dbt_bcp.project.selection import select_tests
from dbt_bcp.propagation.results import Options, StopAt
from dbt_bcp.rules.origins import key_origins, origins

Selectors = str | Sequence[str]


def options_for(
    project: Project,
    selected: frozenset[str] | None,
    stop_at: StopAt | None = None,
    severity: Severity | None = None,
    only_new: bool | None = None,
    strict: bool | None = None,
    unique_keys: bool | None = None,
) -> Options:
    for name, value, kind in (("stop_at", stop_at, StopAt), ("severity", severity, Severity)):
        if value is not None and value not in get_args(kind):
            choices = " or ".join(map(repr, get_args(kind)))
            raise BcpError(f"{name} cannot be {value!r}. Pass {choices}.")
    defaults = project.config.propagate
    return Options(
        selected=selected,
        stop_at=stop_at or defaults.stop_at,
        severity=severity or defaults.severity or "error",
        only_new=defaults.only_new if only_new is None else only_new,
        strict=defaults.strict if strict is None else strict,
        unique_keys=defaults.unique_keys if unique_keys is None else unique_keys,
    )


def selection(
    project: Project, select: Selectors | None = None, exclude: Selectors | None = None
) -> frozenset[str] | None:
    """The selected origins' unique_ids; None for all. Selectors default to the config's."""
    defaults = project.config.propagate
    select = defaults.select if select is None else words(select)
    exclude = defaults.exclude if exclude is None else words(exclude)
    if not select and not exclude:
        return None
    everything = (*origins(project), *key_origins(project))
    # dbt's selectors know only tests. Other origins go by name, or by node.
    others = {o.unique_id: o for o in everything if o.unique_id not in project.tests}

    def matches(selectors: Sequence[str]) -> set[str]:
        wanted, found = set(words(selectors)), set[str]()
        for origin in others.values():
            if names := {origin.name, origin.unique_id}.intersection(words(selectors)):
                found.add(origin.unique_id)
                wanted -= names
        chosen = select_tests(project, sorted(wanted)) if wanted else frozenset()
        return found.union(chosen, (i for i, o in others.items() if chosen & {*o.subjects}))

    ids = {origin.unique_id for origin in everything}
    ids = (ids & matches(select) if select else ids) - matches(exclude)
    # Generated tests know their origins by name, so those with one name are selected together.
    names = {origin.name for origin in everything if origin.unique_id in ids}
    return frozenset(origin.unique_id for origin in everything if origin.name in names)


def as_flags(
    select: list[str],
    exclude: list[str],
    stop_at: StopAt | None,
    only_new: bool | None,
    strict: bool | None,
    unique_keys: bool | None = None,
) -> str | None:
    """The given options that change which rules run, as on the command line.

    >>> as_flags(["a", "b"], [], "staging", True, False)
    '--select a b --stop-at staging --only-new --no-strict'
    """
    lists = (("--select", select), ("--exclude", exclude), ("--stop-at", words(stop_at or ())))
    flags = [" ".join([flag, *values]) for flag, values in lists if values]
    for name, is_on in (("only-new", only_new), ("strict", strict), ("unique-keys", unique_keys)):
        if is_on is not None:
            flags.append(f"--{name}" if is_on else f"--no-{name}")
    return " ".join(flags) or None


def words(selectors: Selectors) -> list[str]:
    return (selectors if isinstance(selectors, str) else " ".join(selectors)).split()
