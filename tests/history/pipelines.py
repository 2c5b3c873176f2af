"""Pipelines whose models are Jinja, and may keep rows from one run to the next.

The sources have a (a key), b, s, m (when the row was written) and v (a version that counts up).
"""

from dataclasses import dataclass, field
from functools import cached_property

from tests.history.models import Model
from tests.history.strategies import listed
from tests.projects import make_project
from tests.propagation.pipelines import SOURCES, Pipeline

KINDS = ("int", "text", "time")
_ROW_TESTS = {"not_null", "accepted_values", "holds"}


@dataclass
class HistoryPipeline(Pipeline):
    kinds: tuple = KINDS
    source_configs: dict = field(default_factory=dict)  # as in {"t1": {"event_time": "m"}}
    written: dict = field(default_factory=dict)  # what `add_test` was given, by the test's name

    @property
    def columns(self):
        return super().columns | {"v": "integer"}

    @cached_property
    def nodes(self):
        return {name: Model(name, code) for name, code in self.models.items()}

    @cached_property
    def adapter(self):
        """Neither engine's own adapter has `insert_overwrite`."""
        strategies = [model.config.get("incremental_strategy") for model in self.nodes.values()]
        return "spark" if "insert_overwrite" in strategies else self.dialect

    def config(self, name):
        return self.nodes[name].config if name in self.nodes else self.source_configs.get(name, {})

    def project(self, is_built=False, config=None):
        """As `dbt compile` gives it, before or after the first build."""
        models, overrides = {}, {name: {"config": c} for name, c in self.source_configs.items()}
        for name, model in self.nodes.items():
            models[name] = model.code, model.sql(is_built, this=f"main.{name}")
            macros = ("macro.dbt.is_incremental",) * ("is_incremental" in model.code)
            overrides[name] = {"config": model.config, "macros": macros}
        return make_project(
            models,
            dict.fromkeys(SOURCES, self.columns if self.has_catalog else None),
            self.tests,
            dialect=self.dialect,
            adapter=self.adapter,
            config=config,
            materialized={name: model.materialized for name, model in self.nodes.items()},
            overrides=overrides,
        )

    def add_test(self, name, on, **test):
        super().add_test(name, on, **test)
        self.written[name] = {"on": on, **test}

    def is_inductive(self, name):
        """Whether this test, having passed, says all that the next run needs of the stored rows."""
        test = self.written[name]
        stored = [model for model in self.nodes.values() if model.keeps_history]
        if [(model.name, model.materialized) for model in stored] != [(test["on"], "incremental")]:
            return False
        is_on_key = [test.get("unique")] == listed(stored[0].config.get("unique_key"))
        return not _ROW_TESTS.isdisjoint(test) or (is_on_key and not test.get("where"))

    def __str__(self):
        return super().__str__() + "".join(f"\n{n}: {c}" for n, c in self.source_configs.items())
