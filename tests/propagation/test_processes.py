"""Several processes give what one does."""

from functools import partial
from itertools import count

from dbt_bcp import workers
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.loading import load_project
from dbt_bcp.propagation import worker
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.runner import Means
from tests.projects import generic, make_project


def by_a_helper(monkeypatch, project, cache=None):
    """The caller takes no task, so every result has come through a pipe."""
    take = workers.Workers._take

    def only_helpers(self, share, most):
        return [] if share is self._shares[0] else take(self, share, most)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "PATIENCE", 0)
        patch.setattr(workers, "TASKS_PER_SPAWN", 1)
        patch.setattr(workers, "can_fork", bool)
        patch.setattr(workers.Workers, "_take", only_helpers)
        return propagate(Graph(project), Options(), Means(cache, processes=2), judges_keys=True)


def test_the_sample_project(built_sample, monkeypatch):
    project = load_project(built_sample.root)
    alone = propagate(Graph(project), Options(), judges_keys=True)
    assert by_a_helper(monkeypatch, project) == alone


def test_a_process_that_forgets_its_models(built_sample, monkeypatch):
    project = load_project(built_sample.root)
    remembering = propagate(Graph(project), Options(), judges_keys=True)
    monkeypatch.setattr(worker, "MOST_LOWERED", 1)
    monkeypatch.setattr(worker, "_LOOK_EVERY", 1)
    monkeypatch.setattr(worker.Sweeper, "everything", partial(next, restarts := count()))
    assert propagate(Graph(project), Options(), judges_keys=True) == remembering
    assert next(restarts) > 0


def test_a_helper_tells_the_cache_of_a_hard_coded_name(monkeypatch):
    def shop(stg):
        models = {"stg": stg, "mart": "select * from main.stg"}
        return make_project(models, {"orders": None}, [generic("not_null", "mart", "id")])

    by_a_helper(monkeypatch, shop("select * from @orders"), first := ResultCache({}))
    changed = Graph(shop("select * from @orders where id > 0"))
    result = propagate(changed, Options(), Means(ResultCache(first.used)))
    assert result.outcomes[0].status == "proven"
