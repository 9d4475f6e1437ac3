import threading
from contextlib import suppress

import pytest
from http_server import HttpServer
from mail_servers import SmtpServer
from servers import wait_for

from odf.core import BotTask, ManualTask, OdfFrameworkException, Process, TaskInput, UsageError
from odf.secrets import Secrets

MODULES = ["fail-fast", "persisting", "multi-process"]
HOOK = "/hooks/T0/s3cr3t-path"


class Work(BotTask):
    def __init__(self, record: TaskInput, secrets: Secrets):
        self.record, self.secrets = record, secrets

    def run(self):
        if "fail" in self.record:
            raise ValueError(self.record["fail"] + self.secrets.get("api_key", default=""))


PROCESSES = (Process("work", [Work]), Process("review", [ManualTask("Approve", due=60)]))


@pytest.fixture
def webhook():
    with HttpServer() as server:
        server.settings = {"alertWebhook": server.url + HOOK}
        yield server


@pytest.fixture
def smtp(tmp_path):
    server = SmtpServer(tmp_path).start()
    server.settings["alertMail"] = "ops@example.test, lead@example.test"
    yield server
    server.stop()


def fail(odf, message="boom"):
    odf.submit("work", [{"fail": message}])
    with pytest.raises(OdfFrameworkException, match="process 'work' is stopped"):
        odf.run_until_idle()


def alerts(odf):
    return [event.kind for event in odf.events(limit=1000) if event.is_alert]


def test_nothing_is_delivered_unless_configured(start):
    odf = start(*PROCESSES)
    fail(odf)
    assert (alerts(odf), list(odf.status().processes)) == (["alert.process_stopped"], ["work", "review"])


