"""All the ways in which a generated test shows its rule."""

from __future__ import annotations

from msgspec import Struct

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.dbt_test import DbtTest, as_dbt_test
from dbt_bcp.rules.render.english import describe, summarise
from dbt_bcp.rules.render.naming import name_for
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import Rule
from dbt_bcp.rules.schema_rules import SchemaRule


class RuleForms(Struct, frozen=True, kw_only=True):
    name: str  # unless another test has it
    words: str
    brief: str
    test: DbtTest


def forms_of(
    node: Node, rule: Rule | SchemaRule, project: Project, window: str | None
) -> RuleForms:
    return RuleForms(
        name=name_for(node, rule, 0, dialect_of(project)),
        words=describe(rule, project),
        brief=summarise(rule, project),
        test=as_dbt_test(node, rule, project, window),
    )
