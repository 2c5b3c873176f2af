"""The tables that SQL in a YAML file spells out, for which dbt's graph has no edge.

    - {type: foreign_key, expression: "{{ target.schema }}.customers (id)"}
    - unique: {config: {where: "id in (select id from analytics.customers)"}}

It is a fragment with Jinja in it, so it is searched as text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.cuts import SQL_STRING
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

# The last part of a name after FROM or JOIN, or a qualifier.
_TABLE = re.compile(
    r"\b(?:from|join)\s+(?:[\w$]+\.)*([\w$]+)|(?<![\w$.])([\w$]+)\.(?=\w+(?![\w.]))"
)
_PARENT = re.compile(r"([\w$]+)\s*(?:\(|$)")
_TAG = re.compile(r"(?s)\{\{.*?\}\}")


class YamlSql(NamedTuple):
    """One piece of SQL that a resource's YAML states."""

    resource: Node | DataTest
    clause: str
    text: str


def spelling_out(identifier: str, project: Project) -> Sequence[YamlSql]:
    """The pieces that may name a table so."""
    return _by_table(project).get(identifier.lower(), ())


def parent_named_by(expression: str) -> str | None:
    """The table in the `expression` of a foreign key.

    >>> parent_named_by('{{ target.schema }}."Customers" (id)')
    'customers'
    """
    found = _PARENT.search(_plain(expression))
    return found[1] if found else None


@cached_on_argument
def _by_table(project: Project) -> Mapping[str, list[YamlSql]]:
    found: dict[str, list[YamlSql]] = {}
    for table, piece in _spelled(project):
        found.setdefault(table, []).append(piece)
    return found


def _spelled(project: Project) -> Iterator[tuple[str, YamlSql]]:
    for node in (node for node in project.nodes.values() if node.contract_enforced):
        for key in (each for each in node.constraints if each.type == "foreign_key"):
            if key.expression and (table := parent_named_by(key.expression)):
                yield table, YamlSql(node, "foreign key", key.expression)
    for test in (test for test in project.tests.values() if not test.is_generated):
        for clause, text in {**test.arguments, "where": test.where}.items():
            named = _TABLE.findall(_plain(text)) if isinstance(text, str) else []
            for table in dict.fromkeys(map("".join, named)):
                yield table, YamlSql(test, clause, text)


def _plain(sql: str) -> str:
    """In lower case, with a word for each tag, and without strings or quotes."""
    return re.sub(rf'{SQL_STRING}|["`]', "", _TAG.sub("_", sql)).lower()
