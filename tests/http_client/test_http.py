import asyncio
import gzip
import random
import subprocess
import sys
from collections import namedtuple
from datetime import date
from decimal import Decimal
from http import HTTPStatus
from uuid import UUID

import httpx
import pytest
from http_server import HttpServer
from mail_servers import Authority
from odf_http import AsyncHttp, Http, HttpError
from servers import free_port

from odf.core import BotTask, Process, UsageError
from odf.recovery import Fallback, Retry


def calling(method, url, **options):
    return lambda http: {"status": http.request(method, url, **options).status_code}


def outcome(odf):
    return [error.code for error in odf.errors()] or [record.variables for record in odf.records()]


class Backup(BotTask):
    def run(self):
        return {"status": "backup"}


@pytest.mark.parametrize("reply", [408, 429, 500, 502, 503, 504, "drop"])
def test_a_passing_failure_is_retried_with_the_same_key(run, server, reply):
    server.replies = [reply, reply]
    odf = run(calling("POST", server.url, json={"amount": 5}), Retry())
    assert outcome(odf) == [{"status": 200}]
    assert len(server.calls) == 3
    [key] = {call.key for call in server.calls}
    assert UUID(key)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 409, 422])
def test_a_refusal_is_not_retried_and_says_why(run, server, status):
    server.replies = [(status, {}, b'{"error":\n "unknown sku"}')]
    url = server.url.replace("//", "//ann:hunter2@") + "/orders?token=t0ps3cret"
    [error] = run(calling("POST", url), Retry()).errors()
    assert (error.code, len(server.calls)) == (f"HTTP_{status}", 1)
    assert error.message.startswith(f"POST {server.url}/orders: {status} ")
    assert error.message.endswith('{"error": "unknown sku"}')
    assert "hunter2" not in error.model_dump_json() and "t0ps3cret" not in error.model_dump_json()


def test_a_rung_can_name_a_refusal(run, server):
    server.replies = [409]
    assert outcome(run(calling("PUT", server.url), Retry(on="HTTP_409"))) == [{"status": 200}]


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "Sun, 06 Nov 1994 08:59:37 GMT", "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}, 600),
        ({"Retry-After": "Sun, 06 Nov 1994 08:59:37 GMT"}, 2),
        ({"Retry-After": "9" * 400}, 86_400),
        ({"Retry-After": "Sun, 06 Nov 99999999999 08:59:37 GMT"}, 2),
        *[({"Retry-After": odd}, 2) for odd in ("soon", "-5", "nan", "")],
    ],
)
def test_retry_after_is_honoured(run, server, clock, headers, wait):
    server.replies, began = [(429, headers, b"")], clock.time()
    assert outcome(run(calling("GET", server.url), Retry())) == [{"status": 200}]
    assert wait <= clock.time() - began <= wait + 1


@pytest.mark.parametrize(("reply", "code"), [("hang", "HTTP_TIMEOUT"), ("drop", "HTTP_CONNECTION"), (504, "HTTP_504")])
def test_an_unanswered_post_is_not_sent_to_a_fallback(run, server, reply, code):
    server.otherwise = reply
    [error] = run(calling("POST", server.url), Fallback(Backup), httpTimeout=0.2 if reply == "hang" else 30).errors()
    assert (error.code, error.in_doubt) == (code, True)
    assert "; its outcome is unknown" in error.message


@pytest.mark.parametrize("reply", ["drop", 500, 502, 503, 504, 507, 524])
def test_a_post_of_an_unrepeatable_step_that_may_have_acted_is_not_sent_again(run, server, reply):
    server.replies = [reply]
    [error] = run(calling("POST", server.url), Retry(), repeatable=False).errors()
    assert (error.in_doubt, len(server.calls), error.message.count("outcome is unknown")) == (True, 1, 1)


@pytest.mark.parametrize("reply", [429, 501, 505, 510, 511, (503, {"Retry-After": "5"}, b"")])
def test_a_post_that_was_turned_away_leaves_no_doubt(run, server, reply):
    server.replies = [reply]
    assert outcome(run(calling("POST", server.url), Retry(), repeatable=False)) == [{"status": 200}]


