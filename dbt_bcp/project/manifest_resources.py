"""A manifest's macros, exposures, unit tests and semantic layer."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from dbt_bcp.project.artifacts import (
    Json,
    RawManifest,
    distinct,
    is_enabled,
    mapping,
    mappings,
    posix,
    text,
    texts,
)
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import (
    Exposure,
    Fixture,
    Macro,
    Metric,
    Owner,
    SemanticElement,
    SemanticModel,
    UnitTest,
)

_ELEMENTS: dict[str, Literal["entity", "dimension", "measure"]] = {
    "entities": "entity",
    "dimensions": "dimension",
    "measures": "measure",
}


def read_macros(manifest: RawManifest) -> dict[str, Macro]:
    return {
        unique_id: Macro(
            unique_id=unique_id,
            name=text(raw.name) or unique_id,
            package=text(raw.package_name) or "",
            path=posix(raw.original_file_path),
            code=text(raw.macro_sql) or "",
            macros=distinct(raw.depends_on and raw.depends_on.macros),
        )
        for unique_id, raw in (manifest.macros or {}).items()
    }


def read_exposures(manifest: RawManifest) -> dict[str, Exposure]:
    return {
        common["unique_id"]: Exposure(
            **common,
            owner=Owner(
                text(mapping(raw.get("owner")).get("name")),
                texts(mapping(raw.get("owner")).get("email")),
            ),
        )
        for common, raw in _enabled(manifest.exposures)
    }


def read_unit_tests(manifest: RawManifest, nodes: Mapping[str, Node]) -> dict[str, UnitTest]:
    tests = {}
    for common, raw in _enabled(manifest.unit_tests):
        model = _model(common, nodes)
        inputs = [nodes[p] for p in nodes[model].depends_on if p in nodes] if model else []
        given = []
        for fixture in mappings(raw.get("given")):
            written = text(fixture.get("input")) or ""
            node = model if written.strip() == "this" else resolve_reference(written, inputs)
            given.append(_fixture(fixture, node))
        expect = _fixture(mapping(raw.get("expect")), model)
        kinds = map(mapping, mapping(raw.get("overrides")).values())
        overrides = {name: value for kind in kinds for name, value in kind.items()}
        tests[common["unique_id"]] = UnitTest(
            **common, model=model, given=tuple(given), expect=expect, overrides=overrides
        )
    return tests


def read_semantic_models(
    manifest: RawManifest, nodes: Mapping[str, Node]
) -> dict[str, SemanticModel]:
    return {
        common["unique_id"]: SemanticModel(
            **common,
            model=_model(common, nodes),
            elements=tuple(
                SemanticElement(kind, text(element.get("name")) or "", text(element.get("expr")))
                for key, kind in _ELEMENTS.items()
                for element in mappings(raw.get(key))
            ),
            time_dimension=text(mapping(raw.get("defaults")).get("agg_time_dimension")),
        )
        for common, raw in _enabled(manifest.semantic_models)
    }


def read_metrics(manifest: RawManifest) -> dict[str, Metric]:
    return {common["unique_id"]: _metric(common, raw) for common, raw in _enabled(manifest.metrics)}


def _enabled(entries: dict[str, Json] | None) -> Iterator[tuple[Json, Json]]:
    """For each enabled entry, the fields of a `Resource`, and the entry itself."""
    for unique_id, raw in (entries or {}).items():
        config = mapping(raw.get("config"))
        if is_enabled(config):
            common = {
                "unique_id": unique_id,
                "name": text(raw.get("name")) or unique_id,
                "package": text(raw.get("package_name")) or "",
                "path": posix(raw.get("original_file_path")),
                "fqn": texts(raw.get("fqn")),
                "depends_on": distinct(mapping(raw.get("depends_on")).get("nodes")),
                "tags": distinct(raw.get("tags"), config.get("tags")),
                "meta": {**mapping(config.get("meta")), **mapping(raw.get("meta"))},
            }
            yield common, raw


def _model(common: Json, nodes: Mapping[str, Node]) -> str | None:
    return next((parent for parent in common["depends_on"] if parent in nodes), None)


def _fixture(raw: Json, node: str | None) -> Fixture:
    rows, format_ = raw.get("rows"), text(raw.get("format")) or "dict"
    columns = [key for row in mappings(rows) for key in row]
    if format_ == "csv" and isinstance(rows, str):
        columns = [name.strip() for name in next(csv.reader(rows.strip().splitlines()), [])]
    return Fixture(
        node=node,
        format=format_,
        columns=distinct(columns),
        rows=rows,
        sql=text(rows) if format_ == "sql" else None,
        file=text(raw.get("fixture")),
    )


def _metric(common: Json, raw: Json) -> Metric:
    parameters = mapping(raw.get("type_params"))
    measures = [parameters.get("measure"), *mappings(parameters.get("input_measures"))]
    expressions: list[Any] = []
    if aggregation := mapping(parameters.get("metric_aggregation_params")):  # the newer spec
        expressions = [aggregation.get("expr") or parameters.get("expr") or common["name"]]
    elif raw.get("model"):  # before dbt 1.6, a metric read a model directly
        expressions = [raw.get("expression") or raw.get("sql"), raw.get("timestamp")]
        expressions += texts(raw.get("dimensions"))
        expressions += [condition.get("field") for condition in mappings(raw.get("filters"))]
    filtered = [raw, *map(mapping, measures), *mappings(parameters.get("metrics"))]
    filtered += [mapping(parameters.get(key)) for key in ("numerator", "denominator")]
    return Metric(
        **common,
        measures=distinct([mapping(measure).get("name") for measure in measures]),
        expressions=distinct(expressions),
        filters=distinct(
            [
                condition.get("where_sql_template")
                for owner in filtered
                for condition in mappings(mapping(owner.get("filter")).get("where_filters"))
            ]
        ),
    )
