"""The SQL that a manifest lacks. `dbt test` leaves none for models, and `dbt build` none for what
it skipped. The user's dbt compiles it in a scratch folder, so their `target/` stays as it is.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec.structs import replace

from dbt_bcp.checks.answers import cause
from dbt_bcp.checks.dbt import Dbt, copy_parse_cache
from dbt_bcp.errors import BcpError
from dbt_bcp.project.loading import load_project, with_compile_checked
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project

R = TypeVar("R", bound=CodeResource)

_MOST_SELECTORS = 40  # a command line is short


def completed(
    project: Project, root: Path, dbt: Dbt, needed: Collection[str] | None = None
) -> Project:
    """The project with SQL for the `needed` models and tests, by default all.

    What is compiled already is kept, since that is what ran. If dbt cannot compile the rest, that
    is a warning, unless no model has SQL at all.
    """
    lacking = project.uncompiled
    if needed is not None:
        wanted = (project.nodes.get(uid) or project.tests[uid] for uid in sorted(needed))
        lacking = [each for each in wanted if each.raw_code and not each.compiled_code]
    if not lacking:
        return project
    arguments = ["compile", "--write-json"]
    if needed is not None and len(lacking) <= _MOST_SELECTORS:
        selectors = [f"fqn:{'.'.join(each.fqn)}" for each in lacking]
        if not any(letter in " ,+" for selector in selectors for letter in selector):
            arguments += ["--indirect-selection", "empty", "--select", *selectors]
    with TemporaryDirectory(prefix="dbt_bcp_") as folder:
        scratch = Path(folder)
        copy_parse_cache(project, root, scratch)
        if complaint := dbt.run(arguments, root, scratch, lambda event: None, {}):
            words = cause(complaint).rstrip(".")
            reason = f"dbt could not compile the SQL that {project.manifest_path} lacks: {words}."
            if not any(
                node.compiled_code and node.relation_name for node in project.nodes.values()
            ):
                raise BcpError(f"{reason} Try `dbt compile`, with the same options.")
            return with_compile_checked(replace(project, warnings=(*project.warnings, reason)))
        fresh = load_project(
            root,
            None,
            scratch / "target",
            project.catalog_path,
            project.dialect,
            project.config,
            partial=True,
        )
    return replace(
        project,
        nodes=_filled(project.nodes, fresh.nodes),
        tests=_filled(project.tests, fresh.tests),
    )


def _filled(old: Mapping[str, R], new: Mapping[str, R]) -> dict[str, R]:
    return {uid: each if each.compiled_code else new.get(uid, each) for uid, each in old.items()}
