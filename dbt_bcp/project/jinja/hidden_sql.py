"""The SQL that a resource may run, though its compiled code does not show it.

    {% if is_incremental() %} where loaded_at > ... {% endif %}     a branch that was skipped
    {{ only_new_rows('loaded_at') }}                                one inside a macro
    {% set kinds = get_column_values(ref('a'), 'kind') %}           a query at compile time

It comes in fragments that no parser takes, so it is searched for names and stars.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.hooks import THIS, Hook
from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.jinja.taint import INTROSPECTION, macros_of
from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro

_QUERIES = re.compile(r"\b(?:run_query|statement|adapter\s*\.\s*execute)\s*\(|\bget_column_values")
_NOT_CODE = re.compile(f"{SQL_COMMENT}|{SQL_STRING}")
_NAME = re.compile(r"""[\w$]+|"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]""")
_DATE_PART = re.compile(r"\b(?:dateadd|timestampadd|timestampdiff)\s*\(\s*\w+\s*,")
_STAR = re.compile(r"(?i)(?:\bselect|\bdistinct|[,.]|(?<!count)\()\s*\*|^\s*\*\s*(?:,|$)")
_FROM_A_TAG = re.compile(
    r"""(?i)\s*from\s*\{\{-?\s*(this|(?:ref|source)\((?:\s*['"]\w+['"]\s*,?)+\))\s*-?\}\}"""
    r"(?=\s*(?:\)|\{%|where\b|union\b|$))"
)
_INSERT_WITHOUT_COLUMNS = re.compile(
    r"(?i)\binsert\s+into\s+([^\s(]+)[\s(]+(?:values|select|with)\b"
)
_NAMES_NO_COLUMN = ("ref", "source", "env_var", "dispatch", "log", "print", "raise_compiler_error")


class Fragment(Struct, frozen=True):
    """The names in some hidden SQL, in lower case."""

    line: int  # of the place in the template that it comes from
    names: frozenset[str]
    starred: tuple[str, ...] = ()  # the parents that a star in it may read


class Statement(Struct, frozen=True):
    """A statement of a hook that uses some table."""

    names: frozenset[str]  # in lower case
    counts_columns: bool  # it inserts into the table, or from it, without naming its columns


def hidden_sql(resource: CodeResource, project: Project) -> Sequence[Fragment]:
    known = _fragments(project)
    key = resource.unique_id, resource.raw_code, resource.compiled_code
    if key not in known:
        is_sql = getattr(resource, "language", "sql") == "sql" and resource.compiled_code
        has_logic = "{%" in resource.raw_code or resource.macros or " if " in resource.raw_code
        known[key] = [*_Template(resource, project).fragments()] if is_sql and has_logic else []
    return known[key]


def names_in_hooks(node: Node, table: Node, project: Project) -> dict[str, frozenset[str]]:
    """By the key of a node's hook, the names in those of its statements that have `table`."""
    found: dict[str, frozenset[str]] = {}
    for hook in node.hooks:
        names = (each.names for each in statements_on(table, hook, project, is_own=table is node))
        found[hook.key] = found.get(hook.key, frozenset()).union(*names)
    return found


def statements_on(
    table: Node, hook: Hook, project: Project, *, is_own: bool = False
) -> list[Statement]:
    """Those of a hook that have the table's name, or `{{ this }}` if the hook `is_own`."""
    label = (THIS.rpartition(".")[2] if is_own else table.identifier).casefold()
    return [
        Statement(names, label in _counted(text))
        for text, names in _statements(hook.sql, project)
        if label in names
    ]


def _counted(statement: str) -> frozenset[str]:
    """The names of the tables whose columns an INSERT may take by position."""
    if "insert" in (names := _names(statement)) and _STAR.search(statement):
        return names
    return _names(" ".join(_INSERT_WITHOUT_COLUMNS.findall(statement)))


@cached_on_argument
def _fragments(project: Project) -> dict[tuple[str, str, str | None], list[Fragment]]:
    return {}


@cached_on_argument
def _hooks(project: Project) -> dict[str, list[tuple[str, frozenset[str]]]]:
    return {}


def _statements(hook: str, project: Project) -> list[tuple[str, frozenset[str]]]:
    """Each with its names. A macro's arguments count for all, as it may print them in any way."""
    known = _hooks(project)
    if hook not in known:
        from dbt_bcp.project.jinja.hook_sql import hook_sql  # it loads Jinja, which is slow

        tags = (part for part in walk(parse_template(hook) or ()) if isinstance(part, Tag))
        given = _names(" ".join(text for tag in tags for text in _strings(tag, project)))
        texts = (_NOT_CODE.sub(" ", text) for text in hook_sql(hook, project))
        known[hook] = [(each, _names(each) | given) for text in texts for each in text.split(";")]
    return known[hook]


