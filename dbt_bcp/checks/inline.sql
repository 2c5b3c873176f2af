{#- Follows jobs.sql, in the user's project: renders the jobs, and begins to run them. -#}

{#- dbt gives every macro a prefix, and takes it off again only for those in a macro file. -#}
{% set bcp_say, bcp_fetch = dbt_macro__bcp_say, dbt_macro__bcp_fetch %}
{% set bcp_run, bcp_finish = dbt_macro__bcp_run, dbt_macro__bcp_finish %}
{% set bcp_sample, bcp_quarantine = dbt_macro__bcp_sample, dbt_macro__bcp_quarantine %}

{% set parts = [] %}
{% for index in range(env_var("BCP_PLAN_PARTS") | int) %}
    {% do parts.append(env_var("BCP_PLAN_" ~ index)) %}
{% endfor %}
{% set plan = fromjson(parts | join) %}

{#- dbt learns what a node depends on while it parses, so this runs then too. -#}
{% for job in plan.jobs %}
    {% for holder in [job] + job.ceilings + job.ephemerals + job.tasks %}
        {% for key in ["table", "screen", "count", "rows", "sql"] if holder.get(key) is string %}
            {% do holder.update({key: render(holder[key])}) %}
        {% endfor %}
    {% endfor %}
{% endfor %}

{% if execute %}
    {% do bcp_fetch("select 1 as one", {}) %}
    {% do bcp_say({
        "event": "rendered", "profile": target.profile_name, "target": target.name, "jobs": plan.jobs
    }) %}

    {#- This has one connection. Where the profile's threads would repay a second start, it stops. -#}
    {% set now = modules.datetime.datetime.now %}
    {% set began, state = now(), {"runs": plan.runs} %}
    {% for job in plan.jobs if state.runs %}
        {% do bcp_run(job, plan.quarantine_schema) %}
        {% set left = (now() - began).total_seconds() / loop.index * (plan.jobs | length - loop.index) %}
        {% do state.update(runs=left * (1 - 1 / target.threads) <= plan.restart_seconds) %}
    {% endfor %}
{% endif %}

select 1 as one
