"""The laws where a step has a process of its own, or makes one."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from fleet import die, note, notes
from laws.outside import errors

from odf.core import BotTask, Process, TaskInput
from odf.recovery import Fallback


class OtherBank(BotTask):
    def run(self):
        note("call", "other bank")


class Pay(BotTask):
    timeout, repeatable, recovery = 60, False, (Fallback(OtherBank),)

    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        note("call", "pay")
        note("key", self.order.idempotency_key)
        die()

    def reconcile(self):
        note("call", "reconcile")
        note("key", self.order.idempotency_key)
        return {"payment": 7}

    def compensate(self, result):
        note("call", f"refund {result['payment']}")
        die()


class Ship(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        note("call", f"ship {self.order['payment']}")
        raise ConnectionError("the carrier is down")


def test_a_timed_payment_whose_process_dies_is_reconciled_stands_and_is_refunded_once(start, workers):
    odf = start(Process("p", [Pay, Ship]), clock=None, errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    odf.abort(all=True)
    odf.run_until_idle()
    assert (notes("call"), errors(odf)) == (["pay", "reconcile", "ship 7", "refund 7"], ["(undo) IN_DOUBT?"])
    assert len(set(notes("key"))) == 1


FORKING = """
import multiprocessing, os, signal, sys

from odf.core import BotTask, Process, hookimpl


def block(started):
    os.write(started, b".")
    while True:
        signal.pause()


class LeavesAPool(BotTask):
    def run(self):
        heard, started = os.pipe()
        with multiprocessing.get_context("fork").Pool(1, block, [started]):
            os.read(heard, 1)


class ExitsAFork(BotTask):
    def run(self):
        if not (child := os.fork()):
            sys.exit(3)
        return {"code": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}


@hookimpl
def odf_processes():
    return [Process("p", [LeavesAPool, ExitsAFork])]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
def test_a_tasks_forked_children_end_as_in_any_program_and_never_act_as_the_worker(start, database, tmp_path):
    (folder := tmp_path / "forking").mkdir()
    (folder / "__init__.py").write_text(FORKING)
    (folder / "usecase.properties").write_text("code=forking")
    odf = start(folder, clock=None)
    odf.submit("p", [{}])
    settings = [f"-D{name}={value}" for name, value in database.items()]
    command = [sys.executable, "-c", "from odf.cli import main; main()", "-u", folder, *settings, "run"]
    with subprocess.Popen(command, process_group=0) as worker:
        try:
            assert worker.wait(120) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
    assert ([(one.state, one.variables) for one in odf.records()], errors(odf)) == ([("completed", {"code": 3})], [])
