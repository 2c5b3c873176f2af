"""Derived rules written as SQL, for the tests of what is made of them.

In `term("exists(select from customers c where c.id = customer_id)")` a bare column is the tested
row's, `more_than_one(select ...)` is an EXISTS with `at_least=2`, and `var('n')` a `Variable`.
"""

import sqlglot
from sqlglot import exp

from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.transaction import apply_edits
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, TRUE, Column, Variable, conjuncts, exists, number
from dbt_bcp.propagation.results import DerivedRule, Propagation
from dbt_bcp.rules.render.forms import forms_of
from dbt_bcp.rules.rule import KeyRule, RowRule


def term(sql, project):
    def subquery(select, at_least):
        table, where = select.args["from_"].this, select.args.get("where")
        node = next(n for n in project.nodes.values() if table.name in (n.name, n.label))
        predicate = to_term(where.this, special) if where else TRUE
        return exists(node.unique_id, predicate, table.alias, at_least)

    def special(node):
        if isinstance(node, exp.Column):
            return Column(node.table or ROW, dialect_named(project.dialect).name_of(node.this))
        if isinstance(node, exp.Exists):
            return subquery(node.this, 1)
        if isinstance(node, exp.Anonymous) and node.name == "more_than_one":
            return subquery(node.find(exp.Select), 2)
        if isinstance(node, exp.Anonymous) and node.name == "var":
            return Variable(f"{{{{ var('{node.expressions[0].name}') }}}}", number(0))
        return None

    return to_term(sqlglot.parse_one(sql, read=project.dialect), special)


def rule(project, violation="true", guard="true", key=None):
    conditions = conjuncts(term(guard, project))
    if key is not None:
        return KeyRule(tuple(term(part, project) for part in key), conditions)
    return RowRule(conjuncts(term(violation, project)), conditions)


def derived(project, on, violation="true", guard="true", key=None, **fields):
    fields = {"severity": "error", "origins": ("origin",), **fields}
    found = rule(project, violation, guard, key)
    return DerivedRule(node=project.find_node(on).unique_id, rule=found, strength="exact", **fields)


def generate(project, rules, own_files=None):
    forms = {d: forms_of(project.nodes[d.node], d.rule, project, d.window) for d in rules}
    propagation = Propagation(outcomes=(), rules=tuple(rules), forms=forms, opaque=())
    return generated_tests(project, propagation, own_files)


def write(project, rules, owned=None, own_files=None):
    edits = plan_writes(project, generate(project, rules, own_files), owned)
    apply_edits(edits, project.root)
    return edits


def files_under(root):
    skipped = {"target", "logs", ".git"}
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file()
        and path.suffix != ".duckdb"
        and not skipped & set(path.relative_to(root).parts)
    }
