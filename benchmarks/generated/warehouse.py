"""Models written by hand: staging, then wide and deep marts of several CTEs each."""

from generated import data_tests

WORDS = {
    "INTEGER": ["quantity", "amount", "fee", "score", "weight", "discount", "seats", "clicks"],
    "VARCHAR": ["status", "name", "country", "channel", "email", "plan", "label", "currency"],
    "DATE": ["created_on", "updated_on", "closed_on", "due_on"],
    "BOOLEAN": ["is_deleted", "is_active", "is_trial"],
}
DOMAIN = 40  # models that mostly read one another
STAGING = 0.31
TESTS = {
    "not_null": 53,
    "unique": 20,
    "relationships": 11,
    "unique_combination": 6,
    "mostly_unique": 5,
    "accepted_values": 3,
    "not_negative": 3,
}
SURROGATE_KEY = """md5(
    {%- for field in fields %}
            coalesce(cast({{ field }} as varchar), '_null_')
        {%- if not loop.last %} || '-' ||{% endif %}
    {%- endfor %})"""
UNION_RELATIONS = """
{%- for relation, values in relations %}
(
    select
        cast('{{ loop.index }}' as varchar) as source_relation
    {%- for name, kind in columns %},
        cast({{ values[loop.index0] }} as {{ kind }}) as {{ name }}
    {%- endfor %}
    from {{ relation }}
)
{% if not loop.last %}union all{% endif %}
{%- endfor %}"""


