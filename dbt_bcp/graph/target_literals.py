"""The string literals that hold a relation's name, or the part of it that the target decides.

`dbt_utils.union_relations` prints `'{{ relation }}' as _dbt_source_relation`. A rule that kept
that value would be wrong on every other target.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.project.jinja.relation_names import has_name, redirected, relation_names, template_code
from dbt_bcp.project.jinja.spans import RELATION_NAME, Span
from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project

_STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
_REFERENCE = re.compile(r"\b(?:ref|source)\s*\([^()]*\)")
_QUOTES = '"`[]'


def target_literals(
    tokens: Sequence[Token], resource: CodeResource, project: Project
) -> Iterator[Span]:
    """A literal that the template spells out is the same on every target, and is left alone."""
    strings = [
        token
        for before, token in pairwise(tokens)
        if token.token_type in _STRINGS and not _is_file(before, token, resource, project)
    ]
    if not strings:
        return
    uids = (resource.unique_id, *resource.depends_on)
    nodes = [project.nodes[uid] for uid in uids if uid in project.nodes]
    tables = {node.identifier.lower() for node in nodes}
    places = {place.lower() for node in nodes for place in _places(node) if place}
    for name in redirected(resource, project):
        *others, table = (part.strip(_QUOTES) for part in name.lower().split("."))
        tables.add(table)
        places.update(others)

    def is_like_a_name(text: str) -> bool:
        is_qualified = "." in text or any(place in text for place in places)
        return places.issuperset(part.strip(_QUOTES) for part in text.split(".")) or (
            is_qualified and any(table in text for table in tables)
        )

    alike = [text for text in {token.text for token in strings} if is_like_a_name(text.lower())]
    code = _REFERENCE.sub("", template_code(resource, project)) if alike else ""
    printed = {text for text in alike if not has_name(code, text)}
    for token in (token for token in strings if token.text in printed):
        yield Span(token.start, token.end + 1, "environment", RELATION_NAME)


def _is_file(before: Token, token: Token, resource: CodeResource, project: Project) -> bool:
    """Whether it is a table rather than a value, as in DuckDB's `from 'data/orders.csv'`."""
    is_table = before.token_type in (TokenType.FROM, TokenType.JOIN)
    return is_table and f"'{token.text}'" in relation_names(resource, project)


def _places(node: Node) -> tuple[str | None, ...]:
    """Its database and schema, and an alias that a macro made."""
    is_stated = node.source_name or node.version or node.identifier == node.name
    is_stated = is_stated or node.identifier == node.config.get("alias")
    return node.database, node.schema, None if is_stated else node.identifier
