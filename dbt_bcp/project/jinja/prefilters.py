"""Quick tests on Jinja that has not been lexed, so that most models need no parsing.

Each is true wherever the full analysis would find something, and may be true elsewhere too.
"""

from __future__ import annotations

import re
from functools import lru_cache

INTROSPECTING_NAMES = (
    "get_columns_in_relation|get_columns_in_query|get_column_schema_from_query|get_missing_columns"
    "|get_relation|load_relation|load_cached_relation|list_relations_without_caching"
    "|check_schema_exists"
)
INTROSPECTS = re.compile(rf"\b(?:{INTROSPECTING_NAMES})\s*\(")
# Matches wherever `_ENVIRONMENT` or `_CLOCK` in taint.py could.
MAY_READ_ENVIRONMENT = re.compile(
    r"\b(?:run_started_at|invocation_|thread_id|selected_resources|this\b|dbt_metadata_envs|flags\b"
    r"|batch\b|target\b(?!\.type)|env_var|is_incremental|run_query|load_result|get_column_values"
    r"""|execute\s*\(|now\b|utcnow|today\b|random\b)|[.[]\s*['"]?(?:database|schema)\b"""
)
VAR_NAME = re.compile(r"""\bvar\s*\(\s*(?:name\s*=\s*)?['"]([^'"]+)""")
# Matches wherever `plain_variables` finds any.
MAY_PRINT_VAR = re.compile(r"(?:\{\{|\{%[-+]?\s*set\s+\w+\s*=)[-+]?\s*var\s*\(")

_CONFIG = re.compile(r"\{\{-?\s*config\s*\(")
_CALLS_CONFIG = re.compile(r"config\s*\(")
_UNNAMED_SETTINGS = re.compile(r"config\s*\((?!\s*\w+\s*=(?!=))"), re.compile(r",\s*\*")
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def tags_text(code: str) -> str:
    """The tags in `code`, without `config()`; or all of it, if a tag's end is in doubt.

    >>> tags_text("{{ config(tags='a') }} select {{ x }} from {{ this }}")
    '{{ x }} {{ this }}'
    """
    tags = _TAG.findall(code)
    # A quote left open means that a string held the `}}`, and the tag goes on.
    if any(tag.count("'") % 2 or tag.count('"') % 2 or "{" + tag[1] in tag[2:] for tag in tags):
        return code
    return " ".join(tag for tag in tags if not _CONFIG.match(tag))


@lru_cache(maxsize=4096)
def may_configure(code: str, keys: tuple[str, ...]) -> bool:
    """Whether a call of `config()` in it may set one of these keys.

    >>> [may_configure(f"config({text})", ("enabled",)) for text in ("a=1", "a=1, **b", "b")]
    [False, True, True]
    """
    if not _CALLS_CONFIG.search(code):
        return False
    return any(key in code for key in keys) or any(form.search(code) for form in _UNNAMED_SETTINGS)
