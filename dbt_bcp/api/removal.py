"""Taking out what the tool wrote: all of it, or what keeps dbt from parsing. Neither needs dbt."""

from __future__ import annotations

from pathlib import Path

from dbt_bcp.api.propagate import file_changes
from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.removal import leftovers, without_generated
from dbt_bcp.edits.generated_tests.repairs import repairs
from dbt_bcp.edits.patches import unified_diff
from dbt_bcp.edits.skip_tags import keep_compiled_copy
from dbt_bcp.edits.transaction import apply_edits, recover
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.project.loading import load_folders
from dbt_bcp.project.parse_cache import force_full_parse
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.reports.outline import Format
from dbt_bcp.reports.propagate.findings import FileChange
from dbt_bcp.reports.removal import RemovalFindings, report
from dbt_bcp.reports.text import listed


class Removal:
    """The generated tests, their macros and the skip tags. Only `write` changes a file."""

    def __init__(self, project: Project) -> None:
        assert project.root is not None
        self._project, self._root = project, project.root
        self._findings: RemovalFindings | None = None

    def changes(self) -> tuple[FileChange, ...]:
        """What `write` would do to the files as they are now."""
        return self._plan()[1].files

    def diff(self) -> str:
        """The same as a patch, for `git apply` in the project's folder."""
        return unified_diff(self._plan()[0], self._root)

    def write(self) -> tuple[FileChange, ...]:
        """Take them out of all files, or of none."""
        recover(self._root)
        edits, found = self._plan()
        if edits:
            keep_compiled_copy(self._project, Workspace(self._project))
            force_full_parse(self._project)
        apply_edits(edits, self._root)
        self._findings = RemovalFindings(found.files, found.left, written=True)
        return found.files

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        """What the command prints. It names the files that were last compared or written."""
        return report(self._findings or self._plan()[1], format, verbose)

    def _plan(self) -> tuple[tuple[FileEdit, ...], RemovalFindings]:
        files = without_generated(self._project)
        edits = files.edits()
        self._findings = RemovalFindings(file_changes(edits), leftovers(files, self._project))
        return edits, self._findings


def plan_removal(
    project_dir: str | Path | None = None, *, target_path: str | Path | None = None
) -> Removal:
    """Find all that `propagate` and `skip` wrote. It needs no manifest and no `dbt_bcp.yml`."""
    return Removal(load_folders(project_dir, target_path))


def unblock_dbt(project_dir: str | Path | None, target_path: str | Path | None) -> str | None:
    """Makes just the repairs without which dbt cannot compile. Says so, if there were any."""
    try:
        project = load_folders(project_dir, target_path)
        edits = repairs(project)
    except BcpError:
        return None
    if not edits:
        return None
    assert project.root is not None
    force_full_parse(project)
    apply_edits(edits, project.root)
    names = [edit.path.as_posix() for edit in edits]
    tags = ", and then `dbt-bcp skip --write`" if PROJECT_FILE in names else ""
    return (
        f"Mended what dbt-bcp wrote in {listed(names, 3)}, so that dbt can read it. The generated "
        f"tests are not up to date yet: run `dbt compile`, then this again{tags}."
    )
