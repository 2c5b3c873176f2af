"""Settings that decide a model's rows, or where they are kept.

A manifest's config is rendered, so it also differs where a setting depends on the target.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from dbt_bcp.graph.storage.by_target import may_vary
from dbt_bcp.graph.storage.configs import (
    HISTORY_KEYS,
    OF_THE_RUN,
    PARTITION_KEYS,
    altering_configs,
    unaccounted_configs,
)
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.hooks import HOOK_KEYS
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChanges, action_of
from dbt_bcp.state_diff.code_edits import tokens
from dbt_bcp.state_diff.config_choices import Choices, choices
from dbt_bcp.state_diff.seeds import inferred_types
from dbt_bcp.state_diff.source_columns import is_same_type

_OF_THE_RUN = {*OF_THE_RUN, "on_schema_change", "partitions"}
_OF_MICROBATCH = frozenset(("batch_size", "begin", "lookback"))
_LOCATION = ("database", "schema", "target_database", "target_schema")


def compare_configs(
    old: Node,
    changes: NodeChanges,
    moves: ColumnListChange,
    is_edited: bool,
    base: Project,
    head: Project,
) -> None:
    """Records each changed setting that is not known to leave the rows alone, and the location."""
    new, told = changes.node, len(changes.found)
    chosen = choices(old, new, base, head)
    kinds = f"materialized: {old.materialized}", f"materialized: {new.materialized}"
    is_other_kind = old.materialized != new.materialized and "materialized" not in chosen.same
    if old.materialized == new.materialized or not (old.keeps_history or new.keeps_history):
        _compare_settings(old, changes, moves, is_edited, head, chosen)
    elif is_other_kind:
        changes.rows("config", *kinds)
    if is_other_kind and len(changes.found) == told and _alters_otherwise(old, new, base, head):
        changes.rows("config", *kinds, is_guess=True)
    if len(changes.found) == told:
        _compare_choices(old, changes, chosen, base, head)
    if is_other_kind and new.materialized == "ephemeral":
        changes.add("change", "location", before=kinds[0], after=kinds[1])
    elif "ephemeral" not in (old.materialized, new.materialized):
        compare_location(old, changes, is_edited, base, head)


def _alters_otherwise(old: Node, new: Node, base: Project, head: Project) -> bool:
    """Whether a hook or a setting that bears on its rows applies in one state only."""
    return stored_tables(base).alteration(old) != stored_tables(head).alteration(new)


def compare_location(
    old: Node, changes: NodeChanges, is_edited: bool, base: Project, head: Project
) -> None:
    """Records a schema or a database that an edit, and not the target, made differ."""
    new = changes.node
    chosen = choices(old, new, base, head)
    for key in _LOCATION:
        before, after = _setting(old, key), _setting(new, key)
        is_moved = before != after and (
            old.path != new.path
            or (is_edited and key not in chosen.same and _is_restated(old, new, key))
            or (key not in chosen.same and _is_restated_in_yaml(old, new, key, head))
        )
        is_restated = is_moved or key in chosen.restated
        # Without its files, nothing shows whether a schema file chose it by target.
        is_guess = head.root is None and new.yaml_path is not None and not is_restated
        if is_restated or (
            is_guess and key not in chosen.same and _differs_as_written(old, new, key)
        ):
            was, now = chosen.restated.get(key) or (_spelled(key, before), _spelled(key, after))
            changes.add("change", "location", before=was, after=now, is_guess=is_guess)


def _compare_choices(
    old: Node, changes: NodeChanges, chosen: Choices, base: Project, head: Project
) -> None:
    """Records the edits to a setting that only another target would show."""
    new, states = changes.node, ((old, base), (changes.node, head))
    for key, (was, now) in chosen.restated.items():
        if key in HOOK_KEYS and old.hooks != new.hooks:
            continue  # `compare_hooks` has it
        if key in HOOK_KEYS:
            may_alter = any(stored_tables(project).alteration(node) for node, project in states)
        elif key == "full_refresh":
            may_alter = new.keeps_history
        else:
            may_alter = not all(may_vary(key, node, project) for node, project in states)
        if may_alter:
            changes.rows("config", was, now, is_guess=True)
        elif key in (*HOOK_KEYS, "alias"):
            changes.add("change", "config", before=was, after=now)


def _compare_settings(
    old: Node,
    changes: NodeChanges,
    moves: ColumnListChange,
    is_edited: bool,
    project: Project,
    chosen: Choices,
) -> None:
    new = changes.node
    renamed = {name.casefold(): to.casefold() for name, to in moves.renamed.items()}
    for key in sorted({*old.config, *new.config} - chosen.same):
        if old.config.get(key) == new.config.get(key):
            continue
        if (
            key == "full_refresh"
            and new.materialized == "incremental"
            and key not in chosen.unknown
        ):
            _compare_full_refresh(old, changes)
        before, after = _setting(old, key), _setting(new, key)
        is_drift = not is_edited and key in new.raw_code and not _decides_history(new, key)
        if is_drift or [renamed.get(word, word) for word in before] == after:
            continue
        is_known = key in (*altering_configs(old), *altering_configs(new))
        if is_known or _decides_history(new, key):
            changes.rows("config", _spelled(key, before), _spelled(key, after))
        elif any(_may_alter(node, key, project) for node in (old, new)):
            changes.rows("config", _spelled(key, before), _spelled(key, after), is_guess=True)
        elif key == "indexes" and _unique_indexes(new) - _unique_indexes(old):
            # Unlike another index, it fails on rows that repeat.
            changes.add("add", "constraint", after="a unique index", evidence="yaml")
    masks = [{f"{c.mask}: {c.name}" for c in node.columns if c.mask} for node in (old, new)]
    if masks[0] != masks[1]:
        was, now = (", ".join(sorted(each - (masks[0] & masks[1]))) or None for each in masks)
        changes.rows("config", was, now, is_guess=True)


def _unique_indexes(node: Node) -> set[str]:
    indexes = (index for index in _values(node, "indexes") if isinstance(index, dict))
    return {str(index.get("columns")) for index in indexes if index.get("unique")}


def _compare_full_refresh(old: Node, changes: NodeChanges) -> None:
    """`true` drops the table's history on every run, and `false` guards it from the flag."""
    before, after = (node.config.get("full_refresh") for node in (old, changes.node))
    was, now = (None if v is None else f"full_refresh: {str(v).lower()}" for v in (before, after))
    if before or after:
        changes.rows("config", was, now)
    else:
        changes.add(action_of(was, now), "config", before=was, after=now)


