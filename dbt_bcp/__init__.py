"""Backwards constraint propagation and schema-change simulation for dbt projects.

import dbt_bcp

result = dbt_bcp.propagate(dbt_bcp.load("path/to/project"))
result.write()
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name and its module, which is imported on first use so that the command starts fast.
_EXPORTS = {
    "Analysis": "api.analysis",
    "load": "api.analysis",
    "PropagationResult": "api.propagate",
    "propagate": "api.propagate",
    "BcpError": "errors",
    "GeneratedTest": "reports.propagation",
    "Outcome": "reports.propagation",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from dbt_bcp.api.analysis import Analysis as Analysis
    from dbt_bcp.api.analysis import load as load
    from dbt_bcp.api.propagate import PropagationResult as PropagationResult
    from dbt_bcp.api.propagate import propagate as propagate
    from dbt_bcp.errors import BcpError as BcpError
    from dbt_bcp.reports.propagation import GeneratedTest as GeneratedTest
    from dbt_bcp.reports.propagation import Outcome as Outcome
else:
    __all__ = sorted(_EXPORTS)

    def __getattr__(name):
        if name not in _EXPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)

    def __dir__():
        return sorted({*globals(), *_EXPORTS})
