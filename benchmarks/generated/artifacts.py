"""A project's nodes, and the manifest and catalog that `dbt docs generate` would write of them."""

import json
import re
from dataclasses import dataclass

import jinja2

PACKAGE = "bench"
NAMESPACES = {
    "unique_combination_of_columns": "dbt_utils",
    "expression_is_true": "dbt_utils",
}


@dataclass
class Table:
    unique_id: str
    name: str
    columns: dict  # name: type; the first is its key, the second a foreign key
    jinja: str
    relation: str
    ctes: tuple = ()  # (unique_id, SQL) of the ephemeral models that a reader gets pasted in

    def of(self, kind):
        return [name for name, own in self.columns.items() if own == kind]


class Project:
    """Collects nodes. In SQL, `@0` and `@1` stand for a node's first and second parent."""

    def __init__(self):
        self.nodes, self.sources, self.catalog = {}, {}, {"nodes": {}, "sources": {}}
        self.macros, self.models, self._relations = {}, 0, {}
        self._jinja = jinja2.Environment(undefined=jinja2.StrictUndefined)
        self._jinja.globals |= {
            "ref": self._relations.__getitem__,
            "source": lambda schema, name: self._relations[name],
            "config": lambda **settings: "",
            "is_incremental": lambda: False,  # as on a warehouse without the tables
        }

    def macro(self, name, parameters, body):
        uid = f"macro.{PACKAGE}.{name}"
        code = f"{{% macro {name}({parameters}) %}}{body}{{% endmacro %}}"
        self.macros[uid] = {
            "unique_id": uid,
            "resource_type": "macro",
            "name": name,
            "package_name": PACKAGE,
            "original_file_path": f"macros/{name}.sql",
            "macro_sql": code,
            "depends_on": {"macros": self._called(body)},
        }
        self._jinja.globals[name] = getattr(self._jinja.from_string(code).module, name)

    def source(self, name, columns):
        uid, relation = f"source.{PACKAGE}.raw.{name}", f'"bench"."raw"."{name}"'
        entry = _entry(uid, "source", name, "models/sources.yml", "raw", relation)
        self.sources[uid] = entry | {"source_name": "raw", "identifier": name}
        self.catalog["sources"][uid] = _catalog_entry(uid, "raw", name, columns)
        self._relations[name] = relation
        return Table(uid, name, columns, f"source('raw', '{name}')", relation)

    def model(self, name, sql, parents, columns, materialized="view", **config):
        uid, is_ephemeral = f"model.{PACKAGE}.{name}", materialized == "ephemeral"
        relation = f"__dbt__cte__{name}" if is_ephemeral else f'"bench"."main"."{name}"'
        entry = _entry(uid, "model", name, f"models/{name}.sql", "main", relation)
        config, self._relations[name] = {"materialized": materialized, **config}, relation
        if materialized != "view":
            settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
            sql = f"{{{{ config({settings}) }}}}\n\n{sql}"
        raw = _raw(sql, parents)
        compiled = self._jinja.from_string(raw).render()
        self.nodes[uid] = entry | _code(raw, compiled, parents, self._called(raw))
        self.nodes[uid]["config"] |= config
        self.models += 1
        if not is_ephemeral:
            self.catalog["nodes"][uid] = _catalog_entry(uid, "main", name, columns)
            return Table(uid, name, columns, f"ref('{name}')", relation)
        self.nodes[uid]["relation_name"] = None
        own = (uid, f" {relation} as (\n{compiled}\n)")
        return Table(uid, name, columns, f"ref('{name}')", relation, (*_ctes(parents), own))

    def test(self, kind, tables, sql, column=None, **arguments):
        name = f"{kind}_{tables[0].name}_{column or 'rows'}"
        uid = f"test.{PACKAGE}.{name}"
        entry = _entry(uid, "test", name, "models/schema.yml", "audit", None)
        entry |= _code(_raw(sql, tables), _filled(sql, [t.relation for t in tables]), tables)
        entry["config"] |= {"materialized": "test", "severity": "ERROR"}
        if kind != "singular":
            model = f"{{{{ get_where_subquery({tables[0].jinja}) }}}}"
            kwargs = {**arguments, "model": model} | ({"column_name": column} if column else {})
            entry |= {
                "raw_code": f"{{{{ test_{kind}(**_dbt_generic_test_kwargs) }}}}",
                "attached_node": tables[0].unique_id,
                "column_name": column,
                "test_metadata": {
                    "name": kind,
                    "namespace": NAMESPACES.get(kind),
                    "kwargs": kwargs,
                },
            }
        self.nodes[uid] = entry

    def write(self, folder):
        parents = {uid: node["depends_on"]["nodes"] for uid, node in self.nodes.items()}
        children = {uid: [] for uid in (*self.nodes, *self.sources)}
        for child, found in parents.items():
            for parent in found:
                children[parent].append(child)
        metadata = {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "dbt_version": "1.11.0",
            "adapter_type": "duckdb",
            "project_name": PACKAGE,
        }
        manifest = {"metadata": metadata, "nodes": self.nodes, "sources": self.sources}
        manifest |= {"macros": self.macros, "exposures": {}}
        manifest |= {"parent_map": parents, "child_map": children}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "manifest.json").write_text(json.dumps(manifest))
        (folder / "catalog.json").write_text(json.dumps({"metadata": {}, **self.catalog}))
        return folder

    def _called(self, code):
        ids = (f"macro.{PACKAGE}.{name}" for name in re.findall(r"(\w+)\(", code))
        return [uid for uid in dict.fromkeys(ids) if uid in self.macros]


def _entry(uid, kind, name, path, schema, relation):
    return {
        "unique_id": uid,
        "resource_type": kind,
        "name": name,
        "alias": name,
        "package_name": PACKAGE,
        "path": path,
        "original_file_path": path,
        "fqn": [PACKAGE, name],
        "database": "bench",
        "schema": schema,
        "relation_name": relation,
        "config": {"enabled": True},
        "columns": {},
        "description": "",
    }


def _catalog_entry(uid, schema, name, columns):
    return {
        "unique_id": uid,
        "metadata": {"type": "BASE TABLE", "database": "bench", "schema": schema, "name": name},
        "columns": {
            column: {"name": column, "type": kind, "index": index}
            for index, (column, kind) in enumerate(columns.items(), 1)
        },
        "stats": {},
    }


def _ctes(parents):
    return tuple(dict.fromkeys(cte for parent in parents for cte in parent.ctes))


def _filled(sql, names):
    for index, name in reversed([*enumerate(names)]):
        sql = sql.replace(f"@{index}", name)
    return sql


def _raw(sql, parents):
    return _filled(sql, [f"{{{{ {parent.jinja} }}}}" for parent in parents])


def _code(raw, compiled, parents, macros=()):
    if ctes := _ctes(parents):
        query = compiled.lstrip()
        rest = f",{query[4:]}" if query.startswith("with") else f" {query}"
        compiled = f"with {', '.join(text for _, text in ctes)}{rest}"
    return {
        "language": "sql",
        "raw_code": raw,
        "compiled_code": compiled,
        "extra_ctes": [{"id": uid, "sql": text} for uid, text in ctes],
        "depends_on": {"macros": macros, "nodes": [*dict.fromkeys(p.unique_id for p in parents)]},
    }
