"""The names that `dbt_bcp` exports, and the `report` of each result."""

import inspect
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest

import dbt_bcp
from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.cli.command import bcp
from tests.projects import generic, make_project

RELEASED = """
    Analysis BcpError CheckResult Derivation Explanation FileChange GeneratedTest History Impact
    Opaque Outcome PropagationResult Ranking Review Run Scan Scenario Simulation Step Stop
    Verdict Violation check explain format_review format_simulation history impact load
    load_scenario metrics parse_scenario propagate simulate
"""
EXPORTED = {name: getattr(dbt_bcp, name) for name in dbt_bcp.__all__}
FORMATS = ("text", "json", "markdown")


def test_the_released_names_are_exported_and_private_ones_are_not():
    assert set(RELEASED.split()) <= set(EXPORTED) <= set(dir(dbt_bcp))
    assert not hasattr(dbt_bcp, "Term")
    assert {name: value.__name__ for name, value in EXPORTED.items() if value.__name__ != name} == {
        "Run": "CheckRun",
        "Verdict": "RuleResult",
        "Step": "DerivationStep",
        "Opaque": "OpaqueModel",
        "Scan": "TableScan",
    }


def test_importing_the_package_imports_no_submodule():
    code = "import sys, dbt_bcp; print([m for m in sys.modules if m.startswith('dbt_bcp.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def classes_in(hint):
    if isinstance(hint, type) and hint.__module__.startswith("dbt_bcp"):
        yield hint
    for argument in hint if isinstance(hint, list) else get_args(hint):
        yield from classes_in(argument)


def exposed_by(value):
    """The classes in a function's signature, or in a class's public fields and methods."""
    hints = get_type_hints(value)
    yield from classes_in([hint for name, hint in hints.items() if not name.startswith("_")])
    if isinstance(value, type):
        for name, member in inspect.getmembers(value):
            function = member.fget if isinstance(member, property) else member
            if inspect.isfunction(function) and not name.startswith("_"):
                yield from exposed_by(function)
        if issubclass(value, dbt_bcp.Event):
            yield from value.__subclasses__()


def test_every_class_that_a_public_name_exposes_is_exported(results):
    exposed = {cls for value in EXPORTED.values() for cls in exposed_by(value)}
    # A plain class sets its attributes in `__init__`, from the same fields of its `_findings`.
    findings = [type(result._findings) for result in results if getattr(result, "_findings", None)]
    findings.append(get_type_hints(dbt_bcp.CheckResult.__init__)["findings"])
    exposed.update(cls for each in findings for cls in exposed_by(each))
    assert {dbt_bcp.PathStep, dbt_bcp.DropColumn, dbt_bcp.RuleHistory} <= exposed
    assert exposed - set(EXPORTED.values()) == set()


@pytest.fixture
def results(tmp_path):
    base, head = (
        make_project({"m": f"select {column} from @t"}, {"t": None}, [generic("unique", "m", "a")])
        for column in ("a, b", "a")
    )
    analysis, reviewed = dbt_bcp.Analysis(base), review(Graph(base), Graph(head))
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    return [
        dbt_bcp.propagate(analysis),
        dbt_bcp.explain(analysis, "unique_m_a"),
        dbt_bcp.simulate(analysis, dbt_bcp.Scenario(events=(dbt_bcp.DropColumn("raw.t", "a"),))),
        reviewed,
        reviewed.simulation,
        dbt_bcp.metrics(analysis),
        dbt_bcp.skip(analysis),
        dbt_bcp.history(tmp_path),
        dbt_bcp.plan_removal(tmp_path),
    ]


def test_every_result_has_a_report_and_refuses_an_unknown_format(results):
    for result in results:
        assert type(result) in EXPORTED.values()
        assert result.report() == result.report("text") != result.report("json")
        with pytest.raises(dbt_bcp.BcpError, match="no format 'yaml'"):
            result.report("yaml")


@pytest.mark.parametrize("format", FORMATS)
def test_the_format_functions_give_the_same_reports(results, format):
    simulation, reviewed = results[2:4]
    assert dbt_bcp.format_simulation(simulation, format) == simulation.report(format)
    assert dbt_bcp.format_review(reviewed, format) == reviewed.report(format)


def test_a_report_is_what_the_command_prints(sample, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITLAB_CI"):  # in a pull request, the command adds links
        monkeypatch.delenv(name, raising=False)
    analysis, state = dbt_bcp.load(sample.root), str(sample.target)
    scenario = dbt_bcp.parse_scenario({"events": [{"drop": "shop.orders.status"}]})
    commands = {
        ("simulate", "--drop", "shop.orders.status"): dbt_bcp.simulate(analysis, scenario),
        ("impact", "--state", state): dbt_bcp.impact(analysis, state),
        ("metrics",): dbt_bcp.metrics(analysis),
    }
    for words, result in commands.items():
        for format in FORMATS:
            assert bcp(sample, *words, "--format", format).out == f"{result.report(format)}\n"
