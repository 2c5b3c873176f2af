"""What differs between GitHub's comments and GitLab's notes."""

import re
from abc import ABC, abstractmethod
from urllib.parse import quote

import msgspec

from dbt_bcp.errors import BcpError
from dbt_bcp.forges.pull_request import PullRequest
from dbt_bcp.forges.transport import Refused, RetryPolicy, Transport


class ForgeUser(msgspec.Struct, frozen=True):
    """A comment's author: GitHub gives a `login`, and GitLab a `username`."""

    login: str = ""  # GitHub
    username: str = ""  # GitLab


class Comment(msgspec.Struct, frozen=True):
    """A comment as GitHub lists it, or a note as GitLab does."""

    id: int
    body: str | None = None
    user: ForgeUser | None = None  # GitHub; None once the account is deleted
    author: ForgeUser | None = None  # GitLab
    system: bool = False
    html_url: str | None = None

    def is_by(self, name: str) -> bool:
        account = self.user or self.author
        if account is None or self.system:
            return False
        return (account.login or account.username).casefold() == name.casefold() != ""


class Host(ABC):
    """The API for the comments of one pull request."""

    update_method: str
    permission: str  # what a token needs in order to post
    token_variable: str

    def __init__(self, pull: PullRequest, retries: RetryPolicy) -> None:
        self.pull = pull
        self.http = Transport(pull, self.headers(), retries)

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def list_url(self) -> str: ...

    @abstractmethod
    def comment_url(self, comment: Comment) -> str: ...

    @abstractmethod
    def page_url(self, comment: Comment) -> str | None: ...

    def whoami(self) -> str:
        account = self.http.read(self.http.send("GET", f"{self.pull.api_url}/user"), ForgeUser)
        return account.login or account.username

    def defuse(self, text: str) -> str:
        """The text, with nothing left that the host would take for a command."""
        return text

    def comments(self) -> list[Comment]:
        """Oldest first. One may be listed twice if another arrives while we turn the page."""
        listed = self.http.pages(f"{self.list_url()}?per_page=100", list[Comment])
        return sorted({comment.id: comment for comment in listed}.values(), key=lambda c: c.id)

    def create(self, body: str) -> Comment:
        reply = self.http.send("POST", self.list_url(), {"body": body}, repeat=False)
        return self.http.read(reply, Comment)

    def update(self, comment: Comment, body: str) -> None:
        self.http.send(self.update_method, self.comment_url(comment), {"body": body})

    def delete(self, comment: Comment) -> None:
        self.http.send("DELETE", self.comment_url(comment))


class GitHub(Host):
    """GitHub's issue comments, which pull requests use too."""

    update_method = "PATCH"
    permission = "`pull-requests: write`, which runs from forks and Dependabot do not get"
    token_variable = "GITHUB_TOKEN"

    def headers(self) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self.pull.token.value}",
            "Accept": "application/vnd.github+json",
        }

    def list_url(self) -> str:
        return f"{self._issues()}/{self.pull.number}/comments"

    def comment_url(self, comment: Comment) -> str:
        return f"{self._issues()}/comments/{comment.id}"

    def page_url(self, comment: Comment) -> str | None:
        return comment.html_url

    def whoami(self) -> str:
        """`/user` refuses GITHUB_TOKEN and other apps' tokens, but GraphQL names their bot."""
        try:
            return super().whoami()
        except Refused as refusal:
            if refusal.status not in (403, 404):
                raise
        if name := self._bot() or self.pull.default_author:
            return name
        raise BcpError(
            f"{self.pull.api_url} does not say whose token this is, so no comment can be told to "
            "be its own. Set DBT_BCP_AUTHOR to the account's login, like my-app[bot]."
        )

    def _bot(self) -> str | None:
        url = f"{self.pull.api_url.removesuffix('/v3')}/graphql"
        try:
            reply = self.http.send("POST", url, {"query": "{ viewer { login } }"})
        except Refused:
            return None
        match self.http.read(reply, object):
            case {"data": {"viewer": {"login": str(login)}}}:
                return f"{login.removesuffix('[bot]')}[bot]"
        return None

    def _issues(self) -> str:
        return f"{self.pull.api_url}/repos/{self.pull.repository}/issues"


class GitLab(Host):
    """GitLab's merge request notes."""

    update_method = "PUT"
    permission = "the `api` scope and the Reporter role; CI_JOB_TOKEN cannot post"
    token_variable = "GITLAB_TOKEN"

    def headers(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.pull.token.value}

    def list_url(self) -> str:
        project = quote(self.pull.repository, safe="")
        return f"{self.pull.api_url}/projects/{project}/merge_requests/{self.pull.number}/notes"

    def comment_url(self, comment: Comment) -> str:
        return f"{self.list_url()}/{comment.id}"

    def page_url(self, comment: Comment) -> str | None:
        web_url = self.pull.web_url
        return web_url and f"{web_url}/-/merge_requests/{self.pull.number}#note_{comment.id}"

    def defuse(self, text: str) -> str:
        """A line that starts with `/merge` is a quick action; after a space it is text."""
        return re.sub(r"(?m)^(?=/\w)", " ", text)


def connect(pull: PullRequest, retries: RetryPolicy) -> Host:
    return GitHub(pull, retries) if pull.forge == "github" else GitLab(pull, retries)
