"""`explain`: finds the tests that a name means, and puts each step of their rules into words."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.examples import example_of
from dbt_bcp.api.findings import findings_of
from dbt_bcp.api.means import means_for
from dbt_bcp.api.options import options_for, selection
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.left_alone import left_alone
from dbt_bcp.edits.generated_tests.stamp import origins_of
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import all_of, is_not_null, nodes_searched
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import Node, Severity
from dbt_bcp.project.project import Project
from dbt_bcp.project.suggestions import did_you_mean
from dbt_bcp.propagation.explain import explain as derivations
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options, RuleDerivation, StopAt
from dbt_bcp.propagation.runner import Means
from dbt_bcp.reports.explain import Derivation, DerivationStep, Explanation
from dbt_bcp.rules.origins import Origin, key_origins, origins
from dbt_bcp.rules.render.english import describe, describe_term
from dbt_bcp.rules.rule import KeyRule, Rule
from dbt_bcp.rules.schema_rules import SchemaRule


def explain(
    analysis: Analysis,
    target: str,
    *,
    stop_at: StopAt | None = None,
    severity: Severity | None = None,
    only_new: bool | None = None,
    strict: bool | None = None,
    unique_keys: bool | None = None,
    cache: bool = False,
    threads: int | None = None,
) -> Explanation:
    """`target` is a test's name or unique_id, a generated test's name, a column or a table."""

    def work(graph: Graph) -> Explanation:
        project = graph.project
        options = options_for(
            project, selection(project), stop_at, severity, only_new, strict, unique_keys
        )
        if any(target in (key.unique_id, key.name) for key in key_origins(project)):
            options = structs.replace(options, unique_keys=True)
        with means_for(project, cache, threads) as means:
            options = structs.replace(options, selected=_origins_for(graph, options, means, target))
            propagation = propagate(graph, options, means, surveys=False)
        found = findings_of(project, propagation, generated_tests(project, propagation))
        explained = (
            Derivation(
                test=test,
                steps=tuple(_step(d, graph) for d in derivations(graph, options, test.unique_id)),
                generated=tuple(made for made in found.generated if made.name in test.caught_by),
            )
            for test in found.tests
        )
        return Explanation(derivations=tuple(explained), labels=found.labels)

    return analysis._run(work)


def _origins_for(graph: Graph, options: Options, means: Means, target: str) -> frozenset[str]:
    """The origins with this name, or on this column; else those whose rules end there."""
    project, known = graph.project, origins(graph.project)
    known += key_origins(project) if options.unique_keys else ()
    named = [o for o in known if target in (o.unique_id, o.name)]
    named = named or [o for o in known if target.casefold() == o.name.casefold()]
    node, column = _node_and_column(project, target)
    if node and not named:
        named = [o for o in known if node.unique_id in o.subjects and _has(o.columns, column)]
    if named:
        return frozenset(origin.unique_id for origin in named)

    propagation = propagate(graph, options, means, surveys=False)
    generated = generated_tests(project, propagation)
    name = project.tests[target].name if target in project.tests else target
    ended = [test.derived for test in generated if test.name == name] or [
        test.derived
        for test in generated
        if test.node is node and _has(_columns(test.derived.rule), column)
    ]
    if ended:
        return frozenset(origin for derived in ended for origin in derived.origins)
    written = (origin for t in project.tests.values() if t.name == name for origin in origins_of(t))
    if staying := left_alone(propagation.outcomes).intersection(written):
        return frozenset(origin.unique_id for origin in known if origin.name in staying)
    raise BcpError(_not_found(project, target, node, known, [test.name for test in generated]))


def _node_and_column(project: Project, target: str) -> tuple[Node | None, str | None]:
    """A node's label may hold dots, and so may a column's name."""
    parts = target.split(".")
    for end in range(len(parts), 0, -1):
        with suppress(BcpError):
            return project.find_node(".".join(parts[:end])), ".".join(parts[end:]) or None
    return None, None


def _columns(rule: Rule | SchemaRule) -> list[str]:
    if isinstance(rule, SchemaRule):
        return [*rule.columns]
    return [column.name for term in rule.terms for column in term.columns]


def _has(columns: Sequence[str], column: str | None) -> bool:
    names = {unquoted(name, brackets=True).casefold() for name in columns}
    return column is None or unquoted(column, brackets=True).casefold() in names


def _not_found(
    project: Project, target: str, node: Node | None, known: Sequence[Origin], generated: list[str]
) -> str:
    columns = [
        f"{project.nodes[subject].label}.{column}"
        for origin in known
        for subject in origin.subjects
        for column in origin.columns
        if node is None or subject == node.unique_id
    ]
    if node:
        hint = did_you_mean(target, columns)
        return f"No test is on {target!r}, and no rule ends there.{hint}"
    if any(t.is_generated and target in (t.name, t.unique_id) for t in project.tests.values()):
        return f"These options do not generate {target!r}. Pass those that it was written with."
    names = [*(origin.name for origin in known), *generated, *columns]
    names += (table.label for table in project.nodes.values())
    hint = did_you_mean(target, names) or " `dbt-bcp propagate --verbose` lists the tests."
    return f"No test, table or column is named {target!r}.{hint}"


def _step(derivation: RuleDerivation, graph: Graph) -> DerivationStep:
    project, rule = graph.project, derivation.rule
    example = example_of(rule, derivation.node, graph) if derivation.end == "tested" else None
    # That `unique` ignores NULL is part of the rule, to a reader, and no guard.
    implied = [is_not_null(*rule.key)] if isinstance(rule, KeyRule) and len(rule.key) == 1 else []
    guard = [term for term in rule.guard if term not in implied]
    bare = structs.replace(rule, guard=tuple(term for term in rule.guard if term in implied))
    return DerivationStep(
        node=derivation.node,
        operation=derivation.operation,
        rule=describe(bare, project),
        guard=describe_term(all_of(guard), project) if guard else None,
        strength=derivation.strength,
        end=derivation.end,
        note=derivation.note,
        example=example.row if example else None,
        provided=example.provided if example else None,
        is_key=isinstance(rule, KeyRule),
        reads=nodes_searched(*rule.terms),
        upstream=tuple(_step(step, graph) for step in derivation.upstream),
    )
