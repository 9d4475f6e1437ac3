"""Real Celery workers on a real broker."""

import base64
import json
import subprocess
import sys

import pytest
import servers
from hosts import Hosts
from servers import wait_for

from odf.core import UsageError

USECASE = """
import os, time
from pathlib import Path
from odf.core import BotTask, Process, Step, TaskInput, hookimpl
from odf.transaction import InputMonitorTask

HERE = Path(__file__).parent

class Read(BotTask):
    def run(self):
        return {"read_by": os.getpgid(0)}

class Timed(Read):
    timeout = 100

class Type(BotTask):
    def run(self):
        return {"typed_by": os.getpgid(0)}

class Meet(BotTask):
    def run(self):
        (HERE / f"{os.getpid()}.here").touch()
        while len(list(HERE.glob("*.here"))) < 3:
            time.sleep(0.01)

class Inbox(InputMonitorTask):
    interval = 3600

    def poll(self):
        with (HERE / "polls").open("a") as polls:
            polls.write(".")
        return []

@hookimpl
def odf_processes():
    return [
        Process("entry", [Read, Step(Type, queue="desktop")]),
        Process("reading", [Timed]),
        Process("meeting", [Meet], concurrency=3),
        Process("inbox", [Inbox]),
    ]
"""


@pytest.fixture
def broker():
    with servers.Broker() as broker:
        yield broker


@pytest.fixture
def usecase(tmp_path):
    folder = tmp_path / "office"
    folder.mkdir()
    (folder / "usecase.properties").write_text("code=office\n")
    (folder / "__init__.py").write_text(USECASE)
    return folder


@pytest.fixture
def hosts(usecase, database, broker):
    def hosts(**settings):
        return Hosts(usecase, {**database, "celeryBrokerUrl": broker.url, **settings})

    return hosts


def completed(odf):
    return odf.status().transactions.get("COMPLETED", 0)


def messages(broker):
    bodies = [json.loads(message)["body"] for message in broker.client().lrange("odf.office.default", 0, -1)]
    return [json.loads(base64.b64decode(body))[0] for body in bodies]


@pytest.mark.slow
def test_messages_alone_carry_a_record_from_queue_to_queue(start, usecase, broker, hosts):
    odf = start(usecase, clock=None, celeryBrokerUrl=broker.url)
    with hosts(celerySweep=3600) as fleet:
        server, desktop = fleet.start(), fleet.start("--queues=odf.office.desktop", "--pool=solo")
        wait_for(lambda: sorted(worker.queues for worker in odf.status().workers) == [["default"], ["desktop"]])
        odf.submit("entry", [{}] * 3)
        wait_for(lambda: completed(odf) == 3)
        assert [one.variables for one in odf.records()] == [{"read_by": server.pid, "typed_by": desktop.pid}] * 3
        server.terminate()
        assert server.wait() == 0
        assert [worker.queues for worker in odf.status().workers] == [["desktop"]]


@pytest.mark.slow
def test_the_sweep_finds_unannounced_work_and_timers_and_fills_the_pool(start, usecase, hosts):
    odf = start(usecase, clock=None)
    with hosts(celerySweep=0.1) as fleet:
        fleet.start(slots=3)
        odf.submit("meeting", [{}] * 3)
        wait_for(lambda: completed(odf) == 3)
        polls = (usecase / "polls").stat().st_size
        odf.submit("reading", [{}], not_before=1.5)
        wait_for(lambda: completed(odf) == 4)
    assert (usecase / "polls").stat().st_size <= polls + 1, "a sweep is no reason to poll an input"


def test_messages_name_only_use_case_and_queue_and_do_not_pile_up(start, usecase, broker):
    for _ in range(3):
        with start(usecase, celeryBrokerUrl=broker.url) as odf:
            odf.submit("meeting", [{"iban": "DE02"}] * 100)
    assert messages(broker) == [["office", "default"]] * 3


def test_a_paused_process_calls_no_worker(start, usecase, broker):
    with start(usecase, celeryBrokerUrl=broker.url) as odf:
        odf.pause("reading")
        odf.submit("reading", [{}])
    assert messages(broker) == []


def test_work_is_accepted_while_the_broker_is_down(start, usecase, broker):
    broker.stop()
    with start(usecase, celeryBrokerUrl=broker.url) as odf:
        odf.submit("reading", [{}])
    assert start(usecase).status().transactions == {"IN_PROGRESS": 1}


def test_a_broker_url_without_a_scheme_is_refused_unshown(start, usecase):
    with pytest.raises(UsageError, match="celeryBrokerUrl") as refusal:
        start(usecase, celeryBrokerUrl=":hunter2@127.0.0.1")
    assert "hunter2" not in str(refusal.value)


def test_a_worker_without_a_broker_setting_says_so(usecase):
    run = subprocess.run([sys.executable, "-m", "odf_celery.app"], cwd=usecase, capture_output=True, text=True)
    assert (run.returncode, run.stderr.startswith("Error: set celeryBrokerUrl")) == (2, True)


@pytest.mark.slow
def test_a_worker_on_none_of_the_use_cases_queues_does_not_start(hosts, capfd):
    with hosts() as fleet:
        assert fleet.start("--queues=desktop").wait(120) != 0
    assert "they read odf.office.default" in capfd.readouterr().err
