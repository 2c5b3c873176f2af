"""The ranking of source columns and models, as text, Markdown or JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import structs

from dbt_bcp.lineage import fragility
from dbt_bcp.lineage.fragility import Score
from dbt_bcp.lineage.unused import UnnamedColumn, Usage
from dbt_bcp.reports import markdown
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered
from dbt_bcp.reports.text import counted, listed, visible

_HEADER = ("Degree", "Transitive", "Reach", "Tests", "Exposures", "Entropy")
_LEGEND = (
    "Degree: models that read it. Transitive: models that a drop reaches, or that dbt then skips. "
    "Reach: the same, when each block policy stops a drop."
)
_USAGES: dict[Usage, tuple[str, str]] = {
    "unused": ("Source columns that nothing in the project uses", "stars carry it into"),
    "tested": ("Only tests read these", "tested by"),
    "exposed": ("No model names these, but they can be read from outside", "in"),
    "possible": ("No model is known to name these, but one may", "perhaps read by"),
}


class Ranking(fragility.RankingFindings, frozen=True):
    """The source columns and models whose change would reach most, and the unused columns."""

    def report(self, format: Format = "text") -> str:
        """What the command prints."""
        if format == "json":
            opaque = [{"label": label, "reason": reason} for label, reason in self.opaque]
            return json_report({**structs.asdict(self), "opaque": opaque}, utf8=True)
        tables = (("Source column", self.columns), ("Model", self.models))
        return markdown.blocks(
            *(_table(title, scores, format) for title, scores in tables if scores),
            rendered([[line(_LEGEND)], *([note] for note in _notes(self))], format),
        )


def _table(title: str, scores: Sequence[Score], format: Format) -> str:
    spell = markdown.code if format == "markdown" else visible
    rows = [(spell(".".join(filter(None, (s.label, s.column)))), *_figures(s)) for s in scores]
    if format == "markdown":
        return markdown.table((title, *_HEADER), rows)
    rows.insert(0, (title, *_HEADER))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    )


def _figures(score: Score) -> tuple[str, ...]:
    doubt = f" ({score.possible} possible)" if score.possible else ""
    return (
        str(score.degree),
        f"{score.transitive_degree}{doubt}",
        f"{score.reach} ({len(score.blockers)} block)" if score.blockers else str(score.reach),
        str(score.tests),
        str(score.exposures),
        f"{score.entropy:.2f}",
    )


def _notes(ranking: Ranking) -> Iterator[Line]:
    for usage, (title, relation) in _USAGES.items():
        if columns := [column for column in ranking.unnamed if column.verdict == usage]:
            yield line(f"{title}:", below=_by_table(columns, relation))
        elif usage == "unused":
            yield line("No known source column is unused.")
    if names := ranking.open_sources:
        yield line(
            f"There is no catalog entry for {counted(len(names), 'table')} ({listed(names, 3)}), "
            "so columns that neither YAML nor SQL names are missing here. Run dbt docs generate."
        )
    if ranking.opaque:
        reasons = (line(Code(label), f": {reason}") for label, reason in ranking.opaque)
        yield line("Not understood, so what passes through is only possible:", below=reasons)


def _by_table(columns: Sequence[UnnamedColumn], relation: str) -> Iterator[Line]:
    ordered = sorted(columns, key=lambda c: (c.label, c.because))
    for (label, because), group in groupby(ordered, key=lambda c: (c.label, c.because)):
        names = ", ".join(column.column for column in group)
        why = f" ({relation} {listed(because, 3)})" if because else ""
        yield line(Code(label), ": ", Code(names), why)
