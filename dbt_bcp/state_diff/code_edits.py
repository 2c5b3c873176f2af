"""Whether anyone edited the code that a node is compiled from."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING
from dbt_bcp.project.nodes import CodeResource, DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, macro_closure

# Signs that are one operator only without a space between them. To PostgreSQL, `!=-` is one too.
_OPERATOR = r"(?:!=|\|\||(?<!\{)[%^&|~])(?:\+|-(?!-))|[<>!]=|<>|\|\||::"
_TOKEN = re.compile(
    rf'(?s:\{{#.*?#\}})|({SQL_COMMENT})|({SQL_STRING}|"[^"\n]*"|\w+|{_OPERATOR}|[^ \t-\r])'
)


def tokens(code: str) -> tuple[str, ...]:
    """Jinja SQL without white space and comments. A comment that holds Jinja is run, so it stays.

    So does what only some warehouses skip: a non-breaking space, a BOM, a comment with `/*` in it.

    >>> tokens("a  -- b\\n+ 'c -- d' {# e #}")
    ('a', '+', "'c -- d'")
    """
    found = _TOKEN.finditer(code.replace("\r\n", "\n"))
    return tuple(match[0] for match in found if match[2] or _may_matter(match[1] or ""))


def _may_matter(comment: str) -> bool:
    return "{" in comment or (comment.startswith("/*") and "/*" in comment[2:])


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
            if differ(base.macros[uid].code, head.macros[uid].code)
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
            return python_ast(old.raw_code) != python_ast(new.raw_code)
        return differ(old.raw_code, new.raw_code) or self.calls_edited_macro(old, new)

    def names_edited_macro(self, code: str, called: Iterable[str] = ()) -> bool:
        """Whether code, or a macro that it names or has `called`, names an edited macro.

        dbt records no macro that is passed as a value, or looked up by a string.
        """
        pending = [code, *(macro.code for macro in macro_closure(self._head.macros, called))]
        seen: set[str] = set()
        while pending and self.macros:
            words = set(re.findall(r"\w+", pending.pop())) - seen
            seen |= words
            named = [macro for word in words for macro in self._by_name.get(word, ())]
            if any(macro.unique_id in self.macros for macro in named):
                return True
            pending += (macro.code for macro in named)
        return False

    @cached_property
    def _by_name(self) -> dict[str, list[Macro]]:
        """The macros of the project and its packages. `default__f` also goes by `f`."""
        found: dict[str, list[Macro]] = {}
        for macro in {**self._base.macros, **self._head.macros}.values():
            if not self._head.is_dbts_own(macro.package):
                for name in {macro.name, macro.name.rpartition("__")[2]}:
                    found.setdefault(name, []).append(macro)
        return found

    def calls_edited_macro(self, old: Node | DataTest, new: Node | DataTest) -> bool:
        states = ((self._base, old), (self._head, new)) if self.macros else ()
        called = (m for project, node in states for m in macro_closure(project.macros, node.macros))
        return any(macro.unique_id in self.macros for macro in called)


def written_code(resource: CodeResource, project: Project) -> str:
    """Its template, and the macros that it calls, other than dbt's own."""
    called = macro_closure(project.macros, resource.macros)
    own = (macro.code for macro in called if not project.is_dbts_own(macro.package))
    return " ".join((resource.raw_code, *own))


def sql_words(sql: str, dialect: Dialect) -> list[str]:
    """SQL that is not understood, less its layout, its comments and the case of its keywords."""
    try:
        found = dialect.sqlglot.tokenize(sql)
    except SqlglotError:
        return [sql]
    parser = dialect.sqlglot.parser_class
    quoted = {*parser.STRING_PARSERS, *parser.NUMERIC_PARSERS, TokenType.IDENTIFIER}
    has_paths = any(
        token.token_type == TokenType.COLON for token in found
    )  # `v:Key` keeps its case
    return [
        f"{token.token_type.name} {token.text}"
        if token.token_type in quoted or has_paths
        else dialect.normalize(token.text)
        for token in found
    ]


def differ(old: str, new: str) -> bool:
    """Whether two texts differ in more than white space and comments."""
    if old.splitlines() == new.splitlines():
        return False
    return tokens(old) != tokens(new) or not _is_standard(tokens(new))


def _is_standard(words: tuple[str, ...]) -> bool:
    """Whether the tokens are free of syntax that `tokens` misreads, such as `$$a$$` or `// a`."""
    return not any(
        word in ("$", "#", "`") or word.startswith("'''") or word.endswith(("\\'", '\\"'))
        for word in words
    ) and not any(pair == ("/", "/") or pair[0] == '""' for pair in pairwise(words))


def python_ast(code: str) -> str:
    try:
        return ast.dump(ast.parse(code))
    except (SyntaxError, ValueError):
        return code
