"""Why a rule stops or a test has its status: a code for programs, and words for people.

The codes are part of the JSON reports, and `docs/reference/propagate.md` explains each.
"""

from typing import Literal, NamedTuple

ReasonCode = Literal[
    # The SQL stops the rule.
    "aggregate",
    "window_function",
    "distinct",
    "set_operation",
    "join_key",
    "limit",
    "table_function",
    "subquery",
    "constant_rows",
    "external_table",
    "keeps_history",
    "other_branch",
    "hook",
    "table_config",
    "varies_by_run",
    "undeclared_function",
    "unresolved_column",
    "unknown_type",
    "unsupported_sql",
    "too_complex",
    "too_long",
    "too_many_tables",
    # No test may go on the node.
    "opted_out",
    "stop_at",
    "only_new",
    "size_ceiling",
    "row_window",
    "partition_filter",
    "runs_too_late",
    "not_rebuilt_yet",
    # Of a whole test, never of a stop.
    "tested_upstream",
    "stricter_rules",
    "cannot_fail",
    "at_source",
    "threshold",
    "not_about_rows",
    "always_violated",
    "conflicting_tests",
]


class Reason(NamedTuple):
    """Logic reads the `code`, so the `words` can be changed freely."""

    code: ReasonCode
    words: str
