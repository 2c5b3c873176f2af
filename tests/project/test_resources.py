from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Exposure, Macro, macro_closure


def test_every_resource_has_a_label():
    model = Node(unique_id="m", resource_type="model", name="orders", package="p", version="2")
    project = Project(
        nodes={"m": model},
        tests={"t": DataTest(unique_id="t", name="unique_id", package="p")},
        exposures={"e": Exposure(unique_id="e", name="board", package="p")},
    )
    assert list(map(project.label, "mtex")) == ["orders.v2", "unique_id", "board", "x"]


def test_a_macro_closure_survives_a_cycle_and_can_stop_at_other_packages():
    calls = {"a": ("own", ("b", "gone")), "b": ("utils", ("c",)), "c": ("own", ("a",))}
    macros = {
        name: Macro(unique_id=name, name=name, package=package, macros=called)
        for name, (package, called) in calls.items()
    }
    assert [macro.name for macro in macro_closure(macros, ["a"])] == ["a", "b", "c"]
    assert [macro.name for macro in macro_closure(macros, ["a"], ["own"])] == ["a"]
