{#- Follows jobs.sql. Answers the requests of `conversation.py`, until one fails or all are done. -#}

{% macro bcp_converse(life, path, patience) %}
    {#- Jinja reads no file, but an agate table can. The request is a column's name, which agate
        leaves as it is; of a value it would guess the type. -#}
    {% do store_result("bcp", response={}) %}
    {% set agate, state = load_result("bcp").table, {"text": none} %}
    {% set now = modules.datetime.datetime.now %}
    {% do bcp_say({"event": "listening", "life": life, "target": target.name}) %}
    {% for _ in range(1000) %}{% for _ in range(100000) %}
        {% set text = agate.from_json(path).column_names[0] %}
        {% if text != state.text %}
            {% set request = fromjson(text) %}
            {% if request.is_last %}
                {% do exceptions.raise_compiler_error("there is nothing more to ask") %}
            {% elif request.life < life - 1 %} {#- the life before this one waited in vain #}
                {% do bcp_give_up() %}
            {% elif request.life == life and request.jinja %}
                {% do bcp_say({"event": "answered", "text": render(request.jinja)}) %}
            {% elif request.life == life %}
                {% do bcp_answer(request.sql or bcp_one_row()) %}
            {% endif %}
            {% do state.update(text=text, since=now()) %}
        {% elif (now() - state.since).total_seconds() > patience %} {#- a pipe never gets here #}
            {% do bcp_give_up() %}
        {% endif %}
    {% endfor %}{% endfor %}
{% endmacro %}


{% macro bcp_give_up() %}
    {% do bcp_say({"event": "gave up"}) %}
    {% do exceptions.raise_compiler_error("nothing more was asked") %}
{% endmacro %}


{% macro bcp_answer(sql) %}
    {% set got, rows = {}, [] %}
    {% do bcp_fetch(sql, got) %}
    {% for row in got.table.rows %}
        {% set values = [] %}
        {% for value in row %}
            {% if value is none or value is boolean or value is integer or value is string %}
                {% do values.append(value) %}
            {% else %}
                {% do values.append(["number" if value is number else "time", value | string]) %}
            {% endif %}
        {% endfor %}
        {% do rows.append(values) %}
    {% endfor %}
    {% do bcp_say({"event": "answered", "columns": got.table.column_names | list, "rows": rows}) %}
{% endmacro %}
