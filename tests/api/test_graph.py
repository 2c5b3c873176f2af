"""Views of the graph, and their four formats."""

import json
import re
import shutil
import subprocess

import networkx
import pytest

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.graph import format_graph, graph_view
from dbt_bcp.cli import main
from dbt_bcp.errors import BcpError
from tests.projects import generic, make_project

MODELS = {
    "s": "select id, x from @a",
    "m": "select id from @s where x > 0",
    "n": "with c as (select id from @m) select c.id from c left join @s s on c.id = s.id",
}
ODD = 'a"b <i>&amp; \\n `c` ]; --> é'


@pytest.fixture(scope="module")
def analysis():
    return Analysis(make_project(MODELS, {"a": None}, [generic("unique", "m", "id", name="t")]))


def edges(view):
    def short(name):
        return re.sub(r"^\w+\.shop\.(raw\.)?", "", name).replace("::", ".")

    return {(short(edge.source), short(edge.target)) for edge in view.edges}


def test_models_can_be_selected_and_bring_their_tests(analysis):
    assert edges(graph_view(analysis)) == {("a", "s"), ("s", "m"), ("m", "n"), ("s", "n")}
    assert edges(graph_view(analysis, select=["m+"], tests=True)) == {("m", "n"), ("m", "t")}


def test_the_neighbourhood_of_a_node_or_a_column(analysis):
    def around(level, name, **options):
        return edges(graph_view(analysis, level, around=name, **options))

    assert around("model", "m", direction="upstream", depth=1) == {("s", "m")}
    assert around("column", "s.X") == {("a.x", "s.x"), ("s.x", "m")}
    assert around("column", "model.shop.m::id", depth=1) == {
        *{("s.id", "m.id"), ("m.id", "n.id"), ("m.id", "n"), ("s.id", "n")}
    }
    assert around("model", "raw.a.x") == {("a", "s"), ("s", "m")}


def test_axioms_lead_from_the_inputs_to_the_node(analysis):
    view = graph_view(analysis, "axiom", select=["n"])
    (join,) = [node for node in view.nodes if node.kind == "left join"]
    assert [edge.port for edge in view.edges if edge.target == join.id] == [0, 1]
    graph = networkx.DiGraph((edge.source, edge.target) for edge in view.edges)
    assert networkx.ancestors(graph, "model.shop.n") | {"model.shop.n"} == {
        n.id for n in view.nodes
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"around": "s.idd"}, "Did you mean 'id'"),
        ({"around": "nowhere"}, "No enabled source"),
        ({"around": "s", "depth": -1}, "0 or more"),
        ({"level": "row"}, "no level"),
        ({"select": ["nothing"]}, "matches nothing"),
    ],
)
def test_bad_requests(analysis, options, message):
    with pytest.raises(BcpError, match=message):
        graph_view(analysis, **options)


@pytest.fixture(scope="module")
def odd_view():
    project = make_project({"m": "select * from @a"}, {"a": {ODD: "int"}})
    return graph_view(Analysis(project), "column")


def test_json_and_graphml_give_names_back(odd_view):
    assert ODD in [node["label"] for node in json.loads(format_graph(odd_view, "json"))["nodes"]]
    graph = networkx.parse_graphml(format_graph(odd_view, "graphml"))
    ((source, target, data),) = graph.edges(data=True)
    assert graph.nodes[source]["label"] == graph.nodes[target]["label"] == ODD
    assert (data["kind"], data["is_certain"]) == ("value", True)


def test_a_mermaid_label_holds_only_plain_characters_and_entities(odd_view):
    labels = re.findall(r'^ +n\d+\["([\w .#;-]*)"\]$', format_graph(odd_view, "mermaid"), re.M)
    assert [re.sub(r"#(\d+);", lambda m: chr(int(m[1])), text) for text in labels] == [ODD] * 2


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_names_as_they_are(odd_view):
    source = format_graph(odd_view, "dot")
    done = subprocess.run(["dot", "-Tjson"], input=source, capture_output=True, encoding="utf-8")
    drawn = [step for item in json.loads(done.stdout)["objects"] for step in item["_ldraw_"]]
    assert [step.get("text") for step in drawn].count(ODD) == 2


def test_the_command(built_sample, capsys):
    common = ["graph", "--project-dir", str(built_sample.root)]
    assert main([*common, "--select", "daily_revenue"]) == 0
    kinds = [node["kind"] for node in json.loads(capsys.readouterr().out)["nodes"]]
    assert kinds == ["model", "exposure"]
    assert main([*common, "--depth", "1"]) == 2
