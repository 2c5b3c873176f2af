{# These operations stand in for the loader that fills a real warehouse's raw tables. #}

{# dbt run-operation load_sources #}
{% macro load_sources() %}
    {% for name, table in raw_tables().items() %}
        {% set relation = source(*name.split('.')) %}
        {% do execute_and_commit('create schema if not exists ' ~ relation.schema) %}
        {# Spark and Trino have no CASCADE, and do not need it to drop a table under a view. #}
        {% set cascade = '' if target.type in ('spark', 'trino') else ' cascade' %}
        {% do execute_and_commit('drop table if exists ' ~ relation ~ cascade) %}
        {% set create %}
            create table {{ relation }} (
                {%- for column, type in table.columns.items() %}
                {{ column }} {{ type }}{{ ',' if not loop.last }}
                {%- endfor %}
            )
        {% endset %}
        {% do execute_and_commit(create) %}
        {% do insert_rows(name, table.rows) %}
    {% endfor %}
{% endmacro %}


{# dbt run-operation load_bad_row --args '{name: negative_total}'; a list of names works too. #}
{% macro load_bad_row(name) %}
    {% set known = bad_rows() %}
    {% set names = [name] if name is string else name %}
    {% for unknown in names if unknown not in known %}
        {% do exceptions.raise_compiler_error(
            "No bad row is named '" ~ unknown ~ "'. Choose from: " ~ known | join(', ')
        ) %}
    {% endfor %}
    {% for each in names %}
        {% do insert_rows(known[each].table, [known[each].row]) %}
    {% endfor %}
{% endmacro %}


{% macro insert_rows(name, rows) %}
    {% set types = raw_tables()[name].columns.values() | list %}
    {% set insert %}
        insert into {{ source(*name.split('.')) }} values
        {%- for row in rows %}
            (
            {%- for value in row -%}
                cast({{ sql_literal(value) }} as {{ types[loop.index0] }}){{ ', ' if not loop.last }}
            {%- endfor -%}
            ){{ ',' if not loop.last }}
        {%- endfor %}
    {% endset %}
    {% do execute_and_commit(insert) %}
{% endmacro %}


{% macro sql_literal(value) %}
    {% if value is none %}
        {{ return('null') }}
    {% elif value is string %}
        {{ return(dbt.string_literal(dbt.escape_single_quotes(value))) }}
    {% endif %}
    {{ return(value) }}
{% endmacro %}


{% macro execute_and_commit(sql) %}
    {% call statement(auto_begin=true) %}{{ sql }}{% endcall %}
    {% do adapter.commit() %}
{% endmacro %}
