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
    "Impact": "evolution.impact",
    "Simulation": "evolution.impact",
    "Ranking": "evolution.metrics",
    "Scenario": "evolution.scenario",
    "load_scenario": "evolution.scenario",
    "parse_scenario": "evolution.scenario",
    "Derivation": "reports.derivation",
    "Explanation": "reports.derivation",
    "Step": "reports.derivation",
    "Review": "reports.difference",
    "FileChange": "reports.propagation",
    "GeneratedTest": "reports.propagation",
    "Opaque": "reports.propagation",
    "Outcome": "reports.propagation",
    "Scan": "reports.propagation",
    "Stop": "reports.propagation",
    "Run": "rules.verdicts",
    "Verdict": "rules.verdicts",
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
    from dbt_bcp.checks.callables import Violation as Violation
    from dbt_bcp.errors import BcpError as BcpError
    from dbt_bcp.evolution.impact import Impact as Impact
    from dbt_bcp.evolution.impact import Simulation as Simulation
    from dbt_bcp.evolution.metrics import Ranking as Ranking
    from dbt_bcp.evolution.scenario import Scenario as Scenario
    from dbt_bcp.evolution.scenario import load_scenario as load_scenario
    from dbt_bcp.evolution.scenario import parse_scenario as parse_scenario
    from dbt_bcp.reports.derivation import Derivation as Derivation
    from dbt_bcp.reports.derivation import Explanation as Explanation
    from dbt_bcp.reports.derivation import Step as Step
    from dbt_bcp.reports.difference import Review as Review
    from dbt_bcp.reports.propagation import FileChange as FileChange
    from dbt_bcp.reports.propagation import GeneratedTest as GeneratedTest
    from dbt_bcp.reports.propagation import Opaque as Opaque
    from dbt_bcp.reports.propagation import Outcome as Outcome
    from dbt_bcp.reports.propagation import Scan as Scan
    from dbt_bcp.reports.propagation import Stop as Stop
    from dbt_bcp.rules.verdicts import Run as Run
    from dbt_bcp.rules.verdicts import Verdict as Verdict
else:
    __all__ = sorted(_EXPORTS)

    def __getattr__(name):
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_EXPORTS})
