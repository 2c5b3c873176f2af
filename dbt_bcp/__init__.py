"""Backwards constraint propagation and schema-change simulation for dbt projects."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name and its module, which is imported on first use so that the command starts fast.
_EXPORTS = {
    "Analysis": "api.analysis",
    "load": "api.analysis",
    "explain": "api.explain",
    "PropagationResult": "api.propagate",
    "propagate": "api.propagate",
    "simulate": "api.simulate",
    "format_simulation": "api.simulate",
    "Simulation": "evolution.impact",
    "Impact": "evolution.impact",
    "Scenario": "evolution.scenario",
    "load_scenario": "evolution.scenario",
    "parse_scenario": "evolution.scenario",
    "BcpError": "errors",
    "Derivation": "reports.derivation",
    "Explanation": "reports.derivation",
    "Step": "reports.derivation",
    "FileChange": "reports.propagation",
    "GeneratedTest": "reports.propagation",
    "Opaque": "reports.propagation",
    "Outcome": "reports.propagation",
    "Scan": "reports.propagation",
    "Stop": "reports.propagation",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from dbt_bcp.api.analysis import Analysis as Analysis
    from dbt_bcp.api.analysis import load as load
    from dbt_bcp.api.explain import explain as explain
    from dbt_bcp.api.propagate import PropagationResult as PropagationResult
    from dbt_bcp.api.propagate import propagate as propagate
    from dbt_bcp.api.simulate import format_simulation as format_simulation
    from dbt_bcp.api.simulate import simulate as simulate
    from dbt_bcp.errors import BcpError as BcpError
    from dbt_bcp.evolution.impact import Impact as Impact
    from dbt_bcp.evolution.impact import Simulation as Simulation
    from dbt_bcp.evolution.scenario import Scenario as Scenario
    from dbt_bcp.evolution.scenario import load_scenario as load_scenario
    from dbt_bcp.evolution.scenario import parse_scenario as parse_scenario
    from dbt_bcp.reports.derivation import Derivation as Derivation
    from dbt_bcp.reports.derivation import Explanation as Explanation
    from dbt_bcp.reports.derivation import Step as Step
    from dbt_bcp.reports.propagation import FileChange as FileChange
    from dbt_bcp.reports.propagation import GeneratedTest as GeneratedTest
    from dbt_bcp.reports.propagation import Opaque as Opaque
    from dbt_bcp.reports.propagation import Outcome as Outcome
    from dbt_bcp.reports.propagation import Scan as Scan
    from dbt_bcp.reports.propagation import Stop as Stop
else:
    __all__ = sorted(_EXPORTS)

    def __getattr__(name):
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_EXPORTS})
