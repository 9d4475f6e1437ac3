"""A step whose call has worked is never run again as if nothing had happened."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from odf_http import Http

from odf.core import BotTask, BusinessError, Process, Step, TaskError
from odf.recovery import Fallback, Retry
from odf.secrets import Secrets


class Backup(BotTask):
    def run(self):
        return {"by": "backup"}


def raising_after(method, url, error):
    def work(http):
        http.request(method, url)
        raise error

    return work


@pytest.mark.parametrize(("rung", "repeatable"), [(Retry(), False), (Fallback(Backup), True)])
def test_code_that_breaks_after_a_post_leaves_the_step_in_doubt(run, server, rung, repeatable):
    [error] = run(raising_after("POST", server.url, KeyError("id")), rung, repeatable=repeatable).errors()
    assert (error.in_doubt, len(server.calls)) == (True, 1)
    assert "id" in error.message


@pytest.mark.parametrize(
    ("method", "error"), [("GET", KeyError("id")), ("POST", BusinessError("DECLINED")), ("POST", TaskError("BUSY"))]
)
def test_the_authors_own_verdict_and_a_call_that_only_read_leave_no_doubt(run, server, method, error):
    [stored] = run(raising_after(method, server.url, error), repeatable=False).errors()
    assert not stored.in_doubt


def paying(url, then):
    class Pay(BotTask):
        def __init__(self, http: Http, secrets: Secrets):
            self.http, self.secrets = http, secrets

        def run(self):
            self.http.post(url)
            return then(self.secrets)

    return Pay


def leak(secrets):
    secrets.protect("correct-horse")
    return {"token": "correct-horse"}


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize("then", [lambda secrets: secrets.get("unset"), leak])
def test_an_error_of_the_frameworks_after_a_post_leaves_the_step_in_doubt(start, server, then, repeatable):
    step = Step(paying(server.url, then), recovery=[Fallback(Backup)], repeatable=repeatable)
    odf = start(Process("pay", [step]), errorHandlingModule="persisting")
    odf.submit("pay", [{}])
    odf.run_until_idle()
    assert ([error.in_doubt for error in odf.errors()], len(server.calls)) == ([True], 1)


def test_a_fallback_may_decline_after_a_post(run, server):
    class Ask(paying(server.url, dict)):
        def should_run(self):
            return self.http.post(server.url).status_code != 200

    odf = run(raising_after("GET", server.url, TaskError("DOWN")), Fallback(Ask), Fallback(Backup))
    assert (odf.records()[0].variables["by"], len(server.calls)) == ("backup", 2)


def in_a_thread(method, url, **options):
    def work(http):
        with ThreadPoolExecutor() as threads:
            threads.submit(http.request, method, url, **options).result()

    return work


def test_a_post_from_a_thread_is_refused_without_a_key(run, server):
    [error] = run(in_a_thread("POST", server.url), Retry()).errors()
    assert (error.code, error.in_doubt, server.calls) == ("HTTP_INVALID_REQUEST", False, [])
    assert "Idempotency-Key" in error.message


@pytest.mark.parametrize(
    ("method", "headers", "repeatable"),
    [("POST", {"Idempotency-Key": "1"}, True), ("GET", {}, True), ("POST", {}, False)],
)
def test_a_call_from_a_thread_goes_out_if_it_cannot_be_doubled(run, server, method, headers, repeatable):
    odf = run(in_a_thread(method, server.url, headers=headers), repeatable=repeatable)
    assert (odf.errors(), len(server.calls)) == ([], 1)


def test_a_client_that_outlives_its_step_posts_without_a_key(run, server):
    kept = []
    run(kept.append)
    assert kept[0].post(server.url).status_code == 200


@pytest.mark.parametrize("given", [False, True])
def test_a_test_posts_alerts_only_to_a_webhook_that_it_names(odf_test, server, tmp_path, given):
    (tmp_path / "usecase.properties").write_text(f"code=desk\nalertWebhook={server.url}\n")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import ManualTask, Process, hookimpl\n"
        "odf_processes = hookimpl(lambda: [Process('review', [ManualTask('Approve', due=60)])])\n"
    )
    odf = odf_test.load(tmp_path, **{"alertWebhook": server.url} if given else {})
    odf.submit("review", [{}])
    odf.run_until_idle(wait=120)
    assert (len(odf.events(kind="alert.task_overdue")), len(server.calls)) == (1, given)