def test_an_alert_goes_to_both_channels_and_is_not_counted_as_work(start, webhook, smtp, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_ALERT_WEBHOOK_TOKEN", "hook-token")
    odf = start(*PROCESSES, name="Orders", **webhook.settings, **smtp.settings)
    fail(odf, "<!channel>\r\nBcc: x@example.test")
    [record], [call], [mail] = odf.records(), webhook.calls, smtp.mails
    expected = {"usecase": "Orders", "kind": "process_stopped", "process": "work", "step": "Work", "record": record.id}
    assert expected.items() <= call.json.items()
    assert (call.path, call.key, call.headers["Authorization"]) == (HOOK, call.json["id"], "Bearer hook-token")
    assert "<!channel>" in call.json["message"] and "&lt;!channel&gt;" in call.json["text"]
    assert mail["Subject"].startswith("[Orders] Process 'work' is stopped")
    assert f"odf show {record.id}" in mail.get_content()
    assert smtp.envelopes[0].rcpt_tos == ["lead@example.test", "ops@example.test"]
    assert sum(odf.status().transactions.values()) == 1


def test_a_secret_is_in_no_alert(start, webhook, smtp, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_API_KEY", "sk-4f9a-live")
    fail(start(*PROCESSES, **webhook.settings, **smtp.settings), "refused key ")
    for text in (webhook.calls[0].body.decode(), smtp.mails[0].get_content()):
        assert "refused key" in text and "4f9a" not in text


def test_a_purge_takes_delivered_alerts_and_leaves_undelivered_ones(start, clock, webhook, smtp):
    webhook.otherwise = 404
    odf = start(*PROCESSES, **webhook.settings, **smtp.settings)
    fail(odf)
    odf.abort(odf.records("work")[0].id)
    clock.advance(2 * 86_400)
    assert odf.purge("1d").transactions == 1
    status = odf.status()
    assert (status.transactions, status.processes["alerts.mail"].records["completed"]) == ({}, 0)
    assert [error.process for error in odf.errors()] == ["alerts.webhook"]


def test_an_alert_outlives_an_outage_and_a_restart(start, webhook, smtp):
    webhook.replies = ["drop"]
    smtp.stop()
    odf = start(*PROCESSES, **webhook.settings, **smtp.settings)
    fail(odf)
    odf.close()
    smtp.start()
    odf = start(*PROCESSES, **webhook.settings, **smtp.settings)
    with suppress(OdfFrameworkException):
        odf.run_until_idle(wait=60)
    first, second = webhook.calls
    assert (first.key, first.json, len(smtp.mails)) == (second.key, second.json, 1)


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(("status", "calls"), [(404, 1), (503, 4)])
def test_a_failed_delivery_is_kept_and_disturbs_nothing(start, webhook, smtp, monkeypatch, module, status, calls):
    monkeypatch.setattr("odf.alerts.delivery.RETRIES", 3)
    webhook.otherwise = status
    odf = start(*PROCESSES, errorHandlingModule=module, **webhook.settings, **smtp.settings)
    odf.submit("review", [{}])
    odf.run_until_idle(wait=3600)
    odf.submit("work", [{}])
    odf.run_until_idle(wait=3600)
    [error] = odf.errors()
    assert (error.process, error.code, len(webhook.calls)) == ("alerts.webhook", f"HTTP_{status}", calls)
    assert "s3cr3t" not in odf.show(error.id).model_dump_json()
    in_history_only = ["alert.recovery_exhausted"] if status == 503 else []
    assert (alerts(odf), len(smtp.mails)) == ([*in_history_only, "alert.task_overdue"], 1)
    assert odf.status().transactions == {"IN_PROGRESS": 1, "COMPLETED": 1}
    assert {process.state for process in odf.status().processes.values()} == {"running"}

    webhook.otherwise = 200
    odf.retry(error.id)
    odf.run_until_idle()
    assert (odf.errors(), webhook.calls[-1].json["kind"], len(webhook.calls)) == ([], "task_overdue", calls + 1)


def test_an_undeliverable_alert_can_be_given_up(start, webhook):
    webhook.otherwise = 410
    odf = start(*PROCESSES, **webhook.settings)
    odf.submit("review", [{}])
    odf.run_until_idle(wait=3600)
    odf.abort(odf.errors()[0].id)
    odf.run_until_idle(wait=3600)
    assert (odf.errors(), len(webhook.calls), odf.status().transactions) == ([], 1, {"IN_PROGRESS": 1})


def test_a_channel_that_hangs_delays_no_record(start, webhook, clock):
    webhook.replies, stop = ["hang"], threading.Event()
    odf = start(*PROCESSES, httpTimeout=600, **webhook.settings)
    odf.submit("review", [{}])
    odf.run_until_idle()
    clock.advance(61)
    worker = threading.Thread(target=odf.serve, kwargs={"stop": stop})
    worker.start()
    try:
        wait_for(lambda: webhook.calls)
        odf.submit("work", [{}])
        assert wait_for(lambda: odf.records("work", state="completed"))
    finally:
        webhook.closing.set()
        stop.set()
        worker.join()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"alertWebhook": "hooks/s3cr3t"}, "alertWebhook must be an address"),
        ({"alertMail": "ops"}, "alertMail: 'ops' is not one mail address"),
        ({"alertMail": "ops@example.test", "mailFrom": "bot@example.test"}, "set smtpHost"),
    ],
)
def test_a_channel_that_could_not_work_is_refused_at_start(start, settings, advice):
    with pytest.raises(UsageError, match=advice):
        start(*PROCESSES, **settings)


@pytest.mark.parametrize(("later", "posts"), [(60, 1), (2 * 86_400, 0)])
def test_an_alert_from_a_program_without_the_settings_is_sent_by_a_worker(start, webhook, clock, later, posts):
    with start(*PROCESSES, **webhook.settings) as worker:
        worker.run_until_idle()
    with start(*PROCESSES) as other:
        fail(other)
    clock.advance(later)
    for _ in range(2):
        with start(*PROCESSES, **webhook.settings) as worker, suppress(OdfFrameworkException):
            worker.run_until_idle()
    assert len(webhook.calls) == posts
