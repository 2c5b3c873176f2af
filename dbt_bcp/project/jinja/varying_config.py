"""The keys of a resource's config that another target or environment may set otherwise.

A manifest's `config` is rendered, so this reads each place where a key can be written:

    dbt_project.yml    the manifest's `unrendered_config`
    schema.yml         the file, since dbt renders that before it records it
    config()           the resource's code and its macros, for the same reason
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.hooks import HOOK_KEYS, Hook, hooks_in
from dbt_bcp.project.jinja.calls import (
    Call,
    calls_by_target,
    may_tell_targets_apart,
    target_cause,
    users_code,
)
from dbt_bcp.project.jinja.cuts import TextWithCuts
from dbt_bcp.project.jinja.expressions import Tokens, alternatives, inside, split, string
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template
from dbt_bcp.project.jinja.prefilters import may_configure
from dbt_bcp.project.jinja.taint import TaintAnalysis, macros_for
from dbt_bcp.project.nodes import CodeResource, Node, templates_in
from dbt_bcp.project.project import Project

ANY_KEY = "config()"  # stands for the keys of a call that does not spell them out

_UNKNOWN: Tokens = ("__unknown__",)


class Varying(NamedTuple):
    """One key that may differ."""

    cause: str  # such as `target.name`
    values: tuple[Tokens, ...]  # the expressions that it may be
    code: tuple[Tokens, ...]  # all that decides it in the resource's code, conditions too


def varying_config(resource: CodeResource, project: Project) -> Mapping[str, Varying]:
    """By key. A var does not vary, unless the project sets it from the environment."""
    known = _known(project)
    key = resource.unique_id, resource.raw_code
    if key not in known:
        found: dict[str, Varying] = {}
        for name, new in (*_in_yaml(resource, project), *_in_code(resource, project)):
            old = found.get(name, Varying(new.cause, (), ()))
            found[name] = Varying(old.cause, old.values + new.values, old.code + new.code)
        known[key] = found
    return known[key]


def cause_of_any(resource: CodeResource, project: Project, *keys: str) -> str | None:
    """What the first of these keys to vary depends on."""
    varying = _if_any_may_vary(resource, project, keys)
    return next((varying[key].cause for key in (*keys, ANY_KEY) if key in varying), None)


def full_refresh_of(node: Node, project: Project) -> object:
    """Its `full_refresh`. If that varies, either kind of run may come, as if it were not set."""
    return None if cause_of_any(node, project, "full_refresh") else node.config.get("full_refresh")


def possible_hooks(node: Node, project: Project) -> tuple[Hook, ...]:
    """Its hooks, and those that it has on another target."""
    varying = {} if node.materialized == "ephemeral" else _if_any_may_vary(node, project, HOOK_KEYS)
    others = (
        Hook(key.replace("_hook", "-hook"), sql)
        for key in HOOK_KEYS
        for value in (varying[key].values if key in varying else ())
        for sql in _hook_templates(value)
    )
    written = hooks_in(node.yaml_templates) if node.materialized != "ephemeral" else ()
    return tuple(dict.fromkeys((*node.hooks, *others, *written)))


@cached_on_argument
def _known(project: Project) -> dict[tuple[str, str], dict[str, Varying]]:
    return {}


def _if_any_may_vary(
    resource: CodeResource, project: Project, keys: Tokens
) -> Mapping[str, Varying]:
    """`varying_config`, or nothing if a quick look shows that it has none of these keys."""
    if (known := _known(project).get((resource.unique_id, resource.raw_code))) is not None:
        return known
    codes = users_code(resource, project)
    stated = (key for key in keys if key not in HOOK_KEYS)  # as in `_in_yaml`
    is_in_yaml = any(
        k in resource.unrendered_config or k in resource.yaml_templates for k in stated
    )
    may_be_set = is_in_yaml or any(may_configure(code, keys) for code in codes)
    return varying_config(resource, project) if may_be_set else {}


def _in_yaml(resource: CodeResource, project: Project) -> Iterator[tuple[str, Varying]]:
    """A hook stays a template until it runs, and `possible_hooks` has it as that."""
    rendered = getattr(resource, "config", {})
    for key, value in (*resource.unrendered_config.items(), *resource.yaml_templates.items()):
        if key in HOOK_KEYS or value == rendered.get(key):
            continue
        for template in templates_in(value):
            if not may_tell_targets_apart(template, resource, project):
                continue
            if (parts := parse_template(TextWithCuts(template).text)) is None:
                yield key, Varying("Jinja that cannot be read", (_UNKNOWN,), ())
            elif cause := target_cause(
                TaintAnalysis(parts, macros_for(resource, project), ()).output
            ):
                yield key, Varying(cause, tuple(_printed(parts)), ())


def _printed(parts: tuple[Part, ...]) -> list[Tokens]:
    match [part for part in parts if not isinstance(part, Text) or part.text.strip()]:
        case [Text(text=text)]:
            return [(repr(text.strip()),)]
        case [Tag(keyword="", tokens=tokens)]:
            return alternatives(tokens)
        case [Block(branches=branches)] if branches[-1].tag.keyword == "else":
            return [value for branch in branches for value in _printed(branch.body)]
    return [_UNKNOWN]


def _in_code(resource: CodeResource, project: Project) -> Iterator[tuple[str, Varying]]:
    calls = calls_by_target(resource, project, "config")
    settings = [(call, *setting) for call in calls for setting in _settings(call.arguments)]
    causes = {
        key: cause
        for call, key, value in settings
        if (cause := target_cause(call.control | call.taint.of(value)))
    }
    always = {key for call in calls if not call.outer for key in _always_set(call.parts, calls)}
    for call, key, value in settings:
        if key in causes:
            inherited = [] if key in always or key in HOOK_KEYS else [_UNKNOWN]
            code = _deciding(value, call)
            yield key, Varying(causes[key], (*alternatives(value), *inherited), code)


def _settings(arguments: list[Tokens]) -> Iterator[tuple[str, Tokens]]:
    for argument in arguments:
        if argument[1:2] == ("=",):
            yield argument[0], argument[2:]
            continue
        for entry in split(inside(argument, "{") or argument, ","):
            key = string(entry[:1]) if entry[1:2] == (":",) else None
            yield (key, entry[2:]) if key else (ANY_KEY, entry)


def _always_set(parts: tuple[Part, ...], calls: list[Call]) -> set[str]:
    """The keys that some call sets whichever branches run, so that no folder's value shows."""
    keys: set[str] = set()
    for part in parts:
        if isinstance(part, Tag) and part.callee == "config":
            own = (call for call in calls if call.tag is part)
            keys.update(key for call in own for key, _ in _settings(call.arguments))
        elif isinstance(part, Block) and part.branches[-1].tag.keyword == "else":
            keys |= set.intersection(*(_always_set(each.body, calls) for each in part.branches))
    return keys


