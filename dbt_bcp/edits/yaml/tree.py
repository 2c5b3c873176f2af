"""A YAML file's data, and where in its text each part stands."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import yaml
from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.merge_conflicts import sides_of
from dbt_bcp.project.yaml_loading import documents_of, events_of

KeyPath = tuple[str | int, ...]
"""The index of a document, then keys and indexes."""

_BLANK = re.compile(r"(?:\s|#[^\r\n]*)*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r|\Z)")


class YamlNode(Struct, frozen=True):
    """One node. Unlike in PyYAML's composed tree, an alias is a node in its own place."""

    kind: Literal["scalar", "alias", "sequence", "mapping"]
    start: int
    end: int  # after its last character, before any comment
    anchor: str | None = None
    style: str = ""  # `flow`, or a scalar's quote or block indicator
    value: str = ""
    children: tuple[Child, ...] = ()


class Child(Struct, frozen=True):
    """An item of a sequence or a pair of a mapping."""

    start: int  # of its key, or of its dash in a block sequence
    key: YamlNode | None
    value: YamlNode

    @property
    def end(self) -> int:
        return self.value.end


class YamlFile(Struct, frozen=True, dict=True):
    """A file's text, with its data (`get`) and the position of each part (`child`, `own`)."""

    name: str  # for messages
    text: str
    bom: bytes = b""

    @classmethod
    def parse(cls, content: bytes, name: str) -> YamlFile:
        bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        try:
            file = cls(name, content[len(bom) :].decode(), bom)
            _ = file.documents
        except UnicodeDecodeError as error:
            raise BcpError(f"{name} is not UTF-8, which dbt needs. Save it as UTF-8") from error
        except (yaml.YAMLError, ValueError) as error:
            if sides_of(content):
                raise BcpError(
                    f"{name} has a merge conflict. Resolve it, taking either side of what dbt-bcp "
                    "wrote"
                ) from error
            cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
            raise BcpError(f"{name} is not valid YAML: {cause}. Correct it") from error
        return file

    @property
    def content(self) -> bytes:
        return self.bom + self.text.encode()

    @cached_property
    def documents(self) -> list[Any]:
        return documents_of(self.text)

    @cached_property
    def roots(self) -> tuple[YamlNode, ...]:
        events = iter(self._events)
        return tuple(
            _read_node(next(events), events, self.text)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        )

    @cached_property
    def _events(self) -> list[Any]:
        return list(events_of(self.text))

    @cached_property
    def _aliased(self) -> frozenset[str | None]:
        return frozenset(e.anchor for e in self._events if isinstance(e, yaml.AliasEvent))

    def get(self, path: KeyPath) -> Any:
        """The data there, with aliases and merges expanded, or None."""
        data: Any = self.documents
        for step in path:
            if isinstance(data, dict):
                data = data.get(step)
            elif isinstance(data, list) and isinstance(step, int) and step < len(data):
                data = data[step]
            else:
                return None
        return data

    def entries(self, path: KeyPath) -> Iterator[tuple[KeyPath, dict[Any, Any]]]:
        """The mappings in the list there."""
        items = self.get(path)
        for index, item in enumerate(items if isinstance(items, list) else ()):
            if isinstance(item, dict):
                yield (*path, index), item

    def child(self, path: KeyPath) -> Child | None:
        """Where a path is written. None if it is absent, or within what an alias shares."""
        assert isinstance(path[0], int)
        found: Child | None = Child(0, None, self.roots[path[0]])
        for step in path[1:]:
            if found is None or self._is_shared(found.value):
                return None
            found = _step(found.value, step)
        return found

    def own(self, path: KeyPath) -> YamlNode | None:
        """The node at a path. Unlike `child`, None also if an alias shares that node itself."""
        found = self.child(path)
        return None if found is None or self._is_shared(found.value) else found.value

    def _is_shared(self, node: YamlNode) -> bool:
        return node.anchor in self._aliased

    def comment(self, path: KeyPath) -> str:
        """The comment after the first pair of the mapping at a path: `- name: id  # this`."""
        found = self.child(path)
        if found is None or not found.value.children:
            return ""
        end = found.value.children[0].end
        return self.text[end : self.line_end(end)].strip().removeprefix("#").strip()

    def key_comment(self, path: KeyPath) -> str:
        """The comment on the line of a key whose value is below it: `marts:  # this`."""
        found = self.child(path)
        end = found.key.end if found and found.key else len(self.text)
        return self.text[end : self.line_end(end)].partition("#")[2].strip()

    def comment_lines(self, start: int, end: int) -> Iterator[str]:
        """The whole lines in a range that hold only a comment."""
        for line in _LINE.finditer(self.text, start, end):
            if line[0].lstrip().startswith("#") and not self._is_in_a_scalar(line.start()):
                yield line[0]

    def _is_in_a_scalar(self, index: int) -> bool:
        nodes = (node for root in self.roots for node in _nodes(root))
        return any(node.kind == "scalar" and node.start < index < node.end for node in nodes)

    def repeated_keys(self) -> Iterator[tuple[Child, Child]]:
        """Each pair that a later one with the same key hides, and that later one."""
        for node in (node for root in self.roots for node in _nodes(root)):
            for child in node.children:
                if child.key and (last := _step(node, child.key.value)) and last is not child:
                    yield child, last

    def line_of(self, path: KeyPath) -> int | None:
        """The number of the line with `path`, or with the alias that stands for it."""
        while path[1:] and self.child(path) is None:
            path = path[:-1]
        child = self.child(path)
        return self.text.count("\n", 0, child.start) + 1 if child else None

    def line_start(self, index: int) -> int:
        start = self.text.rfind("\n", 0, index) + 1
        return max(start, self.text.rfind("\r", start, index) + 1)

    def line_end(self, index: int) -> int:
        """After the line break, if there is one."""
        found = _LINE.match(self.text, index)
        assert found
        return found.end()

    def column(self, index: int) -> int:
        return index - self.line_start(index)


