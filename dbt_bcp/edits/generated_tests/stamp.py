"""The config that marks a test as the tool's own, and says where it came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from dbt_bcp.project.nodes import CATCHES, GENERATED_TAG, ORIGINS, DataTest, Severity, is_stamped
from dbt_bcp.project.project import Project


class Stamp(Struct, frozen=True):
    """A generated test's severity, and the names of the tests that it was derived from."""

    severity: Severity
    origins: tuple[str, ...]  # names of tests, sorted
    catches: tuple[str, ...] = ()

    @property
    def config(self) -> dict[str, Any]:
        meta = {ORIGINS: list(self.origins)}
        if self.catches:
            meta[CATCHES] = list(self.catches)
        return {"severity": self.severity, "tags": [GENERATED_TAG], "meta": meta}

    def joined(self, other: Stamp | None) -> Stamp:
        """The stamp of a test that serves the origins of both."""
        if other is None:
            return self
        origins = {*self.origins, *other.origins}
        return Stamp(
            "error" if "error" in (self.severity, other.severity) else "warn",
            tuple(sorted(origins)),
            tuple(sorted({*self.catches, *other.catches} - origins)),
        )

    def outside(self, stays: Callable[[str], bool], project: Project) -> Stamp | None:
        """The stamp without the origins that this run rewrites. None if it has no others."""
        if not (origins := tuple(filter(stays, self.origins))):
            return None
        severity = self.severity
        if origins != self.origins:  # the origin that made it an error may be the one that left
            severities = {t.name: t.severity for t in project.tests.values() if t.name in origins}
            if all(severities.get(name) == "warn" for name in origins):
                severity = "warn"
        return Stamp(severity, origins, tuple(filter(stays, self.catches)))


def without_defaults(config: Mapping[str, Any], project: Project) -> dict[str, Any]:
    """`severity: error` goes without saying, unless `dbt_project.yml` may say otherwise."""
    is_implied = config.get("severity") == "error" and not project.configures_severity
    return {key: value for key, value in config.items() if not (key == "severity" and is_implied)}


def stamp_in(config: Any) -> Stamp | None:
    """The stamp in a test's config, if the test is the tool's."""
    if not isinstance(config, Mapping) or not isinstance(meta := config.get("meta"), Mapping):
        return None
    if not is_stamped(_names(config.get("tags")), meta):
        return None
    severity: Severity = "warn" if str(config.get("severity")).lower() == "warn" else "error"
    return Stamp(severity, _names(meta[ORIGINS]), _names(meta.get(CATCHES)))


def origins_of(test: DataTest) -> tuple[str, ...]:
    """The names of the tests that a generated test of the manifest was derived from."""
    return _names(test.meta.get(ORIGINS)) if test.is_generated else ()


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list) else [value] if value else []))
