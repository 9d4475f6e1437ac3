"""Workers in real processes that are killed, frozen or cut off from PostgreSQL."""

import ctypes
import select
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress

import psutil
import psycopg
import pytest
import servers
from fleet import eventually, note, notes, wait_for

from odf.core import BotTask, Process, TaskInput
from odf.engine import Engine
from odf.store import Outage

pytestmark = pytest.mark.slow


class Work(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        pid = psutil.Process().pid
        note("began", pid)
        if "hog" in self.record:
            wait_for("hog")
            ctypes.PyDLL(None).sleep(self.record["hog"])  # keeps the GIL
        else:
            wait_for(f"go{pid}")
        note("ended", pid)
        return {"by": pid}

    def compensate(self, result):
        note("undone")


def processes():
    return [Process("work", [Work], concurrency=8)]


class Cable:
    """Forwards to the server. While it is cut, nothing passes and no connection closes.

    While it `refuses`, new connections are closed at once.
    """

    refuses = False

    def __init__(self, port):
        self.whole, self.server = threading.Event(), ("127.0.0.1", port)
        self.whole.set()
        self.socket = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, direct):
        return direct.replace(f":{self.server[1]}/", f":{self.socket.getsockname()[1]}/")

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pump, args=self.socket.accept()[:1], daemon=True).start()

    def _pump(self, client):
        if self.refuses:
            client.close()
            return
        with suppress(OSError), client, socket.create_connection(self.server) as server:
            while True:
                ready = select.select([client, server], [], [])[0][0]
                self.whole.wait()
                if not (data := ready.recv(65536)):
                    return
                (server if ready is client else client).sendall(data)


@pytest.fixture
def database(tmp_path, postgres_url):
    return {"dataDir": str(tmp_path / "data"), "databaseUrl": postgres_url}


@pytest.fixture
def odf(start):
    return start(*processes(), clock=None)


@pytest.fixture
def cable(postgres):
    cable = Cable(postgres.port)
    with cable.socket:
        yield cable
        cable.whole.set()


def busy_worker(odf, workers, row=None, **settings):
    odf.submit("work", [row or {}])
    worker = workers.serve(processes, **settings)
    eventually(lambda: worker.pid in notes("began"))
    return worker


def helper(workers, **settings):
    """Another worker, whose steps end at once."""
    worker = workers.serve(processes, **settings)
    note(f"go{worker.pid}")
    return worker


def finish(odf):
    eventually(lambda: set(odf.status().transactions) == {"COMPLETED"})


def steps(odf):
    return [[line.kind for line in odf.show(one.id).history if line.kind.startswith("step.")] for one in odf.records()]


def heartbeat_of(worker):
    return eventually(lambda: psutil.Process(worker.pid).children())[0]


@pytest.mark.parametrize("with_heartbeat", [False, True])
def test_a_killed_workers_record_goes_on_without_waiting_for_the_lease(odf, workers, with_heartbeat):
    first = busy_worker(odf, workers, lease=3600)
    heartbeat = heartbeat_of(first)
    first.kill()
    if with_heartbeat:
        heartbeat.kill()
    helper(workers)
    finish(odf)
    assert steps(odf) == [["step.lost", "step.completed"]]
    eventually(lambda: not heartbeat.is_running() or heartbeat.status() == psutil.STATUS_ZOMBIE)


def test_a_task_that_holds_the_gil_past_the_lease_runs_once(odf, workers):
    busy_worker(odf, workers, {"hog": 5}, lease=2)
    helper(workers)
    eventually(lambda: len(odf.status().workers) == 2)
    note("hog")
    finish(odf)
    assert steps(odf) == [["step.completed"]]


@pytest.mark.parametrize("fault", ["cut off", "frozen"])
def test_a_worker_that_comes_back_has_its_late_result_refused(odf, workers, cable, postgres_url, fault):
    first = busy_worker(odf, workers, lease=2, databaseUrl=cable.url(postgres_url))
    cable.whole.clear() if fault == "cut off" else first.send_signal(signal.SIGSTOP)
    second = helper(workers)
    finish(odf)
    second.terminate()
    second.wait()

    cable.whole.set()
    first.send_signal(signal.SIGCONT)
    note(f"go{first.pid}")
    eventually(lambda: first.pid in notes("ended"))
    odf.submit("work", [{}])
    finish(odf)
    first.terminate()
    assert first.wait() == 0
    assert sorted(one.variables["by"] for one in odf.records()) == sorted([first.pid, second.pid])
    assert sorted(steps(odf)) == [["step.completed"], ["step.lost", "step.completed"]]


def test_a_heartbeat_that_fails_after_the_commit_leaves_the_step_done(odf, workers, cable, postgres, postgres_url):
    first = busy_worker(odf, workers, lease=1, databaseUrl=cable.url(postgres_url))
    note(f"go{first.pid}")
    finish(odf)
    cable.whole.clear()
    second = helper(workers)
    eventually(lambda: postgres.sql("SELECT pid FROM odf_usecase_worker", postgres_url) == [(second.pid,)])
    assert steps(odf) == [["step.completed"]]
    assert (notes("began"), notes("undone"), [line for line in odf.events() if line.is_alert]) == ([first.pid], [], [])


def test_when_the_worker_that_takes_over_dies_the_next_one_finishes(odf, workers, postgres, postgres_url):
    odf.submit("work", [{}, {}, {}])
    first = workers.serve(processes)
    eventually(lambda: len(notes("began")) == 3)
    first.kill()
    blocked = "SELECT 1 FROM pg_locks WHERE relation = 'odf_usecase_history'::regclass AND NOT granted"
    with closing(psycopg.connect(postgres_url)) as blocker:
        blocker.execute("LOCK odf_usecase_history")  # the last thing that taking over writes
        second = helper(workers)
        eventually(lambda: postgres.sql(blocked, postgres_url))
        second.kill()
        second.wait()
    third = helper(workers)
    finish(odf)
    assert steps(odf) == [["step.lost", "step.completed"]] * 3
    assert notes("ended") == [third.pid] * 3


