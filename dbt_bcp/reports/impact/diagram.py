"""A small Mermaid graph of the paths from the changes to their worst impacts."""

from __future__ import annotations

from itertools import pairwise

from dbt_bcp.evolution.results import SimulationFindings
from dbt_bcp.reports.impact.rows import severity
from dbt_bcp.reports.markdown import fenced
from dbt_bcp.reports.mermaid import arrow, quoted

_MOST_NODES = 8
_LONGEST_LABEL = 40  # with the above, well within the 2,000 characters that GitLab draws unasked
# Outlines only, which suit a dark page too. Mermaid would read a `#` colour and its `;` as one.
_STYLES = {
    "changed": "stroke:royalblue,stroke-width:3px",
    "breaks": "stroke:crimson,stroke-width:3px",
    "changes": "stroke:goldenrod,stroke-width:2px",
    "possible": "stroke-dasharray:4",
}


def impact_graph(simulation: SimulationFindings) -> str | None:
    labels: dict[str, str] = {}
    styles: dict[str, str] = {}
    edges: dict[tuple[str, str], bool] = {}
    for impact in sorted(simulation.impacts, key=severity):
        path = {step.unique_id: step.name for step in impact.path} | {impact.unique_id: impact.name}
        if len(path) < 2 or impact.resource_type in ("test", "unit_test"):
            continue
        if len(labels.keys() | path.keys()) > _MOST_NODES:
            if labels:
                continue
            start, *_, end = path
            path = {start: path[start], "": "…", end: path[end]}
        labels |= path
        styles.setdefault(next(iter(path)), "changed")
        styles.setdefault(impact.unique_id, "breaks" if impact.is_silent else impact.effect)
        for pair in pairwise(path):
            edges.setdefault(pair, impact.effect != "possible" or pair[1] != impact.unique_id)
    if len(edges) < 2:
        return None  # the table says as much
    ids = {uid: f"n{number}" for number, uid in enumerate(labels)}
    nodes = (
        f"{ids[uid]}[{quoted(_short(label))}]" + (f":::{styles[uid]}" if uid in styles else "")
        for uid, label in labels.items()
    )
    links = (f"{ids[a]} {arrow(None, is_certain)} {ids[b]}" for (a, b), is_certain in edges.items())
    classes = (f"classDef {name} {_STYLES[name]}" for name in dict.fromkeys(styles.values()))
    return fenced(f"flowchart LR\n{'; '.join([*nodes, *links, *classes])}", "mermaid")


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
