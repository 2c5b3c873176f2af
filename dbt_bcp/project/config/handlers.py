"""The `handlers` section of `dbt_bcp.yml`: what `check` does when a table violates a rule."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from dbt_bcp.project.suggestions import did_you_mean

HANDLERS = ("default", "abort", "warn", "record", "quarantine")
LARGEST_SAMPLE = 1000


class Handling(Struct, frozen=True, kw_only=True):
    """The handlers of one entry or one `meta`. None defers to the next nearest; masks add up."""

    on_violation: tuple[str, ...] | None = None  # from HANDLERS, or `module:function`
    sample: int | None = None  # the most rows to fetch for one rule
    mask: tuple[str, ...] = ()  # column names, with wildcards

    def __post_init__(self) -> None:
        for handler in self.on_violation or ():
            if handler not in HANDLERS and not is_callable(handler):
                hint = did_you_mean(handler, HANDLERS)
                choices = f" The handlers are {', '.join(HANDLERS)} and `module:function`."
                raise ValueError(f"unknown handler {handler!r}.{hint or choices}")
        if not 0 <= (self.sample or 0) <= LARGEST_SAMPLE:
            raise ValueError(
                f"a sample has 0 to {LARGEST_SAMPLE} rows. To keep them all, use `quarantine`."
            )


class HandlerConfig(Handling, frozen=True, kw_only=True):
    """The whole section. The keys that it inherits from `Handling` apply to the whole project."""

    quarantine_schema: str | None = None  # by default, the target's with `_quarantine`
    folders: Mapping[str, Handling] = {}
    sources: Mapping[str, Handling] = {}  # by `source` or `source.table`
    models: Mapping[str, Handling] = {}  # seeds and snapshots too; by `name` or `name.v2`


def is_callable(handler: str) -> bool:
    """Whether a handler names a Python function.

    >>> is_callable("alerts.pager:notify"), is_callable("abort")
    (True, False)
    """
    module, _, function = handler.partition(":")
    return all(name.isidentifier() for name in (*module.split("."), *function.split(".")))
