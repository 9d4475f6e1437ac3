"""Steps that wait: `async` ones on a shared loop, and blocking ones at high concurrency."""

import asyncio
import os
import random
import threading
import tracemalloc
from collections import Counter
from collections.abc import Iterator

import psutil
import pytest
from bots import join, rows, split, task, throw
from bpmn_models import Rig, flows, process, service
from loguru import logger

from odf.core import BotTask, MultipleResults, OdfModule, Process, UsageError, resource
from odf.engine import Engine
from odf.recovery import Retry
from odf.store import Outage


class Gathering:
    """Lets none go on until `count` have come."""

    def __init__(self, count):
        self.barrier, self.loops, self.threads, self.descriptors = asyncio.Barrier(count), set(), 0, 0

    async def meet(self):
        self.loops.add(asyncio.get_running_loop())
        if await asyncio.wait_for(self.barrier.wait(), 60) == 0:
            self.threads, self.descriptors = threading.active_count(), psutil.Process().num_fds()


def run(odf, count, process="p"):
    odf.submit(process, [{"n": n} for n in range(count)])
    odf.run_until_idle(3600)
    return Counter(record.state for record in odf.records(process))


def test_a_thousand_async_steps_wait_at_once_on_one_loop_and_a_few_threads(start):
    gathering, threads, descriptors = Gathering(1000), threading.active_count(), psutil.Process().num_fds()

    async def wait(bot):
        await gathering.meet()
        return {"seen": bot.data["n"], "own": bot.current.get().uuid}

    odf = start(Process("p", [task("Wait", wait)], concurrency=1000))
    assert run(odf, 1000) == {"completed": 1000}
    assert all((one.variables["seen"], one.variables["own"]) == (one.variables["n"], one.id) for one in odf.records())
    assert len(gathering.loops) == 1
    assert gathering.threads < threads + 15 and gathering.descriptors < descriptors + 40


@pytest.mark.parametrize("method", ["compensate", "split"])
def test_other_async_methods_share_the_loop_too(start, method):
    gathering = Gathering(50)

    async def wait(bot, *result):
        await gathering.meet()
        return [] if method == "split" else None

    steps = [task("Book", compensate=wait), task("Fail", lambda bot: 1 / 0)]
    steps = [type("Rows", (split([]),), {"split": wait, "run": BotTask.run})] if method == "split" else steps
    odf = start(Process("p", steps, concurrency=50), errorHandlingModule="persisting")
    run(odf, 50)
    if method == "compensate":
        odf.abort(all=True)
        odf.run_until_idle()
    assert (len(gathering.loops), gathering.threads > 0, odf.errors()) == (1, True, [])


def test_async_commands_of_a_bpmn_process_share_the_loop(tmp_path, start, clock):
    gathering, rig = Gathering(50), Rig(tmp_path / "usecase", start, clock)

    async def wait(context):
        await gathering.meet()

    rig.commands["Wait"] = wait
    odf = rig.load(process(service("Wait", "Wait"), flows("start Wait end")), concurrency=50).odf
    assert (run(odf, 50, odf.processes()[0]), len(gathering.loops)) == ({"completed": 50}, 1)


@pytest.mark.parametrize("seed", range(3))
def test_mixed_steps_run_once_each_and_never_more_at_once_than_the_concurrency(start, seed):
    dice, running, most, runs, lock = random.Random(seed), set(), [0], Counter(), threading.Lock()

    def enter(bot):
        with lock:
            running.add(bot)
            most[0] = max(most[0], len(running))
            runs[type(bot).__name__, bot.data["n"], bot.data.get("row")] += 1

    def block(bot):
        enter(bot)
        threading.Event().wait(dice.choice([0, 0, 0, 0.008]))
        running.remove(bot)

    async def wait(bot):
        enter(bot)
        await asyncio.sleep(dice.choice([0, 0.003]))
        running.remove(bot)

    def some(prefix):
        return [task(f"{prefix}{n}", dice.choice([block, wait]), repeatable=dice.random() < 0.7) for n in range(3)]

    lines = split(lambda data: [{"n": data["n"], "row": row} for row in range(3)])
    odf = start(Process("p", [*some("A"), lines, *some("B"), join([]), *some("C")], concurrency=7))
    assert run(odf, 20) == {"completed": 80}
    assert (set(runs.values()), len(runs)) == ({1}, 20 * 15)
    assert 1 < most[0] <= 7


