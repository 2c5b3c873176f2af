import json

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.forges import find_pull_request

SECRET = "synthetic-secret"
GITHUB = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_API_URL": "https://git.example.com/api/v3",
    "GITHUB_SERVER_URL": "https://git.example.com",
    "GITHUB_REPOSITORY": "data/shop",
    "GITHUB_REF": "refs/pull/3/merge",
    "GITHUB_SHA": "merge",
    "GITHUB_TOKEN": f"{SECRET}\n",
}
GITLAB = {
    "GITLAB_CI": "true",
    "CI_API_V4_URL": "https://example.com/gitlab/api/v4",
    "CI_PROJECT_ID": "9",
    "CI_MERGE_REQUEST_PROJECT_ID": "42",
    "CI_MERGE_REQUEST_PROJECT_URL": "https://example.com/gitlab/data/shop",
    "CI_MERGE_REQUEST_IID": "3",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
    "CI_COMMIT_SHA": "head",
}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"pull_request": {"number": 5, "head": {"sha": "head"}}}, (5, "head")),
        ({"workflow_run": {"pull_requests": [{"number": 5}], "head_sha": "head"}}, (5, "head")),
        ({"issue": {"number": 5, "pull_request": {}}}, (5, None)),
        ([], (3, "merge")),
    ],
)
def test_github_events(tmp_path, event, expected):
    path = tmp_path / "event.json"
    path.write_text(json.dumps(event), encoding="utf-8-sig")
    pull = find_pull_request({**GITHUB, "GITHUB_EVENT_PATH": str(path)})
    assert (pull.number, pull.head_sha) == expected
    assert (pull.api_url, pull.token.value) == (GITHUB["GITHUB_API_URL"], SECRET)
    assert SECRET not in repr(pull)


def test_gitlab_uses_the_parent_project_and_the_source_commit():
    pull = find_pull_request({**GITLAB, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "source"})
    assert (pull.forge, pull.repository, pull.number, pull.head_sha) == (
        "gitlab",
        "42",
        3,
        "source",
    )


def test_a_token_for_one_forge_is_not_used_on_the_other():
    assert not find_pull_request({**GITLAB, "GITHUB_TOKEN": SECRET, "CI_JOB_TOKEN": SECRET}).token


def test_arguments_win_over_variables_which_win_over_ci():
    env = {**GITHUB, "DBT_BCP_NUMBER": "8", "DBT_BCP_REPOSITORY": "data/other"}
    pull = find_pull_request(env, number=9)
    assert (pull.number, pull.web_url) == (9, "https://git.example.com/data/other")


@pytest.mark.parametrize(
    ("forge", "api_url", "web_url"),
    [
        ("GitHub", "https://api.example.com/", "https://example.com/a/b"),
        ("gitlab", "https://api.example.com/git/api/v4", "https://api.example.com/git/a/b"),
    ],
)
def test_outside_ci(forge, api_url, web_url):
    pull = find_pull_request({}, forge=forge, api_url=api_url, repository="a/b", number=1)
    assert pull.web_url == web_url


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({}, "DBT_BCP_FORGE"),
        ({"DBT_BCP_FORGE": "svn"}, "DBT_BCP_FORGE"),
        ({**GITHUB, "GITHUB_REF": "refs/heads/main"}, "no pull request"),
        ({**GITLAB, "CI_MERGE_REQUEST_IID": ""}, "merge request pipeline"),
        ({**GITHUB, "DBT_BCP_NUMBER": "-1"}, "positive integer"),
        ({**GITHUB, "DBT_BCP_REPOSITORY": "shop"}, "DBT_BCP_REPOSITORY"),
        ({**GITHUB, "DBT_BCP_API_URL": "git.example.com"}, "DBT_BCP_API_URL"),
        ({**GITHUB, "DBT_BCP_API_URL": "https://example.com:port"}, "DBT_BCP_API_URL"),
        ({**GITHUB, "DBT_BCP_API_URL": f"https://ci:{SECRET}@example.com"}, "DBT_BCP_API_URL"),
        ({**GITHUB, "GITHUB_TOKEN": f"{SECRET}\nmore"}, "line break"),
    ],
)
def test_bad_settings_name_the_remedy(env, remedy):
    with pytest.raises(BcpError, match=remedy) as caught:
        find_pull_request(env)
    assert SECRET not in str(caught.value)


def test_links_start_at_the_repository_root(tmp_path):
    (tmp_path / "clone" / ".git").mkdir(parents=True)
    project = tmp_path / "clone" / "dbt"
    pull = find_pull_request({**GITHUB, "GITHUB_WORKSPACE": str(tmp_path)}, head_sha="head")
    blob = "https://git.example.com/data/shop/blob/head"
    assert pull.link(project, "models\\a (1)|#.sql", 4) == (
        f"{blob}/dbt/models/a%20%281%29%7C%23.sql#L4"
    )
    assert pull.link(project, "../shared/a.sql") == f"{blob}/shared/a.sql"
    assert pull.link(project, "seeds/a.csv", 1) == f"{blob}/dbt/seeds/a.csv?plain=1#L1"
    assert pull.link(project, "../../a.sql") is None


def test_links_without_git_use_the_workspace(tmp_path):
    pull = find_pull_request({**GITLAB, "CI_PROJECT_DIR": str(tmp_path)})
    assert pull.link(tmp_path, "models/a.sql", 2) == (
        "https://example.com/gitlab/data/shop/-/blob/head/models/a.sql#L2"
    )
