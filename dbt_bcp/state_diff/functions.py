"""SQL functions that the project itself creates: in a hook, in a macro, or as a dbt function.

An edit to one changes no model's SQL, but may change what each model that calls it computes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.code_edits import CodeEdits, folded, tokens

Words = tuple[str, ...]

_KINDS = ("function", "macro")
_HEAD = 5  # words from CREATE to the kind: `create or replace secure temp function`


def edited_functions(base: Project, head: Project, edits: CodeEdits) -> set[str]:
    """Their names in lower case, with those of the functions that call them."""
    before, after = _definitions(base), _definitions(head)
    edited = {
        name
        for name, bodies in before.items()
        if bodies != after.get(name) or any(edits.names_edited_macro(" ".join(b)) for b in bodies)
    }
    while callers := {
        name
        for name in after.keys() - edited
        if any(not edited.isdisjoint(_calls(body)) for body in after[name])
    }:
        edited |= callers
    return edited


def created_functions(project: Project) -> set[str]:
    """Their names in lower case."""
    return set(_definitions(project))


def called_by(node: Node, functions: set[str]) -> list[str]:
    sql = (node.compiled_code or "").lower()
    is_suspect = any(name in sql for name in functions)
    return sorted(functions.intersection(_calls(tokens(sql)))) if is_suspect else []


def _definitions(project: Project) -> Mapping[str, set[Words]]:
    found = defaultdict(set, {name.lower(): {tokens(code)} for name, code in project.functions})
    hooks = (*project.run_hooks, *(hook for node in project.nodes.values() for hook in node.hooks))
    macros = (m for m in project.macros.values() if not project.is_dbts_own(m.package))
    for code in {*(hook.sql for hook in hooks), *(macro.code for macro in macros)}:
        if "create" in code.lower():
            for name, body in _created(folded(tokens(code))):
                found[name].add(body)
    return found


def _created(words: Words) -> Iterator[tuple[str, Words]]:
    """Jinja SQL does not parse, so a statement is taken to run up to the next CREATE."""
    starts = [index for index, word in enumerate(words) if word == "create"]
    for start, end in pairwise([*starts, len(words)]):
        body = words[start:end]
        if any(kind in body[: _HEAD + 1] for kind in _KINDS) and (name := next(_calls(body), None)):
            yield name, body


def _calls(words: Words) -> Iterator[str]:
    """The names before a parenthesis, outside Jinja."""
    depth = 0
    for word, following in pairwise(word for word in words if word != "`"):
        depth += (word == "{") - (word == "}")
        if following == "(" and depth <= 0:
            yield word.strip('"').lower()
