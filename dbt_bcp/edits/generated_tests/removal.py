"""Taking out all that the tool wrote. It goes by the files alone, which dbt need not parse."""

from __future__ import annotations

from dbt_bcp.edits.generated_tests.macros import installed_macros, update_macros
from dbt_bcp.edits.generated_tests.pruning import remove_tests
from dbt_bcp.edits.generated_tests.repairs import repaired
from dbt_bcp.edits.generated_tests.written import singular_files, stamped, written_in, yaml_files
from dbt_bcp.edits.skip_tags import remove_tags
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.project.project import Project


def without_generated(project: Project) -> Workspace:
    files = repaired(project)
    for name in stamped(files, yaml_files(files)):
        remove_tests(files, name, [test.path for test in written_in(files.yaml(name))])
    for name in singular_files(files, project):
        files.delete(name)
    update_macros(files, project, may_rewrite=False)
    remove_tags(files)
    return files


def leftovers(files: Workspace, project: Project) -> tuple[str, ...]:
    """The files that still bear the tool's marks, since the user has built on them."""
    marked = stamped(files, [*yaml_files(files), *files.names(project.test_paths, ".sql")])
    return tuple(sorted([*marked, *installed_macros(files, project)]))
