import pytest
from http_server import HttpServer
from mail_servers import Authority
from odf_http import Http, HttpError, HttpOutcomeUnknown
from servers import free_port


def to(status, place):
    return status, {"Location": place}, b""


def failure(method, url, **options):
    with Http() as http, pytest.raises(HttpError) as raised:
        http.request(method, url, **options)
    return raised.value


@pytest.mark.parametrize("status", [301, 302, 307, 308])
@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE"])
def test_only_a_call_that_reads_is_advised_to_follow(server, method, status):
    server.replies = [to(status, "/v2")]
    error = failure(method, server.url)
    assert f"to {server.url}/v2; call that address" in error.message
    assert ("follow_redirects" in error.message) == (method == "GET")
    assert isinstance(error, HttpOutcomeUnknown) == (status == 302 and method != "GET")


@pytest.mark.parametrize(
    ("method", "status", "place", "body"),
    [
        ("POST", 301, "/orders/", "json"),
        ("POST", 301, "/v2", "data"),
        ("POST", 302, "/login", "json"),
        ("POST", 302, "/orders/", "data"),
        ("PUT", 302, "/v2", "data"),
        ("DELETE", 302, "/v2", "json"),
    ],
)
def test_following_never_passes_off_a_get_as_the_change(server, method, status, place, body):
    server.replies = [to(307, "/orders"), to(status, place)]
    assert failure(method, server.url, follow_redirects=True, **{body: {"id": "1"}}).status == status
    assert [call.method for call in server.calls] == [method, method]


@pytest.mark.parametrize(
    ("status", "options"), [(303, {"json": 1}), (302, {"data": {"a": "1"}}), (302, {"extensions": {"read_only": True}})]
)
def test_a_result_page_is_fetched(server, status, options):
    server.replies = [to(status, "/receipt"), to(301, "/receipt/")]
    with Http(follow_redirects=True) as http:
        response = http.post(f"{server.url}/orders", **options)
    assert [hop.status_code for hop in [*response.history, response]] == [status, 301, 200]
    assert [call.method for call in server.calls] == ["POST", "GET", "GET"]


@pytest.mark.parametrize("status", [303, 307, 308])
@pytest.mark.parametrize("onward", ["closed", "untrusted", "no http", "endless"])
def test_a_post_is_never_unsent_after_its_first_hop(server, tmp_path, status, onward):
    with HttpServer(Authority(tmp_path).server_context()) as untrusted:
        places = {"closed": f"http://127.0.0.1:{free_port()}", "untrusted": untrusted.url, "no http": "ftp://127.0.0.1"}
        server.otherwise = to(status, places.get(onward, "/again"))
        assert isinstance(failure("POST", server.url, follow_redirects=True), HttpOutcomeUnknown)


def test_credentials_stay_with_their_host(server):
    with HttpServer() as other, Http(auth=("bot", "made-up"), follow_redirects=True) as http:
        server.replies = [to(307, "/v2"), to(307, other.url)]
        http.post(server.url)
    assert [bool(call.headers["Authorization"]) for call in server.calls + other.calls] == [True, True, False]
