"""The config that `dbt_project.yml` gives a generated test, and what the test does about it.

A threshold is meant for the tests that people wrote, so a generated test states its own. A `where`
or `enabled` may be what keeps tests off a huge table, so that stands, and the report says so.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import configs_in

_DEFAULTS = {"error_if": "!= 0", "warn_if": "!= 0", "fail_calc": "count(*)"}
_HARMLESS = (
    *("tags", "meta", "store_failures", "store_failures_as", "schema", "database", "group"),
    "severity",  # the stamp states it
)


def pinned(test: RenderedTest, project: Project) -> dict[str, str]:
    """dbt's defaults for the thresholds that the test would inherit."""
    stated = _inherited(test, project)
    return {key: value for key, value in _DEFAULTS.items() if stated.get(key, value) != value}


def weakening(test: RenderedTest, project: Project) -> str | None:
    """A key that it inherits, and under which it may pass on rows that break its rule."""
    return next(_weakening(test, project), None)


def _weakening(test: RenderedTest, project: Project) -> Iterator[str]:
    has_own_where = test.is_singular or test.generic.where  # a singular test ignores a `where`
    for key, value in _inherited(test, project).items():
        is_moot = (
            value is None
            or (key == "enabled" and value is True)
            or (key == "limit" and isinstance(value, int) and value > 0)
            or (key == "where" and has_own_where)
        )
        if not (is_moot or key in _HARMLESS or key in _DEFAULTS):
            yield key


def _inherited(test: RenderedTest, project: Project) -> dict[str, Any]:
    found: dict[str, Any] = {}
    level = dict(project.test_configs)
    for name in (project.name, *PurePosixPath(test.path).parts[1:-1], test.name, ""):
        found.update(configs_in(level))
        level = mapping(level.get(name))
    return found
