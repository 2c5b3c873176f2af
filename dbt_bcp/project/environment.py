"""dbt's own environment variables."""

from __future__ import annotations

import os


def dbt_variable(name: str) -> str | None:
    """The value for a name such as `TARGET_PATH`. From dbt 1.11, `DBT_ENGINE_` wins over `DBT_`."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}") or None
