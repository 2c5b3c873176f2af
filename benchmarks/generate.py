"""Writes the manifest and catalog of a made-up project, as `dbt docs generate` would.

    python benchmarks/generate.py FOLDER --models 2000

The shares of model shapes and of tests follow a count over 30 public dbt projects. Every model is
valid DuckDB SQL.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

PACKAGE = "bench"
TESTS_PER_MODEL = 2.6
TESTS = {
    "not_null": 43,
    "expect_column_to_exist": 19,
    "unique": 10,
    "relationships": 9,
    "unique_combination_of_columns": 3,
    "accepted_values": 3,
    "singular": 2,
    "expression_is_true": 2,
}
NAMESPACES = {
    "expect_column_to_exist": "dbt_expectations",
    "unique_combination_of_columns": "dbt_utils",
    "expression_is_true": "dbt_utils",
}
WORDS = {
    "INTEGER": ["quantity", "amount", "fee", "score", "weight", "discount", "seats", "clicks"],
    "VARCHAR": ["status", "name", "country", "channel", "email", "plan", "label", "currency"],
    "DATE": ["created_on", "updated_on", "closed_on", "due_on"],
    "BOOLEAN": ["is_deleted", "is_active", "is_trial"],
}
DOMAIN = 40  # models that mostly read one another
STAGING = 0.35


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

    def source(self, name, columns):
        uid, relation = f"source.{PACKAGE}.raw.{name}", f'"bench"."raw"."{name}"'
        entry = _entry(uid, "source", name, "models/sources.yml", "raw", relation)
        self.sources[uid] = entry | {"source_name": "raw", "identifier": name}
        self.catalog["sources"][uid] = _catalog_entry(uid, "raw", name, columns)
        return Table(uid, name, columns, f"source('raw', '{name}')", relation)

    def model(self, name, sql, parents, columns, materialized="view"):
        uid, is_ephemeral = f"model.{PACKAGE}.{name}", materialized == "ephemeral"
        relation = f"__dbt__cte__{name}" if is_ephemeral else f'"bench"."main"."{name}"'
        entry = _entry(uid, "model", name, f"models/{name}.sql", "main", relation)
        self.nodes[uid] = entry | _code(sql, parents)
        self.nodes[uid]["config"]["materialized"] = materialized
        if not is_ephemeral:
            self.catalog["nodes"][uid] = _catalog_entry(uid, "main", name, columns)
            return Table(uid, name, columns, f"ref('{name}')", relation)
        self.nodes[uid]["relation_name"] = None
        own = (uid, f" {relation} as (\n{_filled(sql, [p.relation for p in parents])}\n)")
        return Table(uid, name, columns, f"ref('{name}')", relation, (*_ctes(parents), own))

    def test(self, kind, tables, sql, column=None, **arguments):
        name = f"{kind}_{tables[0].name}_{column or 'rows'}"
        uid = f"test.{PACKAGE}.{name}"
        entry = _entry(uid, "test", name, "models/schema.yml", "audit", None) | _code(sql, tables)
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
        manifest |= {"macros": {}, "exposures": {}, "parent_map": parents, "child_map": children}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "manifest.json").write_text(json.dumps(manifest))
        (folder / "catalog.json").write_text(json.dumps({"metadata": {}, **self.catalog}))
        return folder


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


def _code(sql, parents):
    compiled, ctes = _filled(sql, [parent.relation for parent in parents]), _ctes(parents)
    if ctes:
        rest = f",{compiled[4:]}" if compiled.startswith("with") else f" {compiled}"
        compiled = f"with {', '.join(text for _, text in ctes)}{rest}"
    return {
        "language": "sql",
        "raw_code": _filled(sql, [f"{{{{ {parent.jinja} }}}}" for parent in parents]),
        "compiled_code": compiled,
        "extra_ctes": [{"id": uid, "sql": text} for uid, text in ctes],
        "depends_on": {"macros": [], "nodes": [*dict.fromkeys(p.unique_id for p in parents)]},
    }


def realistic(models, seed=1):
    rng, project, shared = random.Random(seed), Project(), []
    for start in range(0, models, DOMAIN):
        size, tables = min(DOMAIN, models - start), []
        for number in range(start, start + size):
            if number - start < max(2, size * STAGING):
                table = _staging(project, rng, number)
            else:
                table = _transformation(project, rng, number, tables, shared)
            tables.append(table)
            for _ in range(int(TESTS_PER_MODEL + 0.3 + rng.random())):  # a few repeat, and merge
                _test(project, rng, table, rng.choice(tables))
        shared.append(tables[len(tables) // 2])
    return project


def _staging(project, rng, number):
    raw = {"id": "INTEGER", "parent_id": "INTEGER"}
    for kind, words in WORDS.items():
        raw |= dict.fromkeys(rng.sample(words, rng.randint(2, len(words) * 2 // 3)), kind)
    source = project.source(f"table_{number}", raw)
    columns, items = {}, []
    for name, kind in raw.items():
        alias = f"{name}_{number}"
        plain = len(columns) < 2 or rng.random() < 0.7
        items.append(f"{name if plain else _expression(rng, name, kind)} as {alias}")
        columns[alias] = kind
    where = f"\n    where not coalesce({source.of('BOOLEAN')[0]}, false)" * (rng.random() < 0.25)
    sql = _with(["source as (\n    select * from @0\n)"], items, f"source{where}", rng)
    return project.model(f"stg_{number}", sql, [source], columns)


def _expression(rng, name, kind):
    return rng.choice(
        {
            "INTEGER": [f"coalesce({name}, 0)", f"cast({name} as integer)", f"{name} * 100"],
            "VARCHAR": [
                f"lower(trim({name}))",
                f"nullif({name}, '')",
                f"case when {name} like 'a%' then 'a' when {name} is null then 'b' else 'c' end",
                f"md5(coalesce({name}, '_'))",
            ],
            "DATE": [f"cast({name} as date)", f"cast(date_trunc('month', {name}) as date)"],
            "BOOLEAN": [f"coalesce({name}, false)", f"not {name}"],
        }[kind]
    )


def _with(ctes, items, rest, rng):
    body = "select\n        " + ",\n        ".join(items) + f"\n    from {rest}"
    if rng.random() < 0.74:
        return (
            "with "
            + ",\n\n".join([*ctes, f"final as (\n    {body}\n)"])
            + "\n\nselect * from final"
        )
    for cte in ctes:  # without a star: the tables are read directly
        name, _, table = cte.partition(" as (\n    select * from ")
        body = body.replace(f"from {name}", f"from {table[:2]} as {name}", 1)
        body = body.replace(f"join {name}", f"join {table[:2]} as {name}", 1)
    return body


def _transformation(project, rng, number, tables, shared):
    """The shares are those of all models, over the share that is not staging."""

    def happens(percent):
        return rng.random() < percent / 100 / (1 - STAGING)

    first = rng.choice(tables[-12:])
    parents, rest = [first], "t0"
    pool = {f"t0.{name}": kind for name, kind in first.columns.items()}
    key, foreign = [*pool][:2]
    for join, percent in (("left join", 25), ("left join", 8), ("inner join", 16)):
        if happens(percent):
            other = rng.choice(shared if shared and rng.random() < 0.15 else tables)
            alias = f"t{len(parents)}"
            rest += f"\n    {join} {alias} on {foreign} = {alias}.{next(iter(other.columns))}"
            pool |= {f"{alias}.{name}": kind for name, kind in other.columns.items()}
            parents.append(other)
    chosen = [key, foreign, *rng.sample([*pool][2:], min(len(pool) - 2, rng.randint(6, 16)))]
    numbers = [name for name in chosen if pool[name] == "INTEGER"]
    if happens(1):
        rest += f"\n    cross join unnest([{key}, {foreign}]) as u(element)"
    if happens(24):
        rest += f"\n    where {rng.choice(numbers)} {rng.choice(['> 0', 'is not null', '<> 7'])}"
    values = [
        name if index < 2 or rng.random() < 0.75 else _expression(rng, name, pool[name])
        for index, name in enumerate(chosen)
    ]
    kinds = [pool[name] for name in chosen]
    if happens(23):
        values = [foreign, f"min({key})", *(f"max({value})" for value in values[2:]), "count(*)"]
        kinds.append("INTEGER")
        rest += "\n    group by 1"
    elif happens(20):
        window = f"row_number() over (partition by {key} order by {rng.choice(chosen)} desc)"
        if rng.random() < 0.5:
            rest += f"\n    qualify {window} = 1"
        else:
            values, kinds = [*values, window], [*kinds, "INTEGER"]
    columns = {f"c{index}_{number}": kind for index, kind in enumerate(kinds)}
    items = [f"{value} as {name}" for value, name in zip(values, columns, strict=True)]
    sql = _with(
        [f"t{n} as (\n    select * from @{n}\n)" for n in range(len(parents))], items, rest, rng
    )
    if happens(10):
        other = rng.choice(tables)
        values = [(other.of(kind) or [f"cast(null as {kind})"])[0] for kind in kinds]
        sql += f"\n\nunion all\n\nselect {', '.join(values)} from @{len(parents)}"
        parents.append(other)
    how = (
        "incremental"
        if happens(7)
        else "ephemeral"
        if happens(7)
        else rng.choice(["view", "table"])
    )
    return project.model(f"model_{number}", sql, parents, columns, how)


def _test(project, rng, table, other):
    (kind,) = rng.choices([*TESTS], [*TESTS.values()])
    key, foreign, *_ = names = [*table.columns]
    column, number = rng.choice([key, *names]), rng.choice(table.of("INTEGER"))
    repeated = "select {0} from @0 group by {0} having count(*) > 1".format
    if kind == "not_null":
        project.test(kind, [table], f"select * from @0 where {column} is null", column)
    elif kind == "expect_column_to_exist":
        sql = "with test_data as (select 1 as truth) select * from test_data where not (truth = 1)"
        project.test(kind, [table], sql, column)
    elif kind == "unique":
        project.test(kind, [table], repeated(key), key)
    elif kind == "relationships":
        field = next(iter(other.columns))
        sql = f"select * from @0 where {foreign} not in (select {field} from @1)"
        project.test(kind, [table, other], sql, foreign, to=other.jinja, field=field)
    elif kind == "unique_combination_of_columns":
        sql = repeated(f"{key}, {foreign}")
        project.test(kind, [table], sql, combination_of_columns=[key, foreign])
    elif kind == "accepted_values" and table.of("VARCHAR"):
        column = rng.choice(table.of("VARCHAR"))
        sql = f"select * from @0 where {column} not in ('a', 'b', 'c')"
        project.test(kind, [table], sql, column, values=["a", "b", "c"])
    elif kind == "singular":
        project.test(kind, [table], f"select {key} from @0 where {number} < 0")
    else:
        sql = f"select * from @0 where not ({number} >= 0)"
        project.test("expression_is_true", [table], sql, expression=f"{number} >= 0")


def _tested(project, table):
    project.test("not_null", [table], "select * from @0 where amount is null", "amount")
    project.test("unique", [table], "select id from @0 group by 1 having count(*) > 1", "id")
    return project


_SMALL = {"id": "INTEGER", "amount": "INTEGER"}


def chain(depth=1000):
    project = Project()
    table = project.source("start", _SMALL)
    for level in range(depth):
        sql = "with source as (select * from @0) select id, amount from source"
        table = project.model(f"link_{level}", sql, [table], _SMALL)
    return _tested(project, table)


def diamonds(depth=30):
    """Each level splits in two, and meets again in a union or a join."""
    project = Project()
    table = project.source("start", _SMALL)
    for level in range(depth):
        sides = [
            project.model(
                f"{name}_{level}", f"select * from @0 where id {op} {level}", [table], _SMALL
            )
            for name, op in (("low", "<>"), ("high", ">"))
        ]
        union = "select * from @0 union all select * from @1"
        join = "select l.id, l.amount + r.amount as amount from @0 l join @1 r on l.id = r.id"
        table = project.model(f"diamond_{level}", join if level % 3 == 2 else union, sides, _SMALL)
    return _tested(project, table)


def wide(width=2000):
    project, columns = Project(), _SMALL | {f"c{n}": "INTEGER" for n in range(width - 2)}
    table = project.source("start", columns)
    for level, items in enumerate([", ".join(columns), "*", f"distinct {', '.join(columns)}"]):
        table = project.model(f"wide_{level}", f"select {items} from @0", [table], columns)
    for column in columns:
        project.test("not_null", [table], f"select * from @0 where {column} is null", column)
    return _tested(project, table)


def union(branches=500):
    project = Project()
    sources = [project.source("start" if n == 0 else f"shard_{n}", _SMALL) for n in range(branches)]
    sql = "\nunion all\n".join(f"select id, amount from @{n}" for n in range(branches))
    return _tested(project, project.model("everything", sql, sources, _SMALL))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    realistic(arguments.models, arguments.seed).write(arguments.folder)
