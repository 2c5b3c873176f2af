"""The words that name a column only in quotes."""

from __future__ import annotations

from functools import cache

import sqlglot

# Reserved in standard SQL, though sqlglot's parser takes them as names.
_RESERVED = frozenset(
    """ALL ANY ARRAY ASC BOTH CASE CAST CHECK COLLATE COLUMN CONSTRAINT CURRENT CURRENT_DATE
    CURRENT_ROLE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DEFAULT DESC DO END EXISTS FALSE
    FOREIGN FULL GRANT GROUP IS LEADING LEFT LIMIT LOCALTIME LOCALTIMESTAMP NATURAL OFFSET ONLY
    ORDER PRIMARY REFERENCES RIGHT ROW ROWS SESSION_USER SET SOME START TABLE TO TRAILING TRUE
    UNIQUE UPDATE USER WINDOW""".split()  # noqa: SIM905
)


def is_reserved(name: str, dialect: str) -> bool:
    return name.upper() in _reserved(dialect)


@cache
def _reserved(dialect: str) -> frozenset[str]:
    known = sqlglot.Dialect.get_or_raise(dialect)
    usable = known.parser_class.ID_VAR_TOKENS
    return _RESERVED.union(
        (word for word, token in known.tokenizer_class.KEYWORDS.items() if token not in usable),
        (word.upper() for word in known.generator_class.RESERVED_KEYWORDS),
    )
