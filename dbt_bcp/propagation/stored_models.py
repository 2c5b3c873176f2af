"""Which nodes one generated test may read together, given when it is run.

`dbt test --select source:*` runs each test that reads a source, and people run it before the build.
The models are then missing, or hold the last build's rows. Load a new customer with an order, and
"each row of `shop.orders` has a match in `dim_customers`" fails on clean data. Delete both, and so
does "each row of `stg_orders` has a match in `shop.customers`".

So a test on a source or a seed reads no model, and a test on a model reads no source. dbt runs a
test after it has built all the models and seeds that the test reads.
"""

from __future__ import annotations

from dbt_bcp.graph.terms import nodes_searched
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.rules.rule import Rule


def why_not_together(unique_id: str, rule: Rule, project: Project) -> Reason | None:
    """Why a test of the rule on this node could meet a model that is not rebuilt yet, if so."""
    node = project.nodes[unique_id]
    for other in map(project.nodes.__getitem__, nodes_searched(*rule.terms)):
        if node.is_raw and not other.is_raw:
            words = f"a test there would read {other.label} before it is rebuilt"
            return Reason("not_rebuilt_yet", words)
        if not node.is_raw and other.resource_type == "source":
            return beside_a_model(other.label)
    return None


def beside_a_model(source: str) -> Reason:
    words = f"a test that reads {source} also runs before the models are rebuilt"
    return Reason("not_rebuilt_yet", words)