@pytest.mark.parametrize("later", ["drop", 400, 409, 501, 503, (503, {"Retry-After": "5"}, b"")])
def test_no_later_failure_lets_an_unanswered_post_take_the_fallback(run, server, later):
    server.replies, server.otherwise = ["drop"], later
    [error] = run(calling("POST", server.url), Retry(), Fallback(Backup)).errors()
    assert error.in_doubt


def test_a_key_that_is_still_in_use_is_retried_until_the_first_call_answers(run, server):
    server.replies = ["drop", 409, 409, 201]
    assert outcome(run(calling("POST", server.url), Retry())) == [{"status": 201}]
    assert len({call.key for call in server.calls}) == 1


def test_a_key_in_use_by_a_call_of_the_same_attempt_is_retried_too(run, server):
    def work(http):
        try:
            http.post(server.url)
        except HttpError:
            http.post(server.url)

    server.replies = ["drop", 409]
    assert outcome(run(work, Retry())) == [{}]


def test_a_conflict_after_a_call_that_was_turned_away_is_a_refusal(run, server):
    server.replies = [429, 409]
    [error] = run(calling("POST", server.url), Retry()).errors()
    assert (error.code, error.in_doubt, len(server.calls)) == ("HTTP_409", False, 2)


@pytest.mark.parametrize(("method", "status"), [("POST", 429), ("POST", 422), ("GET", 500)])
@pytest.mark.parametrize("repeatable", [True, False])
def test_a_failure_after_a_call_that_worked_leaves_the_step_in_doubt(run, server, method, status, repeatable):
    def work(http):
        http.post(f"{server.url}/debit")
        http.request(method, f"{server.url}/credit")

    server.replies = [200, status]
    [error] = run(work, Fallback(Backup) if repeatable else Retry(), repeatable=repeatable).errors()
    assert (error.in_doubt, len(server.calls)) == (True, 2)
    assert "an earlier call of this step may have changed something" in error.message


@pytest.mark.parametrize("replies", [[200, 429], [502]])
def test_a_post_that_says_it_only_reads_leaves_no_doubt(run, server, replies):
    def work(http):
        http.post(f"{server.url}/token", extensions={"read_only": True})
        http.post(f"{server.url}/charges")

    server.replies = list(replies)
    assert outcome(run(work, Retry(), repeatable=False)) == [{}]


@pytest.mark.parametrize("then", [429, "drop"])
def test_a_post_whose_result_page_fails_is_not_sent_again(run, server, then):
    server.replies = [(303, {"Location": "/receipt"}, b""), then]
    [error] = run(calling("POST", server.url, follow_redirects=True), Retry(), repeatable=False).errors()
    assert (error.in_doubt, len(server.calls)) == (True, 2)


def test_a_read_only_task_that_posts_takes_the_fallback(start, server):
    class Search(BotTask):
        read_only = True
        recovery = (Fallback(Backup),)

        def __init__(self, http: Http):
            self.http = http

        def run(self):
            self.http.post(server.url)

    server.replies = [502]
    odf = start(Process("calls", [Search]), errorHandlingModule="persisting")
    odf.submit("calls", [{}])
    odf.run_until_idle()
    assert odf.records()[0].variables["status"] == "backup"


def test_an_unanswered_get_takes_the_fallback(run, server):
    server.replies = ["hang"]
    assert outcome(run(calling("GET", server.url), Fallback(Backup), httpTimeout=0.1))[0]["status"] == "backup"


def test_a_post_that_never_left_takes_the_fallback(run):
    assert outcome(run(calling("POST", f"http://127.0.0.1:{free_port()}"), Fallback(Backup)))[0]["status"] == "backup"


@pytest.mark.parametrize("options", [{"url": "orders/7"}, {"headers": {"Authorization": "Bearer t0ps3cret\n"}}])
def test_a_malformed_request_is_not_retried(run, server, options):
    [error] = run(calling("GET", **{"url": server.url} | options), Retry()).errors()
    assert (error.code, error.attempts) == ("HTTP_INVALID_REQUEST", 1)
    assert "t0ps3cret" not in error.model_dump_json()


def test_a_followed_redirect_keeps_the_key(run, server):
    server.replies = [(307, {"Location": "/v2"}, b"")]
    assert outcome(run(calling("POST", server.url, json=[1], follow_redirects=True))) == [{"status": 200}]
    first, second = server.calls
    assert (second.path, second.key, second.json) == ("/v2", first.key, [1])


