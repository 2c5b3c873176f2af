"""Mentions of a table's old name that its rename has left.

The patch edits a `ref()` or a `source()` that spells the name out. Whatever else may lead to the
table, or depends on what it is called, is listed for an edit by hand.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.results import ManualEdit
from dbt_bcp.evolution.rewriting.placement import JINJA_STRING, Template, in_code, word
from dbt_bcp.project.jinja.cuts import SQL_STRING
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro

_COMMENT = re.compile(r"(?s)\{#.*?#\}")
_NAMED_STRING = re.compile(rf"({SQL_STRING})(?:[^,'\n]*\bas\s+\W?(\w+))?", re.IGNORECASE)
_ITSELF = re.compile(r"\b(?:this|model)\b")
_CALL = re.compile(r"(?<!\w)(?<!builtins\.)(ref|source)\s*\(((?:[^()]|\([^()]*\))*)\)?")
_LITERAL = re.compile(r"""\s*(?:\w+\s*=\s*)?(?:\\?['"]{1,2}([^'"\\{]*)\\?['"]{1,2}|[\d.]+)\s*""")
_FINDS_TABLES = re.compile(
    r"\b(?:get_relation\w*|Relation\s*\.\s*create)\s*\(|\bgraph\s*[.[]"
    r"|\b(?:this|model|node|relation)\s*\.\s*(?:name|identifier|table|alias|unique_id)\b"
)
_NAMES_NO_TABLE = re.compile(rf"\brelation_alias\s*=\s*(?:{JINJA_STRING.pattern})")


def table_leftovers(
    project: Project, change: ResolvedEvent, keeps_name: bool, workspace: Workspace
) -> Iterator[ManualEdit]:
    """To be called once the table is renamed. With `keeps_name`, each `ref()` is still right."""
    node, seen = change.node, set[str]()
    dependents = (project.by_id[uid] for uid in project.dependents(node.unique_id))
    for reader in (each for each in dependents if isinstance(each, (Node, DataTest))):
        problems = [*_by_warehouse_name(reader, node, project)]
        if not keeps_name and (call := _call_left(reader, node, project, workspace)):
            problems.append(f"make {call} give {change.spelling} where it gives {node.name}")
            seen.add(reader.path)
        for instruction in problems:
            yield ManualEdit(unique_id=reader.unique_id, file=reader.path, instruction=instruction)
    for label in sorted(_own_labels(node, project)):
        instruction = f"check what reads {label}, which holds the table's name and will change"
        yield ManualEdit(unique_id=node.unique_id, file=node.path, instruction=instruction)
    for name in workspace.names(workspace.folders, ".sql"):
        if name not in seen and (
            line := _looked_up(workspace.text(name), node, keeps_name, project)
        ):
            instruction = f"check whether '{node.name}' here is the table of `{change.event}`"
            yield ManualEdit(
                unique_id=node.unique_id, file=name, line=line, instruction=instruction
            )


def _call_left(
    reader: Node | DataTest, node: Node, project: Project, workspace: Workspace
) -> str | None:
    """A call in the reader or its macros that may give the node, and that is not edited."""
    is_explained = _needs_no_call(reader, node)
    for code, package, path in _code_of(reader, project):
        for call in _CALL.finditer(_jinja(code)):
            if _is_literal(call) and resolve_reference(call[0].replace("\\", ""), [node]):
                files = map(workspace.text, workspace.editable([path]))
                is_explained = True
                is_left = project.is_installed(package) or any(call[0] in text for text in files)
            else:
                is_left = _may_compute(call, node)
            if is_left:
                return " ".join(call[0].split())
    return None if is_explained else "its Jinja"


def _needs_no_call(reader: Node | DataTest, node: Node) -> bool:
    """Whether it depends on the node through YAML, or through Python, which spells names out."""
    if isinstance(reader, DataTest):
        return reader.subject == node.unique_id
    return reader.language != "sql" or any(each.to == node.unique_id for each in reader.constraints)


def _code_of(reader: Node | DataTest, project: Project) -> list[tuple[str, str, str]]:
    """Its own Jinja, and that of each of its macros: each with its package and file."""
    if isinstance(reader, DataTest):
        stated = [f"{{{{ {each} }}}}" for each in reader.arguments.values()]
    else:
        stated = [hook.sql for hook in reader.hooks]
        stated += (each.expression or "" for each in reader.constraints)
    own = " ".join((reader.raw_code, *stated))
    macros = _macros_in(own, reader.macros, project)
    return [(own, reader.package, reader.path), *((m.code, m.package, m.path) for m in macros)]


def _literals(call: re.Match[str]) -> list[re.Match[str] | None]:
    return [_LITERAL.fullmatch(each) for each in call[2].split(",") if each.strip()]


def _is_literal(call: re.Match[str]) -> bool:
    return all(_literals(call))


def _may_compute(call: re.Match[str], node: Node) -> bool:
    """Whether a call with an argument that is no literal may give the node."""
    literals = _literals(call)
    if all(literals) or (call[1] == "source") != bool(node.source_name):
        return False
    if len(literals) > 2 or re.search(r"[([]", call[2]):
        return True
    names = (None, node.name, node.source_name or node.package)  # a version's number has no text
    return all(literal[1] in names for literal in literals if literal)


def _looked_up(text: str, node: Node, keeps_name: bool, project: Project) -> int | None:
    """The line on which a file has the name as a string, if its Jinja may find a table by one.

    It need not be in the manifest: it may be a macro, an analysis or a disabled model.
    """
    string = re.compile(rf"""(?i)['".]{re.escape(node.name)}['"]""")
    if not string.search(text):
        return None
    code = _NAMES_NO_TABLE.sub(" ", _jinja(text))
    if not string.search(_CALL.sub(lambda c: c[0] if _may_compute(c, node) else " ", code)):
        return None
    code += "".join(_jinja(macro.code) for macro in _macros_in(code, (), project))
    computes = not keeps_name and any(_may_compute(call, node) for call in _CALL.finditer(code))
    if not (computes or _FINDS_TABLES.search(code)):
        return None
    return next(number for number, line in enumerate(text.split("\n"), 1) if string.search(line))


