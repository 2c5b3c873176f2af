"""Changes to a YAML file that leave every other byte alone.

Each change becomes a splice of the text. The result is then parsed again, and refused unless its
data is the old data with just those changes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml
from msgspec import Struct

from dbt_bcp.edits.yaml.style import Style, flow, plain_data, scalar, style_of
from dbt_bcp.edits.yaml.tree import Child, KeyPath, YamlFile, YamlNode, skip_blank
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.rewriting.splices import Splice, spliced


class Append(Struct, frozen=True):
    """Add items to the list at `path`, or pairs to the mapping there. It may be null so far."""

    path: KeyPath
    more: list[Any] | dict[str, Any]


class Replace(Struct, frozen=True):
    """Give `path` another value. A scalar keeps its kind of quotes."""

    path: KeyPath
    value: Any


class Remove(Struct, frozen=True):
    """Remove the item or pair at `path`, with the comments inside it."""

    path: KeyPath
    keeps_comments: bool = False  # those on lines of their own


class Rename(Struct, frozen=True):
    """Give the pair at `path` another key."""

    path: KeyPath
    key: str


YamlEdit = Append | Replace | Remove | Rename


def edited(file: YamlFile, changes: Iterable[YamlEdit]) -> YamlFile:
    """Every path is one in `file` as it is, and none may lie within a replaced or removed one.

    >>> file = YamlFile.parse(b"a: [1]  # one\\nb: 2\\n", "x.yml")
    >>> edited(file, [Append((0, "a"), [2]), Remove((0, "b"))]).text
    'a: [1, 2]  # one\\n'
    """
    changes = list(changes)
    # Additions move nothing that exists, and go first so that a refilled list is never empty.
    file, shifted = _added(file, [c for c in changes if isinstance(c, (Append, Replace))])
    file = _rekeyed(
        file, {_shift(c.path, shifted): c.key for c in changes if isinstance(c, Rename)}
    )
    removals = [change for change in changes if isinstance(change, Remove)]
    paths = [_shift(removal.path, shifted) for removal in removals]
    return _removed(file, paths, any(removal.keeps_comments for removal in removals))


def assignments(file: YamlFile, path: KeyPath, wanted: Mapping[str, Any]) -> Iterator[YamlEdit]:
    """The edits that set these keys in the mapping at `path`, and keep its other keys."""
    present = file.get(path) or {}
    for key, value in wanted.items():
        if key in present and isinstance(value, Mapping):
            yield from assignments(file, (*path, key), value)
        elif key in present and present[key] != value:
            yield Replace((*path, key), value)
    if new := {key: value for key, value in wanted.items() if key not in present}:
        yield Append(path, new)


def _rekeyed(file: YamlFile, keys: dict[KeyPath, str]) -> YamlFile:
    if not keys:
        return file
    expected, splices = plain_data(file.documents), []
    containers = {path[:-1]: _container(expected, path) for path in keys}
    for parent, container in containers.items():
        pairs = [(keys.get((*parent, key), key), value) for key, value in container.items()]
        container.clear()
        container.update(pairs)
    for path, key in keys.items():
        old = _located(file, path, whole=False).key
        assert old is not None
        splices.append(Splice(old.start, old.end, scalar(key, True, old.style)))
    return _verified(file, splices, expected)


def _added(file: YamlFile, changes: list[Append | Replace]) -> tuple[YamlFile, dict[KeyPath, int]]:
    """Makes the appends and replacements. Also returns the list items that they moved down."""
    if not changes:
        return file, {}
    style, expected = style_of(file), plain_data(file.documents)
    splices: list[Splice] = []
    shifted: dict[KeyPath, int] = {}  # last items that new ones went in front of, and how many
    # Where collections end together, the innermost gets its lines first.
    for change in sorted(_merged(changes), key=lambda change: -len(change.path)):
        container, step = _container(expected, change.path), change.path[-1]
        child = _located(file, change.path, whole=True)
        if isinstance(change, Replace) or container[step] is None:
            value = change.value if isinstance(change, Replace) else change.more
            splices += _replacement(file, change.path, child, value, style)
            container[step] = plain_data(value)
        elif not isinstance(container[step], type(change.more)):
            raise _refusal(file, change.path, f"it is not a {type(change.more).__name__}")
        else:
            splices.append(_addition(file, child.value, change.more, style))
            if isinstance(change.more, dict):
                container[step].update(plain_data(change.more))
            elif _ends_in_open_block(file, child.value):
                shifted[(*change.path, len(container[step]) - 1)] = len(change.more)
                container[step][-1:-1] = plain_data(change.more)
            else:
                container[step].extend(plain_data(change.more))
    return _verified(file, splices, expected), shifted


def _shift(path: KeyPath, shifted: dict[KeyPath, int]) -> KeyPath:
    return tuple(
        step + shifted.get(path[: depth + 1], 0) if isinstance(step, int) else step
        for depth, step in enumerate(path)
    )


def _merged(changes: list[Append | Replace]) -> list[Append | Replace]:
    """One change for each path: appends to it are joined, and otherwise the last one wins."""
    merged: dict[KeyPath, Append | Replace] = {}
    for change in changes:
        match merged.get(change.path), change:
            case Append(more=list(old)), Append(more=list(new)):
                change = Append(change.path, old + new)
            case Append(more=dict(pairs)), Append(more=dict(more)):
                change = Append(change.path, pairs | more)
        merged[change.path] = change
    return list(merged.values())


def _removed(file: YamlFile, paths: list[KeyPath], keeps_comments: bool) -> YamlFile:
    if not paths:
        return file
    expected = plain_data(file.documents)
    removed: dict[KeyPath, list[Child]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        removed[path[:-1]].append(_located(file, path, whole=False))
    places = [(_container(expected, path), path[-1]) for path in dict.fromkeys(paths)]
    for container, step in sorted(places, key=lambda p: -p[1] if isinstance(p[1], int) else 0):
        del container[step]
    splices = [
        splice
        for parent, children in removed.items()
        for splice in _removal(file, _located(file, parent, whole=True), children)
    ]
    if keeps_comments:
        splices = [_sparing_comments(file, splice) for splice in splices]
    return _verified(file, splices, expected)


def _sparing_comments(file: YamlFile, cut: Splice) -> Splice:
    if cut.text or file.column(cut.start):
        return cut
    return Splice(cut.start, cut.end, "".join(file.comment_lines(cut.start, cut.end)))


def _container(data: Any, path: KeyPath) -> Any:
    for step in path[:-1]:
        data = data[step]
    return data


def _located(file: YamlFile, path: KeyPath, whole: bool) -> Child:
    """Where a path is written. With `whole`, no alias may share its value either."""
    child = file.child(path)
    if child is None or (whole and file.own(path) is None):
        raise _refusal(file, path, "it is shared through an anchor, an alias or a merge key")
    return child


def _refusal(file: YamlFile, path: KeyPath, cause: str) -> BcpError:
    place = ".".join(map(str, path[1:])) or "the document"
    return BcpError(f"{file.name}: cannot edit {place}, since {cause}. Edit it by hand")


def _verified(file: YamlFile, splices: list[Splice], expected: list[Any]) -> YamlFile:
    """The file with the splices made, provided that it then loads as `expected`."""
    text = spliced(file.text, splices)
    # Lines are cut with their line ends, so a file without a last one may have gained it.
    reaches_end = any(splice.end == len(file.text) for splice in splices)
    is_unended = reaches_end and not file.text.endswith(("\n", "\r"))
    for candidate in [re.sub(r"(\r\n|\n|\r)\Z", "", text), text] if is_unended else [text]:
        result = YamlFile(file.name, candidate, file.bom)
        try:
            if _same(result.documents, expected):
                return result
        except yaml.YAMLError:
            continue
    raise BcpError(
        f"{file.name}: cannot edit it without changing something else in it, so it was left alone. "
        "Write the affected entries in plain block style, without anchors"
    )


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) or repr(left) == repr(right)  # NaN is not equal to itself


def _addition(
    file: YamlFile, node: YamlNode, more: list[Any] | dict[str, Any], style: Style
) -> Splice:
    if node.style == "flow":
        at = node.children[-1].end if node.children else node.end - 1
        return Splice(at, at, (", " if node.children else "") + flow(more)[1:-1])
    last = node.children[-1]
    column = file.column(last.start)
    lines = style.text(style.lines(more, column))
    if _ends_in_open_block(file, node):
        at = _before_own_comments(file, last.start)
        return Splice(at, at, lines[column:] + " " * column)
    return _insertion(file, _after_deeper_comments(file, last.end, column), lines, style)


def _insertion(file: YamlFile, at: int, lines: str, style: Style) -> Splice:
    if at == len(file.text) and file.text and not file.text.endswith(("\n", "\r")):
        return Splice(at, at, style.newline + lines.removesuffix(style.newline))
    return Splice(at, at, lines)


def _last_block_header(file: YamlFile, node: YamlNode) -> str:
    """Such as `|` or `>-`, if the node ends in a block scalar."""
    while node.children and not node.style:
        node = node.children[-1].value
    header = re.search(r"[|>][0-9+-]*", file.text[node.start : node.end])
    return header[0] if header and node.style in ("|", ">") else ""


def _ends_in_open_block(file: YamlFile, node: YamlNode) -> bool:
    """Whether it ends the file in a block scalar, whose value a line after it would change.

    dbt strips a file before it parses it, so to dbt such a value has no white space at its end.
    """
    header = _last_block_header(file, node)
    ends_in_space = "-" not in header or file.text[node.end - 1].isspace()
    return bool(header) and ends_in_space and not file.text[node.end :].strip()


def _before_own_comments(file: YamlFile, start: int) -> int:
    """The comments straight above an item, and in line with it, stay with it."""
    indent = " " * file.column(start)
    while (line := file.line_start(start)) and file.text[line:start] == indent:
        above = file.line_start(line - 1 - file.text.endswith("\r\n", 0, line))
        if not file.text.startswith(f"{indent}#", above):
            break
        start = above + len(indent)
    return start


def _after_deeper_comments(file: YamlFile, end: int, column: int) -> int:
    """A comment that is indented under an item stays with it."""
    at = ahead = file.line_end(end)
    while ahead < len(file.text):
        line = file.text[ahead : (ahead := file.line_end(ahead))]
        if line.lstrip().startswith("#") and len(line) - len(line.lstrip()) > column:
            at = ahead
        elif line.strip():
            break
    return at


def _replacement(
    file: YamlFile, path: KeyPath, child: Child, value: Any, style: Style
) -> Iterator[Splice]:
    node, is_collection = child.value, isinstance(value, (dict, list, tuple))
    parent = file.own(path[:-1]) if len(path) > 1 else None
    in_flow = parent is not None and parent.style == "flow"
    is_empty = node.start == node.end
    if is_collection and value and not in_flow:
        if node.children and not node.style and (node.kind == "mapping") == isinstance(value, dict):
            first = node.children[0].start
            column = file.column(first)
            yield Splice(first, node.end, style.newline.join(style.lines(value, column))[column:])
            return
        if is_empty and child.key:
            lines = style.text(style.lines_below(value, file.column(child.start)))
            yield _insertion(file, file.line_end(node.end), lines, style)
            return
    if isinstance(value, str) and (inside := _in_block_scalar(file, node, value)) is not None:
        yield from inside
        return
    quote = node.style if node.style in ("'", '"') else ""
    text = flow(value) if is_collection else scalar(value, in_flow, quote)
    if node.children and not node.style and child.key:
        yield from _emptied(file, child, "" if value is None else text)
    else:
        is_bare = is_empty and file.text[node.start - 1 : node.start] in (":", "-")
        yield Splice(node.start, node.end, f" {text}" if is_bare else text)


def _in_block_scalar(file: YamlFile, node: YamlNode, value: str) -> list[Splice] | None:
    """A `|` or `>` scalar keeps its line breaks if the new text has as many lines or words."""
    if node.style not in ("|", ">"):
        return None
    piece = re.compile(r"\S(?:[^\r\n]*\S)?" if node.style == "|" else r"\S+")
    written = list(piece.finditer(file.text, file.line_end(node.start), node.end))
    new = piece.findall(value)
    if len(written) != len(new) or piece.split(value) != piece.split(node.value):
        return None
    return [Splice(*old.span(), text) for old, text in zip(written, new, strict=True)]


def _emptied(file: YamlFile, container: Child, text: str) -> Iterator[Splice]:
    """Put `text` in the place of a block collection."""
    children = container.value.children
    if container.key is None:
        yield Splice(children[0].start, children[-1].end, text)
        return
    colon = skip_blank(file.text, container.key.end) + 1
    yield Splice(colon, colon, text and f" {text}")
    for child in children:
        yield Splice(file.line_start(child.start), file.line_end(child.end), "")


def _removal(file: YamlFile, container: Child, removed: Sequence[Child]) -> Iterator[Splice]:
    node, starts = container.value, {child.start for child in removed}
    kept = [child for child in node.children if child.start not in starts]
    if node.style == "flow":
        yield from _flow_removal(file, node, starts)
    elif not kept:
        yield from _emptied(file, container, "{}" if node.kind == "mapping" else "[]")
    else:
        for child in removed:
            start, end = file.line_start(child.start), file.line_end(child.end)
            above = [other.value for other in kept if other.start < child.start]
            if above and "+" in _last_block_header(file, above[-1]):  # it would take blank lines in
                while end < len(file.text) and file.text[end : file.line_end(end)].isspace():
                    end = file.line_end(end)
            if not file.text[start : child.start].strip():
                yield Splice(start, end, "")
            elif "#" in file.text[child.end : kept[0].start]:  # it follows a dash
                yield Splice(child.start, child.end, "")
            else:
                yield Splice(child.start, kept[0].start, "")


def _flow_removal(file: YamlFile, node: YamlNode, starts: set[int]) -> Iterator[Splice]:
    """Each child goes with one comma: the one before it, or the next while none is kept yet."""
    text, has_kept = file.text, False
    for index, child in enumerate(node.children):
        if child.start not in starts:
            has_kept = True
            continue
        comma = skip_blank(text, node.children[index - 1].end if has_kept else child.end)
        if text[comma] != ",":
            yield Splice(child.start, child.end, "")
        elif has_kept and not text[comma + 1 : child.start].strip():
            yield Splice(comma, child.end, "")
        else:
            end = comma + 1
            while not has_kept and text[end] == " " and text[end + 1] != "#":
                end += 1
            yield from (Splice(child.start, child.end, ""), Splice(comma, end, ""))