def _nodes(node: YamlNode) -> Iterator[YamlNode]:
    yield node
    for child in node.children:
        yield from _nodes(child.value)


def _step(node: YamlNode, step: str | int) -> Child | None:
    if node.kind == "sequence":
        return node.children[step] if isinstance(step, int) and step < len(node.children) else None
    # Of two equal keys, the last counts.
    return next((c for c in reversed(node.children) if c.key and c.key.value == step), None)


def skip_blank(text: str, index: int) -> int:
    """Past white space and comments."""
    found = _BLANK.match(text, index)
    assert found
    return found.end()


def _read_node(event: Any, events: Iterator[Any], text: str) -> YamlNode:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return YamlNode("alias", start, end, event.anchor)
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):
            end = start + len(_without_spare_lines(text[start:end]))
        return YamlNode("scalar", start, end, event.anchor, event.style or "", event.value)
    is_mapping = isinstance(event, yaml.MappingStartEvent)
    children: list[Child] = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _read_node(inner, events, text)
        if is_mapping:
            children.append(Child(first.start, first, _read_node(next(events), events, text)))
        elif event.flow_style:
            children.append(Child(first.start, None, first))
        elif children:
            children.append(Child(skip_blank(text, children[-1].end), None, first))
        else:  # the event of a sequence that is not indented ends after its dash
            children.append(Child(end if text[end] == "-" else end - 1, None, first))
    end = inner.end_mark.index if event.flow_style else children[-1].end  # type: ignore[union-attr]
    style = "flow" if event.flow_style else ""
    kind: Literal["mapping", "sequence"] = "mapping" if is_mapping else "sequence"
    return YamlNode(kind, start, end, event.anchor, style, children=tuple(children))


def _without_spare_lines(block: str) -> str:
    """A block scalar up to its last line break. Blank lines after it count only under `+`."""
    header = re.match(r"[^|>]*[|>][0-9+-]*", block)
    if header and "+" in header[0]:
        return re.sub(r"(\r\n|\n|\r) *\Z", "", block)
    body = re.search(r"[\r\n]( *)[^ \r\n]", block)
    indent = len(body[1]) if body else 0
    return re.sub(rf"(?:(?:\r\n|\n|\r) {{0,{indent}}})+\Z", "", block)
