"""Random typed expressions, from a grammar. `<int>` in a template is any integer expression."""

import re
from functools import cache

from dbt_bcp.graph.behaviours import entry_in, rows
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.signatures import PLACE

COLUMNS_OF = {
    "int": "ab",
    "text": "s",
    "decimal": "d",
    "date": "e",
    "time": "m",
    "bool": "f",
    "json": "j",
    "struct": "g",
}
_HOLE = re.compile(r"<([a-z]+)>")

# Quoted literals take their type from what stands beside them, and have several spellings.
_WORDS = {
    "n": ["0", "1", "2", "3"],
    "op": ["=", "<>", "<", "<=", ">", ">=", ">", ">="],
    "fraction": ["0", "1", "2", "0.5", "1.0", "1.5", "1.50", "-0.01", "'1'", "'0.50'"],
    "word": ["'x'", "'y'", "'x'", "'y'", "''", "'X'", "'1'", "'1.00'", "'it''s'"],
    "day": ["'2024-01-01'", "'2024-1-1'", "'2024-01-02'", "date '2024-01-02'", "'2024-02-29'"],
    "instant": [
        "'2024-01-01'",
        "'2024-01-01 00:00:00'",
        "'2024-01-01 12:30:00'",
        "date '2024-01-02'",
        "timestamp '2024-01-02 00:00:00'",
    ],
    "truth": ["true", "false", "'true'", "'false'", "'f'", "'1'"],
    "key": ["'k'", "'k'", "'o'", "'a.b'"],
}


def _choices(kind, literal):
    """What every type has: defaults, CASE, and its extremes."""
    return [
        f"coalesce(<{kind}>, <{literal}>)",
        f"coalesce(<{kind}>, <{literal}>)",
        f"coalesce(<{kind}>, <{kind}>)",
        f"nullif(<{kind}>, <{literal}>)",
        f"greatest(<{kind}>, <{kind}>)",
        f"least(<{kind}>, <{literal}>)",
        f"case when <condition> then <{kind}> else <{literal}> end",
        f"case when <condition> then <{kind}> when <condition> then <{literal}> end",
    ]


_GRAMMAR = {
    "int": [
        *_choices("int", "n"),
        "(<int> + <n>)",
        "(<n> - <int>)",
        "(<int> * <n>)",
        "(<int> - <int>)",
        "(<int> % 2)",
        "(- <int>)",
        "abs(<int>)",
        "coalesce(<int>, '1')",
        "cast(<int> as bigint)",
        "length(<text>)",
        "(<n> + 0)",
        "cast(null as integer)",
        "case when <condition> then <n> end",
        "cast(<decimal> as integer)",
        "cast(<bool> as integer)",
        "cast(extract(day from <date>) as integer)",
        "cast(extract(hour from <time>) as integer)",
        "(<date> - <date>)",
        "length(<json> ->> <key>)",
    ],
    "text": [
        *_choices("text", "word"),
        "lower(<text>)",
        "trim(<text>)",
        "substring(<text>, 1, <n>)",
        "replace(<text>, 'x', <word>)",
        "md5(<text>)",
        "concat(<text>, <int>)",
        "concat_ws('-', <text>, <text>)",
        "(<text> || <word>)",
        "(<text> || <text>)",
        "case when <condition> then 'x' else 'y' end",
        "case <text> when 'x' then 'y' when 'y' then 'z' end",
        "cast('x' as varchar)",
        "cast(<int> as varchar)",
        "cast(<text> as varchar(1))",
        *(f"cast(<{kind}> as varchar)" for kind in ("decimal", "date", "time", "bool") * 2),
        "concat(<decimal>, '')",
        *["cast(<call> as varchar)"] * 4,
        "(<json> ->> <key>)",
        "(<json> ->> <key>)",
        "lower(<json> ->> <key>)",
        "upper(<json> -> 'o' ->> 'k')",
    ],
    "decimal": [
        *_choices("decimal", "fraction"),
        "(<decimal> + <n>)",
        "(<decimal> * 2)",
        "(<decimal> - <decimal>)",
        "(<int> * 0.5)",
        "abs(<decimal>)",
        "round(<decimal>, 1)",
        "floor(<decimal>)",
        "cast(<decimal> as decimal(8, 1))",
        "cast(<decimal> as decimal(10, 3))",
        "cast(<int> as decimal(8, 2))",
        "coalesce(<decimal>, <int>)",
        "case when <condition> then 1 when <condition> then 0.5 else 0 end",
    ],
    "date": [
        *_choices("date", "day"),
        "(<date> + <n>)",
        "cast(<time> as date)",
        "cast(date_trunc('month', <date>) as date)",
        "cast(null as date)",
    ],
    "time": [
        *_choices("time", "instant"),
        "(<time> + interval '1 day')",
        "(<time> - interval '1 month')",
        "date_trunc('day', <time>)",
        "cast(<date> as timestamp)",
        "coalesce(<time>, <date>)",
    ],
    "bool": [
        *_choices("bool", "truth"),
        *["<condition>"] * 4,
        "(not <bool>)",
        "coalesce(<condition>, false)",
        "cast(<int> as boolean)",
    ],
    "json": [
        "(<json> -> 'o')",
        "coalesce(<json>, '{}')",
        "coalesce(<json> -> 'o', <json>)",
        "case when <condition> then <json> end",
    ],
    "condition": [
        *["(<int> <op> <n>)"] * 3,
        "(<int> <op> '1')",
        "(<int> <op> 1.5)",
        "(<int> / 2 <op> 1)",
        "(<int> <op> <int>)",
        "(<int> is not null)",
        "(<int> is null)",
        "(<int> between 1 and 3)",
        "(<int> is distinct from <n>)",
        "(<int> not in (0, 7))",
        "(<text> = <word>)",
        "(<text> <> <word>)",
        "(<text> in ('x', 'y'))",
        "(<text> like 'x%')",
        "(<text> is not null)",
        "(<call> is not null)",
        "(<call> is null)",
        "(<condition> and <condition>)",
        "(<condition> or <condition>)",
        "(not <condition>)",
        "(<condition> is not true)",
        *["(<decimal> <op> <fraction>)"] * 3,
        "(<decimal> <op> <int>)",
        "(<decimal> in (0.5, 1))",
        "(<decimal> is null)",
        *["(<date> <op> <day>)"] * 3,
        "(<date> in ('2024-01-01', '2024-1-2'))",
        "(<date> <op> <time>)",
        "(<date> is null)",
        *["(<time> <op> <instant>)"] * 3,
        "(<time> between '2024-01-01' and '2024-01-02')",
        "(<time> is not null)",
        *["<bool>"] * 2,
        "(<bool> = <truth>)",
        "(<bool> is not true)",
        "(<bool> is null)",
        "((<json> ->> <key>) = <word>)",
        "((<json> -> <key>) is null)",
        "((<json> ->> <key>) is not null)",
    ],
}
_ONLY_IN = {
    "duckdb": {
        "int": [
            *("(<int> // 2)", "try_cast(<text> as integer)", "json_array_length(<json> -> 'l')"),
            *("(<struct>).x", "(<struct>).x", "(<struct>).X", "(<struct>)['x']"),
        ],
        "struct": [
            *["{'x': <int>, 'y': <text>}"] * 3,
            "{'y': <text>, 'x': <int>}",
            "struct_pack(X := <n>, y := <word>)",
            "cast(<struct> as struct(y varchar, x bigint))",
            "coalesce(<struct>, {'x': <int>, 'y': 'x'})",
            "case when <condition> then {'x': <int>, 'y': <text>} end",
            "case when <condition> then <struct> else <struct> end",
            "([<struct>, <struct>])[1]",
        ],
        "condition": ["(<struct> is null)", "(<struct> is not null)", "((<struct>).x <op> <n>)"],
        "date": ["try_cast(<text> as date)"],
        "decimal": ["try_cast(<text> as decimal(6, 2))"],
        "text": [
            *("regexp_extract(<text>, '[0-9]+')", "strftime(<date>, '%Y-%m')"),
            *["(<struct>).y"] * 3,
        ],
    },
    "postgres": {
        "int": ["(<int> / 2)", "jsonb_array_length(<json> -> 'l')"],
        "decimal": ["(<decimal> / 4)", "cast(<decimal> as numeric)"],
        "text": ["substring(<text> from '[0-9]+')", "to_char(<date>, 'YYYY-MM')"],
    },
}

