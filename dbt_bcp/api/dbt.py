"""The user's dbt, from the arguments of the functions that run it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dbt_bcp.checks.dbt import Dbt, DbtOptions
from dbt_bcp.errors import BcpError
from dbt_bcp.project.project import Project


def dbt_for(
    project: Project,
    dbt: str | Path | None,
    profiles_dir: str | Path | None,
    profile: str | None,
    target: str | None,
    vars: str | Mapping[str, Any] | None,
    threads: int | None,
) -> tuple[Path, Dbt]:
    """The project's folder, and dbt for it."""
    if (root := project.root) is None:
        raise BcpError(
            f"There is no dbt project around {project.manifest_path}, and queries run through dbt. "
            "Pass --project-dir."
        )
    options = DbtOptions(
        executable=str(dbt) if dbt else None,
        profiles_dir=str(profiles_dir) if profiles_dir else None,
        profile=profile,
        target=target,
        vars=json.dumps(dict(vars), default=str) if isinstance(vars, Mapping) else vars,
        threads=threads,
    )
    return root, Dbt(options, root)
