"""Finds the Jinja behind a node's compiled SQL, and moves edits there."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Literal

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.evolution.rewriting.arguments import prints_alike
from dbt_bcp.evolution.rewriting.seams import has_seam
from dbt_bcp.evolution.rewriting.splices import Obstacle, Splice, spliced, tidied
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING, Range
from dbt_bcp.project.jinja.matching import Segment
from dbt_bcp.project.jinja.parser import Tag, Text, parse_template, walk
from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.taint import INTROSPECTION, macros_of, skim
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro

JINJA_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.S)
_ARGUMENT_TOKEN = re.compile(
    rf"(?P<string>{JINJA_STRING.pattern})(?P<label>\s*:)?|(?P<key>\w+)\s*=(?!=)|[][(){{}}]", re.S
)
_NAMES_NO_COLUMN = re.compile(r"\b(?:ref|source|var|env_var)\s*\([^()]*$|\bconfig\s*\(")
_NOT_CODE = re.compile(f"{SQL_COMMENT}|{SQL_STRING}")
_FILLS = re.compile(r"(?i)cast\s*\(\s*null\b|\bnull\s+as\b")
_UNIONS = re.compile(r"(?i)else\s+'null'")

Generation = Literal[
    "follows",  # it lists whatever columns the table has, as `dbt_utils.star` does
    "unions",  # the same for several tables, with NULL for what one lacks
    "fills",  # it has a list of its own, and gives NULL for what the table lacks
]


def word(text: str) -> re.Pattern[str]:
    """A pattern for a whole identifier, in any letter case."""
    return re.compile(rf"(?<![\w$]){re.escape(text)}(?![\w$])", re.I)


def in_code(pattern: re.Pattern[str], sql: str) -> list[re.Match[str]]:
    """The matches that are in no comment and no string."""
    text = [match.span() for match in _NOT_CODE.finditer(sql)]
    return [m for m in pattern.finditer(sql) if not any(a <= m.start() < b for a, b in text)]


@cached_on_argument
def _templates(project: Project) -> dict[str, Template]:
    return {}


class Template:
    """One node's Jinja, aligned with its compiled SQL. Lines count from the first of `raw_code`."""

    def __init__(self, resource: Node | DataTest, project: Project) -> None:
        self._resource, self._project = resource, project
        self.raw, self.compiled = resource.raw_code, resource.compiled_code or ""
        self._generations: dict[Tag, Generation | None] = {}

    @classmethod
    def of(cls, resource: Node | DataTest, project: Project) -> Template:
        known = _templates(project)
        if resource.unique_id not in known:
            known[resource.unique_id] = cls(resource, project)
        return known[resource.unique_id]

    @cached_property
    def _source_map(self) -> SourceMap:
        return align(self._resource, self._project)

    def line(self, offset: int) -> int | None:
        """The line that a place in the compiled SQL comes from."""
        if offset < 0 or getattr(self._resource, "generic", None):
            return None
        origin = self._source_map.locate(offset, offset + 1)
        name = re.match(r"\w*", self.compiled[offset : offset + 200])
        for place in (origin.place,) if origin.place else origin.candidates:
            text = self.raw[place.start : place.end]
            if origin.kind != "verbatim" and name and (found := word(name[0]).search(text)):
                return place.line + text.count("\n", 0, found.start())
        first = origin.place or next(iter(origin.candidates), None)
        return first.line if first else None

    def is_verbatim(self, start: int, end: int) -> bool:
        return start >= 0 and self._source_map.locate(start, end).kind == "verbatim"

    def has_seam(self, stretch: Range, cuts: Sequence[Splice] = ()) -> bool:
        return has_seam(self._source_map, stretch, cuts)

    def table_called(self, start: int, end: int) -> str | None:
        """The name in the `ref()` or `source()` that printed this."""
        segment = self._segment(start, end)
        tag = segment.parts[0] if segment and segment.certain and len(segment.parts) == 1 else None
        if not isinstance(tag, Tag) or tag.callee not in ("ref", "source"):
            return None
        names = [string[1:-1] for string in JINJA_STRING.findall(self._text(tag))]
        return next((name for name in reversed(names) if name.isidentifier()), None)

    def hard_codes(self, start: int, end: int, node: Node) -> bool:
        """Whether Jinja may have printed this name of the node without `ref()` or `source()`."""
        if (segment := self._segment(start, end)) is None:
            return False
        tags = (part for part in segment.parts if isinstance(part, Tag))
        macros = (m for tag in tags for m in self._called(tag) if m.package == self._project.name)
        name = re.compile(rf"(?i)\.[\"`]?{re.escape(node.identifier)}(?![\w$])")
        is_written = any(in_code(name, part.text) for m in macros for part in _texts(m.code))
        return is_written or node.unique_id not in self._resource.depends_on

    def looks_for_tables(self) -> bool:
        """Whether it asks the warehouse if a table exists, and so can do without one."""
        code = self.raw + macros_of(self._project).text(self._resource.macros)
        return bool(re.search(r"\b(?:get|load)_relation\s*\(", code))

    def unseen(self, name: str) -> Iterator[int]:
        """The lines on which SQL that this compile skipped has a name."""
        if "{%" not in self.raw or not word(name).search(self.raw):
            return
        rendered = {part for segment in self._source_map.segments for part in segment.parts}
        source = self._source_map.source.text
        for part in walk(self._source_map.parts):
            if isinstance(part, Text) and part not in rendered:
                for match in in_code(word(name), part.text):
                    yield source.count("\n", 0, part.start + match.start()) + 1

    def in_config(self, key: str, name: str) -> list[Range]:
        """Where an argument of the template's `config()` has a name."""
        found: list[Range] = []
        source = self._source_map.source
        for tag in walk(self._source_map.parts):
            if isinstance(tag, Tag) and tag.callee == "config":
                argument, depth = None, 0
                for token in _ARGUMENT_TOKEN.finditer(source.text, tag.start, tag.end):
                    depth += (token[0] in "([{") - (token[0] in ")]}")
                    if token["key"] and depth == 3:  # after `{{` and `(`
                        argument = token["key"]
                    elif argument == key and token["string"] and not token["label"]:
                        at = token.start() + 1
                        matches = in_code(word(name), token["string"][1:-1])
                        found += [source.to_whole(at + m.start(), at + m.end()) for m in matches]
        return found

    def introspection(self, start: int, end: int) -> Generation | None:
        """How a macro made this name from a table's columns. None if no macro did."""
        segment = self._segment(start, end)
        tags = [part for part in segment.parts if isinstance(part, Tag)] if segment else []
        name = unquoted(self.compiled[start:end], brackets=True)
        for tag in (tag for tag in tags if not tag.keyword and tag.callee not in ("ref", "source")):
            if how := self._generation(tag):
                return None if how != "fills" and self._spells(tag, name) else how
            if not self._called(tag) and not self._may_print(name):  # a loop over the columns
                return "follows"
        return None

    def _generation(self, tag: Tag) -> Generation | None:
        """Worked out once, as one tag may print thousands of names."""
        if tag not in self._generations:
            code = " ".join(macro.code for macro in self._called(tag))
            how: Generation = "fills" if _FILLS.search(code) else "follows"
            how = "unions" if _UNIONS.search(code) else how
            self._generations[tag] = how if INTROSPECTION in skim(code + self._text(tag)) else None
        return self._generations[tag]

    def tag_at(self, start: int, end: int) -> int:
        """Where the tag that printed this starts, in the template. -1 if that is not known."""
        segment = self._segment(start, end)
        parts = segment.parts if segment else ()
        tags = {part.start for part in parts if isinstance(part, Tag) and part.prints}
        return tags.pop() if len(tags) == 1 else -1

    def _spells(self, tag: Tag, name: str) -> bool:
        """Whether a macro that asks the warehouse is also told a name, or has it in its own SQL."""
        own = [macro.code for macro in self._called(tag) if macro.package == self._project.name]
        parts = [tag, *(part for code in own for part in walk(parse_template(code) or ()))]
        texts = [part.text for part in parts if isinstance(part, Text)]
        for tokens in (part.tokens for part in parts if isinstance(part, Tag)):
            texts += (token[1:-1] for token in _without_tables(tokens) if token[0] in "'\"")
        if isinstance(self._resource, DataTest):
            texts += (str(value).replace("'", " ") for value in self._resource.arguments.values())
        return any(in_code(word(name), text) for text in texts)

    def _may_print(self, name: str) -> bool:
        """Whether a tag may have a name from the template itself, rather than the warehouse."""
        if not word(name).search(self.raw):
            return False
        tags = (part for part in walk(self._source_map.parts) if isinstance(part, Tag))
        is_in_jinja = any(word(name).search(self._text(tag)) for tag in tags)
        return is_in_jinja or any(self.unseen(name)) or INTROSPECTION not in skim(self.raw)

    def placed(self, splices: Sequence[Splice]) -> tuple[list[Splice], list[Obstacle]]:
        """Edits of the compiled SQL as edits of `raw_code`, and those that have no sure place."""
        placed, lost = self._placed(splices)
        if lost and (joined := _with_aliases(splices)) != list(splices):
            # A list of columns in Jinja can hold `new as old`, though no one place has the alias.
            retried, left = self._placed(joined)
            return (placed, lost) if left else (retried, [])
        return placed, lost

    def _placed(self, splices: Sequence[Splice]) -> tuple[list[Splice], list[Obstacle]]:
        found = {splice: self._in_text(splice) for splice in splices}
        copies = Counter(raw[0] for raw in found.values() if raw)
        for splice, raw in found.items():
            if raw is None:
                found[splice] = self._in_arguments(splice, splices)
            elif copies[raw[0]] != self._copies(splice):  # a loop's passes need different edits
                found[splice] = None
            if raw and not splice.text and self._glues(splice, raw[0], splices):
                found[splice] = None
        lost = [splice for splice, raw in found.items() if not raw]
        is_usable = not lost or all(splice.stands_alone for splice in splices)
        kept = (raw for raws in found.values() if is_usable for raw in raws or ())
        obstacles = [Obstacle(splice.start, self._instruction(splice)) for splice in lost]
        return tidied(self.raw, kept), obstacles

    def _glues(self, cut: Splice, raw: Splice, splices: Sequence[Splice]) -> bool:
        """Whether Jinja's whitespace control would join two words once this is deleted."""
        trims_after = self.raw[: raw.start].rstrip().endswith(("-%}", "-}}", "-#}"))
        trims_before = self.raw[raw.end :].lstrip().startswith(("{%-", "{{-", "{#-"))
        if not (trims_after or trims_before):
            return False
        left = spliced(self.compiled[: cut.start], (s for s in splices if s.end <= cut.start))
        right = spliced(self.compiled, (s for s in splices if s.start >= cut.end))[cut.end :]
        left = left.rstrip() if trims_before else left
        right = right.lstrip() if trims_after else right
        return bool(re.fullmatch(r"\w\w", left[-1:] + right[:1]))

    def _instruction(self, splice: Splice) -> str:
        old = " ".join(self.compiled[splice.start : splice.end].split())[:80]
        new = " ".join(splice.text.split())[:80]
        old, new = ("a comma" if text == "," else text for text in (old, new))
        action = (
            f"change {old} to {new}" if old and new else f"remove {old}" if old else f"add {new}"
        )
        return f"{action}, which Jinja builds here"

    def _segment(self, start: int, end: int) -> Segment | None:
        source_map = self._source_map
        if source_map.locate(start, end).kind == "injected":
            return None
        low, high = source_map.output.from_whole(start), source_map.output.from_whole(end)
        return next((s for s in source_map.segments if s.start <= low and high <= s.end), None)

    def _ends(self, splice: Splice) -> tuple[Segment | None, Segment | None]:
        if splice.start < splice.end:
            first = self._segment(splice.start, splice.start + 1)
            return first, self._segment(splice.end - 1, splice.end)
        follows = splice.text.startswith((" ", ")"))  # as against an opening `cast(`
        segment = self._segment(splice.start - follows, splice.start - follows + 1)
        return segment, segment

    def _copies(self, splice: Splice) -> int:
        """How many times the Jinja behind an edit was rendered, as by a loop."""
        first = self._ends(splice)[0]
        part = first.parts[0] if first else None
        return sum(part in segment.parts for segment in self._source_map.segments)

    def _in_text(self, splice: Splice) -> list[Splice] | None:
        """An edit whose two ends are in plain text, or at the edges of what a tag printed."""
        first, last = self._ends(splice)
        start, end = self._edge(first, splice.start), self._edge(last, splice.end)
        if start is None or end is None or end < start:
            return None
        covered = self._source_map.source.text[start:end]
        if "{" in covered and (splice.stands_alone or splice.repeats or not _is_removable(covered)):
            return None
        old = self.compiled[splice.start : splice.end]
        if "{" in covered and splice.text and old in splice.text:
            return None  # the tag would be frozen into what it printed
        text = splice.text.replace("\n", "\r\n") if "\r\n" in self.raw else splice.text
        text = re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
        if splice.start == splice.end and splice.text.startswith((" ", ")")):
            start = end = self._source_map.source.to_whole(end - 1, end)[1]
            return [Splice(start, end, text)]
        return [Splice(*self._source_map.source.to_whole(start, end), text)]

    def _edge(self, segment: Segment | None, offset: int) -> int | None:
        if segment is None or not segment.certain or len(segment.parts) != 1:
            return None
        (part,), output = segment.parts, self._source_map.output
        offset = output.from_whole(offset)
        if isinstance(part, Text):
            return part.start + offset - segment.start
        if not output.text[segment.start : offset].strip():
            return part.start
        return None if output.text[offset : segment.end].strip() else part.end

    def _in_arguments(self, splice: Splice, splices: Sequence[Splice]) -> list[Splice] | None:
        """Edit a name in a macro's string argument, if the macro prints it only as that column."""
        old = self.compiled[splice.start : splice.end]
        segment = self._segment(splice.start, splice.end)
        if segment is None or not old or not splice.text:
            return None
        new = splice.text
        if old[0] in '"`[' and (old[0], old[-1]) == (new[0], new[-1]):
            old, new = old[1:-1], new[1:-1]
        tags = [part for part in segment.parts if isinstance(part, Tag)]
        outputs = [s for s in self._source_map.segments if not set(tags).isdisjoint(s.parts)]
        places = [place for tag in tags for place in self._in_strings(tag, old)]
        if not places:  # it may come from a list in a `set` or a `for`
            tags = [part for part in walk(self._source_map.parts) if isinstance(part, Tag)]
            outputs = [s for s in self._source_map.segments if not set(tags).isdisjoint(s.parts)]
            lists = (tag for tag in tags if tag.keyword in ("set", "for"))
            places = [place for tag in lists for place in self._in_strings(tag, old)]
            if len(places) != sum(len(self._in_strings(tag, old)) for tag in tags):
                return None
        written = (p.text for tag in tags for m in self._called(tag) for p in _texts(m.code))
        if (
            not places
            or re.search(r"""['"\\{]""", new)
            or any(in_code(word(old), text) for text in written)
            or not all(self._prints_only(s, old, splice.text, splices) for s in outputs)
            or (len(places) > 1 and len(places) > sum(s.text == splice.text for s in splices))
        ):
            return None
        edits = [Splice(*self._source_map.source.to_whole(*place), new) for place in places]
        return edits if self._prints_alike(spliced(self.raw, edits), old, new) else None

    @cached_property
    def _prints_alike(self) -> Callable[[str, str, str], bool]:
        """Each pass of a loop asks about the same edit."""
        return cache(partial(prints_alike, self._resource, project=self._project))

    def _prints_only(self, segment: Segment, old: str, new: str, splices: Sequence[Splice]) -> bool:
        """Whether an argument shows in a tag's output only where it is to be replaced."""
        output = self._source_map.output
        if any(isinstance(p, Tag) and p.callee in ("ref", "source") for p in segment.parts):
            return segment.certain
        pattern = re.compile(rf"\w*{re.escape(old)}\w*", re.I)
        for match in pattern.finditer(output.text, segment.start, segment.end):
            start, end = output.to_whole(*match.span())
            before = output.text[match.start() - 1 : match.start()]
            is_glued = re.search(r"\w", before + output.text[match.end() : match.end() + 1])
            is_replaced = any(s.start <= start and end <= s.end and s.text == new for s in splices)
            is_another = len(match[0]) > len(old) and word(match[0]).search(self.raw)
            if is_glued or not (is_replaced or is_another):
                return False
        return True

    def _text(self, tag: Tag) -> str:
        return self._source_map.source.text[tag.start : tag.end]

    def _in_strings(self, tag: Tag, name: str) -> list[tuple[int, int]]:
        text = self._text(tag)
        return [
            (at + match.start(), at + match.end())
            for string in JINJA_STRING.finditer(text)
            if not _NAMES_NO_COLUMN.search(text, 0, string.start())
            for at in [tag.start + string.start() + 1]
            for match in in_code(word(name), string[0][1:-1])
        ]

    def _called(self, tag: Tag) -> list[Macro]:
        macros = macros_of(self._project)
        called = macros.called(tag.tokens, self._resource.macros)
        return [macro for each in called for macro in macros.closure(each.unique_id)]


def _without_tables(tokens: Sequence[str]) -> Iterator[str]:
    """The tokens outside each `ref()` and `source()`."""
    is_inside = False
    for token in tokens:
        is_inside = token in ("ref", "source") or (is_inside and token != ")")
        if not is_inside:
            yield token


def _with_aliases(splices: Sequence[Splice]) -> list[Splice]:
    """Each new name and the alias that follows it as one edit."""
    joined: list[Splice] = []
    for splice in splices:
        last = joined[-1] if joined else None
        if last and last.stands_alone and last.end == splice.start == splice.end:
            joined[-1] = Splice(last.start, last.end, last.text + splice.text)
        else:
            joined.append(splice)
    return joined


def _texts(code: str) -> list[Text]:
    return [part for part in walk(parse_template(code) or ()) if isinstance(part, Text)]


def _is_removable(jinja: str) -> bool:
    """Whether it is whole blocks and tags, of which nothing else depends on any."""
    parts = parse_template(jinja)
    tags = [part for part in walk(parts or ()) if isinstance(part, Tag)]
    return parts is not None and not any(t.keyword in ("set", "do") or t.is_silent for t in tags)
