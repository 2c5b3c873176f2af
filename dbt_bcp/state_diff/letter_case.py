"""Letter case is no change, unless a column's name becomes a value, or meets a stored table's."""

from __future__ import annotations

from itertools import pairwise

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.code_edits import tokens

_MAKE_VALUES_OF_NAMES = ("unpivot", "to_json", "row_to_json", "struct_pack")


def recased_labels(old: Node, new: Node, head: Graph) -> list[tuple[str, str]]:
    """The aliases whose case changed, if the model or one below it may mind that."""
    if head.dialect.unpivots_normalized_names:
        return []
    before, after = _aliases(old), _aliases(new)
    recased = [(before[key], now) for key, now in after.items() if before.get(key, now) != now]
    nodes = head.project.nodes
    below = {new.unique_id, *head.project.descendants(new.unique_id)} if recased else set()
    return [pair for pair in recased if any(_minds(pair[0], nodes[uid], head) for uid in below)]


def _minds(name: str, node: Node, head: Graph) -> bool:
    sql = node.compiled_code or ""
    # dbt compares the columns of a batch with the stored ones letter by letter.
    compares = node.config.get("on_schema_change") not in (None, "ignore") and node.keeps_history
    if (compares or node.resource_type == "snapshot") and head.dialect.keeps_case_of_names:
        return True
    is_printed = f"'{name}'" in sql and provenance(node, head.project).introspects
    return is_printed or any(map(sql.lower().__contains__, _MAKE_VALUES_OF_NAMES))


def _aliases(node: Node) -> dict[str, str]:
    words = pairwise(tokens(node.compiled_code or ""))
    return {name.lower(): name for word, name in words if word.lower() == "as"}
