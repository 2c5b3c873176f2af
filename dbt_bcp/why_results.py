"""The results of `why`, shared by the code that traces rows, the store and the report."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from dbt_bcp.check_results import SampleRow


class Cause(Struct, frozen=True, kw_only=True):
    """Some rows of one table, and what is wrong with them."""

    node: str  # the unique_id of the source, seed or model that holds them
    label: str
    reason: str
    count: int
    rows: tuple[SampleRow, ...]  # a masked sample
    query: str  # lists them all
    path: tuple[str, ...] = ()  # the labels of the models that they pass through, in that order
    owners: tuple[str, ...] = ()
    is_superset: bool = False  # some of the rows may have nothing to do with the failure
    is_sampled: bool = False  # only some of the failing rows were followed, so there may be more
    stopped: str | None = None  # why they were not followed further upstream
    row_window: str | None = None
    file: str | None = None  # where the logic is as likely at fault as the data
    line: int | None = None
    explains: tuple[str, ...] = ()  # the unique_ids of the failures


class Failure(Struct, frozen=True, kw_only=True):
    """A test that fails, a model that raises an error, or the rows that were asked about."""

    unique_id: str
    name: str
    count: int | None = None  # of the failing rows, as the warehouse has them now
    rows: tuple[SampleRow, ...] = ()
    raised: str | None = None  # the warehouse's error, if it does not even run
    causes: tuple[Cause, ...] = ()
    stopped: str | None = None  # why some or all of it has no cause


class Trace(Struct, frozen=True, kw_only=True):
    """One `why`."""

    project: str
    target: str = ""  # dbt's
    started_at: datetime
    seconds: float = 0
    queries: int = 0
    failures: tuple[Failure, ...] = ()
    causes: tuple[Cause, ...] = ()  # of all the failures, merged where they share one