@pytest.mark.parametrize("slots", [None, 60])
def test_each_async_step_can_have_a_thread_for_what_blocks(start, slots):
    barrier = threading.Barrier(60, timeout=60)

    async def wait(bot):
        await asyncio.to_thread(barrier.wait)

    odf = start(Process("p", [task("Wait", wait)], concurrency=60))
    odf.submit("p", [{}] * 60)
    odf.run_until_idle(slots=slots)
    assert len(odf.records(state="completed")) == 60


@pytest.mark.slow
def test_a_worker_that_can_start_no_more_threads_says_so_and_gives_its_claims_back(start, monkeypatch):
    odf, begin = start(Process("p", [task("Block", repeatable=False)], concurrency=9)), threading.Thread.start
    most = threading.active_count() + 5

    def begin_few(thread):
        return begin(thread) if threading.active_count() < most else throw(RuntimeError("can't start new thread"))

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="can't start new thread"):
        patch.setattr(threading.Thread, "start", begin_few)
        run(odf, 200)
    assert run(odf, 0) == {"completed": 200}


def test_a_constructor_of_an_async_task_may_run_a_loop_of_its_own(start):
    class SignIn(BotTask):
        def __init__(self):
            self.token = asyncio.run(asyncio.sleep(0, "t"))

        async def run(self):
            await asyncio.sleep(0)
            return {"token": self.token}

    odf = start(Process("p", [SignIn], concurrency=4))
    assert (run(odf, 8), {one.variables["token"] for one in odf.records()}) == ({"completed": 8}, {"t"})


@pytest.mark.parametrize("error", [ValueError, SystemExit, asyncio.CancelledError, KeyboardInterrupt])
def test_whatever_an_async_step_raises_harms_only_its_own_record(start, error):
    gathering = Gathering(5)

    async def wait(bot):
        await gathering.meet()
        if bot.data["n"] == 2:
            raise error

    odf = start(Process("p", [task("Wait", wait)], concurrency=5), errorHandlingModule="persisting")
    assert run(odf, 5) == {"completed": 4, "failed": 1}


def test_the_child_of_an_async_step_that_forks_runs_no_other_step(start, tmp_path):
    gathering = Gathering(4)

    async def wait(bot):
        await gathering.meet()
        with (tmp_path / "log").open("a") as log:
            log.write(f"{bot.data['n']}")
        if child := os.fork():
            os.waitpid(child, 0)

    assert run(start(Process("p", [task("Fork", wait)], concurrency=4)), 4) == {"completed": 4}
    assert sorted((tmp_path / "log").read_text()) == list("0123")


def test_a_step_that_blocks_its_loop_is_named_while_other_processes_go_on(start):
    named, other_ran, lines = threading.Event(), threading.Event(), []

    async def hog(bot):
        odf.submit("other", [{}])
        assert other_ran.wait(60) and named.wait(60)

    async def other(bot):
        other_ran.set()

    odf = start(Process("p", [task("Hog", hog)], concurrency=2), Process("other", [task("O", other)], concurrency=2))
    sink = logger.add(lambda line: (lines.append(line), named.set()), filter=lambda line: "blocks" in line["message"])
    try:
        assert run(odf, 1) == {"completed": 1}
    finally:
        logger.remove(sink)
    assert len(lines) == 1 and "The async step 'Hog' of 'p' blocks its event loop" in lines[0]


def test_an_async_step_has_its_resource_to_itself_on_one_thread(start):
    opened, users = [], Counter()

    class Session:
        thread = 0

    class Sessions(OdfModule):
        @resource
        def session(self) -> Iterator[Session]:
            opened.append(session := Session())
            session.thread = threading.get_ident()
            yield session

    class Use(BotTask):
        def __init__(self, session: Session):
            self.session = session

        async def run(self):
            users[self.session] += 1
            await asyncio.sleep(0.001)
            assert (users[self.session], self.session.thread) == (1, threading.get_ident())
            users[self.session] -= 1

    assert run(start(Process("p", [Use], concurrency=3), modules=[Sessions]), 30) == {"completed": 30}
    assert 1 < len(opened) <= 3


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize(("repeatable", "code"), [(True, "TIMEOUT"), (False, "IN_DOUBT")])
def test_a_step_that_is_not_isolated_is_cancelled_in_place_and_in_doubt(start, concurrency, repeatable, code):
    async def hang(bot):
        try:
            await asyncio.Event().wait()
        finally:
            raise OSError("closing failed too")

    step = task("Hang", hang, timeout=0.01, isolated=False, repeatable=repeatable)
    odf = start(Process("p", [step], concurrency=concurrency), errorHandlingModule="persisting")
    run(odf, 1)
    assert [(error.code, error.in_doubt) for error in odf.errors()] == [(code, True)]


