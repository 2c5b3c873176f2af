"""What a branch does to resources whose SQL compares as equal, and that no event tells of."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.state_diff.building.check import BuildCheck
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.contract_case import recased_contracts
from dbt_bcp.state_diff.fixtures import outdated_fixtures
from dbt_bcp.state_diff.foreign_keys import keyless_parents
from dbt_bcp.state_diff.listed_order import reordered_listings, reordered_tests, shifted_inserts
from dbt_bcp.state_diff.moved_tables import lost_histories, lost_qualifiers
from dbt_bcp.state_diff.names_as_values import renamed_values
from dbt_bcp.state_diff.storage_changes import storage_impacts
from dbt_bcp.state_diff.unit_test_inputs import missing_givens, needed_tables


def with_unedited_breaks(difference: Difference) -> tuple[Difference, list[tuple[int, Impact]]]:
    """The difference with the changes that these show, and each impact with its change's index."""
    build = BuildCheck(difference)
    doubted = [*reordered_listings(difference), *renamed_values(difference)]
    found = [*_impacts(difference), *build.breaks()]
    found += shifted_inserts(doubted, difference.head.project)
    causes = (*(change for change, _ in found), *doubted)
    new = [change for change in dict.fromkeys(causes) if change not in difference.changes]
    changes = sorted((*difference.changes, *new), key=lambda change: change.part == "test")
    indexed = [(changes.index(change), impact) for change, impact in found]
    unanalysed = (*build.doubts(), *difference.unanalysed)
    return replace(difference, changes=tuple(changes), unanalysed=unanalysed), indexed


def _impacts(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    of_tables = lost_qualifiers, lost_histories, recased_contracts, storage_impacts
    of_tests = missing_givens, needed_tables, outdated_fixtures, reordered_tests
    for check in (*of_tables, keyless_parents, *of_tests):
        yield from check(difference)