def _deciding(value: Tokens, call: Call) -> tuple[Tokens, ...]:
    """A value, the conditions around its call, and the assignments to the names in those."""
    placed = dict(_with_conditions(call.parts, ()))
    code = [value, *placed.pop(call.tag, ())]
    for read in code:  # it grows as it is read
        for tag in [
            tag for tag in placed if tag.keyword in ("set", "do") and tag.tokens[0] in read
        ]:
            code += (tag.tokens, *placed.pop(tag))
    return tuple(code)


def _with_conditions(
    parts: tuple[Part, ...], around: tuple[Tokens, ...]
) -> Iterator[tuple[Tag, tuple[Tokens, ...]]]:
    for part in parts:
        if isinstance(part, Tag):
            yield part, around
        elif isinstance(part, Block):
            inner = (*around, *(branch.tag.tokens for branch in part.branches))
            for branch in part.branches:
                yield from _with_conditions(branch.body, inner)


def _hook_templates(value: Tokens) -> Iterator[str]:
    """Each hook that an expression may give, as the template that dbt would run."""
    for each in alternatives(value):
        if (items := inside(each, "[")) is not None:
            yield from (sql for item in split(items, ",") for sql in _hook_templates(item))
        elif (entries := inside(each, "{")) is not None:
            stated = (e[2:] for e in split(entries, ",") if string(e[:1]) != "transaction")
            yield from (sql for entry in stated for sql in _hook_templates(entry))
        elif each not in ((), ("none",), ("None",)):
            pieces = ((string(piece), piece) for piece in split(each, "~"))
            yield "".join(f"{{{{ {' '.join(p)} }}}}" if s is None else s for s, p in pieces)
