"""What an unnest, a flatten or a series makes, where it is the elements of one array.

Of any other expansion nothing is said: several arrays zipped, a map, a recursive flatten.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard

from dbt_bcp.graph.axioms import Elements, Listed
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import members
from dbt_bcp.graph.series import series_of
from dbt_bcp.graph.terms import FALSE, TRUE, Call, Term, Unknown, arguments_of, number, walk
from dbt_bcp.graph.type_inference import common_type, family_of, is_quoted, type_of
from dbt_bcp.graph.types import BIGINT, DATE, USER_DEFINED, SqlType

ROW_FUNCTIONS = (
    *("json_array_elements", "json_array_elements_text"),
    *("jsonb_array_elements", "jsonb_array_elements_text"),
    *("regexp_split_to_table", "string_to_table"),
)
"""PostgreSQL's, each of one column. A test calls one where it would unnest an array."""

_UNNESTS = ("unnest", "explode", "posexplode")
_ARRAY_TYPES = ("ARRAY", "LIST")


def array_of(function: Term, dialect: Dialect) -> Term | None:
    """The array that a lowered function goes through, or the call itself if that gives rows."""
    if dialect.element_test is None:
        return None
    match function:
        case Call("GenerateSeries") if dialect.functions_of in ("duckdb", "postgres"):
            return function
        case Unknown("expansion", "explodinggenerateseries"):
            return Call("GenerateSeries", function.args, function.form)
        case Unknown("expansion", name) if name in _UNNESTS:
            given = arguments_of(function)
            operands = (*given.get("this", ()), *given.get("expressions", ()))
            if dialect.flattens_objects:
                return _flattened(operands)
            return (
                operands[0] if len(operands) == 1 and _may_be_array(operands[0], dialect) else None
            )
        case Unknown("function", name, form=()) if dialect.functions_of == "postgres":
            is_known = (name := name.lower().removesuffix("()")) in ROW_FUNCTIONS
            return _called(name, *function.args) if is_known else None
    return None


def element_type(array: Term) -> SqlType | None:
    if listed := _listed(array):
        return common_type(map(type_of, listed))
    if series := series_of(array):
        if {family_of(series.start), family_of(series.end)} == {"integer"}:
            return BIGINT if series.stride is None or series.stride.size % 1 == 0 else None
        return DATE if _is(array, "GenerateDateArray") or _is(array, "Anonymous") else None
    if (kind := type_of(array)) and kind.element:
        return kind.element
    if _is(array, "Anonymous") and str(array.flag("this")).endswith("_text"):
        return None
    return USER_DEFINED if any(map(_is_document, walk(array))) else None


def made_of(
    array: Term, values: Sequence[str], index: str | None, dialect: Dialect
) -> Elements | Listed:
    """`values` are the names that the element goes by, and `index` that of its position."""
    first = dialect.first_position
    if dialect.flattens_objects:
        kind = type_of(array)
        if _is(array, "Split") or (kind and kind.name in _ARRAY_TYPES):
            return Elements(array, frozenset(values), index, first)
        array = _called("as_array", _called("to_variant", array))
        return Elements(array, frozenset(values), may_be_object=True)
    listed = _listed(array)
    if not listed or (dialect.unnests_all_dimensions and not _are_scalars(listed)):
        return Elements(array, frozenset(values), index, first, has_fields=dialect.unnests_fields)
    rows = []
    for position, element in enumerate(listed, first):
        fields = members(element) if dialect.unnests_fields else {}
        row = {dialect.normalize(name): value for name, value in fields.items()}
        row |= dict.fromkeys(values, element)
        rows.append({**row, index: number(position)} if index else row)
    return Listed(tuple(rows), index)


def _flattened(operands: Sequence[Term]) -> Term | None:
    """The input of FLATTEN, if it has no other option than OUTER."""
    given: dict[str, Term] = {}
    for operand in operands:
        if _is(operand, "Kwarg"):
            given[operand.flag("this").flag("this").lower()] = operand.args[0]
        else:
            given["path" if given else "input"] = operand
    is_plain = given.keys() <= {"input", "outer"} and given.get("outer", TRUE) in (TRUE, FALSE)
    return given.get("input") if is_plain else None


def _listed(array: Term) -> tuple[Term, ...]:
    """The elements of `[a, b]`. A comprehension and `array(select ...)` list none."""
    if not _is(array, "Array") or any(_is(part, "Comprehension") for part in array.args):
        return ()
    if any(isinstance(part, Unknown) and part.kind == "subquery" for part in array.args):
        return ()
    # In `[struct(1 as a), (2)]` the second takes its names from the first.
    has_rows = any(_is(part, "Struct") or _is(part, "Tuple") for part in array.args)
    names = {tuple(members(part)) for part in array.args}
    return () if has_rows and (len(names) > 1 or () in names) else array.args


def _are_scalars(elements: Sequence[Term]) -> bool:
    """They share a type, so one that is known to be no array and no row speaks for all."""
    families = {family_of(element) for element in elements if not is_quoted(element)}
    return not families or bool(families - {None, "other"})


def _may_be_array(term: Term, dialect: Dialect) -> bool:
    """Of one column, that is: Trino makes one of each field of its elements."""
    kind = type_of(term)
    if kind and kind.element and kind.element.fields and dialect.functions_of == "trino":
        return False
    return not _is(term, "Struct") and (kind is None or kind.name in (*_ARRAY_TYPES, "USERDEFINED"))


def _is_document(term: Term) -> bool:
    name = str(term.flag("this")) if _is(term, "Anonymous") else getattr(term, "op", "")
    return name.lower().startswith("json") or family_of(term) == "variant"


def _is(term: Term, op: str) -> TypeGuard[Call]:
    return isinstance(term, Call) and term.op == op


def _called(name: str, *args: Term) -> Call:
    return Call("Anonymous", args, (("this", "constant", name), ("expressions", "many", len(args))))
