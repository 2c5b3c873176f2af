"""The uses of `var()` that a generated test can repeat."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct

from dbt_bcp.project.artifacts import mapping, text
from dbt_bcp.project.jinja.parser import Part, Tag, Text, walk
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.nodes import templates_in
from dbt_bcp.project.project import Project

_VAR = re.compile(r"""\bvar\s*\(\s*['"]([^'"]+)""")
_READS_ITS_READER = re.compile(r"\b(?:this|model|config)\b|\b(?!env_var\b)\w+\s*\(")
_CONSTANTS = ("true", "false", "none", "default")
_BARE_CALL = re.compile(r"\s*(env_var|var)\s*\(.+\)\s*")


class VarCall(Struct, frozen=True):
    """A `var('name', default)` with a constant default. `jinja` is a tag that repeats it."""

    name: str
    jinja: str
    default: str


def expected_text(variable: VarCall, project: Project) -> str | None:
    """What a var prints in the root project, if it is a scalar and `--vars` did not set it."""
    for scope in (mapping(project.vars.get(project.name)), project.vars):
        if variable.name in scope:
            return text(scope[variable.name])
    return variable.default.strip("'\"") or None


def plain_variables(parts: tuple[Part, ...]) -> dict[Text | Tag, VarCall]:
    """The tags that print just a var with a constant default, directly or through one `set`."""
    tags = [part for part in walk(parts) if isinstance(part, Tag)]
    bindings = Counter(name for tag in tags for name in _bound(tag))
    aliases = {
        tag.tokens[0]: (tag.start, variable)
        for tag in parts
        if isinstance(tag, Tag)
        and tag.keyword == "set"
        and tag.tokens[1] == "="
        and bindings[tag.tokens[0]] == 1
        and (variable := _variable(tag.tokens[2:]))
    }
    found: dict[Text | Tag, VarCall] = {}
    for tag in tags:
        if tag.keyword:
            continue
        if variable := _variable(tag.tokens):
            found[tag] = variable
        elif len(tag.tokens) == 1 and tag.tokens[0] in aliases:
            defined, variable = aliases[tag.tokens[0]]
            if defined < tag.start:
                found[tag] = variable
    return found


def reads_templated_var(jinja: str, project: Project) -> bool:
    """Whether it reads a var whose value holds Jinja, which dbt leaves as it is in a config."""
    return any(_templates(name, project) for name in _VAR.findall(jinja))


def _templates(name: str, project: Project) -> list[str]:
    scopes = mapping(project.vars.get(project.name)), project.vars
    return [*templates_in([scope.get(name) for scope in scopes])]


def can_be_repeated(name: str, package: str, project: Project) -> bool:
    """Whether a var gives a test of the root project what it gives a model of `package`.

    dbt renders the Jinja in a var's value for each reader. `env_var()` gives all the same.
    """
    if any(_READS_ITS_READER.search(tags_text(value)) for value in _templates(name, project)):
        return False
    if not project.is_installed(package):
        return True
    scopes = (mapping(project.vars.get(scope)) for scope in (package, project.name))
    return name in project.vars and not any(name in scope for scope in scopes)


def argument_templates(value: object) -> Iterator[str]:
    """The strings in a generic test's arguments, as the templates that dbt takes them for."""
    if isinstance(value, str):
        yield "{{ " + value + " }}" if _BARE_CALL.fullmatch(value) else value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from argument_templates(item)


def _variable(tokens: tuple[str, ...]) -> VarCall | None:
    if tokens[:2] != ("var", "(") or tokens[-1] != ")" or tokens[2][0] not in "'\"":
        return None
    after_name = tokens[3:-1]
    if after_name[:1] not in ((), (",",)) or any(
        token in ("(", ")") or (token.isidentifier() and token.lower() not in _CONSTANTS)
        for token in after_name
    ):
        return None
    call = "".join(", " if token == "," else token for token in tokens)
    return VarCall(
        tokens[2][1:-1], "{{ " + call + " }}", "".join(after_name[1:]).removeprefix("default=")
    )


def _bound(tag: Tag) -> tuple[str, ...]:
    """The names that a tag may give a value to, or change through a method."""
    tokens = tag.tokens
    if tag.keyword == "set" and "=" in tokens:
        return tokens[: tokens.index("=")]
    if tag.keyword == "for" and "in" in tokens:
        return tokens[: tokens.index("in")]
    return tokens if tag.keyword in ("set", "with", "macro", "call", "do") else ()
