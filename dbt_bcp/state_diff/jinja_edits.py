"""Edits to Jinja that this compile's SQL does not show, and another run or target would."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dbt_bcp.project.jinja.expressions import enclosed, split, string
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.taint import labels, macros_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.state_diff.code_edits import CodeEdits, folded, tokens


class _RunDependent(NamedTuple):
    logic: list[tuple[str, ...]]  # its Jinja, and the SQL in its blocks
    macros: set[str]  # all that this Jinja may call


def hides_an_edit(
    old: Node,
    new: Node,
    base: Project,
    head: Project,
    edits: CodeEdits,
    successor: Callable[[str], str],
) -> bool:
    """Whether run-dependent Jinja was edited, such as an `{% if is_incremental() %}` block."""
    spans = [
        (node, span)
        for node, project in ((old, base), (new, head))
        for span in provenance(node, project).spans
        if span.kind == "environment"
    ]
    if not spans or new.language != "sql":
        return False
    # Where nothing could be placed, every literal counts as the environment's.
    if any(s.end - s.start >= len((n.compiled_code or "").strip()) for n, s in spans) and (
        folded(tokens(old.raw_code)) != folded(tokens(new.raw_code))
    ):
        return True
    before, after = _run_dependent(old, base, successor), _run_dependent(new, head, str)
    return before.logic != after.logic or not edits.macros.isdisjoint(before.macros | after.macros)


def _run_dependent(node: Node, project: Project, successor: Callable[[str], str]) -> _RunDependent:
    """`successor` gives a node's unique_id in the head, so that a renamed one is the same."""
    macros = macros_of(project)
    code = node.raw_code.replace("\r\n", "\n")
    parts = parse_template(code) or ()
    tags = [part for part in walk(parts) if isinstance(part, Tag)]
    called = {t: tuple(m.unique_id for m in macros.called(t.tokens, node.macros)) for t in tags}
    assigned = {name for tag in tags if tag.keyword == "set" for name in _targets(tag)}
    shown = {  # calls that print the same in every run
        top
        for top in parts
        if isinstance(top, Tag) and top.prints and top.callee and assigned.isdisjoint(top.tokens)
        if not labels(macros.skim(code[top.start : top.end], called[top]), "environment")
    }
    roots = set(node.macros).difference(*(called[tag] for tag in shown))
    roots.update(*(called[tag] for tag in tags if tag not in shown))
    named = {tag: successor(uid) for tag in tags if (uid := _referred_to(tag, project))}
    return _RunDependent(
        [words for top in parts if top not in shown for words in _words(top, named) if words],
        roots.union(macro.unique_id for root in roots for macro in macros.closure(root)),
    )


def _targets(assignment: Tag) -> tuple[str, ...]:
    words = assignment.tokens
    return tuple(filter(str.isidentifier, words[: words.index("=")] if "=" in words else words))


def _referred_to(tag: Tag, project: Project) -> str | None:
    """The node that a `ref()` or `source()` names, if it does so in every run."""
    if tag.callee not in ("ref", "source"):
        return None
    arguments = split(enclosed(tag.tokens[1:]), ",")
    is_constant = all(string(each) is not None or each[1:2] == ("=",) for each in arguments)
    return resolve_reference("".join(tag.tokens), project.nodes.values()) if is_constant else None


def _words(top: Part, named: Mapping[Tag, str]) -> Iterator[tuple[str, ...]]:
    for part in walk((top,)):
        if isinstance(part, Text):
            yield folded(tokens(part.text)) if isinstance(top, Block) else ()
        elif part in named:  # outside a block, the compiled SQL shows it
            yield (named[part],) if isinstance(top, Block) else ()
        elif not part.is_silent:
            yield tuple(token.strip("'\"") for token in (part.keyword, *part.tokens))
