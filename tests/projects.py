"""Builds a `Project` in memory, without dbt.

    make_project(
        sources={"orders": {"id": "integer"}, "crm.people": None},
        models={"stg": "select * from @orders"},
        tests=[generic("not_null", "stg", "id"), singular("no_zero", "select * from @stg")],
    )

`@name` stands for `ref()` or `source()`. The package is `shop`, and a source without a dot is in
the source `raw`. The ids are `source.shop.raw.orders`, `model.shop.stg` and `test.shop.<name>`.
A source's relation is `raw.orders`, and a model's or a seed's is `main.stg`.
"""

import re

from msgspec import structs

from dbt_bcp.project.config.settings import Config, parse_config
from dbt_bcp.project.nodes import CatalogEntry, DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro

PACKAGE = "shop"
REFERENCE = re.compile(r"@(\w+)")


def generic(test, on, column=None, *, name=None, arguments=None, sql=None, **options):
    """`generic("dbt_utils.accepted_range", "stg", "n", min_value=0, severity="warn")`.

    An option that is a field of `DataTest` sets it; any other is an argument, in which `@name`
    works too: `to="@people"`. `sql` is the compiled SQL, for a test that is not read by name.
    """
    namespace, _, macro = test.rpartition(".")
    fields = {key: options.pop(key) for key in DataTest.__struct_fields__ if key in options}
    name = name or "_".join(filter(None, (macro, on, column)))
    return _test(
        name,
        path="models/schema.yml",
        generic=macro,
        namespace=namespace or None,
        subject=on,
        column_name=column,
        arguments={**options, **(arguments or {})},
        compiled_code=sql,
        **fields,
    )


def singular(name, sql, **fields):
    return _test(name, path=f"tests/{name}.sql", raw_code=sql, compiled_code=sql, **fields)


def make_project(
    models=None,
    sources=None,
    tests=(),
    *,
    seeds=None,
    dialect="duckdb",
    adapter=None,
    config=None,
    materialized=None,
    overrides=None,
    **fields,
):
    """A source or seed maps to its catalog's columns, or to None for no catalog entry.

    A model maps to its SQL, or to a pair of raw and compiled SQL. `config` is a `Config` or the
    data of a `dbt_bcp.yml`. `overrides` sets fields of nodes by name: `{"stg": {"tags": ("a",)}}`.
    An ephemeral model is inlined into its children, as dbt does. `fields` go to the `Project`.
    """
    models, materialized = models or {}, materialized or {}
    nodes = {}
    for label, columns in (sources or {}).items():
        source, _, name = label.rpartition(".")
        nodes[name] = _source(source or "raw", name, columns)
    for name, columns in (seeds or {}).items():
        nodes[name] = _node("seed", name, "seed", f"seeds/{name}.csv", catalog=_catalog(columns))
    for name in models:
        how = materialized.get(name, "view")
        kind = "snapshot" if how == "snapshot" else "model"
        nodes[name] = _node(kind, name, how, f"{kind}s/{name}.sql")

    code = {name: (sql, sql) if isinstance(sql, str) else sql for name, sql in models.items()}
    compiler = _Compiler(nodes, {name: compiled for name, (_, compiled) in code.items()})
    for name, (raw, compiled) in code.items():
        nodes[name] = structs.replace(nodes[name], **compiler.code(raw, compiled))
    for name, changes in (overrides or {}).items():
        nodes[name] = structs.replace(nodes[name], **changes)
    return Project(
        name=PACKAGE,
        adapter=adapter or dialect,
        dialect=dialect,
        nodes={node.unique_id: node for node in nodes.values()},
        tests={test.unique_id: compiler.test(test) for test in tests},
        config=config if isinstance(config, Config) else parse_config(config),
        **fields,
    )


def plain_macros(bodies, parameters=""):
    """The project's own macros by unique_id, from their bodies by name."""
    return {
        f"macro.{PACKAGE}.{name}": Macro(
            unique_id=f"macro.{PACKAGE}.{name}",
            name=name,
            package=PACKAGE,
            code=f"{{% macro {name}({parameters}) %}}{body}{{% endmacro %}}",
        )
        for name, body in bodies.items()
    }


