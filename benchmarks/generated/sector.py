"""Models made by macros: incremental feeds of one schema, which wide unions bring together.

Each feed's events go into its region's union, which is enriched. All regions then meet in one
model, and the marts behind that one depend on most of the sector.
"""

from generated import data_tests
from generated.warehouse import select, with_ctes

KEY = ["event_id", "order_id"]
EVENT = {
    **dict.fromkeys(KEY, "INTEGER"),
    **dict.fromkeys(["region", "feed", "version", "buyer", "seller"], "VARCHAR"),
    **dict.fromkeys(["event_month", "event_date"], "DATE"),
    **dict.fromkeys(["bought", "sold", "bought_item", "sold_item", "venue", "batch"], "INTEGER"),
}
LOG = {
    **dict.fromkeys([*KEY, "batch", "venue", "in_0", "in_1", "out_0", "out_1"], "INTEGER"),
    **dict.fromkeys(["sender", "recipient"], "VARCHAR"),
    "logged_on": "DATE",
}
LOOKUP = dict.fromkeys(["id", "item_0", "item_1"], "INTEGER") | {"logged_on": "DATE"}
ORDER = {"order_id": "INTEGER", "placed_by": "VARCHAR", "placed_on": "DATE"}
ITEM = {"id": "INTEGER", "price": "INTEGER", "symbol": "VARCHAR", "priced_on": "DATE"}
KNOWN = {name: EVENT[name] for name in (*KEY, "bought", "sold", "bought_item", "sold_item")}
MERGED = {"materialized": "incremental", "incremental_strategy": "merge", "unique_key": KEY}
# For each macro that makes feeds: how many logs it unites, how many lookups it joins to each, and
# how often it is used.
FEEDS = [
    *((1, 0, 28), (1, 1, 80), (1, 2, 28), (1, 5, 14)),
    *((2, 1, 18), (3, 2, 14), (7, 1, 10), (16, 1, 6), (60, 1, 1)),
]
REGION = 16  # feeds
RECENT = "{{ column }} >= date_trunc('day', now() - interval '3' day)"
UNION = """
{%- for model in models %}
    COLUMNS
    {% if is_incremental() %}where {{ recent('event_date') }}{% endif %}
    {% if not loop.last %}union all{% endif %}
{%- endfor %}""".replace("COLUMNS", select(EVENT, "{{ model }}"))
DEDUPLICATED = """
with unioned as ({{ union_events(models) }}),

numbered as (
    select
        unioned.*,
        orders.placed_by,
        row_number() over (partition by event_id, unioned.order_id order by batch) as copy
    from unioned
    inner join {{ orders }} as orders
        on unioned.order_id = orders.order_id and unioned.event_date = orders.placed_on
        {% if is_incremental() %}and {{ recent('orders.placed_on') }}{% endif %}
)

select * from numbered where copy = 1"""
ENRICHED = """
select
    events.*,
    {%- for side in ['bought', 'sold'] %}
    {{ side }}_names.symbol as {{ side }}_symbol,
    {%- endfor %}
    coalesce(bought * bought_prices.price, sold * sold_prices.price) as worth
from {{ events }} as events
{%- for side in ['bought', 'sold'] %}
left join {{ items }} as {{ side }}_names on {{ side }}_names.id = {{ side }}_item
left join {{ prices }} as {{ side }}_prices
    on {{ side }}_prices.id = {{ side }}_item and {{ side }}_prices.priced_on = event_date
    {% if is_incremental() %}and {{ recent(side ~ '_prices.priced_on') }}{% endif %}
{%- endfor %}
{% if is_incremental() %}where {{ recent('event_date') }}{% endif %}"""


