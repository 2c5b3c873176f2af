"""Find the pull request from the variables that GitHub Actions and GitLab CI set."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dbt_bcp.errors import BcpError
from dbt_bcp.forges.pull_request import Forge, PullRequest, Token

CiSettings = dict[str, str | None]


def find_pull_request(
    env: Mapping[str, str] = os.environ,
    *,
    forge: str | None = None,
    repository: str | None = None,
    number: int | str | None = None,
    api_url: str | None = None,
    head_sha: str | None = None,
    token: str | None = None,
    author: str | None = None,
) -> PullRequest:
    """Each setting comes from its argument, else from `DBT_BCP_<NAME>`, else from the CI system.

    A missing token is no error here: links need none.
    """
    env = {name: value.strip() for name, value in env.items() if value.strip()}
    kind = _forge(forge or env.get("DBT_BCP_FORGE"), env)
    found = _github(env) if kind == "github" else _gitlab(env)
    arguments = {
        "repository": repository,
        "number": None if number is None else str(number),
        "api_url": api_url,
        "head_sha": head_sha,
        "token": token,
        "author": author,
    }
    stated = {
        name: value.strip()
        for name, argument in arguments.items()
        if (value := argument or env.get(f"DBT_BCP_{name.upper()}"))
    }
    settings: CiSettings = {**found, **stated}

    api = _api_url(settings["api_url"] or "")
    name = _repository(settings["repository"], kind)
    moved = "api_url" in stated or "repository" in stated
    return PullRequest(
        forge=kind,
        api_url=api,
        repository=name,
        number=_number(settings["number"]),
        token=_token(settings["token"] or ""),
        web_url=(None if moved else found["web_url"]) or _web_url(api, name),
        head_sha=settings["head_sha"],
        author=settings.get("author"),
        default_author=None if "token" in stated else found.get("default_author"),
        workspace=_path(found["workspace"]),
        step_summary=_path(env.get("GITHUB_STEP_SUMMARY")),
        ca_file=_path(found.get("ca_file")),
    )


def _forge(stated: str | None, env: Mapping[str, str]) -> Forge:
    if stated is None:
        if "GITLAB_CI" in env or "CI_MERGE_REQUEST_IID" in env:
            return "gitlab"
        if "GITHUB_ACTIONS" in env or "GITHUB_REPOSITORY" in env:
            return "github"
    elif stated.lower() == "github":
        return "github"
    elif stated.lower() == "gitlab":
        return "gitlab"
    cause = f"Unknown forge {stated!r}" if stated else "This is not GitHub Actions or GitLab CI"
    raise BcpError(f"{cause}. Set DBT_BCP_FORGE to github or gitlab.")


def _github(env: Mapping[str, str]) -> CiSettings:
    number, head_sha = _github_event(env)
    server, repository = env.get("GITHUB_SERVER_URL"), env.get("GITHUB_REPOSITORY")
    return {
        "api_url": env.get("GITHUB_API_URL", "https://api.github.com"),
        "repository": repository,
        "number": number,
        "head_sha": head_sha,
        "web_url": server and f"{server.rstrip('/')}/{repository}",
        "token": env.get("GITHUB_TOKEN") or env.get("GH_TOKEN"),
        "default_author": "github-actions[bot]" if "GITHUB_TOKEN" in env else None,
        "workspace": env.get("GITHUB_WORKSPACE"),
    }


def _github_event(env: Mapping[str, str]) -> tuple[str | None, str | None]:
    """The pull request's number and head. GITHUB_SHA is mostly a merge commit, or the base."""
    match _read_event(env.get("GITHUB_EVENT_PATH")):
        case {"pull_request": {"number": number, "head": {"sha": str(sha)}}}:
            return str(number), sha
        case {"workflow_run": {"pull_requests": [{"number": number}], "head_sha": str(sha)}}:
            return str(number), sha
        case {"workflow_run": {"head_sha": str(sha)}}:
            return None, sha
        case {"issue": {"number": number, "pull_request": _}}:
            return str(number), None
        case {"pull_request": {"number": number}}:
            return str(number), env.get("GITHUB_SHA")
    ref = re.fullmatch(r"refs/pull/(\d+)/\w+", env.get("GITHUB_REF", ""))
    return ref[1] if ref else None, env.get("GITHUB_SHA")


def _read_event(path: str | None) -> Any:
    try:
        return json.loads(Path(path).read_bytes()) if path else None
    except (OSError, ValueError):
        return None  # A container may lack the file; GITHUB_REF still names the pull request.


def _gitlab(env: Mapping[str, str]) -> CiSettings:
    # A fork's pipeline runs in the fork, while the merge request belongs to the parent.
    return {
        "api_url": env.get("CI_API_V4_URL", "https://gitlab.com/api/v4"),
        "repository": env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID"),
        "number": env.get("CI_MERGE_REQUEST_IID"),
        "head_sha": env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA"),
        "web_url": env.get("CI_MERGE_REQUEST_PROJECT_URL") or env.get("CI_PROJECT_URL"),
        "token": env.get("GITLAB_TOKEN"),
        "workspace": env.get("CI_PROJECT_DIR"),
        "ca_file": env.get("CI_SERVER_TLS_CA_FILE"),
    }


def _api_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[^!-~]|[@?#]", url):
        # Not echoed: it may hold a password.
        raise BcpError(
            "The API address must be an http or https URL without credentials or a query. "
            "Set DBT_BCP_API_URL to one like https://git.example.com/api/v4."
        )
    return url.rstrip("/")


def _web_url(api_url: str, repository: str) -> str | None:
    if repository.isdigit():
        return None
    server, hosted_on_a_path = re.subn(r"/api/v\d$", "", api_url)
    return f"{server if hosted_on_a_path else server.replace('://api.', '://')}/{repository}"


def _repository(name: str | None, forge: Forge) -> str:
    shape = r"[\w.-]+/[\w.-]+" if forge == "github" else r"\d+|[\w.-]+(/[\w.-]+)+"
    if not name or not re.fullmatch(shape, name, re.ASCII):
        raise BcpError(
            "The repository is missing or malformed. Set DBT_BCP_REPOSITORY to its path, "
            "like analytics/warehouse."
        )
    return name


def _number(text: str | None) -> int:
    if text is None:
        raise BcpError(
            "This run belongs to no pull request. Run it on `pull_request` (GitHub) or in a merge "
            "request pipeline (GitLab), or set DBT_BCP_NUMBER."
        )
    if not re.fullmatch(r"[1-9][0-9]{0,17}", text):
        raise BcpError("The pull request's number must be a positive integer: see DBT_BCP_NUMBER.")
    return int(text)


def _token(value: str) -> Token:
    if re.search(r"[^!-~]", value):  # http.client would quote it in its own error.
        raise BcpError("The token holds a space, line break or non-ASCII character. Set it again.")
    return Token(value)


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None
