"""The file of macros that is in a project for as long as a generated test needs it."""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.dbt_test import KEY_TEST, MACROS, ROW_TEST
from dbt_bcp.rules.render.runs import IS_GONE, RUN_MACRO_NAMES, RUN_MACROS
from dbt_bcp.rules.render.schema_test import SCHEMA_MACRO, SCHEMA_TEST

_HEADER = "{#- Generic tests written by dbt-bcp, which overwrites any changes. -#}\n"
_GENERIC_TESTS = (ROW_TEST, KEY_TEST, SCHEMA_TEST)


def update_macros(files: Workspace, project: Project, yaml_files: Collection[str]) -> None:
    """Follows the tests as `files` has them, so it comes after their edits."""
    folders = [*project.macro_paths, *(f"{folder}/generic" for folder in project.test_paths)]
    macro_files = files.names(folders, ".sql")
    installed = [name for name in macro_files if _HEADER in files.text(name)]
    singular = set(files.names(project.test_paths, ".sql")).difference(macro_files)
    macros = _needed(files, yaml_files, singular)
    if RUN_MACROS in macros:
        _refuse_namesakes(files, [name for name in macro_files if name not in installed])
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
        folder = next(iter(folders), "macros")
        files.create(files.name(f"{folder}/dbt_bcp_tests.sql"), text.encode())
    for name in installed:
        files.delete(name)


def _needed(files: Workspace, yaml_files: Collection[str], singular: Collection[str]) -> list[str]:
    used = {kind for kind in _GENERIC_TESTS if any(files.mentions(n, kind) for n in yaml_files)}
    is_needed = {
        MACROS: bool(used),
        SCHEMA_MACRO: SCHEMA_TEST in used,
        RUN_MACROS: any(files.mentions(name, IS_GONE) for name in (*yaml_files, *singular)),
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
