"""What one process keeps between the jobs of a pass, and what it has to tell after each."""

from __future__ import annotations

from itertools import islice
from typing import Any, NamedTuple

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.table_names import HardCodedRead, hard_coded_reads
from dbt_bcp.memory import Sweeper
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.cache.schemas import PackedSchemas, lend, schemas_of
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
    schemas: PackedSchemas


class Worker:
    """`schemas` are those from the cache, or None if there is no cache."""

    def __init__(self, graph: Graph, options: Options, schemas: PackedSchemas | None) -> None:
        self._project, self._options, self.schemas = graph.project, options, schemas
        self._forgets = type(graph) is Graph and len(graph.project.nodes) > MOST_LOWERED
        self._reads_told = self._models_told = 0
        self.sweeper = Sweeper()
        # The caller holds on to its graph, and so to all that is lowered in that.
        self._start(Graph(graph.project) if self._forgets else graph)

    def recall(self, schemas: PackedSchemas) -> None:
        assert self.schemas is not None
        self.schemas |= schemas
        lend(schemas, self.propagator.graph)

    def done(self, result: object) -> Done:
        if self.schemas is None:
            return Done(result, [], {})
        reads, models = hard_coded_reads(self._project), self.propagator.graph.lowered_models
        new_reads = [*islice(reversed(reads), len(reads) - self._reads_told)]
        new_models = (each for each in models[self._models_told :] if each.id not in self.schemas)
        self._reads_told, self._models_told = len(reads), len(models)
        return Done(result, new_reads, schemas_of(new_models))

    def free_memory(self, node: str) -> None:
        """Start afresh if many models are lowered, and few will be needed again."""
        if not self._forgets or turns(self._project)[node] % _LOOK_EVERY:
            return
        lowered = [relation.id for relation in self.propagator.graph.lowered_models]
        if len(lowered) > max(MOST_LOWERED, 2 * len(still_needed(lowered, node, self._project))):
            self._start(Graph(self._project))
            self.sweeper.everything()

    def _start(self, graph: Graph) -> None:
        self.propagator, self._models_told = Propagator(graph, self._options), 0
        lend(self.schemas or {}, self.propagator.graph)


def worker_for(project: Project, options: Options, schemas: PackedSchemas | None) -> Worker:
    return Worker(Graph(project), options, schemas)


def do(job: Job[Any], worker: Worker) -> Done:
    if isinstance(job, Summarise):
        worker.free_memory(job.node)
    done = worker.done(job.run(worker.propagator))
    worker.sweeper.after_a_job()
    return done
