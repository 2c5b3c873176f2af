"""The policies in a project's config, and adding to them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.edits.files import FileEdit, read
from dbt_bcp.edits.patches import unified_diff
from dbt_bcp.edits.policies import with_policies
from dbt_bcp.edits.transaction import apply_edits
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.policies import Policies
from dbt_bcp.evolution.scenario import Scenario, scenario_data
from dbt_bcp.phrases import SERVE_THE_PROJECT, Phrase
from dbt_bcp.project.config.policies import PolicyConfig
from dbt_bcp.project.config.settings import CONFIG_NAME, find_config, load_config


class PolicyEdit(Struct, frozen=True, kw_only=True):
    """The diff of `dbt_bcp.yml` that sets some policies, and whether it was written."""

    file: str  # the config's name
    diff: str  # empty if it states these policies already
    is_written: bool


def configured_policies(analysis: Analysis) -> dict[str, Any]:
    """The `policies` section, as plain data."""
    return _plain(analysis._project.config.policies)


def set_policies(analysis: Analysis, policies: PolicyConfig, *, write: bool = False) -> PolicyEdit:
    """Set these policies in the config as it is now. Those that it states for other places stay."""
    project = analysis._project
    if project.config_path:
        path = project.config_path
    elif project.root:
        path = find_config(project.root) or project.root / CONFIG_NAME
    else:
        advice = Phrase("Pass --project-dir or --config.", page=SERVE_THE_PROJECT)
        raise BcpError(
            f"This manifest has no project around it, so there is no {CONFIG_NAME} to write. "
            f"{advice}"
        )
    # Refuses a name that the project does not have.
    analysis._run(lambda graph: Policies(project, policies).check_columns(graph))
    if path.exists():
        load_config(path)  # refuses a file that has been spoilt since it was read
    before = read(path)
    edit = FileEdit(Path(path.name), before, with_policies(before, path.name, _plain(policies)))
    diff = unified_diff([edit], path.parent)
    if write:
        apply_edits([edit], path.parent)
    return PolicyEdit(file=path.name, diff=diff, is_written=write)


def _plain(policies: PolicyConfig) -> dict[str, Any]:
    return dict(scenario_data(Scenario(policies=policies)).get("policies", {}))
