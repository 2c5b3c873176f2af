"""Where Jinja looks up a table's columns, and the strings that it may compare their names with.

    {{ dbt_utils.star(ref('a'), except=['cents']) }}
    {% if 'cents' in columns %} ... {% endif %}

The compiled SQL shows the outcome for today's columns, and none of these strings.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.cuts import Range, TextWithCuts
from dbt_bcp.project.jinja.hidden_sql import definitions, strings_of
from dbt_bcp.project.jinja.parser import Tag, parse_template, walk
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro

_LOOKS_UP = re.compile(
    r"(?i)\b(?:get_columns_in_\w+|get_column_schema_from_query|get_missing_columns|column_names"
    r"|information_schema|describe|show\s+columns)\b|(?:\.\s*columns\b|\[\s*.columns.\s*\])(?!\s*\[\s*\d)"
)
_QUERIES = re.compile(r"\b(?:run_query|load_result)\b")
_MATCHES_PARTS = re.compile(r"\b(?:(?:start|end)swith|\w*match|search|r?find\w*|replace|split)\b")
_KNOW_NO_PROJECT = ("dbt_utils", "dbt_expectations")
_STRING = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_STRINGS = rf"(?:\s*{_STRING}(?:\s*,)?)*\s*"
_STAR_CALL = re.compile(
    r"\{\{-?\s*dbt_utils\.star\((?:\s*(?:"
    rf"(?:from\s*=\s*)?(?P<table>(?:ref|source)\({_STRINGS}\))"
    rf"|except\s*=\s*\[(?P<except>{_STRINGS})\]"
    rf"|(?P<affix>prefix|suffix)\s*=\s*{_STRING}"
    rf"|(?:relation_alias|quote_identifiers|unquote_aliases)\s*=\s*(?:{_STRING}|\w+)"
    r")(?:\s*,)?)+\s*\)\s*-?\}\}"
)


class StarCall(Struct, frozen=True):
    """A `dbt_utils.star` whose arguments are all literals, so that what it does is known."""

    line: int
    parent: str  # the unique_id of the table whose columns it lists
    excepted: tuple[tuple[str, Range], ...]  # in lower case, each with its place in `raw_code`
    keeps_names: bool  # it has no prefix or suffix

    def leaves_out(self, name: str) -> bool:
        return any(name.casefold() == each for each, _ in self.excepted)


class Compared(Struct, frozen=True):
    """A string that Jinja may compare the name of any column with."""

    text: str  # in lower case
    line: int | None  # of the template's tag that has it, or that leads to it
    place: Range | None = None  # in `raw_code`
    macro: str | None = None  # the one that has it
    is_pattern: bool = False  # it may be matched with a part of a name

    def names(self, column: str) -> bool:
        """
        >>> [Compared(text, 1).names("Cents") for text in ("cents", "id, cents", "cents > 0")]
        [True, True, False]
        """
        return column.casefold() in (each.strip(' \n"`') for each in re.split("[,|]", self.text))

    def picks(self, column: str) -> bool:
        """
        >>> [Compared("_at$", 1, is_pattern=True).picks(name) for name in ("paid_at", "paid_on")]
        [True, False]
        """
        if not (self.is_pattern and re.search(r"[^\W_]", self.text)):
            return False
        with suppress(re.error):
            if re.search(self.text, column, re.IGNORECASE):
                return True
        return self.text.strip("%") in column.casefold()


class ColumnLookups(Struct, frozen=True):
    """All of one resource's lookups."""

    stars: Mapping[int, StarCall] = {}  # by the start of the tag
    has_others: bool = False
    compared: Sequence[Compared] = ()  # by those others


def column_lookups(resource: CodeResource, project: Project) -> ColumnLookups:
    known, key = _known(project), (resource.unique_id, resource.raw_code)
    if key not in known:
        codes = [resource.raw_code, *(macro.code for macro in _macros(resource.macros, project))]
        has_any = any(_LOOKS_UP.search(code) for code in codes)
        known[key] = _Template(resource, project).lookups() if has_any else ColumnLookups()
    return known[key]


@cached_on_argument
def _known(project: Project) -> dict[tuple[str, str], ColumnLookups]:
    return {}


def _macros(unique_ids: Sequence[str], project: Project) -> list[Macro]:
    found = (macro for uid in unique_ids for macro in macros_of(project).closure(uid))
    return [macro for macro in dict.fromkeys(found) if not project.is_dbts_own(macro.package)]