class _Template:
    def __init__(self, resource: CodeResource, project: Project) -> None:
        self._resource, self._project, self._macros = resource, project, macros_of(project)
        self._map = align(resource, project)

    def fragments(self) -> Iterator[Fragment]:
        source = self._map.source.text
        for part, is_nested in _nested(self._map.parts):
            line = source.count("\n", 0, part.start) + 1
            # Where the template and its output do not match, any block may have been skipped.
            printed = self._printed.get(part) if self._map.matched or not is_nested else None
            if isinstance(part, Text) and printed is None:
                yield from self._skipped(part, line)
            elif isinstance(part, Tag) and (names := self._hidden_by(part, printed or "")):
                yield Fragment(line, names)

    def _skipped(self, part: Text, line: int) -> Iterator[Fragment]:
        code = _NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), part.text)
        for index, text in enumerate(code.split("\n")):
            yield Fragment(line + index, _names(text))
        following = self._map.source.text[part.start + len(part.text) :]
        for star in _STAR.finditer(code):
            starred = self._starred(code[star.end() :] + following)
            yield Fragment(line + code.count("\n", 0, star.end()), frozenset(), starred)

    def _starred(self, rest: str) -> tuple[str, ...]:
        """The parents that a star may read, by what follows it. Of a CTE it may be any."""
        nodes, table = self._project.nodes, _FROM_A_TAG.match(rest)
        parents = [nodes[uid] for uid in self._resource.depends_on if uid in nodes]
        if table is None:
            return tuple(parent.unique_id for parent in parents)
        return tuple(filter(None, [resolve_reference(table[1], parents)]))

    @cached_property
    def _printed(self) -> dict[Text | Tag, str]:
        found: dict[Text | Tag, str] = {}
        for segment in self._map.segments:
            text = self._map.output.text[segment.start : segment.end]
            found.update((part, f"{found.get(part, '')} {text}") for part in segment.parts)
        return found

    def _hidden_by(self, tag: Tag, printed: str) -> frozenset[str]:
        """The names in a query that it runs, and in other SQL that another run may print."""
        if tag.is_silent or tag.callee in ("ref", "source"):
            return frozenset()
        code = self._map.source.text[tag.start : tag.end]
        called = self._called(tag)
        influences = self._macros.skim(code, tuple(macro.unique_id for macro in called))
        if any(_QUERIES.search(text) for text in (code, *(macro.code for macro in called))):
            return _names("\n".join(self._sql_of([tag], set())))
        if not tag.prints or (printed.strip() and not influences):
            return frozenset()
        if INTROSPECTION in influences:  # `column_lookups` has its strings
            texts = (part for part in self._inside(tag) if isinstance(part, Text))
            return _names("\n".join(self._sql_of(texts, set()))) - _names(printed)
        return _names("\n".join(self._sql_of([tag], set()))) - _names(printed)

    def _inside(self, tag: Tag) -> Iterator[Text | Tag]:
        """The parts of the macros that it calls. A library's do not know this project's columns."""
        own = self._resource.package, self._project.name
        for macro in (macro for macro in self._called(tag) if macro.package in own):
            yield from walk(parse_template(macro.code.replace("\r\n", "\n")) or ())

    def _called(self, tag: Tag) -> list[Macro]:
        direct = self._macros.called(tag.tokens, self._resource.macros)
        found = (macro for each in direct for macro in self._macros.closure(each.unique_id))
        return [macro for macro in found if not self._project.is_dbts_own(macro.package)]

    def _sql_of(self, parts: Iterable[Text | Tag], seen: set[Part]) -> Iterator[str]:
        """Their text and strings, and those of the variables and the macros that they use."""
        for part in parts:
            if part in seen:
                continue
            seen.add(part)
            yield from _texts(part, self._project)
            if isinstance(part, Tag):
                for token in part.tokens:
                    yield from self._sql_of(self._definitions.get(token, ()), seen)
                for inner in self._inside(part):
                    yield from _texts(inner, self._project)

    @cached_property
    def _definitions(self) -> dict[str, list[Text | Tag]]:
        found: dict[str, list[Text | Tag]] = {}
        for name, parts in definitions(self._map.parts):
            found.setdefault(name, []).extend(parts)
        return found


def _nested(parts: tuple[Part, ...]) -> Iterator[tuple[Text | Tag, bool]]:
    for part in parts:
        yield from ((each, isinstance(part, Block)) for each in walk((part,)))


def definitions(parts: tuple[Part, ...]) -> Iterator[tuple[str, Iterable[Text | Tag]]]:
    """Each variable, with a tag or a block that gives it a value."""
    for part in parts:
        tag = part.tag if isinstance(part, Block) else part
        if isinstance(tag, Tag) and tag.keyword in ("set", "for", "do"):
            ends = (i for i, token in enumerate(tag.tokens) if token in ("=", "in", ".", "|"))
            value = [*walk((part,))] if tag.keyword == "set" else [tag]
            names = tag.tokens[: next(ends, 1)]
            yield from ((name, value) for name in names if name.isidentifier())
        for branch in part.branches if isinstance(part, Block) else ():
            yield from definitions(branch.body)


def _texts(part: Text | Tag, project: Project) -> Iterable[str]:
    if isinstance(part, Text):
        return [_NOT_CODE.sub(" ", part.text)]
    return () if part.keyword in ("if", "elif") or part.is_silent else _strings(part, project)


def _strings(tag: Tag, project: Project) -> Iterator[str]:
    return (str(value) for _, value in strings_of(tag, project))


def strings_of(tag: Tag, project: Project) -> Iterator[tuple[int, object]]:
    """Its strings that may be SQL, each with its token's index. A var's name gives its value."""
    calls: list[str] = []
    for index, (before, token) in enumerate(pairwise(("", *tag.tokens))):
        if token == "(":
            calls.append(before)
        elif token == ")":
            del calls[-1:]
        elif token[0] in "'\"" and before == "(" and calls[-1] == "var":
            scopes = (project.vars, *(v for v in project.vars.values() if isinstance(v, dict)))
            yield from ((index, scope[token[1:-1]]) for scope in scopes if token[1:-1] in scope)
        elif token[0] in "'\"" and not any(call in _NAMES_NO_COLUMN for call in calls):
            yield index, token[1:-1]


def _names(sql: str) -> frozenset[str]:
    """
    >>> sorted(_names('T."Order Id" > dateadd(day, n, n)'))
    ['id', 'n', 'order', 'order id', 't']
    """
    text = _DATE_PART.sub(" ", sql.casefold())
    whole = (name.strip('"`[]') for name in _NAME.findall(text))
    return frozenset((*whole, *re.findall(r"[\w$]+", text)))