# What stands for each kind of argument in the table of functions.
_ARGUMENTS = {
    **dict.fromkeys(("text", "value"), "<text>"),
    **dict.fromkeys(("int", "exact"), "<int>"),
    **dict.fromkeys(("constant", "nonzero", "positive"), "2"),
    "number": "<decimal>",
    "moment": "<date>",
    "span": "interval '1 day'",
    "unit": "month",
}


@cache
def _calls_in_the_table(dialect):
    """A template for each row with an entry, except those that take arguments of any type."""
    calls = (row.call for row in rows() if entry_in(row, dialect_named(dialect)))
    return [
        f"({PLACE.sub(lambda place: _ARGUMENTS[place[0].rstrip('?')], call.replace(', ...', ''))})"
        for call in calls
        if "x" not in (place[0] for place in PLACE.finditer(call))
    ]


class Expressions:
    """Expressions in one dialect, over tables that have the columns of some `kinds`."""

    def __init__(self, rng, dialect, kinds):
        self.rng = rng
        grammar = {**_GRAMMAR, "struct": [], "call": _calls_in_the_table(dialect)}
        known = {*kinds, *_WORDS, "condition", "call"}
        # Integers and text are in every pipeline, so a template of another type counts thrice.
        self._templates = {
            kind: [
                template
                for template in (*templates, *_ONLY_IN[dialect].get(kind, ()))
                if known.issuperset(holes := _HOLE.findall(template))
                for _ in range(1 if known.difference(kinds[2:]).issuperset(holes) else 3)
            ]
            for kind, templates in grammar.items()
        }

    def of(self, kind, tables=("",), depth=1):
        """`tables` are the qualifiers that columns may have, such as "l."."""
        if kind in _WORDS:
            return self.rng.choice(_WORDS[kind])
        if kind in COLUMNS_OF and (depth < 0 or self.rng.random() < 0.5):
            return self.rng.choice(tables) + self.rng.choice(COLUMNS_OF[kind])
        choices = [t for t in self._templates[kind] if depth >= 0 or "<condition>" not in t]
        return _HOLE.sub(lambda hole: self.of(hole[1], tables, depth - 1), self.rng.choice(choices))
