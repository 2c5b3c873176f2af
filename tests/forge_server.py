"""A loopback server that answers like GitHub's or GitLab's comment API, with scripted faults.

with ForgeServer("github") as server:
    server.fail("POST", status=502, stored=True)
    run(env=server.env())
    assert len(server.comments) == 1
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "synthetic-token-0123456789"
HEAD = "a" * 40
REPOSITORY = "analytics/warehouse"
NUMBER = 7
NOT_AN_APP = {"message": "Resource not accessible by integration"}
NOT_FOUND = (404, {"message": "Not Found"}, {})


@dataclass
class Comment:
    id: int
    author: str
    body: str
    system: bool = False


@dataclass
class Fault:
    """What happens to the next request with this method whose path matches."""

    method: str
    status: int | None = None  # None drops the connection
    message: str = "Scripted fault"
    headers: dict = field(default_factory=dict)
    stored: bool = False  # the request takes effect first
    hang: bool = False  # no reply until the server stops
    raw: bytes | None = None  # the reply's body, in place of JSON
    path: str = "/comments|/notes"


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    payload: dict | None


class ForgeServer:
    """`login` owns the token; on GitHub, one that ends in `[bot]` is an app's."""

    def __init__(self, forge, login=None, tls=None):
        self.forge = forge
        self.github = forge == "github"
        self.login = login or ("github-actions[bot]" if self.github else "project_42_bot")
        self.size_limit = 65_536 if self.github else 1_000_000
        self.read_only = False
        self.comments, self.requests, self.faults = [], [], []
        self._ids = count(1000)
        self._stopped = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.forge = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.api_url = self.url + ("/api/v3" if self.github else "/api/v4")
        self.link_origin = self.url

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()

    def env(self):
        """The variables of a CI job on this server's pull request."""
        if self.github:
            return {
                "GITHUB_ACTIONS": "true",
                "GITHUB_API_URL": self.api_url,
                "GITHUB_SERVER_URL": self.url,
                "GITHUB_REPOSITORY": REPOSITORY,
                "GITHUB_REF": f"refs/pull/{NUMBER}/merge",
                "GITHUB_SHA": HEAD,
                "GITHUB_TOKEN": TOKEN,
            }
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.api_url,
            "CI_MERGE_REQUEST_PROJECT_ID": "42",
            "CI_MERGE_REQUEST_PROJECT_URL": f"{self.url}/{REPOSITORY}",
            "CI_MERGE_REQUEST_IID": str(NUMBER),
            "CI_COMMIT_SHA": HEAD,
            "GITLAB_TOKEN": TOKEN,
        }

    def add(self, body, author=None, system=False):
        self.comments.append(Comment(next(self._ids), author or self.login, body, system))
        return self.comments[-1]

    def fail(self, method, status=None, *, times=1, **details):
        self.faults += [Fault(method, status, **details) for _ in range(times)]

    @property
    def calls(self):
        """The methods of the requests about comments, in order."""
        return [r.method for r in self.requests if re.search(Fault.path, r.path)]

    def respond(self, request):
        """(status, body, headers), or None to drop the connection."""
        self.requests.append(request)
        for fault in self.faults:
            if fault.method == request.method and re.search(fault.path, request.path):
                self.faults.remove(fault)
                if fault.stored:
                    self._route(request)
                if fault.hang:
                    self._stopped.wait()
                body = fault.raw or {"message": fault.message}
                return fault.status and (fault.status, body, fault.headers)
        return self._route(request)

    def _route(self, request):
        sent = request.headers.get("authorization" if self.github else "private-token")
        if sent != (f"Bearer {TOKEN}" if self.github else TOKEN):
            return 401, {"message": "Bad credentials" if self.github else "401 Unauthorized"}, {}
        url = urlsplit(request.path)
        if self.github:
            issues = f"/api/v3/repos/{REPOSITORY}/issues"
            many, one = f"{issues}/{NUMBER}/comments", rf"{issues}/comments/(\d+)"
        else:
            many = f"/api/v4/projects/(?:42|analytics%2Fwarehouse)/merge_requests/{NUMBER}/notes"
            one = rf"{many}/(\d+)"

        if (request.method, self.url + url.path) == ("GET", f"{self.api_url}/user"):
            if self.login.endswith("[bot]"):
                return 403, NOT_AN_APP, {}
            return 200, self._account(self.login), {}
        if self.github and (request.method, url.path) == ("POST", "/api/graphql"):
            return 200, {"data": {"viewer": {"login": self.login}}}, {}
        if re.fullmatch(many, url.path):
            if request.method == "GET":
                return self._list(url)
            if request.method == "POST":
                return self._write(request, None)
        found = re.fullmatch(one, url.path)
        if found and request.method in ("PATCH" if self.github else "PUT", "DELETE"):
            for comment in self.comments:
                if comment.id == int(found[1]):
                    return self._write(request, comment)
        return NOT_FOUND

    def _list(self, url):
        query = dict(parse_qsl(url.query))
        size = min(int(query.get("per_page", 30 if self.github else 20)), 100)
        page = int(query.get("page", 1))
        ordered = self.comments if self.github else self.comments[::-1]
        last = max(-(-len(ordered) // size), 1)
        pages = {"prev": page - 1, "next": page + 1, "first": 1, "last": last}
        links = [
            f'<{self.link_origin}{url.path}?{urlencode({**query, "page": n})}>; rel="{rel}"'
            for rel, n in pages.items()
            if 1 <= n <= last
        ]
        shown = [self._json(comment) for comment in ordered[(page - 1) * size : page * size]]
        return 200, shown, {"Link": ", ".join(links)}

    def _write(self, request, comment):
        """Like a maintainer's token, this one may edit anybody's comment."""
        if self.read_only:
            return 403, NOT_AN_APP if self.github else {"error": "insufficient_scope"}, {}
        if request.method == "DELETE":
            self.comments.remove(comment)
            return 204, b"", {}
        body = request.payload["body"]
        if len(body) > self.size_limit:
            problem = f"is too long (maximum is {self.size_limit} characters)"
            if self.github:
                error = {"resource": "IssueComment", "field": "body", "message": f"Body {problem}"}
                return 422, {"message": "Validation Failed", "errors": [error]}, {}
            return 400, {"message": f'400 Bad request - Note {{:note=>["{problem}"]}}'}, {}
        body = body if self.github else body.replace("\r", "").rstrip()
        if comment is None:
            return 201, self._json(self.add(body)), {}
        comment.body = body
        return 200, self._json(comment), {}

    def _account(self, name):
        return {"login" if self.github else "username": name}

    def _json(self, comment):
        common = {"id": comment.id, "body": comment.body}
        if self.github:
            page = f"{self.url}/{REPOSITORY}/pull/{NUMBER}#issuecomment-{comment.id}"
            return {**common, "user": self._account(comment.author), "html_url": page}
        return {**common, "author": self._account(comment.author), "system": comment.system}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, json.loads(sent) if sent else None)
        reply = self.server.forge.respond(request)
        if reply is None:
            return
        status, body, headers = reply
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in {**usual, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
