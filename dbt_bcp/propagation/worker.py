"""What one process keeps between the jobs of a pass, and what it has to tell after each."""

from __future__ import annotations

from itertools import islice
from typing import Any, NamedTuple

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.table_names import HardCodedRead, hard_coded_reads
from dbt_bcp.memory import Sweeper
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.cache.notes import Notebook, Notes
from dbt_bcp.propagation.job_order import still_needed, turns
from dbt_bcp.propagation.jobs import Job, Summarise
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options

MOST_LOWERED = 600  # models, of which each takes about half a megabyte
_LOOK_EVERY = 16  # nodes, since a look goes through all that is lowered


class Done(NamedTuple):
    """A job's result, and what this process has found for the cache since its last job."""

    result: Any
    reads: list[HardCodedRead]
    notes: Notes


class Worker:
    """`notes` are those from the cache, or None if there is no cache."""

    def __init__(self, graph: Graph, options: Options, notes: Notes | None) -> None:
        self._project, self._options, self.notes = graph.project, options, notes
        self._forgets = type(graph) is Graph and len(graph.project.nodes) > MOST_LOWERED
        self._reads_told = 0
        self.sweeper = Sweeper()
        # The caller holds on to its graph, and so to all that is lowered in that.
        self._start(Graph(graph.project) if self._forgets else graph)

    def recall(self, notes: Notes) -> None:
        assert self.notes is not None
        self.notes |= notes
        self._notebook.lend(notes)

    def done(self, result: object) -> Done:
        if self.notes is None:
            return Done(result, [], {})
        reads, notes = hard_coded_reads(self._project), self._notebook.new_notes(self.notes)
        told, self._reads_told = self._reads_told, len(reads)
        return Done(result, [*islice(reversed(reads), len(reads) - told)], notes)

    def free_memory(self, node: str) -> None:
        """Start afresh if many models are lowered, and few will be needed again."""
        if not self._forgets or turns(self._project)[node] % _LOOK_EVERY:
            return
        lowered = [relation.id for relation in self.propagator.graph.lowered_models]
        if len(lowered) > max(MOST_LOWERED, 2 * len(still_needed(lowered, node, self._project))):
            self._start(Graph(self._project))
            self.sweeper.everything()

    def _start(self, graph: Graph) -> None:
        self.propagator = Propagator(graph, self._options)
        self._notebook = Notebook(self.propagator.graph)
        self._notebook.lend(self.notes or {})


def worker_for(project: Project, options: Options, notes: Notes | None) -> Worker:
    return Worker(Graph(project), options, notes)


def do(job: Job[Any], worker: Worker) -> Done:
    if isinstance(job, Summarise):
        worker.free_memory(job.node)
    done = worker.done(job.run(worker.propagator))
    worker.sweeper.after_a_job()
    return done
