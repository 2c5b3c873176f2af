"""A plan as it would be if some of its axioms were others, for asking "would it fail without?"."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from dbt_bcp.graph.axioms import Axiom, Unary


@dataclass(frozen=True, eq=False, repr=False)
class Supposing(Unary):
    """The rows of its input, with each key of `instead` replaced, also in CTEs and subqueries."""

    instead: Mapping[Axiom, Axiom]
