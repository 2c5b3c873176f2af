"""The comment as a CommonMark parser reads it: names stay text, and it always fits."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dbt_bcp.evolution.events import DropColumn
from dbt_bcp.evolution.results import Impact, PathStep, SimulationFindings, Unanalysed
from dbt_bcp.reports import markdown
from dbt_bcp.reports.impact.comment import review_markdown
from dbt_bcp.reports.impact.words import of_simulation

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ODD = 'a|b \\| `c` ``` <img src=x> [d](e) **f** @team #1 :x: </details>\n# g &amp; "]; -->'
PIECES = [*"a1_*`|\\<>&[]()!#~$@:-+.= ", "**", "&amp;", "<b>", "```"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
def test_any_text_comes_out_of_a_table_or_a_list_as_it_went_in(value):
    cells = markdown.table(["a", "b"], [[markdown.text(value), markdown.code(value)]])
    html = PARSER.render(markdown.blocks(cells, markdown.bullets([markdown.text(value)])))
    pattern = r"<td>([^<]*)</td>\n<td><code>([^<]*)</code></td>.*<ul>\n<li>([^<]*)</li>\n</ul>"
    shown = [
        unescape(part).replace("\u2060", "") for part in re.search(pattern, html, re.S).groups()
    ]
    assert shown == [value.strip()] * 3


def simulation_markdown(simulation, *link, **limit):
    return review_markdown(of_simulation(simulation), *link, **limit)


def simulation(count, name="m", **more):
    def impact(number):
        own = f"{name}{number}"
        return Impact(
            event=0,
            unique_id=own,
            name=own,
            resource_type="model",
            effect="breaks" if number == count - 1 else "changes",
            reason=f"{name} is dropped",
            clause="where",
            file=f"models/{own}.sql",
            line=3,
            path=(PathStep("s", name), PathStep(own, own)),
            owners=(name,),
        )

    return SimulationFindings(
        events=(DropColumn("s", name),), impacts=tuple(map(impact, range(count))), **more
    )


def test_the_projects_text_makes_no_markup_and_mentions_nobody():
    def tags(name):
        more = {"patch": f"+{name}\n", "unanalysed": (Unanalysed(name, name, name),)}
        comment = simulation_markdown(simulation(9, name, **more), lambda file, _: f"/{file}")
        html = PARSER.render(comment)
        prose = re.sub(r"<code.*?</code>|<[^>]*>", "", html, flags=re.S)
        assert not re.search(r"@\w|#\d|:\w+:", prose)
        (graph,) = re.findall(r"```mermaid\n(.*?)```", comment, re.S)
        assert not re.search(r"[<`@]", graph)
        return re.findall(r"</?\w+", html), graph.count('"')

    assert tags(ODD) == tags("plain")


@pytest.mark.parametrize("limit", [10, 100, 300, 2_000, 20_000, 65_000])
def test_it_fits_any_limit_keeps_the_worst_and_says_what_it_left_out(limit):
    comment = simulation_markdown(
        simulation(1500, patch="+x\n" * 9000), lambda f, _: f"/{f}", limit
    )
    assert len(comment) <= limit
    assert "to fit" in comment
    assert ("1 model breaks" in comment) == (limit >= 100)
    assert limit < 2_000 or "`m1499`" in comment
    assert comment.count("<details>") == comment.count("</details>")


def test_detail_goes_before_any_finding():
    large = simulation(50, patch="+x\n" * 30_000)
    comment = simulation_markdown(large)
    assert "the graph, the details and the patch" in comment
    assert all(f"`{impact.name}`" in comment for impact in large.impacts)
