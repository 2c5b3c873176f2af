import re

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.forges import body_limit, find_pull_request, marker
from tests.forge_server import TOKEN, ForgeServer

MARK = marker("shop")
only_github = pytest.mark.parametrize("server", ["github"], indirect=True)
only_gitlab = pytest.mark.parametrize("server", ["gitlab"], indirect=True)


def bodies(server):
    return [comment.body for comment in server.comments]


def test_first_post_then_no_change_then_update(server, post):
    first = post(server, "\ufeffone\r\ntwo ✓\r\n")
    assert (first.outcome, bodies(server)) == ("created", [f"{MARK}\n\none\ntwo ✓"])
    assert first.url.endswith(str(server.comments[0].id))
    assert post(server, "one\ntwo ✓").outcome == "unchanged"
    assert server.calls == ["GET", "POST", "GET"]
    assert post(server, "three").outcome == "updated"
    assert bodies(server) == [f"{MARK}\n\nthree"]


def test_update_on_a_later_page(server, post):
    for n in range(301):
        server.add(f"{MARK}\n\nold") if n == 150 else server.add("chat", "reviewer")
    assert post(server, "new").outcome == "updated"
    assert bodies(server) == ["chat"] * 150 + [f"{MARK}\n\nnew"] + ["chat"] * 150


def test_only_its_own_comment_is_touched(server, post):
    server.add(f"{MARK}\n\ncopied", "reviewer")
    server.add(f"{MARK}\n\nreport", "other-app[bot]")
    server.add(f"> {MARK}\n> quoted under the same account")
    server.add(f"{marker('other')}\n\nmentions {MARK}")
    if not server.github:
        server.add(f"{MARK} in a system note", system=True)
    before = bodies(server)
    assert [post(server).outcome, post(server, "new").outcome] == ["created", "updated"]
    assert bodies(server) == [*before, f"{MARK}\n\nnew"]


@pytest.mark.parametrize("login", ["data-team", "lineage[bot]", "github-actions[bot]"])
def test_each_kind_of_github_token_knows_its_author(login, post):
    with ForgeServer("github", login) as server:
        for author in ["lineage", "github-actions[bot]", "lineage[bot]", "data-team"]:
            server.add(f"{MARK}\n\nold", author)
        post(server, "new")
    assert [c.author for c in server.comments if c.body.endswith("new")] == [login]
    assert len(server.comments) == 4


@only_github
def test_without_graphql_only_the_workflow_token_has_a_known_author(server, post):
    server.fail("POST", 404, path="graphql", times=2)
    server.add(f"{MARK}\n\nold")
    assert post(server).outcome == "updated"
    with pytest.raises(BcpError, match="DBT_BCP_AUTHOR"):
        post(server, env={"DBT_BCP_TOKEN": TOKEN})
    stated = {"DBT_BCP_TOKEN": TOKEN, "DBT_BCP_AUTHOR": "GitHub-Actions[bot]"}
    assert post(server, env=stated).outcome == "unchanged"


def test_one_comment_per_project_wherever_it_is_checked_out(server, post, tmp_path):
    for clone in ["first", "second"]:
        (tmp_path / clone / ".git").mkdir(parents=True)
        for name, folder in [("shop", "eu"), ("shop", "us"), ("finance", "eu")]:
            post(server, clone, project=name, project_dir=tmp_path / clone / folder)
    assert [body.split()[-1] for body in bodies(server)] == ["second"] * 3


def test_any_name_gives_a_plain_marker_of_its_own():
    keys = [("--> @all", "."), ("a\nb", "."), ("\udc80", "."), ("a/b", "c"), ("a", "b/c")]
    markers = {marker(*key) for key in keys}
    assert len(markers) == len(keys)
    assert all(re.fullmatch(r"<!-- dbt-bcp:\w{16} -->", mark) for mark in markers)


def test_own_duplicates_are_removed(server, post):
    oldest = server.add(f"{MARK}\n\na")
    server.add(f"{MARK}\n\nb")
    post(server)
    assert server.comments == [oldest]


def test_a_report_of_exactly_the_limit_fits(server, post):
    pull = find_pull_request(server.env())
    post(server, lambda limit: "é" * limit)
    assert bodies(server) == [f"{MARK}\n\n{'é' * body_limit(pull)}"]
    assert len(bodies(server)[0]) == pull.size_limit == server.size_limit


@pytest.mark.parametrize("existing", [False, True])
def test_a_refused_length_asks_for_a_shorter_report(server, post, existing):
    if existing:
        server.add(f"{MARK}\n\nold")
    server.size_limit = 3000
    post(server, lambda limit: "x" * min(limit, 10_000))
    assert bodies(server) == [f"{MARK}\n\n{'x' * 2500}"]


@only_github
def test_a_fixed_text_is_cut_at_a_line_and_says_so(server, post):
    post(server, "a whole line\n" * 10_000)
    (body,) = bodies(server)
    assert "cut short" in body.splitlines()[2]
    assert body.endswith("\na whole line")
    assert server.calls == ["GET", "POST"]


def test_a_422_that_length_does_not_cure_is_reported(server, post):
    server.fail("POST", 422, message="Spam", times=50)
    with pytest.raises(BcpError, match="422: Spam"):
        post(server, lambda limit: "x" * limit)
    assert server.calls.count("POST") == 7


@only_github
@pytest.mark.parametrize("env", [{}, {"GITHUB_TOKEN": ""}])
def test_without_write_access_the_report_goes_to_the_summary(server, post, waits, tmp_path, env):
    server.read_only = True
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    posted = post(server, "✓", env={"GITHUB_STEP_SUMMARY": str(summary), **env})
    assert (posted.outcome, waits, server.comments) == ("summary", [], [])
    assert "pull-requests: write" in posted.reason
    assert summary.read_text(encoding="utf-8") == "earlier\n✓\n"


@only_github
def test_the_summary_keeps_within_its_own_limit(server, post, tmp_path):
    server.read_only = True
    summary = tmp_path / "summary.md"
    post(server, "🧱" * 300_000, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert 900_000 < summary.stat().st_size <= 2**20


def test_a_read_only_token_without_a_summary_names_the_permission(server, post):
    server.read_only = True
    with pytest.raises(BcpError, match=r"403.*(pull-requests: write|`api` scope)"):
        post(server)


@only_gitlab
def test_no_line_becomes_a_quick_action(server, post):
    post(server, "/merge\ntext\r/approve\n/* sql */")
    assert bodies(server) == [f"{MARK}\n\n /merge\ntext\n /approve\n/* sql */"]


@only_gitlab
def test_a_gitlab_project_can_be_named_by_path(server, post):
    assert post(server, env={"DBT_BCP_REPOSITORY": "analytics/warehouse"}).outcome == "created"


def test_the_token_is_not_posted(server, post):
    post(server, f"select '{TOKEN}'")
    assert bodies(server) == [f"{MARK}\n\nselect '***'"]
