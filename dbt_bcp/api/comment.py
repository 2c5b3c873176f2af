"""Reports on a GitHub pull request or a GitLab merge request, with the settings of the CI job."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.forges import Posted, find_pull_request, post_comment
from dbt_bcp.project.project_file import PROJECT_FILE, enclosing_root, read_project_file
from dbt_bcp.reports.impact.comment import review_markdown
from dbt_bcp.reports.impact.words import Review, of_simulation
from dbt_bcp.reports.simulate import Linker, Simulation

__all__ = [
    "Posted",
    "links",
    "migration_review",
    "post_markdown",
    "post_migration_review",
    "post_review",
    "tracked_links",
]


def links(analysis: Analysis) -> Linker | None:
    """URLs of the project's files at the pull request's head; None outside a pull request."""
    try:
        pull = find_pull_request()
    except BcpError:
        return None
    root = analysis._project.root
    return partial(pull.link, root) if root else None


def tracked_links(analysis: Analysis) -> Linker | None:
    """As `links`, on an application's pull request, whose repository may lack the dbt project."""
    link, root = links(analysis), analysis._project.root
    return link if link and root and find_pull_request().tracks(root / PROJECT_FILE) else None


def migration_review(analysis: Analysis, simulation: Simulation) -> Review:
    return of_simulation(simulation, analysis.name)


def post_migration_review(analysis: Analysis, review: Review) -> Posted:
    """A comment of its own, since one pull request may change both models and migrations."""
    render = partial(review_markdown, review, tracked_links(analysis))
    return _post(render, f"{analysis.name}: migrations", None)


def post_review(analysis: Analysis, review: Review) -> Posted:
    """Create or update the project's one comment."""
    render = partial(review_markdown, review, links(analysis))
    return _post(render, analysis.name, analysis._project.root)


def post_markdown(body: str, project_dir: str | Path | None = None) -> Posted:
    """Post any Markdown as that comment. It needs no manifest, and no dbt project either."""
    root = Path(project_dir) if project_dir else enclosing_root(Path.cwd())
    if root is not None and not root.is_dir():
        raise BcpError(f"There is no folder {root}. Check --project-dir.")
    is_project = root is not None and (root / "dbt_project.yml").is_file()
    name = read_project_file(root).name if root and is_project else None
    return _post(lambda _: body, name or "", root)


def _post(render: Callable[[int], str], project: str, root: Path | None) -> Posted:
    return post_comment(find_pull_request(), render, project=project, project_dir=root or Path())