def _by_warehouse_name(reader: Node | DataTest, node: Node, project: Project) -> Iterator[str]:
    """What relies on the name that `ref()` prints, where no edit of the compiled SQL reaches."""
    name, raw = re.escape(node.identifier), reader.raw_code
    is_bound = re.search(rf"(?i)(?:\}}\}}|\)|\bas)\s*{name}\b(?!\s*\.)|\b{name}\s+as\s*\(", raw)
    qualifiers = in_code(re.compile(rf"(?i)(?<![\w$]){name}\s*\."), raw) if not is_bound else ()
    lines = {raw.count("\n", 0, each.start()) + 1 for each in qualifiers}
    if lines and lines.intersection(Template.of(reader, project).unseen(node.identifier)):
        yield f"give {node.label} the alias {node.identifier}, which a skipped branch calls it by"
    for label in _labels(reader, node):
        below = {reader.unique_id, *project.descendants(reader.unique_id)}
        below.update(each for uid in [*below] for each in project.dependents(uid))
        for each in (project.by_id[uid] for uid in sorted(below)):
            stated = (getattr(each, key, "") for key in ("raw_code", "column_name", "arguments"))
            if word(label).search(" ".join(map(str, stated))):
                yield f"check what {each.label} makes of {label}, which holds the table's name"


def _labels(reader: Node | DataTest, node: Node) -> set[str]:
    """The columns whose value is the table's name, as `union_relations` makes one."""
    items = _NAMED_STRING.findall(reader.compiled_code or "") if node.relation_name else ()
    return {label for text, label in items if label and text[1:-1] == node.relation_name}


def _own_labels(node: Node, project: Project) -> set[str]:
    """The columns that Jinja may have made of the node's own name, as `'{{ this.name }}'` does."""
    code = " ".join(_jinja(code) for code, _, _ in _code_of(node, project))
    items = _NAMED_STRING.findall(node.compiled_code or "") if _ITSELF.search(code) else ()
    return {label for text, label in items if label and node.name.lower() in text.lower()}


def _macros_in(code: str, known: tuple[str, ...], project: Project) -> list[Macro]:
    """Those that it may call. An overridden `ref` only passes on."""
    macros = macros_of(project)
    named = (m.unique_id for name in re.findall(r"(\w+)\s*\(", code) for m in macros.named(name))
    starts = (uid for uid in (*known, *named) if uid.rpartition(".")[2] not in ("ref", "source"))
    return [
        macro
        for macro in dict.fromkeys(each for uid in starts for each in macros.closure(uid))
        if not project.is_dbts_own(macro.package) and macro.name not in ("ref", "source")
    ]


def _jinja(code: str) -> str:
    return tags_text(_COMMENT.sub(" ", code))
