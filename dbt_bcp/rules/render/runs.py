"""The Jinja by which a generated test looks at a model's next run, without depending on it."""

from __future__ import annotations

import re
from collections.abc import Callable

from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.terms import (
    THIS,
    Exists,
    IfIncremental,
    Template,
    Watermark,
    nodes_searched,
    opened,
    runs_read,
    stored_node,
    walk,
)
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.jinja import escaped, literal, reference
from dbt_bcp.rules.rule import Rule

IS_GONE = "bcp_is_gone"  # every test of a batch calls it
RUN_MACRO_NAMES = (IS_GONE, "bcp_is_incremental", "bcp_this", "bcp_has_columns")

# While dbt parses a generic test, its arguments see no macro of the project, and a call of one is
# false. These are false then in a singular test too. They print their answer, and nothing for no:
# `check` runs them outside a macro file, where `return()` does not work.
RUN_MACROS = """\
{#- Whether a model or a snapshot was removed, renamed or disabled, and so has no next run. -#}
{% macro bcp_is_gone(unique_id) %}
    {{- "yes" if execute and unique_id not in graph.nodes -}}
{% endmacro %}

{#- Whether its next run adds to its table, rather than making it anew. -#}
{% macro bcp_is_incremental(unique_id) %}
    {%- set node = execute and graph.nodes.get(unique_id) -%}
    {%- set table = node and adapter.get_relation(node.database, node.schema, node.alias) -%}
    {%- if table and table.type == "table" -%}
        {#- A build refreshes only what it selects. `dbt retry` does not tell what that is. -#}
        {%- set has_selection = flags.WHICH == "build" and selected_resources -%}
        {%- set is_left_out = has_selection and unique_id not in selected_resources -%}
        {%- set is_asked = flags.FULL_REFRESH and not is_left_out -%}
        {%- set setting = node.config.get("full_refresh") -%}
        {%- set is_refreshed = is_asked if setting is none else setting -%}
        {%- set adds = node.config.materialized == "incremental" and not is_refreshed -%}
        {{- "yes" if adds or node.resource_type == "snapshot" -}}
    {%- endif -%}
{% endmacro %}

{#- That table. Unlike ref(), this makes no dependency, so a test can run before the model. -#}
{% macro bcp_this(unique_id) %}
    {%- set node = execute and graph.nodes.get(unique_id) -%}
    {{- adapter.get_relation(node.database, node.schema, node.alias) if node -}}
{% endmacro %}

{#- Whether that table has these columns yet. The next run may be the one that adds them. -#}
{% macro bcp_has_columns(unique_id, names) %}
    {%- set node = execute and graph.nodes.get(unique_id) -%}
    {%- set table = node and adapter.get_relation(node.database, node.schema, node.alias) -%}
    {%- set columns = adapter.get_columns_in_relation(table) if table else [] -%}
    {%- set stored = columns | map(attribute="name") | map("lower") | list -%}
    {{- "yes" if not names | reject("in", stored) | list -}}
{% endmacro %}
"""


def unless_gone(rule: Rule, project: Project, jinja: str, instead: str) -> str:
    """The Jinja of a rule's test, which gives way to `instead` if it outlives its model."""
    if not (runs := runs_read(*rule.terms)):
        return jinja
    is_gone = " or ".join(f"{IS_GONE}({literal(unique_id)})" for unique_id in runs)
    hints = "".join(
        f"{{% do {reference(project.nodes[unique_id], project.name)} %}}"
        for unique_id in _read_when_incremental(rule)
    )
    return f"{hints}{{% if {is_gone} %}}{instead}{{% else %}}{jinja}{{% endif %}}"


def runs_named(jinja: str) -> tuple[str, ...]:
    """The inverse of `unless_gone`: the nodes of whose next run a written test speaks."""
    return tuple(dict.fromkeys(re.findall(rf"{IS_GONE}\(\s*['\"](.+?)['\"]\s*\)", jinja)))


def _read_when_incremental(rule: Rule) -> tuple[str, ...]:
    """dbt parses only the branch of a full run, and would miss these dependencies."""
    parts = (part for term in rule.terms for part in walk(term))
    return nodes_searched(*(part.parts[0] for part in parts if isinstance(part, IfIncremental)))


def this(unique_id: str) -> str:
    return f"{{{{ bcp_this({literal(unique_id)}) }}}}"


def if_incremental(unique_id: str) -> tuple[str, str, str]:
    """The tags before, between and after the conditions of an incremental and a full run."""
    return f"{{% if bcp_is_incremental({literal(unique_id)}) %}}", "{% else %}", "{% endif %}"


def if_columns_stored(term: Exists, project: Project) -> tuple[str, str, str] | None:
    """The like tags for a search of a table to which the next run may add a column that it reads.

    Without them the test would error, and so keep that run from ever coming.
    """
    unique_id = stored_node(term.node)
    if not unique_id or not _gains_columns(project.nodes[unique_id]):
        return None
    read = {column.name for column in opened(term, term.node).columns if column.owner == term.node}
    names = sorted(name.lower() for name in read if not is_pseudo_column(name, project.dialect))
    arguments = f"{literal(unique_id)}, [{', '.join(map(literal, names))}]"
    return f"{{% if bcp_has_columns({arguments}) %}}", "{% else %}", "{% endif %}"


def _gains_columns(node: Node) -> bool:
    follows = node.config.get("on_schema_change") in ("append_new_columns", "sync_all_columns")
    evolves = bool(node.config.get("merge_with_schema_evolution"))
    return follows or evolves or node.materialized == "snapshot"


def watermark_sql(term: Watermark) -> str:
    """A rule's watermarks have one value each, once `propagation/next_run.py` has chosen it."""
    return filled(term.least, escaped, lambda tag: this(term.node) if tag == THIS else tag)


def filled(template: Template, sql: Callable[[str], str], tag: Callable[[str], str]) -> str:
    return "".join((tag if index % 2 else sql)(piece) for index, piece in enumerate(template))
