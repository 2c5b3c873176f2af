"""Finds a project's artifacts and config, and reads them into a `Project`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import POINT_AT_A_PROJECT, SERVE_THE_PROJECT, Phrase
from dbt_bcp.project import manifest_resources as resources
from dbt_bcp.project.artifacts import RawManifest, decode, mapping, text
from dbt_bcp.project.catalog import read_catalog
from dbt_bcp.project.config.lookup import key_names, unknown_names
from dbt_bcp.project.config.meta import check_settings_in_meta
from dbt_bcp.project.config.settings import CONFIG_NAME, Config, find_config, load_config
from dbt_bcp.project.environment import dbt_variable
from dbt_bcp.project.files import MAX_YAML_BYTES, read_bytes
from dbt_bcp.project.jinja.raw_where import with_raw_wheres
from dbt_bcp.project.jinja.wrapped_inputs import is_compiled_empty
from dbt_bcp.project.jinja.yaml_templates import with_yaml_templates
from dbt_bcp.project.manifest_disabled import read_disabled
from dbt_bcp.project.manifest_nodes import read_functions, read_nodes, read_run_hooks
from dbt_bcp.project.manifest_tests import Dispatch, read_tests
from dbt_bcp.project.merge_conflicts import sides_of
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import (
    PROJECT_FILE,
    ProjectFile,
    enclosing_root,
    read_project_file,
)
from dbt_bcp.project.staleness import changed_files

OLDEST_SCHEMA, NEWEST_SCHEMA = 6, 12

_COMPILE = "Run `dbt compile`."
_WITHOUT_SQL = "`dbt parse`, `dbt ls`, `dbt seed`, `dbt run-operation` or a failed compile"


def load_project(
    project_dir: Path | str | None = None,
    target_path: Path | str | None = None,
    manifest: Path | str | None = None,
    catalog: Path | str | None = None,
    dialect: str | None = None,
    config: Path | str | Config | None = None,
    *,
    partial: bool = False,
) -> Project:
    """Reads the project in `project_dir`, or the one that `manifest` describes.

    A catalog is looked for only beside a manifest that was itself looked for. A `Config` is taken
    as it is, so that an earlier state can be read with today's; a file's names must all exist.
    With `partial`, the caller sees to any SQL that the manifest lacks.
    """
    project_dir = project_dir or dbt_variable("PROJECT_DIR")
    file = read_project_file(Path(project_dir)) if project_dir else None
    if manifest:
        manifest_path = Path(manifest)
        if manifest_path.is_dir():
            manifest_path /= "manifest.json"
    else:
        file = file or read_project_file(_current_root())
        target = _target(file, target_path)
        manifest_path = target / "manifest.json"
        if not catalog and (target / "catalog.json").exists():
            catalog = target / "catalog.json"

    raw = decode(manifest_path, RawManifest, _COMPILE)
    warnings = list(_check_schema(raw, manifest_path))
    name = _root_package(raw) or (file and file.name) or ""
    file = file or _project_around(manifest_path, name)
    if file and file.name and file.name != name:
        otherwise = Phrase(", or check --project-dir", page="")
        raise BcpError(
            f"{manifest_path} describes the project {name!r}, but {file.root} holds "
            f"{file.name!r}. Run `dbt compile` there{otherwise}."
        )

    config_path = None
    if not isinstance(config, Config):
        config_path = Path(config) if config else find_config(file.root) if file else None
        config = load_config(config_path) if config_path else Config()
    metadata = mapping(raw.metadata)
    adapter = (text(metadata.get("adapter_type")) or "").strip().lower()
    dialect = dialect or config.dialect or adapter
    if not dialect:
        advice = Phrase("Pass --dialect.", page=f"Set `dialect` in {CONFIG_NAME}.")
        raise BcpError(f"{manifest_path} names no adapter. {advice}")

    nodes = read_nodes(raw, read_catalog(Path(catalog)) if catalog else {}, adapter)
    macros = resources.read_macros(raw)
    dispatch = Dispatch(macros, name, adapter)
    version = re.findall(r"\d+", text(metadata.get("dbt_version")) or "")
    project = Project(
        name=name,
        root=file.root if file else None,
        target_path=manifest_path.parent,
        manifest_path=manifest_path,
        catalog_path=Path(catalog) if catalog else None,
        config_path=config_path,
        adapter=adapter,
        dialect=dialect.lower(),
        dbt_version=tuple(map(int, version[:3])),
        nodes=nodes,
        tests=read_tests(raw, nodes, dispatch),
        disabled=read_disabled(raw, nodes, dispatch),
        macros=macros,
        run_hooks=read_run_hooks(raw),
        functions=read_functions(raw),
        exposures=resources.read_exposures(raw),
        unit_tests=resources.read_unit_tests(raw, nodes),
        semantic_models=resources.read_semantic_models(raw, nodes),
        metrics=resources.read_metrics(raw),
        config=config,
        **(file.fields if file else {}),
    )
    _refuse_empty(project)
    warnings += () if partial else _check_compiled(project)
    for resource in (*nodes.values(), *project.tests.values()):
        warnings += check_settings_in_meta(resource)
    if config_path:
        _check_names(project)
    if changed := changed_files(project):
        warnings.append(
            f"{manifest_path} is older than the models: {_some(changed)} changed since. {_COMPILE}"
        )
    project = with_yaml_templates(project)
    return structs.replace(project, tests=with_raw_wheres(project), warnings=tuple(warnings))


def load_folders(
    project_dir: Path | str | None = None, target_path: Path | str | None = None
) -> Project:
    """Just where a project keeps its files. It needs no manifest, and gets past a conflict."""
    root = Path(project_dir or dbt_variable("PROJECT_DIR") or _current_root())
    path = root / PROJECT_FILE
    sides = sides_of(read_bytes(path, MAX_YAML_BYTES, str(POINT_AT_A_PROJECT)))
    file = read_project_file(root, next(iter(sides), None))
    target = _target(file, target_path)
    return Project(
        name=file.name or "",
        root=file.root,
        target_path=target,
        manifest_path=target / "manifest.json",
        **file.fields,
    )


def _target(file: ProjectFile, stated: Path | str | None) -> Path:
    return file.root / (stated or dbt_variable("TARGET_PATH") or file.target_path)


def _current_root() -> Path:
    root = enclosing_root(Path.cwd())
    if root is None:
        advice = Phrase(
            "Run this in a dbt project, or pass --project-dir or --manifest.",
            page=SERVE_THE_PROJECT,
        )
        raise BcpError(f"There is no dbt_project.yml in {Path.cwd()} or above it. {advice}")
    return root


def _project_around(manifest_path: Path, name: str) -> ProjectFile | None:
    root = enclosing_root(manifest_path.parent)
    file = read_project_file(root) if root else None
    return file if file and file.name == name else None


def _root_package(manifest: RawManifest) -> str | None:
    """Before dbt 1.6 a manifest has only the MD5 of the project's name."""
    metadata = mapping(manifest.metadata)
    if name := text(metadata.get("project_name")):
        return name
    parts = (manifest.nodes, manifest.sources, manifest.macros)
    for package in {str(entry.package_name) for part in parts if part for entry in part.values()}:
        digest = hashlib.md5(package.encode(), usedforsecurity=False).hexdigest()
        if digest == metadata.get("project_id"):
            return package
    return None


