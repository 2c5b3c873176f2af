"""Whether editing the arguments of a team's own generic test is enough for a rename.

Its macro may spell the name out, use it on a second table, or build another name from it.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.schema_changes.sql_names import names_in
from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.project.jinja.calls import users_macros
from dbt_bcp.project.nodes import DataTest

_KNOWN_PACKAGES = ("dbt_utils", "dbt_expectations")  # what their arguments name is known


def names_left_to_the_macro(revision: Revision, test: DataTest) -> Iterator[str]:
    called = users_macros(test.macros, revision.project)
    code = " ".join(macro.code for macro in called if macro.package not in _KNOWN_PACKAGES)
    if not code or test.is_generated:
        return
    unedited = [*_unedited_names(revision, test, code)]
    joins_by_name = len(test.depends_on) > 1 and mentions(code, "using")
    renamed = (name for uid in test.depends_on for name in revision.columns(uid).renamed)
    for name in dict.fromkeys(renamed):
        is_passed = mentions([test.column_name, test.arguments], name)
        is_spread = joins_by_name or any(name in other for other in unedited)
        if mentions(code, name) or (is_passed and is_spread):
            yield name


def _unedited_names(revision: Revision, test: DataTest, code: str) -> Iterator[str]:
    """The words of its compiled SQL that mean no renamed column, and that may be an argument's."""
    nodes, stated = revision.project.nodes, [test.column_name, test.where, test.arguments]
    tables = {nodes[uid].identifier.lower() for uid in test.depends_on if uid in nodes}
    renamed = {name for uid in test.depends_on for name in revision.columns(uid).renamed}
    edited = {splice.start for splice in revision.plan.new_names.get(test.unique_id, ())}
    for name, start, _ in names_in(test.compiled_code or "", revision.dialect):
        is_written = name.lower() in tables or mentions([code, stated], name)
        if start not in edited and (name in renamed or not is_written):
            yield name
