"""Gets the result of each job: from the cache, from a helper process, or by running it here."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.table_names import HardCodedRead, hard_coded_reads
from dbt_bcp.memory import collect_newest, look_again
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.cache.keys import CacheKeys
from dbt_bcp.propagation.cache.results import ResultCache, digest
from dbt_bcp.propagation.job_order import still_needed, turns
from dbt_bcp.propagation.jobs import Job, Summarise
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options, Progress
from dbt_bcp.workers import Workers

T = TypeVar("T")

_READS = b"hard-coded reads"
MOST_LOWERED = 600  # models, of which each takes about half a megabyte
_LOOK_EVERY = 16  # nodes, since a look goes through all that is lowered


class Means(NamedTuple):
    """How a pass is carried out. None of it changes a result."""

    cache: ResultCache | None = None
    processes: int = 1
    progress: Progress = lambda done, total: None


PLAINLY = Means()


@contextmanager
def running(graph: Graph, options: Options, means: Means) -> Iterator[Runner]:
    worker = _Worker(graph, options)
    processes = means.processes if type(graph) is Graph else 1  # an altered one is ours alone
    with closing(Workers(processes, worker, partial(_helper, graph.project, options))) as workers:
        yield Runner(Propagator(graph, options), workers, means.cache)


class Runner:
    """A key must cover the tables that SQL names without a `ref()`, and only lowering finds those.

    So results are looked up with the reads that earlier runs found, and stored with all known now.
    """

    def __init__(
        self, propagator: Propagator, workers: Workers[_Worker], cache: ResultCache | None
    ) -> None:
        self.propagator, self._workers, self._cache = propagator, workers, cache
        self._reads: set[HardCodedRead] = set(cache.get(_READS) or () if cache else ())
        self._keys = CacheKeys(propagator, self._reads)
        self._known: dict[Job[Any], Any] = {}

    def __getitem__(self, job: Job[T]) -> T:
        """The result of a job that was `run`."""
        return self._known[job]  # type: ignore[no-any-return]

    def run(self, jobs: Sequence[Job[Any]], on_done: Callable[[Job[Any]], object] = id) -> None:
        """Neighbours should read the same models, since each process lowers those for itself."""
        missing, cache, found = [], self._cache, set[HardCodedRead]()
        for job in jobs:
            if cache and (result := cache.get(self._name(job))) is not None:
                self._known[job] = result
                on_done(job)
            else:
                missing.append(job)
        for index, (result, reads) in self._workers.results([partial(_do, j) for j in missing]):
            self._known[missing[index]] = result
            found.update(reads)
            on_done(missing[index])
        if cache is None:
            return
        if not found <= self._reads:
            self._reads |= found
            self._keys, missing = CacheKeys(self.propagator, self._reads), [*self._known]
            cache.put(_READS, tuple(sorted(self._reads)))
        for job in missing:
            cache.put(self._name(job), self._known[job])

    def _name(self, job: Job[Any]) -> bytes:
        return digest((type(job).__name__, job.key(self._keys)))


class _Worker:
    """What one process keeps between jobs."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self._forgets = type(graph) is Graph and len(graph.project.nodes) > MOST_LOWERED
        # The caller holds on to its graph, and so to all that is lowered in that.
        self.propagator = Propagator(Graph(graph.project) if self._forgets else graph, options)
        self.reads_told = 0

    def free_memory(self, node: str) -> None:
        """Start afresh if many models are lowered, and few will be needed again."""
        project, options = self.propagator.project, self.propagator.options
        if not self._forgets or turns(project)[node] % _LOOK_EVERY:
            return
        lowered = self.propagator.graph.lowered_models
        if len(lowered) > max(MOST_LOWERED, 2 * len(still_needed(lowered, node, project))):
            self.propagator = Propagator(Graph(project), options)
            look_again()
            gc.collect()


def _helper(project: Project, options: Options) -> _Worker:
    return _Worker(Graph(project), options)


def _do(job: Job[T], worker: _Worker) -> tuple[T, list[HardCodedRead]]:
    """Its result, and the hard-coded reads that this process has not yet told of."""
    if isinstance(job, Summarise):
        worker.free_memory(job.node)
    result, reads = job.run(worker.propagator), hard_coded_reads(worker.propagator.project)
    collect_newest()
    told, worker.reads_told = worker.reads_told, len(reads)
    return result, [*reads][told:] if len(reads) > told else []
