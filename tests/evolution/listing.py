"""Models in memory that call `star` or `union_relations`, or the project's macro `own`."""

from dbt_bcp.project.resources import Macro

COLUMNS = "adapter.get_columns_in_relation(source('raw', 'orders'))"
LISTED = "id, customer_id, status, amount"
STAR = "{% for c in adapter.get_columns_in_relation(from) %}{{ c.name }}{% endfor %}"
UNION = "dbt_utils.union_relations"
CASTS = (
    "{% for c in adapter.get_columns_in_relation(from[0]) %}"
    "cast({{ c.name if c else 'null' }} as {{ c.data_type }}){% endfor %}"
)


def union_of(tables, columns):
    """The raw and the compiled SQL of `union_relations`, where each column was an integer."""
    items = ", ".join(f'cast("{name}" as integer) as "{name}"' for name in columns)
    relations = ", ".join(
        f"source('raw', '{name}')" if name in ("orders", "legacy") else f"ref('{name}')"
        for name in tables
    )
    branches = (f"(select {items} from @{name})" for name in tables)
    return f"{{{{ {UNION}([{relations}]) }}}}", " union all ".join(branches)


def star(arguments="", table="orders"):
    return f"{{{{ dbt_utils.star(source('raw', '{table}'){arguments}) }}}}"


def listing(sql, jinja=None, printed=LISTED):
    """The raw and the compiled SQL, with some Jinja and what it printed in the place of `$`."""
    return sql.replace("$", jinja or star()), sql.replace("$", printed)


def macro(package, name, body, calls=()):
    code = f"{{% macro {name}(from) %}}{body}{{% endmacro %}}"
    return Macro(
        unique_id=f"macro.{package}.{name}", name=name, package=package, code=code, macros=calls
    )


def looking_up(models, own="", fields=None, **options):
    """The options of `make_project` that give the models these macros, and `m` some `fields`."""
    macros = macro("dbt_utils", "star", STAR), macro("shop", "own", own, ("macro.dbt_utils.star",))
    macros += (macro("dbt_utils", "union_relations", CASTS),)
    overrides = {
        name: {"macros": tuple(m.unique_id for m in macros if f"{m.name}(" in sql[0])}
        for name, sql in models.items()
    }
    overrides["m"] |= fields or {}
    return {"macros": {m.unique_id: m for m in macros}, "overrides": overrides, **options}
