"""The file of macros that is in a project for as long as a generated test needs it."""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.written import yaml_files
from dbt_bcp.edits.workspace import Workspace, macros_defined
from dbt_bcp.errors import BcpError
from dbt_bcp.project.merge_conflicts import sides_of
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.dbt_test import KEY_TEST, MACROS, ROW_TEST
from dbt_bcp.rules.render.runs import IS_GONE, RUN_MACRO_NAMES, RUN_MACROS
from dbt_bcp.rules.render.schema_test import SCHEMA_MACRO, SCHEMA_TEST

_HEADER = "{#- Generic tests written by dbt-bcp, which overwrites any changes. -#}\n"
_GENERIC_TESTS = (ROW_TEST, KEY_TEST, SCHEMA_TEST)


def update_macros(files: Workspace, project: Project, may_rewrite: bool = True) -> None:
    """Follows the tests as `files` has them, so it comes after their edits."""
    installed, macros = installed_macros(files, project), _needed(files, project)
    if macros and not may_rewrite:
        return
    if RUN_MACROS in macros:
        _refuse_namesakes(files, [n for n in _macro_files(files, project) if n not in installed])
    # A file to which the user has added macros is theirs, and is neither replaced nor deleted.
    own = (*_GENERIC_TESTS, *RUN_MACRO_NAMES)
    for name in installed:
        if added := [macro for macro in files.macros_in(name) if macro not in own]:
            if all(part.strip() in files.text(name) for part in macros):
                return
            raise BcpError(f"{name} must be rewritten. Move {added[0]} to a file of your own")
    text = "\n".join([_HEADER, *macros])
    if macros and installed:
        files.regenerate(installed.pop(0), text)
    elif macros:
        folder = next(iter(_folders(project)), "macros")
        files.create(files.name(f"{folder}/dbt_bcp_tests.sql"), text.encode())
    for name in installed:
        files.delete(name)


def installed_macros(files: Workspace, project: Project) -> list[str]:
    return [name for name in _macro_files(files, project) if _HEADER in files.text(name)]


def rewritten_macros(edit: FileEdit) -> list[str]:
    """The macros that the file lacks before this edit, or has in other words."""
    before = (edit.before or b"").decode(errors="replace").replace("\r\n", "\n")
    parts = (part for part in (MACROS, SCHEMA_MACRO, RUN_MACROS) if part.strip() not in before)
    return [macro for part in parts for macro in macros_defined(part)]


def has_broken_macros(files: Workspace, project: Project) -> bool:
    """As after a merge: a conflict, or one branch removed what the other's tests need."""
    if any(sides_of(files.content(name) or b"") for name in installed_macros(files, project)):
        return True
    defined = {macro for name in _macro_files(files, project) for macro in files.macros_in(name)}
    return not defined.issuperset(macros_defined("".join(_needed(files, project))))


def _folders(project: Project) -> list[str]:
    return [*project.macro_paths, *(f"{folder}/generic" for folder in project.test_paths)]


def _macro_files(files: Workspace, project: Project) -> list[str]:
    return files.names(_folders(project), ".sql")


def _needed(files: Workspace, project: Project) -> list[str]:
    singular = set(files.names(project.test_paths, ".sql")) - set(_macro_files(files, project))
    users = [*yaml_files(files), *singular]

    def is_used(*macros: str) -> bool:
        return any(files.mentions(name, macro) for macro in macros for name in users)

    is_needed = {
        MACROS: is_used(*_GENERIC_TESTS),
        SCHEMA_MACRO: is_used(SCHEMA_TEST),
        RUN_MACROS: is_used(IS_GONE),
    }
    return [macros for macros in is_needed if is_needed[macros]]


def _refuse_namesakes(files: Workspace, macro_files: Collection[str]) -> None:
    """dbt parses no project that has two macros of one name."""
    for name in macro_files:
        for macro in files.macros_in(name):
            if macro in RUN_MACRO_NAMES:
                raise BcpError(
                    f"{name} defines the macro {macro}, and the generated tests need that name. "
                    "Rename yours"
                )
