"""The one YAML loader. Whatever is wrong with a text, it raises `yaml.YAMLError`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

_DEEPEST = 100
_MOST_VALUES = 100_000  # with aliases expanded, in a file of any size
_MOST_PER_CHARACTER = 5  # what a longer file may add to that


class RefusedError(yaml.MarkedYAMLError):
    """The text is YAML, but reading it would do harm."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]  # as dbt's
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
            kind = node.tag.rpartition(":")[2]  # as in `!!bool maybe`, or the date 2024-13-01
            problem = f"{str(node.value)[:40]!r} is no {kind}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


class _Extent(NamedTuple):
    values: int
    depth: int


def events_of(text: str) -> Iterator[Any]:
    return iter(yaml.parse(text, _Loader))


def documents_of(text: str, *, unique_keys: bool = False) -> list[Any]:
    """Each document as plain data."""
    _refuse_huge(text)
    loader, documents = _Loader(text), []
    while loader.check_node():
        document = loader.get_node()
        if unique_keys:
            _refuse_duplicate_keys(document)
        documents.append(loader.construct_document(document))
    return documents


def _refuse_huge(text: str) -> None:
    """A few lines of aliases can stand for gigabytes, and deep nesting overflows the C parser."""
    most = _MOST_VALUES + _MOST_PER_CHARACTER * len(text)
    anchors: dict[str | None, _Extent] = {}
    opened: list[tuple[str | None, int]] = []  # each collection's anchor, and the total before it
    depths, total = [0], 0  # of the deepest item so far, in the text and in each open collection
    for event in events_of(text):
        if isinstance(event, yaml.ScalarEvent):
            values = 1 + len(event.value) // 100
            total += values
            if event.anchor:
                anchors[event.anchor] = _Extent(values, 0)
        elif isinstance(event, yaml.AliasEvent):
            values, depth = anchors.get(event.anchor, (1, 0))
            total += values
            depths[-1] = max(depths[-1], depth)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = _Extent(most, 0)  # for an alias within itself
            opened.append((event.anchor, total))
            depths.append(0)
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), depth = opened.pop(), depths.pop() + 1
            anchors[anchor] = _Extent(total - start, depth)
            depths[-1] = max(depths[-1], depth)
        if total > most or len(opened) + depths[-1] > _DEEPEST:
            problem = "it is nested or repeated far more than can be read"
            raise RefusedError(problem=problem, problem_mark=event.start_mark)


def _refuse_duplicate_keys(node: yaml.Node) -> None:
    """YAML parsers keep the last of two equal keys, which would silently lose a setting."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_duplicate_keys(item)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (line := lines.get(key.value)) is not None:
                    problem = f"the key {key.value!r} is already set on line {line}"
                    raise RefusedError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
            _refuse_duplicate_keys(value)
