"""Rules about a table's columns rather than its rows, and the tests of dbt_expectations for them.

Those tests ask the adapter for the columns, and compare names and types whatever their case.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Term
from dbt_bcp.project.nodes import DataTest

Demand = Literal["has", "lacks", "only", "ordered", "position", "count", "type"]

# The macros paste both into SQL strings. A quoted or a nested name is none that an adapter lists.
_NAME = re.compile(r"[\w$#][\w$# -]{0,62}", re.ASCII)
_TYPE = re.compile(r"(?!(env_var|var|ref|source|doc)\b)\w[\w ,()\[\]]*", re.ASCII)


class SchemaRule(Struct, frozen=True, cache_hash=True):
    """What is demanded of a table's columns, apart from those that it is `ignoring`.

    has, lacks      each of `columns` is among them, or none is
    only, ordered   they are just `columns`: in any order, or in that one
    position        the one of `columns` is the `least`th, from 1
    count           they number from `least` to `most`
    type            the one of `columns`, if it is among them, has one of `types`
    """

    demand: Demand
    columns: tuple[str, ...] = ()  # in lower case
    types: tuple[str, ...] = ()  # in upper case, as the adapter names them
    least: int = 0
    most: int | None = None
    ignoring: tuple[str, ...] = ()

    @property
    def terms(self) -> tuple[Term, ...]:
        """It reads no row."""
        return ()

    def is_met_by(self, columns: Sequence[str]) -> bool:
        """Whether a table with just these names passes, of which no type is asked."""
        names = [name for name in columns if name not in self.ignoring]
        match self.demand:
            case "has":
                return set(self.columns) <= set(names)
            case "lacks" | "type":
                return set(self.columns).isdisjoint(names)
            case "only":
                return set(self.columns) == set(names)
            case "ordered":
                return list(self.columns) == names
            case "position":
                return names[self.least - 1 : self.least] == list(self.columns)
        return self.least <= len(names) and (self.most is None or len(names) <= self.most)


def implies(stronger: SchemaRule, weaker: SchemaRule) -> bool:
    """Whether a table that passes a test, which ignores no column, passes another rule."""
    is_about_order = weaker.demand in ("ordered", "position")
    if stronger.demand == "ordered" or (stronger.demand == "only" and not is_about_order):
        return weaker.is_met_by(stronger.columns)
    match stronger.demand, weaker.demand:
        case ("has" | "position", "has") | ("lacks", "lacks" | "type"):
            return set(weaker.columns) <= set(stronger.columns)
        case "type", "type":
            return weaker.columns == stronger.columns and set(stronger.types) <= set(weaker.types)
        case "count", "count" if not weaker.ignoring:
            is_capped = weaker.most is None or (stronger.most or weaker.most + 1) <= weaker.most
            return weaker.least <= stronger.least and is_capped
    return stronger == weaker


def is_plain_name(name: str) -> bool:
    """Whether the adapter lists a column of this name as it is, and a test can compare it."""
    return _NAME.fullmatch(name) is not None


def is_schema_test(test: DataTest) -> bool:
    return test.namespace == "dbt_expectations" and test.generic in (*_READERS, SAME_COUNT)


def read_schema_test(test: DataTest) -> SchemaRule | None:
    """None if its macro is replaced, or an argument is not a plain constant."""
    reader = _READERS.get(test.generic or "") if is_schema_test(test) else None
    # Under a `where`, the macro is given a subquery in the place of a table.
    if reader is None or test.overridden or test.where:
        return None
    column = {} if test.column_name is None else {"column_name": test.column_name}
    try:
        return reader(**test.arguments, **column)
    except (TypeError, ValueError):
        return None


def _texts(values: Any, pattern: re.Pattern[str]) -> Iterable[str]:
    is_list = isinstance(values, (list, tuple)) and values
    if not is_list or not all(isinstance(v, str) and pattern.fullmatch(v) for v in values):
        raise ValueError(values)
    return map(str, values)


def _names(names: Any, transform: str = "upper") -> tuple[str, ...]:
    if transform not in ("upper", "lower"):  # any other filter of Jinja's may tell cases apart
        raise ValueError(transform)
    return tuple(name.lower() for name in _texts(names, _NAME))


def _whole(number: Any) -> int:
    if type(number) is not int or number < 0:
        raise ValueError(number)
    return number


def _exists(column_name: str, column_index: Any = None, transform: str = "upper") -> SchemaRule:
    columns = _names([column_name], transform)
    if column_index:
        return SchemaRule("position", columns, least=_whole(column_index))
    return SchemaRule("has", columns)


def _of_list(demand: Demand) -> Callable[..., SchemaRule]:
    def read(column_list: Any, transform: str = "upper") -> SchemaRule:
        names = _names(column_list, transform)
        return SchemaRule(demand, names if demand == "ordered" else tuple(sorted(set(names))))

    return read


def _count(value: Any) -> SchemaRule:
    return SchemaRule("count", least=_whole(value), most=value)


def _count_between(min_value: Any = None, max_value: Any = None) -> SchemaRule:
    """To the macro, 0 is no bound."""
    return SchemaRule("count", least=_whole(min_value or 0), most=_whole(max_value or 0) or None)


def _in_types(column_name: str, column_type_list: Any) -> SchemaRule:
    types = {name.upper() for name in _texts(column_type_list, _TYPE)}
    return SchemaRule("type", _names([column_name]), tuple(sorted(types)))


def _of_type(column_name: str, column_type: Any) -> SchemaRule:
    return _in_types(column_name, [column_type])


SAME_COUNT = "expect_table_column_count_to_equal_other_table"
"""It is about two tables, so it states a rule only once the other's columns are known."""

_READERS: dict[str, Callable[..., SchemaRule]] = {
    "expect_column_to_exist": _exists,
    "expect_table_columns_to_contain_set": _of_list("has"),
    "expect_table_columns_to_not_contain_set": _of_list("lacks"),
    "expect_table_columns_to_match_set": _of_list("only"),
    "expect_table_columns_to_match_ordered_list": _of_list("ordered"),
    "expect_table_column_count_to_equal": _count,
    "expect_table_column_count_to_be_between": _count_between,
    "expect_column_values_to_be_in_type_list": _in_types,
    "expect_column_values_to_be_of_type": _of_type,
}
