"""Find the uses of a column that the compiled SQL does not show.

They are in skipped Jinja branches, in Python models, and in macros such as `dbt_utils.star`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding, describe_change, split_column
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.listings import Listing
from dbt_bcp.evolution.messages import (
    RESHAPED,
    UNBOUND,
    ColumnEffect,
    Message,
    ResolvedEvent,
    strongest,
)
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.evolution.rewriting.placement import Generation, Template, word
from dbt_bcp.evolution.widening import may_be_too_wide
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.hidden_sql import Fragment, hidden_sql, names_in_hooks
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

SET_OPERATORS = {"union", "intersect", "except", "minus"}


def generated_uses(
    relation: Relation, template: Template, inboxes: Mapping[ResolvedEvent, Mapping[str, Message]]
) -> dict[Use, Generation]:
    """The names that a macro printed from an input's columns, and what it does if one goes."""
    messages = (message for inbox in inboxes.values() for message in inbox.values())
    names = {name for message in messages for name in message.having(*UNBOUND)}
    uses = (use for use in relation.uses if use.name in names and use.start >= 0)
    return {use: how for use in uses if (how := template.introspection(use.start, use.end))}


def introspected(flow: EffectFlow, template: Template, lists: Sequence[Listing]) -> Message:
    """What a macro may pass on at the next compile, though today's SQL does not read it.

    A macro that lists a table's columns will list an added one too. A macro that did not find its
    table printed placeholder SQL, which reads nothing.
    """
    relation, found = flow.relation, Message()
    scanned = {axiom.relation.id for axiom in relation.axioms if isinstance(axiom, Scan)}
    named = {use.name for use in relation.uses if flow.use(use)}
    for uid, sent in flow.inbox.items():
        unread = {
            name: cause.doubted()
            for name, cause in sent.columns.items()
            if name not in named and name not in flow.output.columns
        }
        if uid not in scanned:
            found = found.joined(Message(unread, sent.rows and sent.rows.doubted(), sent.others))
            continue
        listed = {
            name: cause
            for name, cause in unread.items()
            for is_new in [cause.kind == "renamed" and flow.change.has_happened]
            if any(each.takes(uid, flow.change.new_label if is_new else name) for each in lists)
            if cause.kind in ("renamed", "added") or not word(name).search(template.raw)
        }
        found = found.joined(Message(listed))
    return found


def left_to_a_macro(
    resource: Node | DataTest, flow: EffectFlow, generated: Mapping[Use, Generation]
) -> Iterator[Finding]:
    """A macro that lines up the columns of several tables cannot follow a change to one of them."""
    for use, how in generated.items():
        if how == "unions" and (cause := flow.use(use)) and cause.kind == "renamed":
            advice = f"give {use.name} one name in all the tables that the macro unions"
            found = split_column(cause, flow.change)
            yield replace(found, start=use.start, instruction=advice)
            return
    effects = (effect for sent in flow.inbox.values() for effect in sent.columns.values())
    cause = next((effect for effect in effects if effect.kind in RESHAPED), None)
    if cause and isinstance(resource, DataTest) and len(resource.depends_on) > 1:
        reason = f"its macro may compare the columns of {cause.path[-1].name} with another table's"
        advice = f"check what it makes of {cause.path[-1]}"
        yield Finding(
            cause, "possible", "not_analysed", reason, needs_edit=True, instruction=advice
        )


