"""Changes to a YAML file that leave every other byte alone.

Each change becomes a splice of the text. The result is then parsed again, and refused unless its
data is the old data with just those changes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import yaml
from msgspec import Struct

from dbt_bcp.edits.yaml.style import Style, flow, plain_data, scalar, style_of
from dbt_bcp.edits.yaml.tree import Child, KeyPath, YamlFile, YamlNode, skip_blank
from dbt_bcp.errors import BcpError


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


class Rename(Struct, frozen=True):
    """Give the pair at `path` another key."""

    path: KeyPath
    key: str


YamlEdit = Append | Replace | Remove | Rename


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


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
    removed = [change.path for change in changes if isinstance(change, Remove)]
    return _removed(file, [_shift(path, shifted) for path in removed])


def _rekeyed(file: YamlFile, keys: dict[KeyPath, str]) -> YamlFile:
    if not keys:
        return file
    expected, splices = plain_data(file.documents), []
    holders = {path[:-1]: _holder(expected, path) for path in keys}
    for parent, holder in holders.items():
        pairs = [(keys.get((*parent, key), key), value) for key, value in holder.items()]
        holder.clear()
        holder.update(pairs)
    for path, key in keys.items():
        old = _located(file, path, whole=False).key
        assert old is not None
        splices.append(_Splice(old.start, old.end, scalar(key, True, old.style)))
    return _verified(file, splices, expected)


def _added(file: YamlFile, changes: list[Append | Replace]) -> tuple[YamlFile, dict[KeyPath, int]]:
    if not changes:
        return file, {}
    style, expected = style_of(file), plain_data(file.documents)
    splices: list[_Splice] = []
    shifted: dict[KeyPath, int] = {}  # last items that new ones went in front of, and how many
    # Where collections end together, the innermost gets its lines first.
    for change in sorted(_merged(changes), key=lambda change: -len(change.path)):
        holder, step = _holder(expected, change.path), change.path[-1]
        child = _located(file, change.path, whole=True)
        if isinstance(change, Replace) or holder[step] is None:
            value = change.value if isinstance(change, Replace) else change.more
            splices += _replacement(file, change.path, child, value, style)
            holder[step] = plain_data(value)
        elif not isinstance(holder[step], type(change.more)):
            raise _refusal(file, change.path, f"it is not a {type(change.more).__name__}")
        else:
            splices.append(_addition(file, child.value, change.more, style))
            if isinstance(change.more, dict):
                holder[step].update(plain_data(change.more))
            elif _ends_in_open_block(file, child.value):
                shifted[(*change.path, len(holder[step]) - 1)] = len(change.more)
                holder[step][-1:-1] = plain_data(change.more)
            else:
                holder[step].extend(plain_data(change.more))
    return _verified(file, splices, expected), shifted


def _shift(path: KeyPath, shifted: dict[KeyPath, int]) -> KeyPath:
    return tuple(
        step + shifted.get(path[: depth + 1], 0) if isinstance(step, int) else step
        for depth, step in enumerate(path)
    )


def _merged(changes: list[Append | Replace]) -> list[Append | Replace]:
    merged: dict[KeyPath, Append | Replace] = {}
    for change in changes:
        match merged.get(change.path), change:
            case Append(more=list(old)), Append(more=list(new)):
                change = Append(change.path, old + new)
            case Append(more=dict(pairs)), Append(more=dict(more)):
                change = Append(change.path, pairs | more)
        merged[change.path] = change
    return list(merged.values())


def _removed(file: YamlFile, paths: list[KeyPath]) -> YamlFile:
    if not paths:
        return file
    expected = plain_data(file.documents)
    doomed: dict[KeyPath, list[Child]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        doomed[path[:-1]].append(_located(file, path, whole=False))
    places = [(_holder(expected, path), path[-1]) for path in dict.fromkeys(paths)]
    for holder, step in sorted(places, key=lambda p: -p[1] if isinstance(p[1], int) else 0):
        del holder[step]
    splices = [
        splice
        for parent, children in doomed.items()
        for splice in _removal(file, _located(file, parent, whole=True), children)
    ]
    return _verified(file, splices, expected)


def _holder(data: Any, path: KeyPath) -> Any:
    for step in path[:-1]:
        data = data[step]
    return data


def _located(file: YamlFile, path: KeyPath, whole: bool) -> Child:
    child = file.child(path)
    if child is None or (whole and file.own(path) is None):
        raise _refusal(file, path, "it is shared through an anchor, an alias or a merge key")
    return child


def _refusal(file: YamlFile, path: KeyPath, cause: str) -> BcpError:
    place = ".".join(map(str, path[1:])) or "the document"
    return BcpError(f"{file.name}: cannot edit {place}, since {cause}. Edit it by hand")


def _verified(file: YamlFile, splices: list[_Splice], expected: list[Any]) -> YamlFile:
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [file.text[done : splice.start], splice.text]
        done = max(done, splice.end)
    text = "".join(pieces) + file.text[done:]
    # Lines are cut with their line ends, so a file without a last one may have gained it.
    is_unended = done == len(file.text) and not file.text.endswith(("\n", "\r"))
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
    file: YamlFile, span: YamlNode, more: list[Any] | dict[str, Any], style: Style
) -> _Splice:
    if span.style == "flow":
        at = span.children[-1].end if span.children else span.end - 1
        return _Splice(at, at, ", " * bool(span.children) + flow(more)[1:-1])
    last = span.children[-1]
    column = file.column(last.start)
    lines = style.text(style.lines(more, column))
    if _ends_in_open_block(file, span):  # a line break after it would become part of its text
        return _Splice(last.start, last.start, lines[column:] + " " * column)
    return _insertion(file, _after_deeper_comments(file, last.end, column), lines, style)


def _insertion(file: YamlFile, at: int, lines: str, style: Style) -> _Splice:
    if at == len(file.text) and file.text and not file.text.endswith(("\n", "\r")):
        return _Splice(at, at, style.newline + lines.removesuffix(style.newline))
    return _Splice(at, at, lines)


def _last_block_header(file: YamlFile, span: YamlNode) -> str:
    """Such as `|` or `>-`, if the node ends in a block scalar."""
    while span.children and not span.style:
        span = span.children[-1].value
    header = re.search(r"[|>][0-9+-]*", file.text[span.start : span.end])
    return header[0] if header and span.style in ("|", ">") else ""


def _ends_in_open_block(file: YamlFile, span: YamlNode) -> bool:
    header = _last_block_header(file, span)
    return bool(header) and "-" not in header and span.end == len(file.text)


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
) -> Iterator[_Splice]:
    span, is_collection = child.value, isinstance(value, (dict, list, tuple))
    parent = file.own(path[:-1]) if len(path) > 1 else None
    in_flow = parent is not None and parent.style == "flow"
    is_empty = span.start == span.end
    if is_collection and value and not in_flow:
        if span.children and not span.style and (span.kind == "mapping") == isinstance(value, dict):
            first = span.children[0].start
            column = file.column(first)
            yield _Splice(first, span.end, style.newline.join(style.lines(value, column))[column:])
            return
        if is_empty and child.key:
            lines = style.text(style.lines_below(value, file.column(child.start)))
            yield _insertion(file, file.line_end(span.end), lines, style)
            return
    if isinstance(value, str) and (inside := _in_block_scalar(file, span, value)) is not None:
        yield from inside
        return
    quote = span.style if span.style in ("'", '"') else ""
    text = flow(value) if is_collection else scalar(value, in_flow, quote)
    if span.children and not span.style and child.key:
        yield from _emptied(file, child, text)
    else:
        is_bare = is_empty and file.text[span.start - 1 : span.start] in (":", "-")
        yield _Splice(span.start, span.end, " " * is_bare + text)


def _in_block_scalar(file: YamlFile, span: YamlNode, value: str) -> list[_Splice] | None:
    """A block keeps its layout if the new text has as many lines or, if folded, as many words."""
    if span.style not in ("|", ">"):
        return None
    piece = re.compile(r"\S(?:[^\r\n]*\S)?" if span.style == "|" else r"\S+")
    written = list(piece.finditer(file.text, file.line_end(span.start), span.end))
    new = piece.findall(value)
    if len(written) != len(new) or piece.split(value) != piece.split(span.value):
        return None
    return [_Splice(*old.span(), text) for old, text in zip(written, new, strict=True)]


def _emptied(file: YamlFile, holder: Child, text: str) -> Iterator[_Splice]:
    """Put `text` in the place of a block collection."""
    children = holder.value.children
    if holder.key is None:
        yield _Splice(children[0].start, children[-1].end, text)
        return
    colon = skip_blank(file.text, holder.key.end) + 1
    yield _Splice(colon, colon, f" {text}")
    for child in children:
        yield _Splice(file.line_start(child.start), file.line_end(child.end), "")


def _removal(file: YamlFile, holder: Child, doomed: Sequence[Child]) -> Iterator[_Splice]:
    span, starts = holder.value, {child.start for child in doomed}
    kept = [child for child in span.children if child.start not in starts]
    if span.style == "flow":
        yield from _flow_removal(file, span, starts)
    elif not kept:
        yield from _emptied(file, holder, "{}" if span.kind == "mapping" else "[]")
    else:
        for child in doomed:
            start, end = file.line_start(child.start), file.line_end(child.end)
            above = [other.value for other in kept if other.start < child.start]
            if above and "+" in _last_block_header(file, above[-1]):  # it would take blank lines in
                while end < len(file.text) and file.text[end : file.line_end(end)].isspace():
                    end = file.line_end(end)
            if not file.text[start : child.start].strip():
                yield _Splice(start, end, "")
            elif "#" in file.text[child.end : kept[0].start]:  # it follows a dash
                yield _Splice(child.start, child.end, "")
            else:
                yield _Splice(child.start, kept[0].start, "")


def _flow_removal(file: YamlFile, span: YamlNode, starts: set[int]) -> Iterator[_Splice]:
    """Each child goes with one comma: the one before it, or the next while none is kept yet."""
    text, has_kept = file.text, False
    for index, child in enumerate(span.children):
        if child.start not in starts:
            has_kept = True
            continue
        comma = skip_blank(text, span.children[index - 1].end if has_kept else child.end)
        if text[comma] != ",":
            yield _Splice(child.start, child.end, "")
        elif has_kept and not text[comma + 1 : child.start].strip():
            yield _Splice(comma, child.end, "")
        else:
            end = comma + 1
            while not has_kept and text[end] == " " and text[end + 1] != "#":
                end += 1
            yield from (_Splice(child.start, child.end, ""), _Splice(comma, end, ""))