def _decides_history(node: Node, key: str) -> bool:
    strategy = node.config.get("incremental_strategy")
    if key in _OF_MICROBATCH:
        return strategy == "microbatch"
    if key in PARTITION_KEYS:
        return node.keeps_history and strategy in ("insert_overwrite", "microbatch")
    return node.keeps_history and key in {*HISTORY_KEYS, "event_time"} - _OF_THE_RUN


def _may_alter(node: Node, key: str, project: Project) -> bool:
    """Whether this key, with this value, may make the table differ from its SELECT."""
    if key in PARTITION_KEYS and _may_alter(node, "engine", project):
        return True
    configs = dict[str, object](), {key: node.config.get(key)}
    without, with_it = (set(unaccounted_configs(replace(node, config=c), project)) for c in configs)
    return with_it != without


def compare_source_location(old: Node, changes: NodeChanges) -> None:
    """A source that names another table or file may be a mere rename, or may hold other rows."""
    new = changes.node
    before, after = (
        {**node.location, "identifier": node.identifier.lower()} for node in (old, new)
    )
    for key in ("database", "schema"):  # older manifests have only the target's own
        if (key in before) != (key in after) and getattr(old, key) == getattr(new, key):
            before[key] = after[key] = None
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key):
            was, now = (f"{key}: {each[key]}" if key in each else None for each in (before, after))
            changes.rows("location", was, now, is_guess=True)


def is_moved_by_a_var(old: Node, new: Node) -> bool:
    """Whether a source's `schema: "{{ var('x') }}"`, or its database, comes out otherwise."""
    keys = (key for key in ("database", "schema") if getattr(old, key) != getattr(new, key))
    return any(re.search(r"\bvar\s*\(", str(new.location.get(key))) for key in keys)


def compare_seed_types(old: Node, changes: NodeChanges, head: Project) -> None:
    """Where a state declares no type, dbt infers one from the file."""
    new, dialect = changes.node, changes.dialect
    before, after = (node.config.get("column_types") or {} for node in (old, new))
    inferred = inferred_types(new, head) if before != after else None
    told = {change.column for change in changes.found}
    for column in sorted({*before, *after}):
        name, is_ignored = dialect.normalize(column), inferred and column not in inferred
        if before.get(column) == after.get(column) or changes.spelled(name) in told or is_ignored:
            continue
        guess = (inferred or {}).get(column)
        was = before.get(column) or (guess if old.checksum == new.checksum else None)
        now = after.get(column) or guess
        if not now:
            changes.rows("config", f"column_types: {column} {was}", is_guess=True)
        elif not was:
            changes.maybe_retyped(name, now)
        elif not is_same_type(was, now, dialect.name) and not _are_texts(was, now, dialect.name):
            changes.retyped(name, was, now, "yaml")


def compare_seed_format(old: Node, changes: NodeChanges) -> None:
    """The same file, read in another way. A new file shows its columns by its header."""
    new = changes.node
    for key, default in (("delimiter", ","), ("quote_columns", None)):
        was, now = (node.config.get(key, default) for node in (old, new))
        if was != now and old.checksum == new.checksum:
            changes.rows("config", f"{key}: {was}", f"{key}: {now}", is_guess=True)


def _are_texts(one: str, other: str, dialect: str) -> bool:
    """Whether both hold any text as it is."""
    kinds = (parse_type(each, dialect) for each in (one, other))
    return all(k and k.name in ("TEXT", "VARCHAR") and not k.parameters for k in kinds)


def _is_restated(old: Node, new: Node, key: str) -> bool:
    """Whether the edit touched a line of its file that names the setting."""
    was, now = (
        [tokens(line) for line in node.raw_code.splitlines() if key in line] for node in (old, new)
    )
    return was != now


def _is_restated_in_yaml(old: Node, new: Node, key: str, head: Project) -> bool:
    """dbt records a schema.yml and a `config()` as rendered, so their Jinja must be ruled out."""
    may_be_rendered = (
        key in new.yaml_templates
        or (head.root is None and new.yaml_path is not None)
        or re.search(rf"""\b{key}['"]?\s*[=:]""", new.raw_code)
    )
    return not may_be_rendered and _differs_as_written(old, new, key)


def _differs_as_written(old: Node, new: Node, key: str) -> bool:
    return old.unrendered_config.get(key) != new.unrendered_config.get(key)


def _values(node: Node, key: str) -> Iterable[object]:
    value = node.config.get(key) or []
    return value if isinstance(value, (list, tuple)) else [value]


def _setting(node: Node, key: str) -> list[str]:
    texts = map(str, _values(node, key))  # a name's case does not count, but a string's does
    return [text if "'" in text else text.casefold() for text in texts]


def _spelled(key: str, values: list[str]) -> str | None:
    return f"{key}: {', '.join(values)}" if values else None
