"""A selector for one test, and all else that dbt would take it to mean.

dbt has no selector for a unique_id. An fqn also matches all that lies below it, with or without the
package, so `shop.orders` is the test `tests/orders.sql`, the model, and the folder `models/orders`.
A path in `dbt_project.yml` matches no more than the same fqn does.
"""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable

from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

_NOTHING = "tag:dbt_bcp_nothing_to_skip"
_SPECIAL = re.compile(r"[^\w.-]")  # to dbt or to a shell


def selection_of(tests: Iterable[DataTest]) -> str:
    """The value for `--exclude`, which takes no empty one.

    >>> selection_of([DataTest(unique_id="", name="", package="", fqn=("shop", "a, b+"))])
    'fqn:shop.a??b?'
    """
    return " ".join(sorted({f"fqn:{_pattern(test)}" for test in tests})) or _NOTHING


class Selectors:
    def __init__(self, project: Project) -> None:
        self._named: dict[str, set[str]] = defaultdict(set)
        self._versions: dict[str, set[str]] = defaultdict(set)
        # No fqn selects a source, but generated tests may be on their way to its folder.
        for resource in project.resources():
            if isinstance(resource, Node) and resource.version:
                self._versions["_".join(resource.fqn[-2:])].add(resource.unique_id)
            for fqn in (resource.fqn, resource.fqn[1:], resource.fqn[-1:]):
                parts = ".".join(fqn).split(".")
                for end in range(len(parts)):
                    self._named[".".join(parts[: end + 1])].add(resource.unique_id)

    def matches(self, test: DataTest) -> set[str]:
        """The unique_ids that its selector may select, its own among them."""
        pattern = _pattern(test)
        names = fnmatch.filter(self._named, pattern) if "?" in pattern else [pattern]
        versions = self._versions["_".join(pattern.split(".")[-2:])]
        return versions.union(*(self._named[name] for name in names))


def _pattern(test: DataTest) -> str:
    return _SPECIAL.sub("?", ".".join(test.fqn))
