"""The SQL of a model on a full run and on an incremental one, whichever of them was compiled."""

from __future__ import annotations

from msgspec import Struct

from dbt_bcp.project.jinja.spans import Provenance


class BranchSql(Struct, frozen=True):
    """A model's SQL for one value of `is_incremental()`.

    Each `{{ this }}` is the model's `relation_name`, under an environment span labelled `this`.
    """

    sql: str
    provenance: Provenance


class Branches(Struct, frozen=True):
    full: BranchSql
    incremental: BranchSql
    # Whether a part is marked as unknown that a compile of the other branch would have shown.
    lacks_a_part: bool = False
