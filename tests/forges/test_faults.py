import shutil
import ssl
import subprocess
import traceback

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.forges import marker
from tests.forge_server import TOKEN, ForgeServer

BODY = f"{marker('shop')}\n\nreport"
LOST = {
    "5xx": {"status": 502, "raw": b"<html>Bad Gateway</html>"},
    "dropped": {},
    "half a reply": {"status": 201, "headers": {"Content-Length": 999}},
}


@pytest.mark.parametrize(
    ("status", "reply", "expected"),
    [
        (429, {"headers": {"Retry-After": "7"}}, [7, 7]),
        (403, {"headers": {"Retry-After": "Thu, 01 Jan 1970 00:17:00 GMT"}}, [20, 1]),
        (403, {"headers": {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1030}}, [31, 1]),
        (429, {"headers": {"RateLimit-Remaining": 0, "RateLimit-Reset": 1010}}, [11, 1]),
        (403, {"message": "You have exceeded a secondary rate limit"}, [60, 120]),
        (429, {"headers": {"Retry-After": "nan"}}, [60, 120]),
    ],
)
def test_rate_limits_are_obeyed(server, post, waits, status, reply, expected):
    server.fail("POST", status, times=2, **reply)
    assert post(server).outcome == "created"
    assert (waits, len(server.comments)) == (expected, 1)


def test_the_total_wait_is_bounded_across_requests(server, post, waits):
    for method in ["GET", "POST"]:
        server.fail(method, 429, headers={"Retry-After": 200})
    with pytest.raises(BcpError, match="limit of 300 s"):
        post(server)
    assert waits == [200]


def test_a_lasting_rate_limit_is_not_taken_for_a_read_only_token(server, post):
    server.fail("POST", 403, headers={"Retry-After": 1}, times=9)
    with pytest.raises(BcpError, match="rate limit persists"):
        post(server)
    assert server.calls.count("POST") == 4


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("fault", LOST)
def test_a_lost_reply_never_posts_twice(server, post, fault, stored):
    server.fail("POST", stored=stored, **LOST[fault])
    assert post(server).outcome == "created"
    assert [comment.body for comment in server.comments] == [BODY]
    assert server.calls == ["GET", "POST", "GET"] + ([] if stored else ["POST", "GET"])


def test_a_silent_host_times_out(server, post):
    server.fail("POST", stored=True, hang=True)
    assert post(server, timeout=0.3).outcome == "created"
    assert server.calls.count("POST") == len(server.comments) == 1


def test_the_last_attempt_is_checked_too(server, post):
    server.fail("POST", 500, times=3)
    server.fail("POST", 500, stored=True)
    assert post(server).outcome == "created"


def test_no_second_post_while_the_list_fails(server, post):
    server.fail("POST", 500, stored=True)
    with pytest.raises(BcpError, match="503"):
        post(server, sleep=lambda seconds: server.fail("GET", 503))
    assert server.calls.count("POST") == 1


def test_a_post_stored_after_the_second_list_leaves_one_comment(server, post):
    server.fail("POST", 504)

    def hide_it_once(seconds):
        server.add(BODY)
        server.fail("GET", 200, raw=b"[]")

    posted = post(server, sleep=hide_it_once)
    (comment,) = server.comments
    assert posted.url.endswith(str(comment.id))


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_retries_are_bounded(server, post, method):
    server.fail(method, 500, times=9)
    with pytest.raises(BcpError, match="500"):
        post(server)
    assert server.calls.count(method) == 4


@pytest.mark.parametrize("status", [None, 503, 404])
def test_an_update_is_retried(server, post, status):
    server.add(f"{BODY} of old")
    server.fail("PATCH" if server.github else "PUT", status)
    assert post(server).outcome == "updated"
    assert [comment.body for comment in server.comments] == [BODY]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_redirect_to_another_origin_is_not_followed(server, post, method):
    with ForgeServer(server.forge) as other:
        server.fail(method, 307, headers={"Location": f"{other.api_url}/user"})
        with pytest.raises(BcpError, match="redirect"):
            post(server)
    assert other.requests == []


def test_a_renamed_repository_is_followed(server, post):
    post(server, project="other")
    moved = {"Location": server.requests[-1].path}
    server.fail("GET", 301, headers=moved)
    server.fail("POST", 307, headers=moved)
    assert post(server, env={"DBT_BCP_REPOSITORY": "analytics/old"}).outcome == "created"
    assert server.comments[-1].body == BODY


def test_pages_that_link_to_another_origin_are_read_from_this_one(server, post):
    for n in range(201):
        server.add(BODY if n == 100 else "chat")
    with ForgeServer(server.forge) as other:
        server.link_origin = other.url
        assert post(server).outcome == "unchanged"
    assert other.requests == []


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404, 429, 500])
def test_errors_are_one_line_without_the_token(server, post, status):
    server.fail("GET", status, message=f"bad header\n::error::{TOKEN}", times=9)
    with pytest.raises(BcpError) as caught:
        post(server)
    assert "\n" not in str(caught.value)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_token_is_not_retried(server, post):
    with pytest.raises(BcpError, match=r"401.*expired"):
        post(server, env={"DBT_BCP_TOKEN": "another-synthetic-token"})
    assert len(server.requests) == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_private_certificate_must_be_trusted_first(post, tmp_path, waits):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ForgeServer("gitlab", tls=tls) as server:
        with pytest.raises(BcpError, match="SSL_CERT_FILE"):
            post(server)
        assert server.requests == waits == []
        assert post(server, env={"CI_SERVER_TLS_CA_FILE": str(certificate)}).outcome == "created"
