"""Whether anyone edited the code that a node is compiled from."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from itertools import pairwise

from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING
from dbt_bcp.project.jinja.relation_names import redirected
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure

_TOKEN = re.compile(rf'(?s:\{{#.*?#\}})|({SQL_COMMENT})|({SQL_STRING}|"[^"\n]*"|\w+|\S)')


def tokens(code: str) -> tuple[str, ...]:
    """Jinja SQL without white space and comments. A comment that holds Jinja is run, so it stays.

    >>> tokens("a  -- b\\n+ 'c -- d' {# e #}")
    ('a', '+', "'c -- d'")
    """
    found = _TOKEN.finditer(code.lstrip("\ufeff").replace("\r\n", "\n"))
    kept = (match[2] or (match[1] if "{" in (match[1] or "") else "") for match in found)
    return tuple(filter(None, kept))


def folded(words: Iterable[str]) -> tuple[str, ...]:
    """In lower case, except for quoted names and strings."""
    return tuple(word if word[0] in "'\"" else word.lower() for word in words)


class CodeEdits:
    """Tells an edit to a file or a macro from a change to its white space or comments."""

    def __init__(self, base: Project, head: Project) -> None:
        self._base, self._head = base, head
        edited = {
            uid
            for uid in base.macros.keys() & head.macros.keys()
            if _differ(base.macros[uid].code, head.macros[uid].code)
        }
        # dbt's own macros differ with the version that each environment has installed.
        self.macros = {
            uid
            for uid in edited | (base.macros.keys() ^ head.macros.keys())
            if uid.split(".")[1] not in ("dbt", f"dbt_{head.adapter}")
        }

    def is_edited(self, old: Node | DataTest, new: Node | DataTest) -> bool:
        """Whether its file, or a macro that it calls, was edited."""
        if isinstance(new, Node) and new.language == "python":
            return _python_ast(old.raw_code) != _python_ast(new.raw_code)
        return _differ(old.raw_code, new.raw_code) or self._calls_edited_macro(old, new)

    def _calls_edited_macro(self, old: Node | DataTest, new: Node | DataTest) -> bool:
        states = ((self._base, old), (self._head, new)) if self.macros else ()
        called = (m for project, node in states for m in macro_closure(project.macros, node.macros))
        return any(macro.unique_id in self.macros for macro in called)


def portable_sql(node: Node, project: Project) -> str:
    """A node's compiled SQL, with unique_ids for the relation names, which depend on the target."""
    sql = node.compiled_code or ""
    parents = {p for uid in (node.unique_id, *node.injected_ctes) for p in project.parents(uid)}
    relations = [node, *(project.nodes[uid] for uid in parents)]
    names = {n.relation_name: n for n in reversed(relations) if n.relation_name}
    for reader in (node, *(project.nodes[u] for u in node.injected_ctes if u in project.nodes)):
        names.update(redirected(reader, project))
    for name in sorted(names, key=len, reverse=True):
        sql = sql.replace(name, names[name].unique_id)
    return sql


def _differ(old: str, new: str) -> bool:
    if old.splitlines() == new.splitlines():
        return False
    return tokens(old) != tokens(new) or not _is_standard(tokens(new))


def _is_standard(words: tuple[str, ...]) -> bool:
    """Whether the tokens are free of syntax that `tokens` misreads, such as `$$a$$` or `// a`."""
    return not any(
        word in ("$", "#", "`") or word.startswith("'''") or word.endswith(("\\'", '\\"'))
        for word in words
    ) and not any(pair == ("/", "/") or pair[0] == '""' for pair in pairwise(words))


def _python_ast(code: str) -> str:
    try:
        return ast.dump(ast.parse(code))
    except (SyntaxError, ValueError):
        return code
