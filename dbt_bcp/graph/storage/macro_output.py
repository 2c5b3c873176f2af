"""Whether a macro that replaces one of dbt's still prints the statement that dbt's would."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from operator import eq
from types import SimpleNamespace

from sqlglot.errors import SqlglotError

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.storage.configs import predicates_key
from dbt_bcp.graph.storage.statements import creates_plainly, statements
from dbt_bcp.project.jinja.sandbox import Unknown, printed
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro

_TABLE, _QUERY = Unknown("table"), Unknown("query")
_UNSET = object()

_Statements = list[tuple[tuple[str, ...], list[str]]]
_Verdict = tuple[Mapping[str, object], bool]  # the settings that were read, and what came of them


def only_creates(macro: Macro, node: Node, project: Project) -> bool:
    """Whether a `create_table_as` or `create_view_as` gives `create ... as (the SELECT)`."""
    is_table = "create_table_as" in macro.name
    if is_table and node.contract_enforced:  # dbt's own declares the types and the constraints
        return False
    arguments = (Unknown("temporary"), _TABLE, _QUERY) if is_table else (_TABLE, _QUERY)

    def is_plain(found: _Statements) -> bool:
        return len(found) == 1 and creates_plainly(found[0][0], _TABLE.word, _QUERY.word)

    return _always(is_plain, [macro], arguments, node, project)


def stores_as_dbt_does(macro: Macro, node: Node, project: Project) -> bool:
    """Whether a strategy's macro prints the same as dbt's for this node, whatever its columns."""
    name, macros = macro.name.rpartition("__")[2], macros_of(project)
    rivals = (*macros.named(macro.name), *macros.variants(name))
    original = next((each for each in rivals if project.is_dbts_own(each.package)), None)
    stated = {
        "target_relation": _TABLE,
        "temp_relation": _QUERY,
        "unique_key": node.config.get("unique_key"),
        "dest_columns": _Columns(),
        "incremental_predicates": node.config.get(predicates_key(node)),
    }
    if name in ("get_merge_sql", "get_delete_insert_merge_sql"):
        arguments: Sequence[object] = [*stated.values()]
    elif re.fullmatch(r"get_incremental_\w+_sql", name):
        arguments = [stated]
    else:
        return False
    return original is not None and _always(eq, [macro, original], arguments, node, project)


class _Columns:
    """Some columns. A macro can go through them, but cannot count them or pick one."""

    def __iter__(self) -> Iterator[SimpleNamespace]:
        for name in (Unknown("column", index) for index in range(3)):
            yield SimpleNamespace(name=name, column=name, quoted=f'"{name}"')

    def __repr__(self) -> str:
        return "columns"


def _always(
    holds: Callable[..., bool],
    macros: Sequence[Macro],
    arguments: Sequence[object],
    node: Node,
    project: Project,
) -> bool:
    """Whether something holds of the macros' statements on every run.

    Nodes that agree on the settings which the macros read share the answer.
    """
    verdicts = _verdicts(project).setdefault(f"{macros[0].unique_id} {arguments}", [])
    for settings, verdict in verdicts:
        if all(node.config.get(key, _UNSET) == value for key, value in settings.items()):
            return verdict
    read: dict[str, object] = {}

    def setting(key: str, default: object) -> object:
        read[key] = node.config.get(key, _UNSET)
        return deepcopy(node.config.get(key, default))  # a macro may change what it is given

    runs = printed(macros, lambda: deepcopy(arguments), setting, project)
    dialect = dialect_named(project.dialect)
    try:
        parsed = [[[*statements(sql, dialect)] for sql in run] for run in runs or ()]
    except SqlglotError:
        parsed = []
    verdicts.append((read, bool(parsed) and all(holds(*run) for run in parsed)))
    return verdicts[-1][1]


@cached_on_argument
def _verdicts(_: Project) -> dict[str, list[_Verdict]]:
    return {}
