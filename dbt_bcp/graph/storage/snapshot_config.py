"""A snapshot's strategy and its own columns, from its config."""

from __future__ import annotations

from typing import Literal

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.storage.config_terms import ConfigTerms, UnaccountedError
from dbt_bcp.graph.storage.strategies import Snapshot
from dbt_bcp.graph.terms import NULL, Term
from dbt_bcp.project.nodes import Node

_META_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def meta_columns(node: Node, dialect: Dialect) -> dict[str, str]:
    """The columns that dbt adds, in order: for each default name, the normalized one here."""
    is_marked = node.config.get("hard_deletes") == "new_record"
    defaults = (*_META_COLUMNS, "dbt_is_deleted") if is_marked else _META_COLUMNS
    renames = _renames(node)
    return {name: _normalized(renames.get(name, name), dialect) for name in defaults}


def newer_setting(node: Node) -> str | None:
    """One of its settings that came with dbt 1.9, if it has any."""
    is_set = {
        "hard_deletes": node.config.get("hard_deletes") not in (None, "ignore"),
        "dbt_valid_to_current": node.config.get("dbt_valid_to_current"),
        "snapshot_meta_column_names": _renames(node),
        "unique_key": isinstance(node.config.get("unique_key"), (list, tuple)),
    }
    return next((key for key, value in is_set.items() if value), None)


def snapshot_of(node: Node, terms: ConfigTerms, equates_nulls: bool) -> Snapshot:
    strategy = node.config.get("strategy")
    if strategy not in ("timestamp", "check"):
        raise UnaccountedError(f"its snapshot strategy `{strategy}` is not known")
    if not (key := terms.expressions("unique_key")):
        raise UnaccountedError("it has no `unique_key`")
    names, is_check = meta_columns(node, terms.dialect), strategy == "check"
    return Snapshot(
        key=key,
        strategy="check" if is_check else "timestamp",
        updated_at=_updated_at(terms, is_check),
        check_cols=_check_cols(terms) if is_check else None,
        hard_deletes=_hard_deletes(terms),
        valid_to_current=_valid_to_current(terms),
        scd_id=names["dbt_scd_id"],
        updated=names["dbt_updated_at"],
        valid_from=names["dbt_valid_from"],
        valid_to=names["dbt_valid_to"],
        is_deleted=names.get("dbt_is_deleted"),
        may_match_null=equates_nulls and not isinstance(node.config["unique_key"], str),
    )


def _renames(node: Node) -> dict[str, str]:
    stated = node.config.get("snapshot_meta_column_names") or {}
    return {default: name for default, name in stated.items() if name}


def _normalized(name: str, dialect: Dialect) -> str:
    bare = name.strip('"`[]')
    return dialect.normalize(bare, quoted=bare != name)


def _updated_at(terms: ConfigTerms, is_check: bool) -> Term | None:
    key = "updated_at"
    match terms.texts(key):
        case [] if is_check:
            return None
        case [sql] if is_check:
            tree = terms.tree(key, sql)
            return None if terms.is_clock(tree) else terms.term(key, tree)
        case [_]:
            return terms.qualified(key)[0]
    raise terms.not_understood(key)


def _check_cols(terms: ConfigTerms) -> tuple[Term, ...] | None:
    stated = terms.config.get("check_cols")
    if stated == "all":
        return None
    if not stated or isinstance(stated, str):
        raise terms.not_understood("check_cols")
    return terms.columns("check_cols")


def _hard_deletes(terms: ConfigTerms) -> Literal["ignore", "invalidate", "new_record"]:
    match terms.config.get("hard_deletes"), bool(terms.config.get("invalidate_hard_deletes")):
        case (None, True) | ("invalidate", False):
            return "invalidate"
        case "new_record", False:
            return "new_record"
        case None | "ignore", False:
            return "ignore"
    raise terms.not_understood("hard_deletes")


def _valid_to_current(terms: ConfigTerms) -> Term | None:
    match terms.expressions("dbt_valid_to_current"):
        case ():
            return None
        case (value,) if not value.columns:
            return None if value == NULL else value
    raise terms.not_understood("dbt_valid_to_current")