class Sector:
    """Adds such models to the project of a `Warehouse`, which writes the marts."""

    def __init__(self, warehouse, name):
        self._warehouse, self._name = warehouse, name
        self._project, self._rng = project, _ = warehouse.project, warehouse.rng
        project.macro("recent", "column", RECENT)
        project.macro("union_events", "models", UNION)
        project.macro("deduplicated", "models, orders", DEDUPLICATED)
        project.macro("enriched", "events, items, prices", ENRICHED)
        for logs, lookups, _ in FEEDS:
            parameters = "region, feed, logs, lookups"
            project.macro(f"feed_{logs}_{lookups}", parameters, _feed_macro(logs, lookups))
        self._items, self._prices = (project.source(f"{name}_{n}", ITEM) for n in ("item", "price"))
        self._known = project.source(f"{name}_known", KNOWN)

    def grow(self, models):
        rng, end = self._rng, self._project.models + models
        if models < 8:  # too few for a funnel
            return self._warehouse.grow(models)
        feeds, regions, left = [], [], models * 55 // 100
        while left:
            size = min(left, rng.randint(2, 2 * REGION))
            name, left = f"{self._name}_region_{len(regions)}", left - size
            feeds += (own := [self._feed(name, f"{name}_feed_{n}") for n in range(size)])
            regions.append(self._region(name, own))
        marts = [self._union(f"{self._name}_events", regions, **MERGED)]
        while self._project.models < end - models * 14 // 100:
            alike = rng.sample(
                feeds, min(len(feeds), rng.choice([1, 1, 2, 2, 3, 4, 8, 14, 20, 50]))
            )
            config = MERGED if rng.random() < 0.5 else {}
            self._union(f"{self._name}_group_{self._project.models}", alike, **config)
        while self._project.models < end:
            read = rng.sample(marts, min(len(marts), 2))
            marts.append(self._warehouse.mart(read, incremental=70))
            self._warehouse.test(marts[-1], marts, rng.randint(0, 3))
        return None

    def _feed(self, region, name):
        project = self._project
        ((logs, lookups, _),) = self._rng.choices(FEEDS, [share for *_, share in FEEDS])
        read = [
            [project.source(f"{name}_log_{n}", LOG) for n in range(logs)],
            [project.source(f"{name}_lookup_{n}", LOOKUP) for n in range(lookups)],
        ]
        arguments = f"'{region}', '{name}', {_listed(read[0])}, {_listed(read[1])}"
        sql = f"{{{{ feed_{logs}_{lookups}({arguments}) }}}}"
        table = self._model(name, sql, [*read[0], *read[1]], EVENT, **MERGED)
        if self._rng.random() < 0.65:
            data_tests.has_known_rows(project, table, self._known)
        return table

    def _region(self, name, feeds):
        orders = self._project.source(f"{name}_orders", ORDER)
        sql = f"{{{{ deduplicated({_listed(feeds)}, {orders.jinja}) }}}}"
        columns = EVENT | {"placed_by": "VARCHAR", "copy": "INTEGER"}
        base = self._model(f"{name}_base", sql, [*feeds, orders], columns, **MERGED)
        parents = [base, self._items, self._prices]
        sql = f"{{{{ enriched({', '.join(parent.jinja for parent in parents)}) }}}}"
        added = {"bought_symbol": "VARCHAR", "sold_symbol": "VARCHAR", "worth": "INTEGER"}
        return self._model(f"{name}_events", sql, parents, columns | added, **MERGED)

    def _union(self, name, tables, **config):
        sql = f"{{{{ union_events({_listed(tables)}) }}}}"
        return self._model(name, sql, tables, EVENT, **config)

    def _model(self, name, sql, parents, columns, **config):
        table = self._project.model(name, sql, parents, columns, **config)
        if config:
            data_tests.unique_combination(self._project, table, KEY)
        if self._rng.random() < 0.12:
            for column in self._rng.sample([*columns], 3):
                data_tests.not_null(self._project, table, column)
        return table


def _listed(tables):
    return f"[{', '.join(table.jinja for table in tables)}]"


def _feed_macro(logs, lookups):
    item = f"l{lookups - 1}.item_" if lookups else "log.in_"
    decoded = [
        *(f"log.{name}" for name in (*KEY, "batch", "venue")),
        "log.logged_on",
        "log.recipient as buyer",
        "log.sender as seller",
        "case when log.out_0 = 0 then log.out_1 else log.out_0 end as bought",
        "case when log.in_0 = 0 or log.out_1 = 0 then log.in_1 else log.in_0 end as sold",
        f"case when log.out_0 = 0 then {item}1 else {item}0 end as bought_item",
        f"case when log.in_0 = 0 or log.out_1 = 0 then {item}1 else {item}0 end as sold_item",
    ]
    joins = "".join(
        f"\n    {'left' if n else 'inner'} join {{{{ lookups[{n}] }}}} as l{n}"
        f" on l{n}.id = {f'l{n - 1}.item_0' if n else 'log.venue'}"
        for n in range(lookups)
    )
    recent = "\n    {% if is_incremental() %}where {{ recent('log.logged_on') }}{% endif %}"
    branches = [select(decoded, f"{{{{ logs[{n}] }}}} as log{joins}{recent}") for n in range(logs)]
    computed = {
        "region": "'{{ region }}'",
        "feed": "'{{ feed }}'",
        "version": f"'{logs}'",
        "event_month": "cast(date_trunc('month', decoded.logged_on) as date)",
        "event_date": "cast(date_trunc('day', decoded.logged_on) as date)",
    }
    items = [f"{computed.get(name, f'decoded.{name}')} as {name}" for name in EVENT]
    return with_ctes({"decoded": "\n    union all\n    ".join(branches)}, select(items, "decoded"))
