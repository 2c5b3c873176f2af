"""Whether a project's own `is_incremental` macro means what dbt's does."""

from __future__ import annotations

from itertools import product
from typing import Any

from dbt_bcp.project.jinja.incremental_macro import NEVER_INCREMENTAL
from dbt_bcp.project.jinja.rendering.dbt_context import DbtContext
from dbt_bcp.project.jinja.rendering.evaluator import Function, Jump, Namespace
from dbt_bcp.project.jinja.rendering.pieces import NotRenderedError, Unknown, environment
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro

_MATERIALIZATIONS = ("incremental", "test", *NEVER_INCREMENTAL)
_THIS = {"database": "d", "schema": "s", "identifier": "t", "table": "t", "name": "t"}
_UNKNOWN = Unknown(0, environment("is_incremental"))


def agrees_with_dbt(macro: Macro, package: str, project: Project) -> bool:
    """Tries it for a model of `package`, in each state that dbt's macro tells apart."""
    for materialized, stored, refreshes in product(
        _MATERIALIZATIONS, (None, "table", "view"), (False, True)
    ):
        node = Node(
            unique_id="",
            name="t",
            package=package,
            resource_type="model",
            materialized=materialized,
        )
        expected = materialized == "incremental" and stored == "table" and not refreshes
        context = DbtContext(
            node, project, is_incremental=expected, given=_state(stored, refreshes)
        )
        try:
            if context.values.known(context.call(macro)) is not expected:
                return False
        except (NotRenderedError, Jump, RecursionError, TypeError):
            return False
    return True


def _state(stored: str | None, refreshes: bool) -> dict[str, Any]:
    relation = stored and {
        "type": stored,
        "is_table": stored == "table",
        "is_view": stored == "view",
    }

    def get_relation(database: object, schema: object, identifier: object) -> object:
        return relation if (database, schema, identifier) == ("d", "s", "t") else _UNKNOWN

    load = Function("load_relation", lambda table: relation if table is _THIS else _UNKNOWN)
    adapter = {"get_relation": Function("get_relation", get_relation)}
    return {
        "this": _THIS,
        "adapter": Namespace("adapter", lambda name: adapter.get(name, _UNKNOWN)),
        "load_relation": load,
        "load_cached_relation": load,
        "should_full_refresh": Function("should_full_refresh", lambda: refreshes),
        # The flag is not the whole of it: a model's `full_refresh` setting comes first.
        "flags": Namespace("flags", lambda _: _UNKNOWN),
    }
