import gc
import sys

import pytest

from dbt_bcp import cli
from dbt_bcp.memory import Sweeper


@pytest.mark.parametrize(("command", "is_on"), [("propagate", True), ("serve", False)])
def test_only_a_command_that_ends_sets_objects_aside(command, is_on, monkeypatch):
    monkeypatch.setattr(Sweeper, "is_on", None)
    monkeypatch.setattr(sys, "argv", ["dbt-bcp", command])
    monkeypatch.setattr(cli, "_run", lambda _: 0)
    cli.main()
    assert Sweeper.is_on is is_on


def test_a_program_that_imports_the_package_keeps_its_collector(monkeypatch):
    monkeypatch.setattr(gc, "get_count", lambda: (10**7, 0, 0))
    frozen = gc.get_freeze_count()
    Sweeper().after_a_job()
    assert gc.get_freeze_count() <= frozen