def test_a_heartbeat_that_was_killed_is_started_again(odf, workers):
    first = busy_worker(odf, workers, lease=3600)
    heartbeat = heartbeat_of(first)
    heartbeat.kill()
    helper(workers)
    eventually(lambda: psutil.Process(first.pid).children() not in ([], [heartbeat]))


def test_a_database_that_is_down_for_longer_than_the_lease_costs_no_worker_its_record(start, workers):
    with servers.Postgres() as server:
        settings = {"databaseUrl": server.url(), "lease": 2}
        odf = start(*processes(), clock=None, **settings)
        both = [busy_worker(odf, workers, **settings), workers.serve(processes, **settings)]
        eventually(lambda: len(odf.status().workers) == 2)
        server.crash()
        threading.Event().wait(3)
        server.start()
        [(now,)] = server.sql("SELECT date_part('epoch', now())")
        eventually(lambda: server.sql(f"SELECT count(*) FROM odf_usecase_lease WHERE renewed > {now + 2}") == [(2,)])
        note(f"go{both[0].pid}")
        finish(odf)
        assert steps(odf) == [["step.completed"]]
        odf.close()


def next_heartbeat(server):
    renewed = "SELECT max(renewed) FROM odf_usecase_lease"
    before = server.sql(renewed)
    eventually(lambda: server.sql(renewed) > before)


def promote_the_standby(server, stack):
    standby = stack.enter_context(servers.Standby(server))
    standby.make_synchronous()
    next_heartbeat(server)  # later than the standby's start
    server.crash()
    standby.promote()
    return standby


def crash_a_backend(server, stack):
    [(pid,)] = server.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
    psutil.Process(pid).kill()
    eventually(lambda: "reinitializing" in server.log.read_text() and server.answers())
    return server


def outlast_roll_calls():
    """Wait for longer than a worker takes to look twice at a free lock, and bury its owner."""
    threading.Event().wait(3)


@pytest.mark.parametrize("fault", [promote_the_standby, crash_a_backend])
def test_a_worker_that_is_late_to_find_the_server_again_keeps_its_record(start, workers, fault):
    with ExitStack() as stack:
        server = stack.enter_context(servers.Postgres())
        cable = Cable(server.port)
        stack.enter_context(cable.socket)
        with start(*processes(), clock=None, databaseUrl=server.url()) as odf:
            late = busy_worker(odf, workers, lease=30, databaseUrl=cable.url(server.url()))
        next_heartbeat(server)
        cable.refuses = True
        server = fault(server, stack)
        other = helper(workers, databaseUrl=server.url())
        eventually(lambda: server.sql(f"SELECT 1 FROM odf_usecase_worker WHERE pid = {other.pid}"))
        outlast_roll_calls()
        cable.server, cable.refuses = ("127.0.0.1", server.port), False
        note(f"go{late.pid}")
        odf = stack.enter_context(start(*processes(), clock=None, databaseUrl=server.url()))
        finish(odf)
        assert (steps(odf), notes("began")) == ([["step.completed"]], [late.pid])


def test_workers_whose_connections_all_break_do_not_bury_each_other(odf, workers, cable, postgres, postgres_url):
    late = busy_worker(odf, workers, lease=30, databaseUrl=cable.url(postgres_url))
    helper(workers)
    eventually(lambda: len(odf.status().workers) == 2)
    outlast_roll_calls()
    cable.refuses = True
    sessions = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    postgres.sql(f"SELECT pg_terminate_backend(pid) {sessions}", postgres_url)
    outlast_roll_calls()
    cable.refuses = False
    note(f"go{late.pid}")
    finish(odf)
    assert (steps(odf), notes("began")) == ([["step.completed"]], [late.pid])


def test_a_worker_that_died_with_the_primary_loses_its_record_after_the_lease(start, workers):
    with ExitStack() as stack:
        server = stack.enter_context(servers.Postgres())
        with start(*processes(), clock=None, databaseUrl=server.url()) as odf:
            first = busy_worker(odf, workers, lease=2, databaseUrl=server.url())
        server = promote_the_standby(server, stack)
        first.kill()
        server.sql("UPDATE odf_usecase_lease SET renewed = renewed + 3600")  # the old server's clock was ahead
        helper(workers, databaseUrl=server.url())
        odf = stack.enter_context(start(*processes(), clock=None, databaseUrl=server.url()))
        finish(odf)
        assert steps(odf) == [["step.lost", "step.completed"]]


def test_a_session_that_is_frozen_inside_a_commit_loses_its_locks(start):
    frozen, other = (start(*processes(), lease=1).get(Engine) for _ in range(2))
    with pytest.raises(Outage), frozen.database.write() as link:
        link.lock_name("shared")
        other.commit(lambda changes: changes.cell("shared").value.update(done=True))
    assert other.commit(lambda changes: changes.peek("shared")) == {"done": True}


def test_a_session_that_is_frozen_halfway_through_a_statement_loses_its_locks(start):
    frozen, other = (start(*processes(), lease=1).get(Engine) for _ in range(2))
    with pytest.raises(Outage), frozen.database.write() as link:
        link.lock_name("shared")
        with link.raw.pipeline():  # sends the statement, and holds back the message that ends it
            link.value("SELECT 1")
            other.commit(lambda changes: changes.cell("shared").value.update(done=True))
    assert other.commit(lambda changes: changes.peek("shared")) == {"done": True}
