"""Named queues: a step runs only on the workers that serve its queue."""

import threading

from fleet import note, notes

from odf.core import BotTask, Process, Step


class Read(BotTask):
    def run(self):
        note("ran", "read")


class Type(BotTask):
    queue = "desktop"

    def run(self):
        note("ran", "typed")

    def compensate(self, result):
        note("ran", "erased")


class Fail(BotTask):
    def run(self):
        raise ValueError("no")


def test_a_step_waits_for_a_worker_of_its_queue(start, workers):
    server, desktop = (start(Process("entry", [Read, Type, Read])) for _ in range(2))
    server.submit("entry", [{}])
    server.run_until_idle()
    assert notes("ran") == ["read"]
    desktop.run_until_idle(queues=["desktop"])
    assert notes("ran") == ["read", "typed"]
    server.run_until_idle()
    assert server.status().transactions == {"COMPLETED": 1}


def test_status_says_when_a_queue_has_work_and_nobody_serving_it(start, workers):
    odf = start(Process("entry", [Read, Step(Read, name="Print", queue="printer")]))
    odf.submit("entry", [{}, {}])
    odf.run_until_idle()
    status = odf.status()
    assert {name: (queue.ready, queue.workers) for name, queue in status.queues.items()} == {"printer": (2, 0)}
    assert [worker.queues for worker in status.workers] == [["default"]]


def test_an_undo_runs_on_its_steps_queue(start, workers):
    odf = start(Process("entry", [Type, Fail]), errorHandlingModule="persisting")
    odf.submit("entry", [{}])
    odf.run_until_idle(queues=["default", "desktop"])
    odf.abort(odf.errors()[0].id)
    odf.run_until_idle()
    assert notes("ran") == ["typed"]
    odf.run_until_idle(queues=["default", "desktop"])
    assert (notes("ran"), odf.status().transactions) == (["typed", "erased"], {"ABORTED": 1})


def test_one_slot_runs_one_step_at_a_time_over_all_processes(start):
    screen = threading.Lock()

    class Click(BotTask):
        def run(self):
            assert screen.acquire(blocking=False)
            threading.Event().wait(0.01)
            screen.release()

    odf = start(*(Process(name, [Click], concurrency=4) for name in "ab"))
    for name in "ab":
        odf.submit(name, [{}] * 8)
    odf.run_until_idle(slots=1)
    assert odf.status().transactions == {"COMPLETED": 16}
