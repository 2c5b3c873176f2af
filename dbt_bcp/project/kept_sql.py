"""The SQL of an earlier compile, for the nodes and tests that dbt's last command did not compile.

`dbt run -s one_model` writes a manifest with only that model's SQL. Another's is kept if nothing
that it was rendered from differs: its own code and config, the macros that it may call, its
parents' tables and, where it reads them, the vars, the target and the warehouse.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

from dbt_bcp.project.nodes import DataTest, Node, templates_in
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.resources import Macro

_R = TypeVar("_R", Node, DataTest)

_WORD = re.compile(r"\w+")
_QUERY = re.compile(r"\bstatement\s*\(|\badapter\s*\.\s*(?!(?:dispatch|quote|type|get_relation)\b)")
_WAREHOUSE = "the warehouse"  # among the names that some code uses, if it has a `_QUERY`
_OF_THE_INVOCATION = ("var", "target")
_OF_ALL_RESOURCES = ("graph", "metric", "function")
_UNRECORDED = ("env_var", "selected_resources")  # dbt notes only the variables that parsing reads


def with_kept_sql(project: Project, earlier: Project, is_invoked_alike: bool) -> Project:
    """`is_invoked_alike` says that dbt had the same profile, target and `--vars` both times."""
    if not project.uncompiled or _setup(project) != _setup(earlier):
        return project
    changes = _Changes(project, earlier, is_invoked_alike)

    def completed(new: _R, old: _R | None) -> _R:
        if new.compiled_code or not (old and old.compiled_code) or changes.reach(new.unique_id):
            return new
        return _with_sql_of(new, old)

    return replace(
        project,
        nodes={uid: completed(new, earlier.nodes.get(uid)) for uid, new in project.nodes.items()},
        tests={uid: completed(new, earlier.tests.get(uid)) for uid, new in project.tests.items()},
    )


def _setup(project: Project) -> object:
    return project.name, project.adapter, project.dbt_version


def _with_sql_of(new: _R, old: _R) -> _R:
    """With all else that only compiling tells."""
    found = replace(
        new, compiled_code=old.compiled_code, macros=old.macros, injected_ctes=old.injected_ctes
    )
    return replace(found, overridden=old.overridden) if isinstance(old, DataTest) else found


class _Changes:
    """What differs between two manifests, and whose SQL that may change."""

    def __init__(self, project: Project, earlier: Project, is_invoked_alike: bool) -> None:
        self._project, self._earlier = project, earlier
        self._uses: dict[str, set[str]] = defaultdict(set)  # the names in each macro, by its name
        for macro in project.macros.values():
            for name in _called_as(macro):
                self._uses[name] |= self._names(macro.code, macro.macros)
        for template in templates_in(dict(project.vars)):  # `var()` renders its value
            self._uses["var"] |= self._names(template, ()) - {"env_var"}  # parsing read that
        self._changed = {*_UNRECORDED, *self._changed_macros()}
        if not is_invoked_alike or project.vars != earlier.vars:
            self._changed.update(_OF_THE_INVOCATION)
        if self._edited(in_full=True) or project.by_id.keys() != earlier.by_id.keys():
            self._changed.update(_OF_ALL_RESOURCES)
        # dbt may have built anew what it compiled, with other columns or rows.
        built = {uid for uid, n in project.nodes.items() if n.compiled_code and n.relation_name}
        built |= self._edited(in_full=False)
        self._new_tables = built | project.descendants(*built)
        self.reach = cache(self._reach)

    def _reach(self, unique_id: str) -> bool:
        new = self._project.nodes.get(unique_id) or self._project.tests[unique_id]
        old = self._earlier.nodes.get(unique_id) or self._earlier.tests.get(unique_id)
        if old is None:
            return True
        arguments = (new.arguments, new.where) if isinstance(new, DataTest) else ""
        own = self._names(f"{new.raw_code} {arguments}", (*new.macros, *old.macros))
        names = own | reach(own, lambda name: self._uses.get(name, ()))
        # In a generic test, `model` is the tested table and not the test's own entry.
        reads_itself = "model" in names and not (isinstance(new, DataTest) and new.generic)
        parents = self._project.parents(unique_id)
        return (
            not _is_same(new, old, in_full=reads_itself)
            or not names.isdisjoint(self._changed)
            or (_WAREHOUSE in names and not self._new_tables.isdisjoint(parents))
            or any(map(self._is_referred_to_otherwise, parents))
        )

    def _is_referred_to_otherwise(self, unique_id: str) -> bool:
        """`ref()` prints a parent's table, or pastes in its SQL if it is ephemeral."""
        new, old = self._project.nodes[unique_id], self._earlier.nodes.get(unique_id)
        if old is None or _table(new) != _table(old):
            return True
        return new.materialized == "ephemeral" and self.reach(unique_id)

    def _edited(self, in_full: bool) -> set[str]:
        nodes, before = self._project.nodes.items(), self._earlier.nodes
        return {uid for uid, node in nodes if not _is_same(node, before.get(uid), in_full)}

    def _changed_macros(self) -> Iterator[str]:
        """The names of those that were edited, added or removed. A new one may hide another."""
        now, before = (
            {replace(macro, macros=tuple(sorted(macro.macros))) for macro in each.macros.values()}
            for each in (self._project, self._earlier)
        )
        for macro in now ^ before:
            yield from (*_called_as(macro), "context")  # `context[name]` may be any macro

    def _names(self, code: str, called: Iterable[str]) -> set[str]:
        """Every word counts, since dbt does not record a macro that is passed as a value."""
        recorded = (unique_id.rpartition(".")[2] for unique_id in called)
        return {*_WORD.findall(code), *recorded, *([_WAREHOUSE] if _QUERY.search(code) else [])}


def _called_as(macro: Macro) -> set[str]:
    """`duckdb__cents` is also what `cents` may dispatch to."""
    return {macro.name, macro.name.partition("__")[2] or macro.name}


def _table(node: Node) -> object:
    place = node.relation_name, node.database, node.schema, node.identifier, node.location
    return place, node.materialized == "ephemeral", node.config.get("event_time")


def _is_same(new: Node | DataTest, old: Node | DataTest | None, in_full: bool) -> bool:
    """Unless `in_full`, what only describes it is left out."""
    return old is not None and _as_parsed(new, in_full) == _as_parsed(old, in_full)


def _as_parsed(resource: Node | DataTest, in_full: bool) -> Node | DataTest:
    bare = replace(resource, compiled_code=None, macros=(), injected_ctes=(), unrendered_config={})
    bare = replace(bare, depends_on=tuple(sorted(bare.depends_on)))  # dbt's order is by chance
    if not in_full:
        bare = replace(bare, tags=(), meta={}, yaml_path=None, yaml_templates={})
    if isinstance(bare, DataTest):
        return replace(bare, overridden=False)
    bare = replace(bare, catalog=None)
    return bare if in_full else replace(bare, columns=(), yaml_package=None)
