"""Simulating an application's migrations, or the difference between two dumps of its schema."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.simulate import simulate
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.graph.graph import Graph
from dbt_bcp.migrations.playing import compared, migrated
from dbt_bcp.migrations.scripts import Script, read_script, read_scripts
from dbt_bcp.migrations.translation import Translation, translate
from dbt_bcp.migrations.vendors import vendor_named
from dbt_bcp.reports.simulate import Simulation


def simulate_migration(
    analysis: Analysis,
    migrations: str | Path | Sequence[str | Path] = (),
    *,
    schema_before: str | Path | None = None,
    schema_after: str | Path | None = None,
    dialect: str | None = None,
    scenario: Scenario | None = None,
    apply: bool = False,
) -> Simulation:
    """What SQL files, or folders of them, would do to the sources that they are loaded into.

    `schema_before` is a dump of the schema that they start from. With `schema_after` in their
    place, the two dumps are compared. `dialect` is the application's. A `scenario` gives
    policies, answers and further events.
    """
    paths = [migrations] if isinstance(migrations, (str, Path)) else migrations
    translation = read_migration(analysis, paths, schema_before, schema_after, dialect)
    return simulate_translation(analysis, translation, scenario or Scenario(), apply=apply)


def simulate_own_migration(analysis: Analysis, scenario: Scenario, *, apply: bool) -> Simulation:
    """For a scenario that holds the text of a migration."""
    migration, rest = scenario.migration, replace(scenario, migration=None)
    assert migration
    script = Script("migration", migration.sql)
    before = Script("schema", migration.schema_before) if migration.schema_before else None
    translation = translate_scripts(analysis, [script], before, dialect=migration.dialect)
    return simulate_translation(analysis, translation, rest, apply=apply)


def read_migration(
    analysis: Analysis,
    paths: Sequence[str | Path],
    schema_before: str | Path | None,
    schema_after: str | Path | None,
    dialect: str | None,
) -> Translation:
    if bool(paths) == bool(schema_after) or (schema_after and not schema_before):
        raise BcpError("Pass either --migration, or both --schema-before and --schema-after.")
    before, after = (read_script(Path(p)) if p else None for p in (schema_before, schema_after))
    return translate_scripts(analysis, read_scripts(paths), before, after, dialect)


def translate_scripts(
    analysis: Analysis,
    scripts: Sequence[Script],
    before: Script | None = None,
    after: Script | None = None,
    dialect: str | None = None,
) -> Translation:
    """The events of some migrations, given as text. It reads no file."""
    vendor = vendor_named(dialect or analysis._project.config.migrations.dialect)

    def work(graph: Graph) -> Translation:
        if before and after:
            return translate(compared(before, after, vendor), vendor, graph)
        return translate(migrated(scripts, before, vendor), vendor, graph)

    return analysis._run(work)


def simulate_translation(
    analysis: Analysis, translation: Translation, scenario: Scenario, *, apply: bool = False
) -> Simulation:
    """The DDL shows that its columns exist, so none of them is `unmentioned`."""
    if scenario.migration:
        raise BcpError("The scenario holds a migration already. Give only one of the two.")
    events = (*translation.events, *scenario.events)
    simulation = simulate(analysis, replace(scenario, events=events), apply=apply)
    return replace(
        simulation,
        unmentioned=tuple(i for i in simulation.unmentioned if i >= len(translation.events)),
        unanalysed=(*translation.unanalysed, *simulation.unanalysed, *_may_break(simulation)),
        notes=(*translation.notes, *simulation.notes),
        unread_tables=translation.unread_tables,
    )


def _may_break(simulation: Simulation) -> list[Unanalysed]:
    """The readers that may fail on a new type, so that the report cannot say "nothing breaks"."""
    listed = {i.unique_id for i in simulation.impacts if i.effect == "breaks"}
    listed |= {each.unique_id for each in simulation.unanalysed}
    unmended = (i for i in simulation.impacts if i.status != "absorbed")
    doubts = {i.unique_id: i for i in unmended if i.code == "type_mismatch"}
    return [Unanalysed(uid, i.name, i.reason) for uid, i in doubts.items() if uid not in listed]