class _Template:
    def __init__(self, resource: CodeResource, project: Project) -> None:
        self._resource, self._project = resource, project
        self._source = TextWithCuts(resource.raw_code)
        self._parts = parse_template(self._source.text) or ()

    def lookups(self) -> ColumnLookups:
        tags = [tag for tag in walk(self._parts) if isinstance(tag, Tag) and not tag.is_silent]
        stars = {tag.start: call for tag in tags if (call := self._star_call(tag))}
        others = [tag for tag in tags if tag.start not in stars and self._looks_up(tag)]
        compared = self._compared(self._connected(others, tags)) if others else ()
        return ColumnLookups(stars, bool(others), [*dict.fromkeys(compared)])

    def _star_call(self, tag: Tag) -> StarCall | None:
        call, nodes = (
            _STAR_CALL.fullmatch(self._source.text, tag.start, tag.end),
            self._project.nodes,
        )
        if call is None or {macro.package for macro in self._called(tag)} != {"dbt_utils"}:
            return None
        parents = (nodes[uid] for uid in self._resource.depends_on if uid in nodes)
        if (parent := resolve_reference(call["table"] or "", parents)) is None:
            return None
        names = re.compile(_STRING).finditer(self._source.text, *call.span("except"))
        excepted = tuple(
            (name[0][1:-1].casefold(), self._source.to_whole(name.start() + 1, name.end() - 1))
            for name in names
        )
        return StarCall(self._line(tag), parent, excepted, keeps_names=not call["affix"])

    def _looks_up(self, tag: Tag) -> bool:
        """The text of a query may be anywhere in the file that runs it."""
        text = self._source.text
        codes = [(text[tag.start : tag.end], text), *((m.code, m.code) for m in self._called(tag))]
        return any(
            _LOOKS_UP.search(whole if _QUERIES.search(code) else tags_text(code))
            for code, whole in codes
        )

    def _connected(self, starts: list[Tag], tags: list[Tag]) -> list[Tag]:
        """The tags that share a variable with one of `starts`, directly or through others."""
        variables = {name for name, _ in definitions(self._parts)}
        while True:
            shared = variables.intersection(token for tag in starts for token in tag.tokens)
            found = [tag for tag in tags if tag in starts or shared.intersection(tag.tokens)]
            if len(found) == len(starts):
                return found
            starts = found

    def _compared(self, tags: list[Tag]) -> Iterator[Compared]:
        pieces: list[tuple[Tag, Tag, str | None]] = [(tag, tag, None) for tag in tags]
        for tag in tags:
            for macro in (m for m in self._called(tag) if m.package not in _KNOW_NO_PROJECT):
                inner = walk(parse_template(TextWithCuts(macro.code).text) or ())
                pieces += ((each, tag, macro.name) for each in inner if isinstance(each, Tag))
        code = " ".join(token for piece, _, _ in pieces for token in piece.tokens)
        by_parts = bool(_MATCHES_PARTS.search(code))
        for piece, tag, name in (each for each in pieces if not each[0].is_silent):
            for index, value in strings_of(piece, self._project):
                if not _is_an_attribute(piece.tokens, index):
                    place = None if name else self._place(tag, index)
                    is_pattern = by_parts or piece.tokens[index + 1 : index + 2] in (
                        ("in",),
                        ("not",),
                    )
                    for text in _texts(value):
                        yield Compared(text, self._line(tag), place, name, is_pattern)
        stated = [getattr(self._resource, "arguments", None)]
        if re.search(r"\b(?:config|meta)\b", code):
            config = getattr(self._resource, "config", {})
            stated += [self._resource.meta, *(v for key, v in config.items() if key in code)]
        yield from (Compared(text, None, is_pattern=by_parts) for text in _texts(stated))

    def _place(self, tag: Tag, index: int) -> Range:
        start = end = tag.start
        for token in tag.tokens[: index + 1]:
            start = self._source.text.index(token, end)
            end = start + len(token)
        return self._source.to_whole(start + 1, end - 1)

    def _line(self, tag: Tag) -> int:
        return self._source.text.count("\n", 0, tag.start) + 1

    def _called(self, tag: Tag) -> list[Macro]:
        direct = macros_of(self._project).called(tag.tokens, self._resource.macros)
        return _macros([macro.unique_id for macro in direct], self._project)


def _is_an_attribute(tokens: tuple[str, ...], index: int) -> bool:
    """Whether a string is the `name` of `map(attribute='name')`, or the name of a filter."""
    before = tokens[max(index - 2, 0) : index]
    return before in (("attribute", "="), ("selectattr", "("), ("rejectattr", "("), ("map", "("))


def _texts(value: object) -> Iterator[str]:
    """The strings in some data, its keys among them."""
    if isinstance(value, str):
        yield value.casefold()
    elif isinstance(value, Mapping):
        yield from _texts([*value.items()])
    elif isinstance(value, (list, tuple)):
        yield from (text for item in value for text in _texts(item))
