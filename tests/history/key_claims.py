"""Looks at each batch before it is stored, and checks what is said of the `unique_key`s."""

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.history.claims import Claims, _queries
from tests.history.strategies import listed
from tests.history.warehouse import Warehouse, at
from tests.propagation.claims import bare, crashes, rules_of


class _Inspected(Warehouse):
    """`faults` says, by a key's origin, whether this run's batch breaks it."""

    def start(self, run):
        super().start(run)
        self.faults, self._is_whole = {}, True

    def build(self, name):
        model = self._pipeline.nodes[name]
        try:
            if self._is_whole and (key := listed(model.config.get("unique_key"))):
                self._inspect(name, key, bare(model.sql(self.is_incremental(name))))
            super().build(name)
        except self._engine.error:
            self._is_whole = False  # dbt would skip what follows
            raise

    def _inspect(self, name, key, batch):
        present = " and ".join(f"({part}) is not null" for part in key)
        conditions = {
            "unique": f"{present} group by {', '.join(key)} having count(*) > 1",
            "not_null": f"not ({present})",
        }
        for half, condition in conditions.items():
            sql = at(self._run.built_at, f"select 1 from ({batch}\n) batch where {condition}")
            self.faults[f"{name}_unique_key_{half}"] = bool(self._engine.rows(sql))


class KeyClaims(Claims):
    """`judged` is the result by default, and `propagated` that with `unique_keys`."""

    def __init__(self, pipeline, is_built):
        super().__init__(pipeline, is_built=is_built, variants=())
        self.judged, self.propagated = (
            propagate(Graph(self.project), Options(unique_keys=is_on), judges_keys=True)
            for is_on in (False, True)
        )
        self._generated = _queries(self.propagated, self.project)

    def refuted(self, histories, engine):
        for history in histories:
            warehouse, past = _Inspected(self.pipeline, engine), []
            for count, run in enumerate(history, 1):
                played = self._play(run, warehouse, engine)
                for claim in self._about_keys(warehouse.faults, played, past):
                    yield "\n".join(map(str, [claim, self.pipeline, *history[:count]]))
                past.append(played)

    def _about_keys(self, faults, played, past):
        fails = played.fails
        if crashed := crashes({key: fails[key] for key in self._generated}, self._generated):
            yield from () if played.is_broken else crashed
            return

        def is_refuted(claim, tests):
            """Whether the batch has the fault, though all that the claim assumes holds."""
            earlier = past if claim.rests_on else []
            if any(run.is_broken for run in earlier) or claim.name not in faults:
                return False
            if any(run.fails[test] for run in (*earlier, played) for test in tests):
                return False
            self.tally["guarantees"] += 1
            return faults[claim.name]

        for key in self.judged.unique_keys:
            for half in (key.unique, key.not_null):
                if half.status in ("proven", "covered") and is_refuted(half, half.cites):
                    yield f"{half.name} is {half.status}, yet a batch breaks it"
        for outcome in self.propagated.outcomes:
            if outcome.name not in faults:
                continue
            rules = rules_of(outcome, self.propagated)
            tests = [*outcome.cites, *((rule.node, rule.rule) for rule in rules)]
            tests += [test for rule in rules for test in rule.assumes]
            if outcome.is_sufficient and is_refuted(outcome, tests):
                yield f"{outcome.name} is {outcome.status}, yet a batch breaks it unnoticed"
            for rule in rules:
                is_alarm = fails[rule.node, rule.rule] and outcome.unique_id in rule.origins
                if is_alarm and not any(fails[test] for test in rule.assumes):
                    self.tally["key alarms"] += 1
                    if not faults[outcome.name]:
                        sql = self._generated[rule.node, rule.rule]
                        yield f"false alarm for {outcome.name}: {sql}"
