"""A relation whose columns are known before its SQL is lowered.

To lower a union of 500 models takes their columns, and so those of all their ancestors. If the
columns are known from elsewhere, only the models that a walk enters have to be lowered.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.schema import Schema
from dbt_bcp.project.nodes import Node


def deferred(node: Node, schema: Schema, lower: Callable[[], Relation]) -> Relation:
    """`lower` is called when more than its name and its `schema` is first asked for."""
    relation = object.__new__(_Deferred)
    known = {"id": node.unique_id, "kind": node.resource_type, "name": node.label, "schema": schema}
    vars(relation).update(known, _lower=lower)
    return relation


class _Deferred(Relation):
    _lower: Callable[[], Relation]


class _OnceLowered:
    """Stands for a field until the instance has a value of its own, which then hides this."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, relation: _Deferred, _: object = None) -> Any:
        lowered = relation._lower()
        assert lowered.schema == relation.schema, f"{relation.id} was lent other columns"
        vars(relation).update(vars(lowered))
        return getattr(lowered, self._name)


for _field in fields(Relation):
    setattr(_Deferred, _field.name, _OnceLowered(_field.name))
