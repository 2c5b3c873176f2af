"""JSON over HTTP with one origin: time-outs, rate limits, bounded retries and paging."""

import json
import math
import re
import ssl
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec

from dbt_bcp.errors import BcpError
from dbt_bcp.forges.pull_request import PullRequest

T = TypeVar("T")

_MAX_REDIRECTS = 5
_MAX_PAGES = 200


class RetryPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """How long to keep trying. Times are in seconds."""

    timeout: float = 30  # of silence on a connection
    attempts: int = 4  # for each request
    total_wait: float = 300  # for all pauses together
    sleep: Callable[[float], None] = time.sleep
    clock: Callable[[], float] = time.time


class Refused(BcpError):
    """The host said no, and changed nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Uncertain(BcpError):
    """A 5xx or a broken connection: the request may have taken effect."""


class Reply(msgspec.Struct, frozen=True):
    """An HTTP response, read whole."""

    status: int
    headers: dict[str, str]  # names in lower case
    content: bytes


class Transport:
    """Talks to the pull request's API, and to no other origin."""

    def __init__(self, pull: PullRequest, headers: Mapping[str, str], retries: RetryPolicy) -> None:
        self.retries = retries
        self._pull = pull
        self._headers = {"User-Agent": "dbt-bcp", "Content-Type": "application/json", **headers}
        self._waited = 0.0
        # Without urllib's redirect handler, which would take the token anywhere.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(
            urllib.request.HTTPSHandler(context=_tls(pull))
            if urlsplit(pull.api_url).scheme == "https"
            else urllib.request.HTTPHandler()
        )

    def send(self, method: str, url: str, payload: object = None, *, repeat: bool = True) -> Reply:
        """Get a 2xx reply, or raise. Unless `repeat`, only a rate-limited request is sent again."""
        attempt = 0
        while True:
            attempt += 1
            last = attempt >= self.retries.attempts
            try:
                reply = self._follow(method, url, payload)
            except Uncertain as failure:
                if last or not repeat:
                    raise
                self.pause(2**attempt, str(failure))
                continue
            if reply.status < 300:
                return reply
            problem = self._describe(method, url, reply)
            delay = _rate_limit_delay(reply, attempt, self.retries.clock())
            if delay is None:
                raise Refused(problem, reply.status)
            if last:
                raise BcpError(f"{problem} The rate limit persists: run the job again later.")
            self.pause(delay, problem)

    def read(self, reply: Reply, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise BcpError(
                f"{self._pull.api_url} does not answer like the {self._pull.forge} API. "
                "Check the address, or set DBT_BCP_API_URL."
            ) from None

    def pages(self, url: str, shape: type[list[T]]) -> Iterator[T]:
        for _ in range(_MAX_PAGES):
            reply = self.send("GET", url)
            yield from self.read(reply, shape)
            link = re.search(r'<([^>]*)>[^<]*\brel="?next\b', reply.headers.get("link", ""))
            if not link:
                return
            # Only the query is taken: behind a proxy the link names another host.
            url = f"{url.partition('?')[0]}?{link[1].partition('?')[2]}"
        raise BcpError(f"{self._pull.api_url} lists comments without end. Check any proxy to it.")

    def pause(self, seconds: float, problem: str) -> None:
        """Wait, unless that would overrun the total."""
        if self._waited + seconds > self.retries.total_wait:
            raise BcpError(
                f"{problem} Waiting another {seconds:.0f} s would pass the limit of "
                f"{self.retries.total_wait:.0f} s: run the job again later."
            )
        self._waited += seconds
        self.retries.sleep(seconds)

    def _follow(self, method: str, url: str, payload: object) -> Reply:
        for _ in range(_MAX_REDIRECTS):
            reply = self._exchange(method, url, payload)
            if reply.status >= 500 or reply.status == 408:
                delay = _retry_after(reply, self.retries.clock())
                problem = self._describe(method, url, reply)
                if delay:
                    self.pause(delay, problem)
                raise Uncertain(f"{problem} Run the job again later.")
            if not 300 <= reply.status < 400:
                return reply
            target = _same_origin(url, reply.headers.get("location"))
            # A 302 or 303 may follow a write that succeeded.
            if target is None or (method != "GET" and reply.status in (302, 303)):
                break
            url = target
        raise BcpError(
            f"{self._pull.api_url} answered with a redirect that is not safe to follow. "
            "Set DBT_BCP_API_URL to the API's final address."
        )

    def _exchange(self, method: str, url: str, payload: object) -> Reply:
        data = None if payload is None else msgspec.json.encode(payload)
        request = urllib.request.Request(url, data, self._headers, method=method)
        try:
            with self._opener.open(request, timeout=self.retries.timeout) as response:
                headers = {name.lower(): value for name, value in response.headers.items()}
                return Reply(response.status, headers, response.read())
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            problem = f"{self._line(f'{method} {url} failed: {cause}')}."
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise BcpError(f"{problem} Set SSL_CERT_FILE to your certificate authority's file.")
        raise Uncertain(f"{problem} Check the address, or run the job again later.")

    def _describe(self, method: str, url: str, reply: Reply) -> str:
        try:
            said = json.loads(reply.content)
            detail = [str(said[key]) for key in ("message", "error", "errors") if key in said]
        except (ValueError, TypeError):
            detail = []
        return f"{self._line(': '.join([f'{method} {url} answered {reply.status}', *detail]))}."

    def _line(self, text: str) -> str:
        """The host's words as one short line, so that they cannot pass for a CI log command."""
        return " ".join(self._pull.token.mask(text).split())[:500].rstrip(".")


def _tls(pull: PullRequest) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if pull.ca_file and pull.ca_file.is_file():
        try:
            context.load_verify_locations(pull.ca_file)
        except OSError:
            raise BcpError(
                f"{pull.ca_file} holds no readable certificate. Fix CI_SERVER_TLS_CA_FILE."
            ) from None
    return context


def _same_origin(url: str, location: str | None) -> str | None:
    try:
        target = urljoin(url, location)
        return target if location and urlsplit(target)[:2] == urlsplit(url)[:2] else None
    except ValueError:
        return None


def _rate_limit_delay(reply: Reply, attempt: int, now: float) -> float | None:
    """How long the host wants us to wait; None if the refusal is no rate limit."""
    if reply.status not in (403, 429):
        return None
    if (delay := _retry_after(reply, now)) is not None:
        return delay
    spent = False
    for prefix in ("x-ratelimit", "ratelimit"):  # GitHub, GitLab
        if reply.headers.get(f"{prefix}-remaining") == "0":
            spent = True
            if (reset := _seconds(reply.headers.get(f"{prefix}-reset", ""))) is not None:
                return max(reset - now, 0) + 1
    if spent or reply.status == 429 or b"rate limit" in reply.content.lower():
        return 60.0 * 2.0 ** (attempt - 1)
    return None


def _retry_after(reply: Reply, now: float) -> float | None:
    value = reply.headers.get("retry-after", "")
    if (seconds := _seconds(value)) is not None:
        return max(seconds, 1)
    try:
        return max(parsedate_to_datetime(value).timestamp() - now, 1)
    except ValueError:
        return None


def _seconds(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
