"""Policies written into `dbt_bcp.yml`, beside whatever is there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dbt_bcp.edits.yaml.edit import assignments, edited
from dbt_bcp.edits.yaml.style import Style
from dbt_bcp.edits.yaml.tree import YamlFile


def with_policies(content: bytes | None, name: str, policies: Mapping[str, Any]) -> bytes | None:
    """The config with each of these policies set, and all its other bytes as they were.

    >>> with_policies(b"policies: {on_add: block}  # ours\\n", "x.yml", {"on_drop": "prompt"})
    b'policies: {on_add: block, on_drop: prompt}  # ours\\n'
    """
    if not policies:
        return content
    file, wanted = YamlFile.parse(content or b"", name), {"policies": dict(policies)}
    if file.get((0,)) is not None:
        return edited(file, assignments(file, (0,), wanted)).content
    style = Style(newline="\r\n" if "\r\n" in file.text else "\n")  # it holds comments at most
    gap = style.newline if file.text and not file.text.endswith("\n") else ""
    text = file.text + gap + style.text(style.lines(wanted))
    return YamlFile.parse(file.bom + text.encode(), name).content
