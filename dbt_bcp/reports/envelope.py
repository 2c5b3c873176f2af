"""Every JSON report: its `version`, then its own keys. `docs/schemas/` has the schema of each."""

from __future__ import annotations

import json
from collections.abc import Mapping

import msgspec

VERSION = 1  # within a version, keys are added and never removed or changed


def json_report(keys: Mapping[str, object], *, indent: int | None = 2, utf8: bool = False) -> str:
    r"""The values may hold structs. `utf8` writes `é` as it is, rather than as `\u00e9`.

    >>> json_report({"pruned": 3}, indent=None)
    '{"version": 1, "pruned": 3}'
    """
    report = {"version": VERSION, **keys}
    if utf8:
        return msgspec.json.format(msgspec.json.encode(report), indent=indent or 0).decode()
    return json.dumps(msgspec.to_builtins(report), indent=indent)
