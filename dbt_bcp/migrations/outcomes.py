"""What a change to a table comes to for a source: an event, a doubt or a note."""

from __future__ import annotations

from collections.abc import Iterable

from dbt_bcp.evolution.events import Event
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.nodes import DataTest, Node

Outcome = Event | Unanalysed | str

DUMP_WOULD_TELL = Phrase("--schema-before would tell", page="the schema before it would tell")


def doubt(node: Node, reason: str) -> Unanalysed:
    return Unanalysed(node.unique_id, node.label, reason)


def some(tests: Iterable[DataTest]) -> str:
    first, *others = sorted({test.name for test in tests})
    return f"{first} and {len(others)} more" if others else first