def test_a_task_can_handle_a_status_itself(run, server):
    def work(http):
        try:
            http.get(server.url)
        except HttpError as error:
            return {"status": error.status, **error.response.json()}

    server.replies = [(404, {}, b'{"hint": "archived"}')]
    assert outcome(run(work)) == [{"status": 404, "hint": "archived"}]


@pytest.mark.parametrize("seed", range(5))
def test_each_call_of_each_record_has_its_own_key_on_every_attempt(run, server, seed):
    chance = random.Random(seed)
    plan = [(chance.choice(["POST", "PUT", "DELETE"]), chance.choice(["/a", "/b"])) for _ in range(8)]
    server.replies = [200] * 7 + [503]

    def work(http):
        for method, path in plan:
            http.request(method, server.url + path, params={"nonce": chance.random()}, json=chance.random())

    assert not run(work, Retry(), records=2).errors()
    failed, other, again = ([call.key for call in server.calls[at : at + 8]] for at in (0, 8, 16))
    assert failed == again
    assert len({*failed, *other}) == 16


def test_a_login_that_only_the_first_attempt_makes_shifts_no_key(run, server):
    def work(http):
        if not server.calls:
            http.post(f"{server.url}/token")
        http.post(f"{server.url}/charges")

    server.replies = [200, 503]
    run(work, Retry())
    assert server.calls[0].key != server.calls[1].key == server.calls[2].key


def test_a_call_that_the_task_repeats_after_a_failure_keeps_its_key(run, server):
    def work(http):
        with pytest.raises(HttpError):
            http.post(server.url, json="line")
        http.post(server.url, json="line")
        http.post(server.url, json="line")

    server.replies = ["drop"]
    assert not run(work).errors()
    assert server.calls[0].key == server.calls[1].key != server.calls[2].key


def test_a_get_has_no_key_and_a_given_key_stays(run, server):
    def work(http):
        http.get(server.url)
        http.post(server.url, headers={"idempotency-key": "mine"})

    run(work)
    assert [call.key for call in server.calls] == [None, "mine"]


def test_an_undo_has_a_key_of_its_own(start, server):
    class Book(BotTask):
        def __init__(self, http: Http):
            self.http = http

        def run(self):
            self.http.post(server.url)

        def compensate(self, result):
            self.http.post(server.url)

    class Fail(BotTask):
        def run(self):
            raise ValueError

    odf = start(Process("trip", [Book, Book, Fail]), errorHandlingModule="persisting")
    odf.submit("trip", [{}])
    odf.run_until_idle()
    odf.abort(odf.errors()[0].id)
    odf.run_until_idle()
    assert len({call.key for call in server.calls}) == 4


def test_records_share_a_connection_but_no_cookie_or_header(run, server):
    def work(http):
        with http:
            http.get(server.url)
            http.headers["Authorization"] = "Bearer one-customer"
            http.get(server.url)

    server.otherwise = (200, {"Set-Cookie": "session=1"}, b"")
    assert not run(work, records=2).errors()
    sent = [(call.headers["Cookie"], call.headers["Authorization"]) for call in server.calls]
    assert sent == [(None, None), ("session=1", "Bearer one-customer")] * 2
    assert len({call.port for call in server.calls}) == 1


def test_a_compressed_or_streamed_answer_is_read(run, server):
    def work(http):
        with http.stream("GET", server.url) as response:
            return {"streamed": "".join(response.iter_text()), "whole": http.get(server.url).text}

    server.otherwise = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"rates"))
    assert outcome(run(work)) == [{"streamed": "rates", "whole": "rates"}]


