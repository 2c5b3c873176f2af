"""Lambdas and list comprehensions, whose variables hide the columns of the same names."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from sqlglot import exp

BINDERS = (exp.Lambda, exp.Comprehension)


def variables(binder: exp.Expr) -> list[exp.Identifier]:
    """The `x` of `x -> x + 1`, or of `[x + 1 for x in xs]`."""
    keys = ("expressions", "expression", "position")
    declared = (child for child in binder.iter_expressions() if child.arg_key in keys)
    return [name for child in declared for name in child.find_all(exp.Identifier)]


def body(binder: exp.Expr) -> list[exp.Expr]:
    """The parts that see its variables. The list that a comprehension goes over does not."""
    return [child for child in binder.iter_expressions() if child.arg_key in ("this", "condition")]


def is_label(name: exp.Expr) -> bool:
    """Whether it names a field, as `a` does in `x.a` and `{a: 1}`, and so is no value."""
    if isinstance(name.parent, exp.Dot):
        return name.arg_key == "expression"
    return isinstance(name.parent, (exp.PropertyEQ, exp.ColumnDef)) and name.arg_key == "this"


def without_capture(binder: exp.Expr) -> exp.Expr:
    """Rename, in place, each variable that would hide a column in its body.

    In a tree that is built from a term, a column is a `Column` and a variable a bare `Identifier`.
    So putting the column `amount` for `total` in `amount -> amount > total` gives
    `amount_1 -> amount_1 > amount`.
    """
    columns = (column for part in body(binder) for column in part.find_all(exp.Column))
    free = {column.parts[0].name.lower() for column in columns}
    for variable in variables(binder):
        if (old := variable.name.lower()) in free:
            taken = {name.name.lower() for name in binder.find_all(exp.Identifier)}
            new = next(f"{old}_{n}" for n in count(1) if f"{old}_{n}" not in taken)
            for name in [variable, *_mentions(binder, old)]:
                name.set("this", new)
    return binder


def _mentions(binder: exp.Expr, variable: str) -> Iterator[exp.Identifier]:
    for part in body(binder):
        for name in part.find_all(exp.Identifier):
            is_other = isinstance(name.parent, (exp.Column, exp.Table)) or is_label(name)
            if name.name.lower() == variable and not is_other:
                yield name
