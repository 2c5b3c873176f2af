"""Models in memory that call `dbt_utils.star`, or a macro `own` of the project."""

from dbt_bcp.project.resources import Macro

COLUMNS = "adapter.get_columns_in_relation(source('raw', 'orders'))"
LISTED = "id, customer_id, status, amount"
STAR = "{% for c in adapter.get_columns_in_relation(from) %}{{ c.name }}{% endfor %}"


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
    overrides = {
        name: {"macros": tuple(m.unique_id for m in macros if f"{m.name}(" in sql[0])}
        for name, sql in models.items()
    }
    overrides["m"] |= fields or {}
    return {"macros": {m.unique_id: m for m in macros}, "overrides": overrides, **options}
