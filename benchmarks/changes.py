"""Typical changes to a project: half the others would reach fewer resources."""

import hashlib
import re
from functools import cache


class Changes:
    def __init__(self, manifest, catalog):
        self._manifest, self._catalog = manifest, catalog
        self._below = cache(self._descendants)

    def column(self):
        """A source's column that SQL downstream names, as `simulate --drop` takes it."""
        sources = self._manifest["sources"]
        read = [uid for uid in self._catalog["sources"] if uid in sources and self._below(uid)]
        for uid in self._from_the_median(read):
            readers = (self._manifest["nodes"].get(each, {}) for each in self._below(uid))
            sql = " ".join(reader.get("compiled_code") or "" for reader in readers)
            words = set(re.findall(r"\w+", sql.lower()))
            named = [c for c in self._catalog["sources"][uid]["columns"] if c.lower() in words]
            if named:
                source = sources[uid]
                return f"{source['source_name']}.{source['name']}.{named[len(named) // 2]}"
        raise SystemExit("The catalog has no source column that a model names.")

    def edited_manifest(self):
        """As after an edit that gives one model a filter, and so changes the rows downstream."""
        nodes = self._manifest["nodes"]
        models = [uid for uid, node in nodes.items() if _can_be_wrapped(node)]
        for uid in self._from_the_median(models):
            columns = self._catalog["nodes"].get(uid, {}).get("columns", ())
            # Such a name needs no quotes.
            if column := next((c for c in columns if re.fullmatch(r"[^\W\d]\w*_\w+", c)), None):
                return self._manifest | {"nodes": nodes | {uid: _filtered(nodes[uid], column)}}
        raise SystemExit("The catalog has no model that could be edited.")

    def _descendants(self, uid):
        children = self._manifest["child_map"].get(uid, ())
        return frozenset(children).union(*map(self._below, children))

    def _from_the_median(self, candidates):
        return sorted(candidates, key=lambda uid: (len(self._below(uid)), uid))[
            len(candidates) // 2 :
        ]


def _can_be_wrapped(node):
    """dbt would put the CTEs of ephemeral parents outside the new query."""
    is_sql_model = node["resource_type"] == "model" and node.get("language", "sql") == "sql"
    return is_sql_model and node.get("compiled_code") and not node.get("extra_ctes")


def _filtered(node, column):
    raw, compiled = (
        f"select * from (\n{node[code]}\n) as unfiltered\nwhere {column} is not null"
        for code in ("raw_code", "compiled_code")
    )
    checksum = {"name": "sha256", "checksum": hashlib.sha256(raw.encode()).hexdigest()}
    return node | {"raw_code": raw, "compiled_code": compiled, "checksum": checksum}