def test_the_proxy_of_the_environment_is_used(run, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    target = f"http://127.0.0.1:{free_port()}/rates"
    run(calling("GET", target))
    assert [call.path for call in server.calls] == [target]


def test_async_calls_are_keyed_retried_and_pooled(run, server):
    async def work(http):
        await asyncio.gather(http.post(f"{server.url}/a"))
        await http.post(f"{server.url}/b")

    server.replies = [200, 503]
    assert not run(work, Retry()).errors()
    a, b, a_again, b_again = server.calls
    assert a.key == a_again.key != b.key == b_again.key
    assert a.port == b.port


def test_the_async_client_works_in_a_loop_that_the_task_starts(start, server):
    class Call(BotTask):
        def __init__(self, http: AsyncHttp):
            self.http = http

        def run(self):
            return {"status": asyncio.run(self.http.get(server.url)).status_code}

    odf = start(Process("calls", [Call]))
    odf.submit("calls", [{}, {}])
    odf.run_until_idle()
    assert outcome(odf) == [{"status": 200}] * 2


@pytest.mark.parametrize("trusted", [True, False])
def test_certificates_are_verified(run, tmp_path, trusted):
    authority = Authority(tmp_path)
    with HttpServer(authority.server_context()) as server:
        odf = run(calling("GET", server.url), Retry(), **({"httpCaFile": str(authority.file)} if trusted else {}))
    assert outcome(odf) == ([{"status": 200}] if trusted else ["HTTP_TLS"])
    assert len(server.calls) == trusted


def test_a_bad_setting_is_refused_at_start(run):
    with pytest.raises(UsageError, match="httpTimeout"):
        run(calling("GET", "/"), httpTimeout="0")


def test_a_fake_transport_can_be_bound(run):
    fake = httpx.MockTransport(lambda request: httpx.Response(418))
    odf = run(calling("GET", "http://127.0.0.1/tea"), bindings={Http: lambda: Http(transport=fake)})
    assert outcome(odf) == ["HTTP_418"]


def test_the_extensions_import_no_client_library_at_start():
    script = "import sys, odf_http.plugin, odf_mail.plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"httpx", "imapclient", "smtplib", "odf.alerts"}.intersection(loaded)


def test_a_records_values_are_sent_as_json_with_every_digit(run, server):
    order = {"amount": Decimal("12345678901234567.80"), "due": date(2030, 1, 2)}
    assert outcome(run(calling("POST", server.url, json=order))) == [{"status": 200}]
    [call] = server.calls
    assert call.body == b'{"amount":12345678901234567.80,"due":"2030-01-02"}'
    assert call.headers["Content-Type"] == "application/json"


def test_an_address_that_cannot_be_parsed_is_not_retried(run, server):
    [error] = run(calling("GET", f"{server.url}/orders/A-1\n"), Retry()).errors()
    assert (error.code, error.attempts, server.calls) == ("HTTP_INVALID_REQUEST", 1, [])


Pair = namedtuple("Pair", "a b")


@pytest.mark.parametrize("value", [2**70, -(2**70), 1e22, 0.1, True, Pair(1, 2), HTTPStatus.OK, {1: None}, "é"])
def test_a_decimal_changes_no_other_value(value):
    with Http() as http:
        plain, beside = (http.build_request("POST", "/", json=[one, value]).content for one in (1, Decimal(1)))
    assert beside == plain


@pytest.mark.parametrize("value", [float("nan"), float("inf"), Decimal("NaN"), {1, 2}])
def test_what_json_cannot_say_is_refused(run, server, value):
    [error] = run(calling("POST", server.url, json=[Decimal(1), value]), Retry()).errors()
    assert (error.code, error.attempts, error.in_doubt, server.calls) == ("HTTP_INVALID_REQUEST", 1, False, [])


def test_a_request_that_cannot_be_made_does_not_hide_an_earlier_change(run, server):
    def work(http):
        http.post(server.url)
        http.post(f"{server.url}/\n")

    assert run(work, Fallback(Backup)).errors()[0].in_doubt


def test_a_call_that_the_task_cancels_may_have_acted_and_keeps_its_key(run, server):
    async def work(http):
        call = asyncio.create_task(http.post(server.url))
        while not server.calls:
            await asyncio.sleep(0.005)
        call.cancel()
        await asyncio.wait([call])
        await http.post(server.url)

    server.replies = ["hang", 400]
    [error] = run(work, Fallback(Backup)).errors()
    assert error.in_doubt
    assert server.calls[0].key == server.calls[1].key


def test_a_failure_beside_a_change_that_is_under_way_leaves_the_step_in_doubt(run, server):
    async def work(http):
        await asyncio.gather(http.post(server.url), http.get(f"http://127.0.0.1:{free_port()}"))

    server.replies = ["hang"]
    assert run(work, Fallback(Backup)).errors()[0].in_doubt
