"""What the `cache`, `threads` and `progress` arguments of a job stand for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dbt_bcp.api.cache import result_cache
from dbt_bcp.errors import BcpError
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Progress
from dbt_bcp.propagation.runner import PLAINLY, Means
from dbt_bcp.workers import usable_cores


@contextmanager
def means_for(
    project: Project,
    cache: bool,
    threads: int | None,
    progress: Progress = PLAINLY.progress,
    *,
    is_whole: bool = False,
    writes: bool = True,
) -> Iterator[Means]:
    """`threads` is dbt's word. Python's threads share one core, so each is a process here."""
    if threads is not None and threads < 1:
        raise BcpError(f"threads must be 1 or more, not {threads}.")
    cores = usable_cores()
    with result_cache(project, cache, is_whole, writes) as results:
        yield Means(results, min(threads or cores, cores), progress)
