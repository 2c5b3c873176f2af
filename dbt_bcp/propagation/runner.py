"""Gets the result of each job: from the cache, from a helper process, or by running it here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.table_names import HardCodedRead
from dbt_bcp.propagation.cache.keys import CacheKeys
from dbt_bcp.propagation.cache.notes import KINDS, Kind, Notes
from dbt_bcp.propagation.cache.results import ResultCache, digest
from dbt_bcp.propagation.jobs import Job
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options, Progress
from dbt_bcp.propagation.worker import Worker, do, worker_for
from dbt_bcp.workers import Workers

T = TypeVar("T")

_READS = b"hard-coded reads"


class Means(NamedTuple):
    """How a pass is carried out. None of it changes a result."""

    cache: ResultCache | None = None
    processes: int = 1
    progress: Progress = lambda done, total: None


PLAINLY = Means()


@contextmanager
def running(graph: Graph, options: Options, means: Means) -> Iterator[Runner]:
    worker = Worker(graph, options, {} if means.cache else None)
    processes = means.processes if type(graph) is Graph else 1  # an altered one is ours alone
    rebuild = partial(worker_for, graph.project, options, worker.notes)
    with closing(Workers(processes, worker, rebuild)) as workers:
        yield Runner(Propagator(graph, options), worker, workers, means.cache)


class Runner:
    """A key must cover the tables that SQL names without a `ref()`, and only lowering finds those.

    So results are looked up with the reads that earlier runs found, and stored with all known now.
    """

    def __init__(
        self,
        propagator: Propagator,
        worker: Worker,
        workers: Workers[Worker],
        cache: ResultCache | None,
    ) -> None:
        self.propagator, self._cache = propagator, cache
        self._worker, self._workers = worker, workers
        self._reads: set[HardCodedRead] = set(cache.get(_READS) or () if cache else ())
        self._keys = CacheKeys(propagator, self._reads)
        self._known: dict[Job[Any], Any] = {}
        self._notes: Notes = {}

    def __getitem__(self, job: Job[T]) -> T:
        """The result of a job that was `run`."""
        return self._known[job]  # type: ignore[no-any-return]

    def recall_notes(self, nodes: Collection[str]) -> None:
        """Those on the nodes and their ancestors. Helpers that have started get none."""
        if self._cache is None:
            return
        project = self.propagator.project
        needed = project.ancestors(*nodes).union(project.nodes.keys() & nodes)
        for key in product(KINDS, (uid for uid in needed if not project.nodes[uid].is_raw)):
            if note := self._cache.get(self._name_of_note(*key)):
                self._notes[key] = note
        self._worker.recall(self._notes)

    def run(self, jobs: Sequence[Job[Any]], on_done: Callable[[Job[Any]], object] = id) -> None:
        """Neighbours should read the same models, since each process lowers those for itself."""
        missing, cache = [], self._cache
        for job in jobs:
            if cache and (result := cache.get(self._name(job))) is not None:
                self._known[job] = result
                on_done(job)
            else:
                missing.append(job)
        reads, notes = set[HardCodedRead](), Notes()
        for index, done in self._workers.results([partial(do, job) for job in missing]):
            self._known[missing[index]] = done.result
            reads.update(done.reads)
            notes |= done.notes
            on_done(missing[index])
        if cache:
            self._store(cache, missing, notes, reads)

    def _store(
        self, cache: ResultCache, jobs: Iterable[Job[Any]], notes: Notes, reads: set[HardCodedRead]
    ) -> None:
        self._notes |= notes
        if not reads <= self._reads:  # keys change, so all that is known is stored again
            self._reads |= reads
            self._keys = CacheKeys(self.propagator, self._reads)
            jobs, notes = self._known, self._notes
            cache.put(_READS, tuple(sorted(self._reads)))
        for job in jobs:
            cache.put(self._name(job), self._known[job])
        for key, note in notes.items():
            cache.put(self._name_of_note(*key), note)

    def _name(self, job: Job[Any]) -> bytes:
        return digest((type(job).__name__, job.key(self._keys)))

    def _name_of_note(self, kind: Kind, unique_id: str) -> bytes:
        """The graph is that of full runs only if some model branches."""
        return digest((kind, type(self.propagator.graph).__name__, self._keys.of_sql(unique_id)))