def expression(rng, name, kind):
    return rng.choice(
        {
            "INTEGER": [
                f"coalesce({name}, 0)",
                f"cast({name} as integer)",
                f"{name} * 100",
                f"case when {name} < 0 then 0 else {name} end",
            ],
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


def select(items, rest):
    return "select\n        " + ",\n        ".join(items) + f"\n    from {rest}"


def with_ctes(queries, last):
    ctes = ",\n\n".join(f"{name} as (\n    {query}\n)" for name, query in queries.items())
    return f"with {ctes}\n\n{last}"


class Warehouse:
    """Adds such models to a project. A table's first columns are its key and a foreign key."""

    def __init__(self, project, rng):
        self.project, self.rng = project, rng
        self._shared = []  # one model of each domain, which later ones join
        project.macro("surrogate_key", "fields", SURROGATE_KEY)
        project.macro("union_relations", "relations, columns", UNION_RELATIONS)

    def grow(self, models):
        for start in range(0, models, DOMAIN):
            size, tables = min(DOMAIN, models - start), []
            for position in range(size):
                is_staging = position < max(2, size * STAGING)
                if is_staging:
                    table = self._staging()
                elif self._happens(2.5):
                    table = self._wide_union(tables)
                else:
                    table = self.mart(tables, incremental=15)
                tables.append(table)
                if self._happens(25 if is_staging else 56):
                    self.test(table, tables, self.rng.randint(2, 10))
            self._shared.append(tables[len(tables) // 2])

    def mart(self, tables, incremental):
        """A model over some of `tables`. `incremental` is the chance that it is, in percent."""
        rng, number = self.rng, self.project.models
        parents, steps = [rng.choice(tables[-16:])], {}
        columns, last = parents[0].columns, "t0"
        for step in range(rng.choice([1, 1, 1, 2, 2, 3, 4])):
            joined = {}
            while self._happens(50):
                is_shared = self._shared and self._happens(20)
                parents.append(rng.choice(self._shared if is_shared else tables))
                joined[f"t{len(parents) - 1}"] = parents[-1].columns
            query, columns = self._step(last, columns, joined, f"{number}_{step}")
            steps[last := f"step_{step}"] = query
        imports = {f"t{n}": f"select * from @{n}" for n in range(len(parents))}
        sql = with_ctes(imports | steps, f"select * from {last}")
        how, config = rng.choice(["view", "table", "table"]), {}
        if self._happens(incremental):
            key = next(iter(columns))
            newer = f"{key} > (select max({key}) from {{{{ this }}}})"
            sql += f"\n{{% if is_incremental() %}}\nwhere {newer}\n{{% endif %}}"
            how, config = (
                "incremental",
                {"incremental_strategy": "delete+insert", "unique_key": key},
            )
        elif self._happens(2):
            how = "ephemeral"
        elif self._happens(14):
            parents.append(other := rng.choice(tables))
            values = ", ".join(_like(other, columns))
            sql += f"\n\nunion all\n\nselect {values} from @{len(parents) - 1}"
        return self.project.model(f"model_{number}", sql, parents, columns, how, **config)

    def test(self, table, others, count):
        rng, (key, foreign, *rest) = self.rng, table.columns
        arguments = {
            "not_null": lambda: [rng.choice([key, rng.choice(rest), rng.choice(rest)])],
            "unique": lambda: [key],
            "relationships": lambda: [rng.choice(table.of("INTEGER")), rng.choice(others)],
            "unique_combination": lambda: [[key, foreign]],
            "mostly_unique": lambda: [foreign],
            "accepted_values": lambda: [rng.choice(table.of("VARCHAR"))],
            "not_negative": lambda: [rng.choice(table.of("INTEGER"))],
        }
        for kind in rng.choices([*TESTS], [*TESTS.values()], k=count):  # those that repeat merge
            if kind != "accepted_values" or table.of("VARCHAR"):
                getattr(data_tests, kind)(self.project, table, *arguments[kind]())

    def _happens(self, percent):
        return self.rng.random() < percent / 100

    def _staging(self):
        rng, number = self.rng, self.project.models
        raw = {"id": "INTEGER", "parent_id": "INTEGER"}
        for prefix in ["", "first_", "last_", "net_", "old_"][: rng.choice([1, 1, 2, 2, 3, 5])]:
            for kind, words in WORDS.items():
                chosen = rng.sample(words, rng.randint(2, len(words) * 2 // 3))
                raw |= {prefix + word: kind for word in chosen}
        source = self.project.source(f"table_{number}", raw)
        items = [f"{value} as {name}_{number}" for name, value in self._values(raw, 30).items()]
        columns = {f"{name}_{number}": kind for name, kind in raw.items()}
        if self._happens(35):
            items.append(f"{{{{ surrogate_key({[*raw][: rng.randint(2, 12)]}) }}}} as row_key")
            columns["row_key"] = "VARCHAR"
        where = f"\n    where not coalesce({source.of('BOOLEAN')[0]}, false)" * self._happens(25)
        queries = {"source": "select * from @0", "final": select(items, f"source{where}")}
        sql = with_ctes(queries, "select * from final")
        return self.project.model(f"stg_{number}", sql, [source], columns)

    def _values(self, columns, percent):
        """Each column as it is or, but for the keys, in an expression."""
        return {
            name: expression(self.rng, name, kind) if index > 1 and self._happens(percent) else name
            for index, (name, kind) in enumerate(columns.items())
        }

    def _step(self, first, columns, joined, suffix):
        """One CTE's query, and its columns."""
        rng, rest = self.rng, first
        pool = {f"{first}.{name}": kind for name, kind in columns.items()}
        key, foreign, *_ = pool
        for alias, others in joined.items():
            join = "left join" if self._happens(62) else "inner join"
            rest += f"\n    {join} {alias} on {foreign} = {alias}.{next(iter(others))}"
            pool |= {f"{alias}.{name}": kind for name, kind in others.items()}
        width = min(len(pool) - 2, rng.randint(12, 60))
        chosen = {name: pool[name] for name in (key, foreign, *rng.sample([*pool][2:], width))}
        values, kinds = [*self._values(chosen, 20).values()], [*chosen.values()]
        if self._happens(7):
            rest += f"\n    cross join unnest([{key}, {foreign}]) as u(element)"
        if self._happens(30):
            number = rng.choice([name for name in chosen if chosen[name] == "INTEGER"])
            rest += f"\n    where {number} {rng.choice(['> 0', 'is not null', '<> 7'])}"
        if self._happens(24):
            values = [foreign, f"min({key})", *(f"max({v})" for v in values[2:]), "count(*)"]
            kinds.append("INTEGER")
            rest += "\n    group by 1"
        elif self._happens(50):
            window = f"row_number() over (partition by {key} order by {rng.choice([*chosen])} desc)"
            if self._happens(50):
                rest += f"\n    qualify {window} = 1"
            else:
                values, kinds = [*values, window], [*kinds, "INTEGER"]
        columns = {f"c{index}_{suffix}": kind for index, kind in enumerate(kinds)}
        items = [f"{value} as {name}" for value, name in zip(values, columns, strict=True)]
        return select(items, rest), columns

    def _wide_union(self, tables):
        """As `dbt_utils.union_relations` writes it."""
        parents = self.rng.sample(tables, self.rng.randint(2, len(tables)))
        number, kinds = self.project.models, parents[0].columns.values()
        columns = {f"c{index}_{number}": kind for index, kind in enumerate(kinds)}
        relations = ", ".join(f"({p.jinja}, {_like(p, columns)})" for p in parents)
        union = f"{{{{ union_relations([{relations}], {[*columns.items()]}) }}}}"
        sql = with_ctes({"unioned": union}, select([*columns, "source_relation"], "unioned"))
        columns["source_relation"] = "VARCHAR"
        return self.project.model(f"model_{number}", sql, parents, columns, "table")


def _like(table, columns):
    """Columns of `table` with the same types, each once, and NULL where it has no more."""
    spare = {kind: iter(table.of(kind)) for kind in WORDS}
    return [next(spare[kind], "null") for kind in columns.values()]
