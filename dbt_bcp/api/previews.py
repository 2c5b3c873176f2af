"""Generated tests as the text that would be written."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import Struct

from dbt_bcp.api.propagate import PropagationResult
from dbt_bcp.edits.generated_tests.yaml_form import yaml_of
from dbt_bcp.reports.propagate.findings import GeneratedTest


class Preview(Struct, frozen=True):
    """A generated test, and the text that `write` would put in its file."""

    test: GeneratedTest
    text: str  # YAML as it would stand under its table, or a singular test's SQL


def previews(result: PropagationResult, names: Collection[str]) -> tuple[Preview, ...]:
    return tuple(
        Preview(test, yaml_of(form, result._project))
        for test, form in zip(result.generated, result._generated, strict=True)
        if test.name in names
    )
