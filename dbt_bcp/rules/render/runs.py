"""The Jinja by which a generated test looks at a model's next run, without depending on it."""

from __future__ import annotations

from collections.abc import Callable

from dbt_bcp.graph.terms import THIS, Template, Watermark
from dbt_bcp.rules.render.jinja import escaped, literal

RUN_MACROS = """\
{#- The table of an incremental model or a snapshot, or none before its first build. -#}
{% macro bcp_this(unique_id) %}
    {%- set node = graph.nodes.get(unique_id) if execute else none -%}
    {%- if not node %}{{ return(none) }}{% endif -%}
    {{- return(adapter.get_relation(node.database, node.schema, node.alias)) -}}
{% endmacro %}

{#- Whether its next run adds to that table, rather than making it anew. -#}
{% macro bcp_is_incremental(unique_id) %}
    {%- set table = bcp_this(unique_id) -%}
    {%- if table is none or table.type != "table" %}{{ return(false) }}{% endif -%}
    {%- set node = graph.nodes[unique_id] -%}
    {%- set setting = node.config.get("full_refresh") -%}
    {%- set is_refreshed = flags.FULL_REFRESH if setting is none else setting -%}
    {{- return(node.resource_type == "snapshot" or not is_refreshed) -}}
{% endmacro %}
"""


def this(unique_id: str) -> str:
    return f"{{{{ bcp_this({literal(unique_id)}) }}}}"


def if_incremental(unique_id: str) -> tuple[str, str, str]:
    """The tags before, between and after the conditions of an incremental and a full run."""
    return f"{{% if bcp_is_incremental({literal(unique_id)}) %}}", "{% else %}", "{% endif %}"


def watermark_sql(term: Watermark) -> str:
    """A rule's watermarks have one value each, once `propagation/next_run.py` has chosen it."""
    return filled(term.least, escaped, lambda tag: this(term.node) if tag == THIS else tag)


def filled(template: Template, sql: Callable[[str], str], tag: Callable[[str], str]) -> str:
    return "".join((tag if index % 2 else sql)(piece) for index, piece in enumerate(template))
