"""What dbt's last command says of the tests."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from msgspec import Struct

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.project.run_results import default_path, load_run_results


def run_results_files(analysis: Analysis) -> tuple[Path, ...]:
    path = default_path(analysis._project)
    return (path,) if path else ()


class Passes(Struct, frozen=True):
    """The tests that passed in dbt's last command, and the models that it built."""

    unique_ids: frozenset[str] = frozenset()
    at: datetime | None = None
    target: str | None = None  # None for the profile's default, which the file does not name

    def after(self, time: datetime, unique_id: str, target: str) -> datetime | None:
        """When it passed, if that was later and not on another target."""
        has_passed = unique_id in self.unique_ids and self.target in (None, target)
        return self.at if has_passed and self.at and self.at > time else None


def last_passes(analysis: Analysis) -> Passes:
    with suppress(BcpError, OSError):  # dbt may be writing the file
        run = load_run_results(analysis._project)
        if run.path:
            passed = frozenset(uid for uid in run.results if run.status(uid) in ("pass", "success"))
            ended = datetime.fromtimestamp(run.path.stat().st_mtime, timezone.utc)
            return Passes(passed, ended, run.options.get("target"))
    return Passes()
