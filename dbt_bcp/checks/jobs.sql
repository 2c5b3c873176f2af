{#- What runs inside dbt, on any adapter. `jobs.py` says what a job is. -#}

{#- With no word in it, since dbt blanks out whatever equals one of the user's secrets in a log line. -#}
{% macro bcp_say(event) %}
    {% do log("b:c:p:" ~ tojson(event).encode().hex(":"), info=true) %}
{% endmacro %}


{% macro bcp_fetch(sql, into) %}
    {% do into.update(table=adapter.execute(sql, auto_begin=true, fetch=true)[1]) %}
    {% do adapter.commit() %}
{% endmacro %}


{% macro bcp_one_row() -%}
    select 1 as one{{ " from dual" if target.type == "oracle" }}
{%- endmacro %}


{#- dbt's own macro ignores the query on Teradata, and the limit on Synapse. -#}
{% macro bcp_first(count, sql, order) %}
    {%- if target.type in ("synapse", "teradata") -%}
select top {{ count }} * from (
{{ sql }}
) first_rows {{ order }}
    {%- elif target.type == "oracle" -%}
{{ sql }}
{{ order }} fetch first {{ count }} rows only
    {%- else -%}
{{ get_limit_subquery_sql(sql ~ "\n" ~ order, count) }}
    {%- endif -%}
{% endmacro %}


{#- The cheap half of a job: its ceilings and its shared scan. `job` takes what they find. -#}
{% macro bcp_scan(job) %}
    {% set got = {} %}
    {% for ceiling in job.ceilings if not job.too_large %}
        {% if ceiling.table %}
            {% set rows = bcp_first(ceiling.rows + 1, "select 1 as one from " ~ ceiling.table, "") %}
            {% do bcp_fetch("select count(*) as n from (" ~ rows ~ "\n) bounded", got) %}
        {% endif %}
        {% if not ceiling.table or got.table.rows[0][0] > ceiling.rows %}
            {% do job.update(too_large=true) %}
            {% for task in job.tasks %}
                {% do bcp_say({"event": "skipped", "name": task.name, "ceiling": ceiling}) %}
            {% endfor %}
        {% endif %}
    {% endfor %}

    {% set ctes %}
{%- for model in job.ephemerals if model.sql %}{{ "with" if loop.first else "," }} {{ model.table }} as (
{{ model.sql }}
)
{% endfor %}
    {%- endset %}
    {% do job.update(ctes=ctes) %}

    {% if job.tasks[0].screen and not job.too_large %}
        {% set scan %}
select
{%- for task in job.tasks %}
    count(case when {{ task.screen }} then 1 end) as rule_{{ loop.index }}{{ "," if not loop.last }}
{%- endfor %}
from {{ job.table }}
        {%- endset %}
        {% do bcp_fetch(ctes ~ scan, got) %}
        {% for task in job.tasks %}
            {% do task.update(screened=got.table.rows[0][loop.index0]) %}
            {% if not task["count"] %}
                {% do bcp_counted(task, task.screened) %}
            {% endif %}
        {% endfor %}
    {% endif %}
{% endmacro %}


{#- The other half: joins and keys, and then the rows of what is violated. -#}
{% macro bcp_finish(job, quarantine_schema) %}
    {% set got = {} %}
    {% for task in job.tasks if task["count"] and not job.too_large %}
        {#- Where no row passed the screen it reads none, but still fails on a missing table. -#}
        {% do bcp_fetch(job.ctes ~ task["count"] ~ (" where 1 = 0" if task.screened == 0), got) %}
        {% do bcp_counted(task, got.table.rows[0][0]) %}
    {% endfor %}
    {% for task in job.tasks if task.failures %}
        {% if task.sample %}
            {% do bcp_sample(task, job.ctes) %}
        {% endif %}
        {% if task.quarantine %}
            {% do bcp_quarantine(task, job.ctes, quarantine_schema or target.schema ~ "_quarantine") %}
        {% endif %}
    {% endfor %}
{% endmacro %}


{% macro bcp_counted(task, failures) %}
    {#- Anything but a number must be an error, where the `int` filter alone would make it a pass. -#}
    {% do task.update(failures=(failures + 0) | int) %}
    {% do bcp_say({"event": "counted", "name": task.name, "failures": task.failures}) %}
{% endmacro %}


{% macro bcp_sample(task, ctes) %}
    {% set got, rows = {}, [] %}
    {% set sql = bcp_first(task.sample, task.rows, task.order) %}
    {% do bcp_fetch(ctes ~ sql, got) %}
    {% for row in got.table.rows %}
        {% set values = [] %}
        {% for value in row %}
            {% set is_plain = value is none or value is boolean or value is integer %}
            {% do values.append(value if is_plain else value | string | truncate(1000, true)) %}
        {% endfor %}
        {% do rows.append(values) %}
    {% endfor %}
    {% set columns = got.table.column_names | list %}
    {% do bcp_say({"event": "sampled", "name": task.name, "columns": columns, "rows": rows}) %}
{% endmacro %}


{% macro bcp_quarantine(task, ctes, schema) %}
    {% set copy = api.Relation.create(
        database=target.database or none, schema=schema, identifier=task.name, type="table"
    ) %}
    {% if not adapter.check_schema_exists(copy.database, schema) %}
        {% do adapter.create_schema(copy) %}
    {% endif %}
    {% set rows %}
{{ ctes }}select violating.*, {{ dbt.current_timestamp() }} as bcp_quarantined_at
from (
{{ task.rows }}
) violating
    {%- endset %}
    {% if target.type in ("oracle", "synapse", "teradata") %} {#- these lack `if exists` #}
        {% do adapter.drop_relation(copy) %}
    {% else %}
        {% do adapter.execute("drop table if exists " ~ copy, auto_begin=true) %}
    {% endif %}
    {% do adapter.execute(create_table_as(false, copy, rows), auto_begin=true) %}
    {% do adapter.commit() %}
    {% do bcp_say({"event": "quarantined", "name": task.name, "table": copy | string}) %}
{% endmacro %}
