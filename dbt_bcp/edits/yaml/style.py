"""New YAML text, laid out as the file around it is."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml
from msgspec import Struct

from dbt_bcp.edits.yaml.tree import YamlFile, YamlNode

_PLAIN = re.compile(r"[A-Za-z_(][A-Za-z0-9_ .,()<>=!*/+'|-]*(?<! )")
_PLAIN_IN_FLOW = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_WIDTH = 60  # of a list of scalars on one line
_LINE = 120  # of a line with a `Compact` value


class Commented(Struct, frozen=True):
    """An item or a value with a comment on its first line. Flow style has no room for that."""

    value: Any
    comment: str


class OneLine(Struct, frozen=True):
    """A pair's value that is written in flow style."""

    value: Any


class Compact(Struct, frozen=True):
    """A pair's value in which each part goes on one line, if it fits and needs no quotes."""

    value: Any


class Folded(Struct, frozen=True):
    """A text that is written on several lines, and read with a space between them."""

    lines: tuple[str, ...]

    @property
    def value(self) -> str:
        return " ".join(self.lines)


_WRAPPERS = (Commented, OneLine, Compact, Folded)


def folded(lines: Sequence[str]) -> Folded | str:
    """Plain text where there is one line, or where YAML would not fold them as they are."""
    folds = len(lines) > 1 and all(line.isprintable() and line == line.strip() for line in lines)
    return Folded(tuple(lines)) if folds else " ".join(lines)


class Style(Struct, frozen=True):
    """A file's line ending and indentation, and block YAML written with them."""

    newline: str = "\n"
    indent: int = 2  # from a key to the keys below it
    dash: int = 2  # from a key to the dashes below it
    item: int = 2  # from a dash to its item

    def item_lines(self, value: Any, column: int) -> list[str]:
        if isinstance(value, Commented):
            first, *rest = self.item_lines(value.value, column)
            return [f"{first}  # {value.comment}", *rest]
        inner = column + self.item
        if isinstance(value, Folded):
            return ["-".rjust(column + 1).ljust(inner) + ">-", *_indented(value, inner)]
        first, *rest = [" " * inner + flow(value)] if _is_short(value) else self.lines(value, inner)
        return [first[:column] + "-" + first[column + 1 :], *rest]

    def pair_lines(self, key: str, value: Any, column: int) -> list[str]:
        if isinstance(value, Commented):
            first, *rest = self.pair_lines(key, value.value, column)
            return [f"{first}  # {value.comment}", *rest]
        start = f"{' ' * column}{scalar(key)}:"
        if isinstance(value, Folded):
            return [f"{start} >-", *_indented(value, column + self.indent)]
        if isinstance(value, OneLine) or _fits(value, _LINE - len(start) - 1):
            return [f"{start} {flow(value)}"]
        if isinstance(value, Compact):
            value = value.value
            if isinstance(value, Mapping):
                value = {
                    k: Compact(v) if isinstance(v, dict | list) else v for k, v in value.items()
                }
        if _is_short(value):
            return [f"{start} {flow(value) if _is_collection(value) else scalar(value)}"]
        return [start, *self.lines_below(value, column)]

    def lines_below(self, value: Any, key_column: int) -> list[str]:
        step = self.indent if isinstance(value, Mapping) else self.dash
        return self.lines(value, key_column + step)

    def lines(self, value: Any, column: int = 0) -> list[str]:
        if isinstance(value, Mapping):
            return [line for k, v in value.items() for line in self.pair_lines(k, v, column)]
        return [line for item in value for line in self.item_lines(item, column)]

    def text(self, lines: list[str]) -> str:
        return "".join(line + self.newline for line in lines)


def style_of(file: YamlFile) -> Style:
    """The line ending and the indents that the file uses most often."""
    seen: dict[str, Counter[int]] = {"indent": Counter(), "dash": Counter(), "item": Counter()}
    for root in file.roots:
        for name, width in _widths(root, file):
            seen[name][width] += 1
    usual = {name: widths.most_common(1)[0][0] for name, widths in seen.items() if widths}
    breaks = Counter(re.findall(r"\r\n|\n|\r", file.text)).most_common(1)
    indent = usual.get("indent", max(usual.get("dash", 2), 2))
    return Style(
        breaks[0][0] if breaks else "\n", indent, usual.get("dash", 2), usual.get("item", 2)
    )


def _widths(node: YamlNode, file: YamlFile) -> Iterator[tuple[str, int]]:
    if node.style:
        return
    for child in node.children:
        below = child.value
        if below.children and not below.style:
            width = file.column(below.children[0].start) - file.column(child.start)
            if child.key:
                yield "indent" if below.kind == "mapping" else "dash", width
            elif width > 1:
                yield "item", width
        yield from _widths(below, file)


def _indented(text: Folded, column: int) -> list[str]:
    return [" " * column + line for line in text.lines]


def _fits(value: Any, room: int) -> bool:
    text = flow(value) if isinstance(value, Compact) else ""
    return 0 < len(text) <= room and not {'"', "'"} & set(text)


def _is_collection(value: Any) -> bool:
    """Whether it may take more than one line."""
    return isinstance(value, (Mapping, list, tuple, Commented, Folded))


def _is_short(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return not any(map(_is_collection, value)) and (len(value) < 2 or len(flow(value)) < _WIDTH)
    return not (value and _is_collection(value))


def plain_data(value: Any) -> Any:
    """A copy that shares nothing, as loading its YAML would give it."""
    if isinstance(value, _WRAPPERS):
        return plain_data(value.value)
    if isinstance(value, Mapping):
        return {key: plain_data(item) for key, item in value.items()}
    return [plain_data(item) for item in value] if isinstance(value, (list, tuple)) else value


def flow(value: Any) -> str:
    """On one line, as `{a: [1, 2]}`."""
    if isinstance(value, _WRAPPERS):
        return flow(value.value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(flow, value)) + "]"
    return scalar(value, in_flow=True)


def scalar(value: Any, in_flow: bool = False, quote: str = "") -> str:
    """On one line, with the fewest quotes, or with `quote` if that can hold it.

    >>> print(*map(scalar, ["paid", "no", "007", "a: b", '"Id"', 7]))
    paid "no" "007" "a: b" '"Id"' 7
    """
    if not isinstance(value, str):
        return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
    is_word = value.lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    is_plain = (_PLAIN_IN_FLOW if in_flow else _PLAIN).fullmatch(value) or value == "+tags"
    if not quote and not is_word and is_plain:
        return value
    needs_escapes = '"' in value or "\\" in value
    if value.isprintable() and (quote == "'" or (not quote and needs_escapes and "'" not in value)):
        return "'" + value.replace("'", "''") + "'"
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