def unseen_findings(
    resource: Node | DataTest, flow: EffectFlow, template: Template
) -> Iterator[Finding]:
    """Names in Python, in SQL that was not compiled, and in branches that the compile skipped."""
    is_code_unseen = getattr(resource, "language", "sql") != "sql" or not resource.compiled_code
    messages = [*flow.inbox.values(), flow.output]  # a branch may read `{{ this }}` too
    messages = [*map(_by_words, messages)]
    for name in dict.fromkeys(name for message in messages for name in message.having(*UNBOUND)):
        cause = strongest(message.columns.get(name) for message in messages)
        assert cause is not None
        if is_code_unseen:
            starts = (match.start() for match in word(name).finditer(template.raw))
            lines = [template.raw.count("\n", 0, start) + 1 for start in starts]
        else:
            lines = list(template.unseen(name))
        for line in dict.fromkeys(lines):
            where = "code that is not analysed" if is_code_unseen else "Jinja that was not rendered"
            yield Finding(
                cause,
                "possible",
                "not_analysed",
                f"{where} has {name}, which {describe_change(cause, flow.change)}",
                column=name,
                line=line,
                needs_edit=True,
                instruction=f"check whether {name} here is the column of `{flow.change.event}`",
            )
    if resource.compiled_code and isinstance(resource, Node) and resource.keeps_history:
        yield from _own_table(flow)


def hidden_findings(
    resource: Node | DataTest, flow: EffectFlow, project: Project
) -> Iterator[Finding]:
    """What hidden SQL and hooks may read of an input, beyond the `unseen_findings`."""
    if getattr(resource, "generic", None):
        return
    template, fragments = Template.of(resource, project), hidden_sql(resource, project)
    scanned = {axiom.relation.id for axiom in flow.relation.axioms if isinstance(axiom, Scan)}
    yield from _hidden_positions(fragments, flow)
    yield from _hidden_aliases(fragments, flow, template)
    for uid, sent in flow.inbox.items():
        parent = project.nodes[uid]
        hooks = names_in_hooks(resource, parent, project) if isinstance(resource, Node) else {}
        for name, cause in _by_words(sent).columns.items():
            if _is_harmless(cause, flow):
                continue
            told = set(template.unseen(name)) if cause.kind in UNBOUND else set()
            lines = {each.line for each in fragments if name.casefold() in each.names} - told
            for line in sorted(lines):
                yield _hidden(cause, name, flow, "SQL that this compile does not show", line)
            if cause.kind == "retyped" and only_widens(flow.change.old_type, flow.change.new_type):
                continue  # a hook indexes, masks or grants it, whatever its width
            for key in (key for key, names in hooks.items() if name.casefold() in names):
                yield _hidden(cause, name, flow, f"its {key}", None)
        for name, cause in _arriving(sent, flow.change).items():
            lines = {each.line for each in fragments if name.casefold() in each.names}
            for line in sorted(lines):
                yield _taken(cause, name, flow, "SQL that this compile does not show", line)
            for key in (key for key, names in hooks.items() if name.casefold() in names):
                yield _taken(cause, name, flow, f"its {key}", None)
            is_bare = any(use.name == name and not use.qualifier for use in flow.relation.uses)
            if is_bare and fragments and uid not in scanned:
                where = f"SQL that a skipped branch may join to {parent.label}"
                yield _taken(cause, name, flow, where, None)
        unread = (cause for name, cause in sent.columns.items() if name not in flow.output.columns)
        if uid in scanned and (missed := strongest(unread)):  # else see `unread_parents`
            for line in (each.line for each in fragments if uid in each.starred):
                reason = f"a star in Jinja that was not rendered may read {missed.path[-1]}"
                yield Finding(missed, "possible", "not_analysed", reason, line=line)


def _hidden_aliases(
    fragments: Sequence[Fragment], flow: EffectFlow, template: Template
) -> Iterator[Finding]:
    """Hidden SQL may read the column by any name that it gets inside the model."""
    causes: dict[str, list[ColumnEffect]] = {}
    for select in flow.relation.positions.selects if fragments else ():
        for schema in (select.schema, *select.tables.values()):
            for name, cause in _by_words(Message(flow.affected(schema))).columns.items():
                causes.setdefault(name, []).append(cause)
    arriving = [_by_words(sent).columns for sent in flow.inbox.values()]
    given_out = _by_words(flow.output).having(*UNBOUND)
    for name, found in causes.items():
        kinds = {sent[name].kind for sent in arriving if name in sent}
        new = (c for c in found if c.kind not in kinds and not _is_harmless(c, flow))
        if kinds.isdisjoint(UNBOUND) and (worst := strongest(new)):
            told = set(template.unseen(name)) if name in given_out else set()
            for line in sorted({f.line for f in fragments if name.casefold() in f.names} - told):
                yield _hidden(worst, name, flow, "SQL that this compile does not show", line)


