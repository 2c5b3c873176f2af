"""Hooks: the SQL that dbt runs around a node's own, or around a whole run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import Struct

HOOK_KEYS = ("sql_header", "pre-hook", "post-hook", "pre_hook", "post_hook")

# What stands in a hook's SQL for `{{ this }}`, and for a value that is not known.
THIS = "__database__.__schema__.__this__"
UNKNOWN = "__unknown__"
# It follows the value of a var, which is trusted as the name of a table and as nothing else.
VAR_END = f"{UNKNOWN}var__"


class Hook(Struct, frozen=True):
    """One hook or `sql_header`. Its `sql` is unrendered."""

    key: str  # one of `HOOK_KEYS`, `on-run-start` or `on-run-end`
    sql: str


def hooks_in(config: Mapping[str, object]) -> Iterator[Hook]:
    for key in HOOK_KEYS:
        stated = config.get(key) or ()
        for hook in stated if isinstance(stated, (list, tuple)) else [stated]:
            if sql := hook.get("sql") if isinstance(hook, Mapping) else hook:
                yield Hook(key, str(sql))
