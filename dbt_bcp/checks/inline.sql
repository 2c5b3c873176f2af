{#- Follows jobs.sql and the macros of batches, in the user's project: renders the jobs, and begins to run them. -#}

{#- dbt gives every macro a prefix, and takes it off again only for those in a macro file. -#}
{% set bcp_say, bcp_fetch = dbt_macro__bcp_say, dbt_macro__bcp_fetch %}
{% set bcp_scan, bcp_finish = dbt_macro__bcp_scan, dbt_macro__bcp_finish %}
{% set bcp_one_row, bcp_first = dbt_macro__bcp_one_row, dbt_macro__bcp_first %}
{% set bcp_counted = dbt_macro__bcp_counted %}
{% set bcp_sample, bcp_quarantine = dbt_macro__bcp_sample, dbt_macro__bcp_quarantine %}
{% do context.update(
    bcp_is_gone=dbt_macro__bcp_is_gone,
    bcp_is_incremental=dbt_macro__bcp_is_incremental,
    bcp_this=dbt_macro__bcp_this,
    bcp_has_columns=dbt_macro__bcp_has_columns,
) %}

{% set parts = [] %}
{% for index in range(env_var("BCP_PLAN_PARTS") | int) %}
    {% do parts.append(env_var("BCP_PLAN_" ~ index)) %}
{% endfor %}
{% set plan = fromjson(parts | join) %}

{#- dbt learns what a node depends on while it parses, so this runs then too. -#}
{% for job in plan.jobs %}
    {% for item in [job] + job.ceilings + job.ephemerals + job.tasks %}
        {% for key in ["table", "screen", "count", "rows", "sql"] if item.get(key) is string %}
            {% do item.update({key: render(item[key])}) %}
        {% endfor %}
    {% endfor %}
{% endfor %}

{% if execute %}
    {% do bcp_fetch(bcp_one_row(), {}) %}
    {% for node in plan.batched %}
        {% if dbt_macro__bcp_is_gone(node) %}
            {% do bcp_say({"event": "gone", "node": node}) %}
        {% elif dbt_macro__bcp_is_incremental(node) %}
            {% do bcp_say({"event": "incremental", "node": node}) %}
        {% endif %}
    {% endfor %}
    {% do bcp_say({
        "event": "rendered", "profile": target.profile_name, "target": target.name, "jobs": plan.jobs
    }) %}

    {#- Every shared scan comes before any join, key or sample, so most violations are known early.
        This has one connection. Where the profile's threads would repay a second start, it stops. -#}
    {% set now = modules.datetime.datetime.now %}
    {% set began, state = now(), {"runs": plan.runs, "scanned": 0} %}
    {% for is_early in [true, false] %}
        {% for job in plan.jobs %}
            {% set is_shared = job.tasks[0].screen is string %}
            {% if state.runs and (is_shared or not is_early) %}
                {% do bcp_say({"event": "began", "job": loop.index0}) %}
                {% if is_shared == is_early %}
                    {% do bcp_scan(job) %}
                    {% do state.update(scanned=state.scanned + 1) %}
                {% endif %}
                {% if not is_early %}
                    {% do bcp_finish(job, plan.quarantine_schema) %}
                {% endif %}
                {% set left = (now() - began).total_seconds() * (loop.length / state.scanned - 1) %}
                {% do state.update(runs=left * (1 - 1 / target.threads) <= plan.restart_seconds) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
{% endif %}

select 1 as one