def _is_harmless(cause: ColumnEffect, flow: EffectFlow) -> bool:
    """Whether SQL that names the column reads it as it did, whatever it does with it."""
    old, new = flow.change.old_type, flow.change.new_type
    if cause.kind != "retyped" or not (new and only_widens(old, new)):
        return cause.kind == "added"
    return flow.change.has_happened or not may_be_too_wide(new, flow.dialect)


def _by_words(sent: Message) -> Message:
    """In text, a field is found by its own name."""
    return sent.with_fields(lambda path: path[-1])


def _hidden(
    cause: ColumnEffect, name: str, flow: EffectFlow, where: str, line: int | None
) -> Finding:
    is_gone = cause.kind in UNBOUND
    advice = f"check whether {name} in {where} is the column of `{flow.change.event}`"
    if cause.kind == "retyped":
        advice = f"check that {where} takes the new type of {name}"
    is_asked = is_gone or (cause.kind == "retyped" and not flow.change.has_happened)
    return Finding(
        cause,
        "possible",
        "not_analysed",
        f"{where} has {name}, which {describe_change(cause, flow.change)}",
        column=name,
        line=line,
        needs_edit=is_gone,
        instruction=advice if is_asked else None,
    )


def _hidden_positions(fragments: Sequence[Fragment], flow: EffectFlow) -> Iterator[Finding]:
    """A hidden `union all select 1, 2` or `group by 2` counts columns, and names none."""
    lines = [
        each.line
        for each in fragments
        if each.names & SET_OPERATORS or ("by" in each.names and any(map(str.isdigit, each.names)))
    ]
    selects = flow.relation.positions.selects if lines else ()
    causes = (cause for select in selects for cause in flow.affected(select.schema).values())
    if moved := strongest(cause for cause in causes if cause.kind in ("added", "dropped")):
        what = f"{moved.path[-1]} {describe_change(moved, flow.change)}"
        reason = f"SQL that this compile does not show may go by position, and {what}"
        advice = "check that the SQL here still counts the same columns"
        for line in dict.fromkeys(lines):
            yield Finding(
                moved, "possible", "shifted_positions", reason, line=line, instruction=advice
            )


def _arriving(sent: Message, change: ResolvedEvent) -> dict[str, ColumnEffect]:
    """The names that an input gains."""
    renamed = sent.having("renamed").get(change.column or "")
    return {change.new_name: renamed} if renamed and change.new_name else sent.having("added")


def _taken(
    cause: ColumnEffect, name: str, flow: EffectFlow, where: str, line: int | None
) -> Finding:
    return Finding(
        cause,
        "possible",
        "ambiguous_column",
        f"{where} has {name}, which may become ambiguous or mean another column",
        column=name,
        line=line,
        needs_edit=True,
        instruction=f"check that {name} in {where} keeps its meaning after `{flow.change.event}`",
    )


def _own_table(flow: EffectFlow) -> Iterator[Finding]:
    """An incremental model reads itself, and so the columns that it is about to lose."""
    axioms = flow.relation.axioms
    own = {a.id for a in axioms if isinstance(a, Scan) and a.relation.kind == "external"}
    gone = flow.output.certainly(*UNBOUND)
    for use in flow.relation.uses:
        if use.name in gone and any(column.owner in own for column in use.columns):
            cause = gone[use.name]
            yield Finding(
                cause,
                "breaks",
                "missing_column",
                f"it reads its own {use.name}, which {describe_change(cause, flow.change)}",
                column=use.name,
                clause=use.clause,
                start=use.start,
                needs_edit=True,
                instruction=f"adapt this read of the model's own {use.name}",
            )