def with_disabled(project, *names):
    """The project as a target compiles it that disables these nodes and tests."""
    resources = {**project.nodes, **project.tests}
    off = {uid: each for uid, each in resources.items() if each.name in names}
    return structs.replace(
        project,
        nodes={uid: node for uid, node in project.nodes.items() if uid not in off},
        tests={uid: test for uid, test in project.tests.items() if uid not in off},
        disabled={uid: structs.replace(each, compiled_code=None) for uid, each in off.items()},
    )


def _test(name, **fields):
    identity = {"unique_id": f"test.{PACKAGE}.{name}", "package": PACKAGE, "fqn": (PACKAGE, name)}
    return DataTest(name=name, **{**identity, **fields})


def _catalog(columns):
    return None if columns is None else CatalogEntry(tuple(columns.items()))


def _source(source, name, columns):
    return Node(
        unique_id=f"source.{PACKAGE}.{source}.{name}",
        resource_type="source",
        name=name,
        package=PACKAGE,
        path="models/sources.yml",
        yaml_path="models/sources.yml",
        yaml_package=PACKAGE,
        fqn=(PACKAGE, source, name),
        source_name=source,
        relation_name=f"{source}.{name}",
        schema=source,
        identifier=name,
        catalog=_catalog(columns),
    )


def _node(kind, name, materialized, path, **fields):
    return Node(
        unique_id=f"{kind}.{PACKAGE}.{name}",
        resource_type=kind,
        name=name,
        package=PACKAGE,
        path=path,
        fqn=(PACKAGE, name),
        relation_name=None if materialized == "ephemeral" else f"main.{name}",
        schema="main",
        identifier=name,
        materialized=materialized,
        **fields,
    )


class _Compiler:
    def __init__(self, nodes, sql):
        self.nodes, self.sql = nodes, sql

    def code(self, raw, compiled):
        ephemerals = list(dict.fromkeys(self.ephemerals(compiled or "")))
        return {
            "raw_code": self.substitute(raw, lambda node: "{{ " + _call(node) + " }}"),
            "compiled_code": compiled and self.inject(compiled, ephemerals),
            "depends_on": self.ids(self.names(f"{raw} {compiled}")),
            "injected_ctes": self.ids(ephemerals),
        }

    def test(self, test):
        code = self.code(test.raw_code, test.compiled_code)
        if test.generic:
            names = [test.subject, *self.names(f"{test.arguments} {test.compiled_code}")]
            arguments = {
                key: self.substitute(value, _call) if isinstance(value, str) else value
                for key, value in test.arguments.items()
            }
            code |= {"depends_on": self.ids(names), "arguments": arguments}
            code["subject"] = self.nodes[test.subject].unique_id
        return structs.replace(test, **code)

    def names(self, sql):
        return [name for name in REFERENCE.findall(sql) if name in self.nodes]

    def ids(self, names):
        return tuple(dict.fromkeys(self.nodes[name].unique_id for name in names))

    def substitute(self, sql, spell):
        return REFERENCE.sub(lambda m: spell(self.nodes[m[1]]) if m[1] in self.nodes else m[0], sql)

    def ephemerals(self, sql):
        for name in self.names(sql):
            if self.nodes[name].materialized == "ephemeral":
                yield from self.ephemerals(self.sql[name])
                yield name

    def inject(self, sql, ephemerals):
        ctes = ", ".join(f" __dbt__cte__{name} as (\n{self.sql[name]}\n)" for name in ephemerals)
        if ctes and (start := re.match(r"(?i)\s*with(\s+recursive)?\s+", sql)):
            sql = f"{start[0]}{ctes}, {sql[start.end() :]}"
        elif ctes:
            sql = f"with{ctes} {sql}"
        return self.substitute(sql, lambda node: node.relation_name or f"__dbt__cte__{node.name}")


def _call(node):
    if node.source_name:
        return f"source('{node.source_name}', '{node.name}')"
    return f"ref('{node.name}')"