def _check_schema(manifest: RawManifest, path: Path) -> Iterator[str]:
    url = text(mapping(manifest.metadata).get("dbt_schema_version")) or ""
    match = re.search(r"manifest/v(\d+)", url)
    if match is None or manifest.nodes is None:
        raise BcpError(f"{path} is not a dbt manifest. Pass the manifest.json of `dbt compile`.")
    if int(match[1]) < OLDEST_SCHEMA:
        raise BcpError(
            f"{path} is a v{match[1]} manifest, and the oldest that can be read is "
            f"v{OLDEST_SCHEMA}. Run `dbt compile` with dbt 1.2 or later."
        )
    if int(match[1]) > NEWEST_SCHEMA:
        yield f"{path} is a v{match[1]} manifest, read as v{NEWEST_SCHEMA}. Upgrade dbt-bcp."


def with_compile_checked(project: Project) -> Project:
    """For one that was loaded as `partial`, and stays so."""
    return structs.replace(project, warnings=(*project.warnings, *_check_compiled(project)))


def with_compile_checked_again(project: Project, as_loaded: Project) -> Project:
    """For one that has got SQL since it was loaded."""
    outdated = {*_check_compiled(as_loaded)}
    others = tuple(warning for warning in project.warnings if warning not in outdated)
    return with_compile_checked(structs.replace(project, warnings=others))


def _refuse_empty(project: Project) -> None:
    models = (node for node in project.nodes.values() if not node.is_raw and node.raw_code)
    if any(is_compiled_empty(model, project) for model in models):
        raise BcpError(
            f"{project.manifest_path} was compiled with --empty, so its models read no rows. "
            "Run `dbt compile` without it."
        )


def _check_compiled(project: Project) -> Iterator[str]:
    path = project.manifest_path
    # A model of another project, in dbt Mesh, has no code at all.
    models = [node for node in project.nodes.values() if not node.is_raw and node.raw_code]
    missing = sorted(model.label for model in models if model.compiled_code is None)
    stored = [model for model in models if model.materialized != "ephemeral"] or models
    if models and all(model.compiled_code is None for model in stored):
        has_tests = any(test.compiled_code for test in project.tests.values())
        cause = "`dbt test`" if has_tests else _WITHOUT_SQL
        raise BcpError(
            f"{path} has no compiled SQL for the models, as after {cause}: "
            f"each dbt command rewrites it with only the SQL that it ran. {_COMPILE}"
        )
    tests = [t for t in project.tests.values() if t.compiled_code is None and not t.is_generated]
    lacking = [f"{len(missing)} of {len(models)} models ({_some(missing)})"] if missing else []
    lacking += [f"{len(tests)} of {len(project.tests)} tests"] if tests else []
    if lacking:
        yield (
            f"{path} is only partly compiled: there is no SQL for {' and '.join(lacking)}. "
            "Run `dbt compile` without --select."
        )


def _check_names(project: Project) -> None:
    config = project.config
    of_keys = {name for node in project.nodes.values() for name in key_names(node).values()}
    for key, hint in unknown_names(config, project, project.resources()):
        if key.section == "tests" and key.name in of_keys:
            continue
        hint = hint or " Remove it, or run `dbt compile`."
        raise BcpError(
            f"{project.config_path}: {key.section}: the project has no {key.name!r}.{hint}"
        )
    for rule in config.rules:
        try:
            project.find_node(rule.model)
        except BcpError as error:
            raise BcpError(f"{project.config_path}: rule {rule.name!r}: {error}") from None


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
