"""Keep one comment of our own per dbt project."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from dbt_bcp.errors import BcpError
from dbt_bcp.forges.hosts import Comment, Host, connect
from dbt_bcp.forges.pull_request import PullRequest
from dbt_bcp.forges.transport import Refused, RetryPolicy, Uncertain

Render = Callable[[int], str]
PostOutcome = Literal["created", "updated", "unchanged", "summary"]

_GAP = "\n\n"
_CUT = "*This report is cut short to fit the size limit.*\n\n"
_MAX_HALVINGS = 6
_SHORTEST_LIMIT = 100
_SUMMARY_LIMIT = 250_000  # characters of up to four bytes, within 1 MiB


class Posted(msgspec.Struct, frozen=True):
    """What `post_comment` did, and where the comment is."""

    outcome: PostOutcome
    url: str | None = None
    reason: str | None = None  # why the report went to the step summary


def marker(project: str, folder: str = ".") -> str:
    """The hidden first line of a project's comment. A digest, so that any name is safe in it."""
    digest = hashlib.sha256(json.dumps([project, folder]).encode()).hexdigest()
    return f"<!-- dbt-bcp:{digest[:16]} -->"


def body_limit(pull: PullRequest) -> int:
    """The characters left for the report, after the marker."""
    return pull.size_limit - len(marker("") + _GAP)


def post_comment(
    pull: PullRequest,
    render: Render,
    *,
    project: str,
    project_dir: Path = Path(),
    retries: RetryPolicy | None = None,
) -> Posted:
    """Create or update the project's comment; with a read-only token, write the step summary.

    `render(limit)` gives Markdown of at most `limit` characters, and is asked again for less if
    the host finds that too long. What it gives beyond the limit is cut, and the comment says so.
    """
    host = connect(pull, retries or RetryPolicy())
    if not pull.token:
        reason = f"There is no token. Set {host.token_variable} to one with {host.permission}."
        return _summarise(host, render, reason)
    try:
        return _post(host, render, marker(project, pull.folder(project_dir) or "."))
    except Refused as refusal:
        if refusal.status == 403:
            return _summarise(host, render, f"{refusal} The token needs {host.permission}.")
        remedy = {
            401: f"The token is wrong or has expired: it needs {host.permission}.",
            404: "Check the repository and the number, and that the token can see them.",
        }.get(refusal.status, "The comment was not posted.")
        raise BcpError(f"{refusal} {remedy}") from None


def _post(host: Host, render: Render, mark: str) -> Posted:
    me = host.pull.author or host.whoami()

    def own() -> list[Comment]:
        # A quoted marker is never at the very start, and a copied one has another author.
        return [c for c in host.comments() if c.is_by(me) and (c.body or "").startswith(mark)]

    limit, halvings = body_limit(host.pull), 0
    while True:
        report = _fit(host, render, limit)
        try:
            return _upsert(host, own, f"{mark}{_GAP}{report}".rstrip())
        except Refused as refusal:
            limit, halvings = max(len(report) // 2, _SHORTEST_LIMIT), halvings + 1
            if not _too_long(refusal) or limit >= len(report) or halvings > _MAX_HALVINGS:
                raise


def _too_long(refusal: Refused) -> bool:
    """GitHub says so with 422, GitLab with 400, and a proxy with 413."""
    return refusal.status in (413, 422) or (refusal.status == 400 and "too long" in str(refusal))


def _upsert(host: Host, own: Callable[[], list[Comment]], body: str) -> Posted:
    """Every write follows a fresh list, so a post whose reply was lost is found, not repeated."""
    attempts = host.http.retries.attempts
    failures: list[BcpError] = []
    posted = False
    while True:
        found = own()
        first, extra = next(iter(found), None), found[1:]
        if first and _clean(first.body or "") == body:
            _delete(host, extra)
            return Posted("created" if posted else "unchanged", host.page_url(first))
        if len(failures) >= attempts:
            raise failures[-1]
        if first:
            try:
                host.update(first, body)
            except Refused as refusal:
                if refusal.status != 404:
                    raise
                failures.append(refusal)  # It was deleted after we listed it.
                continue
            _delete(host, extra)
            return Posted("created" if posted else "updated", host.page_url(first))
        try:
            created = host.create(body)
        except Uncertain as failure:
            posted = True
            failures.append(failure)
            host.http.pause(2 ** len(failures), str(failure))
            continue
        if posted:  # A slow host may have stored the earlier post after all.
            with suppress(BcpError):
                created, *extra = own() or [created]
                _delete(host, extra)
        return Posted("created", host.page_url(created))


def _delete(host: Host, duplicates: list[Comment]) -> None:
    """Two runs at once can both post. The report is up by now, so a failure here can wait."""
    for comment in duplicates:
        with suppress(BcpError):
            host.delete(comment)


def _fit(host: Host, render: Render, limit: int) -> str:
    text = host.defuse(host.pull.token.mask(_clean(render(limit))))
    if len(text) <= limit:
        return text
    # The notice goes first, since the cut may fall inside a code block or a fold.
    kept = text[: limit - len(_CUT)]
    return _CUT + (kept.rpartition("\n")[0].rstrip() or kept)


def _clean(text: str) -> str:
    """The text as a host stores it, so that the two can be compared."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text).rstrip()


def _summarise(host: Host, render: Render, reason: str) -> Posted:
    path = host.pull.step_summary
    if path is None:
        raise BcpError(reason) from None
    report = _fit(host, render, _SUMMARY_LIMIT)
    try:
        with path.open("a", encoding="utf-8", newline="\n") as summary:
            summary.write(f"\n{report}\n")
    except OSError as error:
        raise BcpError(f"{reason} Writing {path} failed too: {error.strerror}.") from None
    return Posted("summary", reason=reason)