def test_a_step_that_ignores_its_cancellation_keeps_its_slot_and_is_not_retried_until_it_ends(start):
    log = []

    async def stubborn(bot):
        log.append("begun")
        if bot.data.attempt == 1:
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                await asyncio.sleep(0.05)
                log.append(("ended", odf.records()[0].state))
                raise

    step = task("Stubborn", stubborn, timeout=0.01, isolated=False, recovery=[Retry()])
    odf = start(Process("p", [step], concurrency=4))
    assert (run(odf, 1), log) == ({"completed": 1}, ["begun", ("ended", "running"), "begun"])


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_cancelled_step_is_not_retried_while_its_thread_runs(start, concurrency):
    log = []

    def call(attempt):
        log.append("begun")
        threading.Event().wait(0.3 * (attempt == 1))
        log.append("ended")

    async def wait(bot):
        await asyncio.to_thread(call, bot.data.attempt)

    step = task("Call", wait, timeout=0.1, isolated=False, recovery=[Retry()])
    run(start(Process("p", [step], concurrency=concurrency)), 1)
    assert log[:4] == ["begun", "ended"] * 2


def test_steps_that_find_the_database_away_pause_side_by_side(start):
    gathering, slept = Gathering(20), []

    async def read(bot):
        if len(slept) < 20:
            slept.append(bot)
            await gathering.meet()
            raise Outage("away")

    odf = start(Process("p", [task("Read", read)], concurrency=20))
    machine = odf.get(Engine).machine
    sleep, pauses = machine.sleep, []
    machine.sleep = lambda seconds: pauses.append(seconds) or sleep(seconds)
    assert (run(odf, 20), 0.2 in pauses) == ({"completed": 20}, False)


def test_a_family_that_another_writer_holds_keeps_no_other_record_waiting(start):
    began, locked, others = threading.Event(), threading.Event(), threading.Semaphore(0)

    def work(bot):
        if bot.data["n"]:
            others.release()
        else:
            began.set()
            locked.wait(60)

    odf = start(Process("p", [task("First", work), task("Second", work)], concurrency=4))
    engine, stop = odf.get(Engine), threading.Event()
    if engine.database.name == "sqlite":
        pytest.skip("one writer locks all")
    [first], server = odf.submit("p", rows(0)), threading.Thread(target=odf.serve, kwargs={"stop": stop})
    server.start()
    try:
        assert began.wait(60)
        with engine.database.write() as link:
            link.lock_families([engine.ids.number(first)])
            locked.set()
            odf.submit("p", rows(*range(1, 21)))
            assert all(others.acquire(timeout=8) for _ in range(40))
    finally:
        stop.set()
        server.join()
    assert run(odf, 0) == {"completed": 21}


def test_a_blocking_task_can_not_do_without_isolation(start):
    with pytest.raises(UsageError, match="can stop only an async def, and its run is none"):
        start(Process("p", [task("Block", timeout=1, isolated=False)]))


def test_a_hundred_blocking_steps_share_commits_and_a_few_connections(start, monkeypatch):
    barrier, links, commits = threading.Barrier(100, timeout=60), [], []

    def block(bot):
        barrier.wait()
        return {"found": len(odf.records(reference="none"))}

    odf = start(Process("p", [task("Block", block)], concurrency=100))
    database = odf.get(Engine).database
    connect, write = database.connect, database.write
    monkeypatch.setattr(database, "connect", lambda: links.append(1) or connect())
    monkeypatch.setattr(database, "write", lambda: commits.append(1) or write())
    assert run(odf, 100) == {"completed": 100}
    assert len(links) <= 18 and len(commits) < 100


@pytest.mark.parametrize(
    "output",
    [
        lambda: {"text": ["x" * 1_000_000] * 1_000_000},
        lambda: {"table": [[None] * 100_000] * 1_000_000},
        lambda: MultipleResults([{"rows": [rows(1)] * 10_000_000}]),
    ],
)
def test_an_output_that_would_not_fit_in_memory_is_refused(start, output):
    odf = start(Process("p", [task("Produce", lambda bot: output())]), errorHandlingModule="persisting")
    run(odf, 1)
    assert "is too large: a record holds 16,000,000 bytes at most" in odf.errors()[0].message


@pytest.mark.slow
def test_large_records_are_submitted_woken_and_claimed_a_few_at_a_time(start):
    odf = start(Process("p", [task("Look")]))
    tracemalloc.start()
    try:
        odf.submit("p", ({"scan": "x" * 1_000_000} for _ in range(80)), not_before=60)
        odf.run_until_idle(120)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (odf.status().processes["p"].records["completed"], peak < 40_000_000) == (80, True)
