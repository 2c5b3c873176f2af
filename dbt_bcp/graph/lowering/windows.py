"""OVER: a window's partition, order and frame, with those of the named windows that it extends."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from sqlglot import exp

from dbt_bcp.graph.axioms import ordered
from dbt_bcp.graph.lowering.accounting import unaccounted
from dbt_bcp.graph.terms import Call, Term, Unknown, call

_ToTerm = Callable[[exp.Expr], Term]


def lower_over(term: _ToTerm, node: exp.Expr, named: Mapping[str, exp.Window]) -> tuple[Term, ...]:
    """A tuple of the partition's keys, one of the order's, and the frame if there is one.

    A window that is not understood has an `Unknown` for its frame.
    """
    specs = _with_bases(node, named)
    partition = [term(key) for spec in specs for key in spec.args.get("partition_by") or ()]
    order = [
        ordered(term(key.this), bool(key.args.get("desc")), bool(key.args.get("nulls_first")))
        for spec in specs
        if spec.args.get("order")
        for key in spec.args["order"].expressions
    ]
    frames = [_frame(term, spec.args["spec"]) for spec in specs if spec.args.get("spec")]
    if construct := unaccounted(node) or (specs[0].alias and f"the window {specs[0].alias}"):
        frames = [Unknown("construct", construct, "", tuple(frames))]
    return call("Tuple", *partition), call("Tuple", *order), *frames[-1:]


def _with_bases(node: exp.Expr, named: Mapping[str, exp.Window]) -> list[exp.Expr]:
    """The windows that it extends, and last itself."""
    specs = [node]
    while (base := named.get(specs[0].alias.lower())) and len(specs) <= len(named):
        specs.insert(0, base)
    return specs


def _frame(term: _ToTerm, spec: exp.Expr) -> Term:
    """Spelled in one way: `rows 1 preceding` is `ROWS BETWEEN 1 PRECEDING AND CURRENT ROW`."""
    written = {key: value for key, value in spec.args.items() if value}
    offsets: list[Term] = []
    form: list[tuple[str, str, object]] = []
    for key, value in sorted({"end": "CURRENT ROW", **written}.items()):
        if isinstance(value, (str, exp.Var)):
            form.append(
                (key, "constant", (value if isinstance(value, str) else value.name).upper())
            )
        else:
            offsets.append(term(value))
            form.append((key, "one", 1))
    return Call("WindowSpec", tuple(offsets), tuple(form))
