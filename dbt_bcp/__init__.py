"""Backwards constraint propagation and schema-change simulation for dbt projects.

The names exported here are the public API. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name and its module, which is imported on first use so that the command starts fast.
_EXPORTS = {
    "Analysis": "api.analysis",
    "load": "api.analysis",
    "CheckResult": "api.check",
    "check": "api.check",
    "explain": "api.explain",
    "History": "api.history",
    "history": "api.history",
    "format_review": "api.impact",
    "impact": "api.impact",
    "metrics": "api.metrics",
    "PropagationResult": "api.propagate",
    "propagate": "api.propagate",
    "format_simulation": "api.simulate",
    "simulate": "api.simulate",
    "Violation": "checks.callables",
    "BcpError": "errors",
    "Impact": "evolution.results",
    "Simulation": "evolution.results",
    "Ranking": "lineage.fragility",
    "Scenario": "evolution.scenario",
    "load_scenario": "evolution.scenario",
    "parse_scenario": "evolution.scenario",
    "Derivation": "reports.explain",
    "Explanation": "reports.explain",
    "DerivationStep": "reports.explain",
    "Review": "reports.impact.words",
    "FileChange": "reports.propagate.findings",
    "GeneratedTest": "reports.propagate.findings",
    "OpaqueModel": "reports.propagate.findings",
    "Outcome": "propagation.results",
    "TableScan": "reports.propagate.findings",
    "Stop": "propagation.results",
    "CheckRun": "check_results",
    "RuleResult": "check_results",
}
# Earlier names of the same classes.
_ALIASES = {
    "Run": "CheckRun",
    "Verdict": "RuleResult",
    "Step": "DerivationStep",
    "Opaque": "OpaqueModel",
    "Scan": "TableScan",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from dbt_bcp.api.analysis import Analysis as Analysis
    from dbt_bcp.api.analysis import load as load
    from dbt_bcp.api.check import CheckResult as CheckResult
    from dbt_bcp.api.check import check as check
    from dbt_bcp.api.explain import explain as explain
    from dbt_bcp.api.history import History as History
    from dbt_bcp.api.history import history as history
    from dbt_bcp.api.impact import format_review as format_review
    from dbt_bcp.api.impact import impact as impact
    from dbt_bcp.api.metrics import metrics as metrics
    from dbt_bcp.api.propagate import PropagationResult as PropagationResult
    from dbt_bcp.api.propagate import propagate as propagate
    from dbt_bcp.api.simulate import format_simulation as format_simulation
    from dbt_bcp.api.simulate import simulate as simulate
    from dbt_bcp.check_results import CheckRun as CheckRun
    from dbt_bcp.check_results import RuleResult as RuleResult
    from dbt_bcp.checks.callables import Violation as Violation
    from dbt_bcp.errors import BcpError as BcpError
    from dbt_bcp.evolution.results import Impact as Impact
    from dbt_bcp.evolution.results import Simulation as Simulation
    from dbt_bcp.evolution.scenario import Scenario as Scenario
    from dbt_bcp.evolution.scenario import load_scenario as load_scenario
    from dbt_bcp.evolution.scenario import parse_scenario as parse_scenario
    from dbt_bcp.lineage.fragility import Ranking as Ranking
    from dbt_bcp.propagation.results import Outcome as Outcome
    from dbt_bcp.propagation.results import Stop as Stop
    from dbt_bcp.reports.explain import Derivation as Derivation
    from dbt_bcp.reports.explain import DerivationStep as DerivationStep
    from dbt_bcp.reports.explain import Explanation as Explanation
    from dbt_bcp.reports.impact.words import Review as Review
    from dbt_bcp.reports.propagate.findings import FileChange as FileChange
    from dbt_bcp.reports.propagate.findings import GeneratedTest as GeneratedTest
    from dbt_bcp.reports.propagate.findings import OpaqueModel as OpaqueModel
    from dbt_bcp.reports.propagate.findings import TableScan as TableScan

    Run = CheckRun
    Verdict = RuleResult
    Step = DerivationStep
    Opaque = OpaqueModel
    Scan = TableScan
else:
    __all__ = sorted([*_EXPORTS, *_ALIASES])

    def __getattr__(name):
        name = _ALIASES.get(name, name)
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
