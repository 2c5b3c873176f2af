"""Edits to Jinja that this compile's SQL does not show, and another run or target would."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.project.jinja.cuts import TextWithCuts
from dbt_bcp.project.jinja.expressions import enclosed, split, string
from dbt_bcp.project.jinja.paired_branches import BranchPair, paired_branches
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.taint import labels, macros_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.state_diff.code_edits import CodeEdits, folded, tokens


class Uncompiled(NamedTuple):
    """What is known of an edited model's other branches."""

    pairs: Sequence[BranchPair] | None = ()  # None if they cannot be told
    is_edited: bool = False  # its run-dependent Jinja was, in a way that no pair need show


class _RunDependent(NamedTuple):
    logic: list[tuple[str, ...]]  # its Jinja, and the SQL in its blocks other than `if`
    words: list[tuple[str, ...]]  # the same, with the SQL in all its blocks
    macros: set[str]  # all that this Jinja may call


class JinjaEdits:
    """`successor` gives a base node's unique_id in the head, so that a renamed one is the same."""

    def __init__(
        self, base: Project, head: Project, edits: CodeEdits, successor: Callable[[str], str]
    ) -> None:
        self._base, self._head, self._edits, self._successor = base, head, edits, successor

    def uncompiled(self, old: Node, new: Node) -> Uncompiled:
        pairs = self.pairs(old, new)
        if pairs is None and self._is_only_layout(old, new):
            pairs = ()
        is_shown = bool(pairs) and all(pair.is_exact for pair in pairs or ())
        return Uncompiled(pairs, self._hides_an_edit(old, new, is_shown))

    def pairs(self, old: Node, new: Node) -> Sequence[BranchPair] | None:
        return paired_branches(old, new, self._base_with_vars, self._head)

    @cached_property
    def _base_with_vars(self) -> Project:
        """A manifest records no vars, and a new value of one is drift."""
        base, variables = self._base, self._head.vars
        return base if base.vars == variables else replace(base, vars=variables)

    def _is_only_layout(self, old: Node, new: Node) -> bool:
        """Whether the templates differ in nothing but layout, comments and `config()`."""
        is_same = _all_words(old) == _all_words(new)
        return is_same and not self._edits.names_edited_macro(new.raw_code, new.macros)

    def _hides_an_edit(self, old: Node, new: Node, is_shown: bool) -> bool:
        """`is_shown` says that the pairs have all the SQL of the `if` blocks."""
        spans = [
            (node, span)
            for node, project in ((old, self._base), (new, self._head))
            for span in provenance(node, project).spans
            if span.kind == "environment"
        ]
        if not spans or new.language != "sql":
            return False
        # Where nothing could be placed, every literal counts as the environment's.
        if any(s.end - s.start >= len((n.compiled_code or "").strip()) for n, s in spans) and (
            folded(tokens(old.raw_code)) != folded(tokens(new.raw_code)) and not is_shown
        ):
            return True
        before = _run_dependent(old, self._base, self._successor)
        after = _run_dependent(new, self._head, str)
        is_same = before.logic == after.logic if is_shown else before.words == after.words
        return not (is_same and self._edits.macros.isdisjoint(before.macros | after.macros))


def _all_words(node: Node) -> tuple[str, ...]:
    code = node.raw_code.replace("\r\n", "\n")
    tags = (part for part in walk(parse_template(code) or ()) if isinstance(part, Tag))
    silent = [(tag.start, tag.end) for tag in tags if tag.is_silent]
    return folded(tokens(TextWithCuts(code, silent).text))


def _run_dependent(node: Node, project: Project, successor: Callable[[str], str]) -> _RunDependent:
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
    hidden = [top for top in parts if top not in shown]
    words = [(part, each) for top in hidden for part, each in _words(top, named) if each]
    chosen = {*_chosen_texts(parts)}
    return _RunDependent(
        [each for part, each in words if part not in chosen],
        [each for _, each in words],
        roots.union(macro.unique_id for root in roots for macro in macros.closure(root)),
    )


def _chosen_texts(parts: tuple[Part, ...]) -> Iterator[Text]:
    """Those that only `if` blocks stand around."""
    for part in parts:
        if isinstance(part, Text):
            yield part
        elif isinstance(part, Block) and part.tag.keyword == "if":
            for branch in part.branches:
                yield from _chosen_texts(branch.body)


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


def _words(top: Part, named: Mapping[Tag, str]) -> Iterator[tuple[Part, tuple[str, ...]]]:
    for part in walk((top,)):
        if isinstance(part, Text):
            yield part, folded(tokens(part.text)) if isinstance(top, Block) else ()
        elif part in named:  # outside a block, the compiled SQL shows it
            yield part, (named[part],) if isinstance(top, Block) else ()
        elif not part.is_silent:
            yield part, tuple(token.strip("'\"") for token in (part.keyword, *part.tokens))
