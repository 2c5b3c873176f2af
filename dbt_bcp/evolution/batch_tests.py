"""What a lost column does to a generated test of a batch.

    amount is null {% if bcp_is_incremental(m) %} and v > (select max(v) from {{ bcp_this(m) }}) ...

Its compiled SQL shows one kind of run, and dbt does not know that it reads the model's own table.
So its Jinja is rendered here, for every kind of run.
"""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from itertools import product

from sqlglot import exp

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.provenance import Provenance
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.rules.render.runs import runs_named

_MOST_RUNS = 4  # of whose kinds all combinations are tried
_DATES = {name: getattr(datetime, name) for name in ("date", "datetime", "time", "timedelta")}
# The names that a watermark may hold. No column's name depends on their values.
_ANY_VALUES = {
    **dict.fromkeys(("var", "env_var"), lambda *_, **__: 0),
    "run_started_at": datetime.datetime(2000, 1, 1, tzinfo=datetime.timezone.utc),
    "modules": {"datetime": _DATES},
}


def reads_a_batch(test: DataTest) -> bool:
    return test.is_generated and bool(runs_named(_jinja(test)))


def lost_column(
    test: DataTest, change: ResolvedEvent, sent: Mapping[str, Message], graph: Graph
) -> Finding | None:
    """`sent` has each node's message. The test is to go: only propagation knows its new filter."""
    runs = runs_named(_jinja(test))
    if not all(run in graph.project.nodes for run in runs):
        return None  # it has outlived its model, and reads no column
    inbox = {uid: sent[uid] for uid in (*test.depends_on, *runs) if uid in sent}
    if not any(message.having(*UNBOUND) for message in inbox.values()):
        return None
    lost = [*_lost(test, change, inbox, graph)]
    if not lost:
        return None
    name, cause = max(lost, key=lambda each: each[1].is_certain)
    return Finding(
        cause,
        effect_if_certain(cause, "breaks"),
        "missing_column",
        f"{name} {describe_change(cause, change)}",
        column=name,
        needs_edit=cause.is_certain,
        in_yaml=bool(test.generic),
    )


def _lost(
    test: DataTest, change: ResolvedEvent, inbox: Mapping[str, Message], graph: Graph
) -> Iterator[tuple[str, ColumnEffect]]:
    runs = runs_named(jinja := _jinja(test))
    for kinds in product((True, False), repeat=min(len(runs), _MOST_RUNS)):
        full = {run for run, is_incremental in zip(runs, kinds, strict=False) if not is_incremental}
        query = _query(test, full, graph)
        if query:
            flow = EffectFlow(query, graph.dialect, change, inbox)
            effects = ((use.name, flow.use(use)) for use in query.uses)
            yield from ((name, e) for name, e in effects if e and e.kind in UNBOUND)
        if query is None or len(runs) > _MOST_RUNS:
            gone = (item for message in inbox.values() for item in message.having(*UNBOUND).items())
            yield from ((name, cause.doubted()) for name, cause in gone if mentions(jinja, name))


def _jinja(test: DataTest) -> str:
    """Its query. That of a generic test names the same columns as the macro's."""
    if not test.generic:
        return test.raw_code
    given = test.arguments
    items = ", ".join(map(str, given.get("key") or [1]))
    condition = given.get("fails_when") or given.get("among")
    return f"select {items} from {{{{ model }}}} {given.get('row_alias', '')} where {condition}"


def _query(test: DataTest, full: Set[str], graph: Graph) -> Relation | None:
    """The test when these nodes have a full run. None if someone's edit has made it unreadable."""
    from dbt_bcp.project.jinja.rendering.operations import sandbox

    jinja, nodes = _jinja(test), graph.project.nodes
    parents = [nodes[uid] for uid in test.depends_on if uid in nodes]
    tables: dict[str, Node] = {}

    def table(node: Node) -> str:
        tables[name := f"bcp_table_{len(tables)}"] = node
        return name

    def source(*names: str) -> str:
        return table(next(node for node in parents if (node.source_name, node.name) == names))

    def ref(*names: str, version: str | None = None) -> str:
        wanted = None, names[-1], version
        return table(next(n for n in parents if (n.source_name, n.name, n.version) == wanted))

    names = {
        **_ANY_VALUES,
        "bcp_is_gone": lambda run: False,
        "bcp_is_incremental": lambda run: run not in full,
        "bcp_this": lambda run: table(nodes[run]),
        "bcp_has_columns": lambda run, names: True,
        "config": lambda **_: "",
        "model": table(nodes[test.subject]) if test.subject else "",
    }
    try:
        sql = sandbox().from_string(jinja).render(names, source=source, ref=ref)
    except Exception:  # Jinja may raise anything
        return None
    context = graph.context(test.unique_id, sql, Provenance())

    def find_table(found: exp.Table) -> Relation:
        node = tables.get(found.name.lower())
        return graph.relation(node.unique_id) if node else context.find_table(found)

    return graph.lowered(test, replace(context, find_table=find_table))
