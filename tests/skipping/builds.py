"""In-memory projects with their generated tests written, and what `dbt build` holds back."""

from msgspec.structs import replace

from dbt_bcp.api.options import options_for, selection
from dbt_bcp.api.skippable import skippable_tests
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import nodes_searched
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.rules.render.sql import query_sql


def derived(project):
    return propagate(Graph(project), options_for(project, selection(project)), surveys=False)


def written(project, change=lambda test: test, propagation=None):
    """As after `propagate --write` and a compile. `change` may alter or drop a generated test."""
    tests = generated_tests(project, propagation or derived(project))
    parsed = filter(None, (change(_parsed(test, project)) for test in tests))
    return replace(project, tests={**project.tests, **{test.unique_id: test for test in parsed}})


def _parsed(test, project):
    """Its `compiled_code` is the Jinja of its query."""
    reads = (test.node.unique_id, *nodes_searched(*test.derived.rule.terms))
    return DataTest(
        unique_id=f"test.shop.{test.name}",
        name=test.name,
        package="shop",
        fqn=("shop", test.name),
        depends_on=tuple(dict.fromkeys(reads)),
        tags=("dbt_bcp",),
        meta=test.stamp.config["meta"],
        compiled_code=query_sql(test.node, test.derived.rule, project, test.derived.window),
        generic=test.generic.kind,
        arguments=test.generic.arguments,
        column_name=test.column,
        subject=test.node.unique_id,
        where=test.generic.where,
        severity=test.stamp.severity,
    )


def tagged(project, tags):
    """`tags` has the tags of some tests, by unique_id. The user's other tests get none."""
    own = {uid: test for uid, test in project.tests.items() if not test.is_generated}
    tests = {uid: replace(test, tags=tuple(tags.get(uid, ()))) for uid, test in own.items()}
    return replace(project, tests={**project.tests, **tests})


def tags_for(decisions):
    return {
        uid: ("dbt_bcp_skip", *filter(None, [test.pass_tag]))
        for uid, test in decisions.skippable.items()
    }


def decided(project, run=None, propagation=None):
    return skippable_tests(Graph(project), propagation or derived(project), run)


def stopped_by(test, project):
    """As dbt adds test edges: to each node that has all of the test's parents upstream."""
    return {uid for uid in project.nodes if {*test.depends_on} <= project.ancestors(uid)}
