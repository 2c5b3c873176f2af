"""The result of `simulate`. Its report is that of `impact`, without any changes."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import structs

from dbt_bcp.evolution import results
from dbt_bcp.reports.outline import Format, known_format

Linker = Callable[[str, int | None], str | None]  # the URL of a project's file and line


class Simulation(results.SimulationFindings, frozen=True):
    """What some events would do to a project, and the patch that adapts the project to them."""

    def report(
        self, format: Format = "text", *, verbose: bool = False, link: Linker | None = None
    ) -> str:
        """What the command prints. In Markdown, `link(file, line)` gives the URLs."""
        return format_simulation(self, known_format(format), verbose=verbose, link=link)


def with_report(simulation: results.SimulationFindings) -> Simulation:
    """The engine's result as the public class. The engine cannot import the reports."""
    return Simulation(**structs.asdict(simulation))


def format_simulation(
    simulation: Simulation,
    format: Format = "text",
    *,
    verbose: bool = False,
    link: Linker | None = None,
) -> str:
    """As `Simulation.report`, but an unknown format gives text."""
    # These import this module.
    from dbt_bcp.reports.impact.as_json import simulation_json
    from dbt_bcp.reports.impact.comment import review_markdown
    from dbt_bcp.reports.impact.text import review_text
    from dbt_bcp.reports.impact.words import of_simulation

    review = of_simulation(simulation)
    if format == "markdown":
        return review_markdown(review, link)
    return simulation_json(review) if format == "json" else review_text(review, verbose)
