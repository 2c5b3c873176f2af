"""Whatever the graph, no box covers another and no edge runs through one."""

from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from dbt_bcp.api.graph import GraphEdge, GraphNode, GraphView
from dbt_bcp.service.drawing import draw, nearest
from dbt_bcp.service.layout import Port, Size, layout

SIZES = st.lists(st.builds(Size, st.integers(40, 300), st.integers(20, 400)), max_size=14)
PAIRS = st.lists(st.tuples(st.integers(0, 13), st.integers(0, 13), st.integers(0, 20)), max_size=30)


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


@given(SIZES, PAIRS)
def test_boxes_and_edges_keep_clear_of_each_other(sizes, pairs):
    edges = [(Port(a, y), Port(b, y)) for a, b, y in pairs if a < b < len(sizes)]
    placed = layout(dict(enumerate(sizes)), edges)
    boxes = {
        n: (x, y, x + sizes[n].width, y + sizes[n].height) for n, (x, y) in placed.corners.items()
    }
    assert not any(overlap(a, b) for a, b in combinations(boxes.values(), 2))
    for left, top, right, bottom in boxes.values():
        assert 0 <= left < right <= placed.size.width
        assert 0 <= top < bottom <= placed.size.height
    for (source, target), route in zip(edges, placed.routes, strict=True):
        assert route[0] == (boxes[source.box][2], boxes[source.box][1] + source.y)
        assert route[-1] == (boxes[target.box][0], boxes[target.box][1] + target.y)
        for (x0, y0), (x1, y1) in pairwise(route):
            assert x0 <= x1
            assert not any(overlap((x0, min(y0, y1), x1, max(y0, y1)), b) for b in boxes.values())


def test_two_chains_are_drawn_straight_and_do_not_cross():
    edges = [(Port(a, 10), Port(b, 10)) for a, b in ("ad", "bc", "ce", "df")]
    placed = layout(dict.fromkeys("abcdef", Size(50, 20)), edges)
    assert all(len({y for _, y in route}) == 1 for route in placed.routes)


def test_a_cycle_is_still_drawn():
    edges = [(Port(a, 10), Port(b, 10)) for a, b in ("ab", "ba", "bc")]
    corners = layout(dict.fromkeys("abc", Size(50, 20)), edges).corners
    assert len(set(corners.values())) == 3
    assert corners["b"][0] < corners["c"][0]


def chain(labels):
    nodes = tuple(GraphNode(label, "model", label, label) for label in labels)
    return GraphView(
        "model", nodes, tuple(GraphEdge(a, b, "depends on") for a, b in pairwise(labels))
    )


def test_of_too_many_nodes_the_nearest_are_kept():
    assert [node.id for node in nearest(chain("abcdefg"), ["e"], 3).nodes] == ["d", "e", "f"]


def test_a_long_name_breaks_between_words_and_keeps_its_end():
    cards = draw(chain(["int_shop__orders_joined_to_payments", "x" * 200 + "_v2"])).cards
    assert cards[0].title == ("int_shop__orders_", "joined_to_payments")
    assert cards[1].title[1].endswith("x_v2")
    assert cards[1].width < 320
    (card,) = draw(chain(["int_performance__max_capacity"])).cards
    assert card.title == ("int_performance__", "max_capacity")


def test_a_long_word_of_sql_starts_its_own_line():
    node = GraphNode("m#1", "filter", "filter", "m", f"where {'x' * 45} > 0")
    (card,) = draw(GraphView("axiom", (node,), ())).cards
    assert card.caption == ("where", "x" * 40, "xxxxx > 0")
