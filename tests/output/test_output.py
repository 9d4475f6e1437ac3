"""What a step logs and prints is kept with its record, masked and bounded."""

import asyncio
import contextvars
import logging
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from bots import task, throw
from click.testing import CliRunner
from loguru import logger

from odf.app.queries.sql import select
from odf.cli import main
from odf.core import BotTask, Logger, OutcomeUnknown, Process, RetryRequiredException, Step
from odf.engine import Engine
from odf.recovery import Retry
from odf.secrets import Secrets

SECRET = "hunter2-hunter2"
FOLDER = Path(__file__).with_name("talking_usecase")


@pytest.fixture
def run(start):
    def run(*steps, rows=({},), wait=0, **settings):
        odf = start(Process("p", list(steps)), errorHandlingModule="persisting", **settings)
        ids = odf.submit("p", list(rows))
        odf.run_until_idle(wait)
        return odf, *ids

    return run


def said(odf, record):
    return [(one.step, one.attempt, line.source, line.text) for one in odf.show(record).output for line in one.lines]


def texts(odf, record):
    return [line[-1] for line in said(odf, record)]


def test_each_way_of_talking_is_kept_once_and_in_order(run, capsys):
    class Talk(BotTask):
        def __init__(self, log: Logger):
            self.log = log

        def run(self):
            self.log.info("injected {}", 1)
            self.log.debug("below the level")
            logger.warning("loguru itself")
            library.error("standard %s", "logging")
            print("printed", "in", "parts")
            print("complaint", file=sys.stderr)
            print("unfinished", end="")

    library = logging.Logger("alone")  # it has no handler, so it falls back on standard error
    odf, record = run(Talk, task("Silent"))
    assert [line[2:] for line in said(odf, record)] == [
        ("INFO", "injected 1"),
        ("WARNING", "loguru itself"),
        ("ERROR", "standard logging"),
        ("stdout", "printed in parts"),
        ("stderr", "complaint"),
        ("stdout", "unfinished"),
    ]
    assert [one.step for one in odf.show(record).output] == ["Talk"]
    assert capsys.readouterr().out == "printed in parts\nunfinished"


def test_failed_attempts_doubts_and_undos_keep_their_lines(run):
    def fail(bot):
        print("try", bot.data.attempt)
        raise OutcomeUnknown("NO_REPLY", "hung up")

    book = task("Book", compensate=lambda bot, result: print("taking it back"))
    odf, record = run(book, Step(task("Pay", fail), recovery=[Retry(1)]), wait=3600)
    odf.abort(record)
    odf.settle(record, happened=False)
    odf.run_until_idle()
    assert [(step, attempt, text) for step, attempt, _, text in said(odf, record)] == [
        ("Pay", 1, "try 1"),
        ("Pay", 2, "try 2"),
        ("(undo)", 1, "taking it back"),
    ]


def test_a_step_whose_result_is_refused_keeps_its_lines(run):
    odf, record = run(task("Big", lambda bot: print("before") or {"thing": object()}))
    assert (odf.record(record).state, texts(odf, record)) == ("failed", ["before"])


def test_steps_that_run_side_by_side_keep_their_own_lines(run):
    together = threading.Barrier(3, timeout=60)

    async def talk(bot):
        async def say(word):
            await asyncio.sleep(0)
            print(word, bot.data["n"])

        await asyncio.to_thread(together.wait)
        await asyncio.gather(say("a"), say("b"))
        with ThreadPoolExecutor() as pool:
            pool.submit(contextvars.copy_context().run, print, "c", bot.data["n"]).result()

    odf, *records = run(task("Talk", talk), rows=[{"n": n} for n in range(3)], concurrency=3, clock=None)
    assert [texts(odf, record) for record in records] == [[f"{word} {n}" for word in "abc"] for n in range(3)]


@pytest.mark.parametrize("seed", range(5))
def test_a_secret_is_masked_on_the_terminal_and_in_the_database_however_it_is_cut(run, seed, monkeypatch, capsys):
    monkeypatch.setenv("ODF_SECRET_BANK", SECRET)
    cut = random.Random(seed).randrange(1, len(SECRET))

    class Leak(BotTask):
        def __init__(self, secrets: Secrets):
            self.secret = secrets.get("bank")

        def run(self):
            sys.stdout.writelines(["key ", self.secret[:cut], self.secret[cut:], "\n"])
            print("x" * (8000 - cut) + self.secret + "y" * 8000, file=sys.stderr)
            thread = threading.Thread(target=print, args=["thread", self.secret])
            thread.start()
            thread.join()
            print("last", self.secret, end="")

    odf, record = run(Leak)
    out, err = capsys.readouterr()
    assert (out, "hunter" in err, "***" in err) == ("key ***\nthread ***\nlast ***", False, True)
    odf.close()
    monkeypatch.delenv("ODF_SECRET_BANK")
    unknowing, *_ = run(Leak, rows=[])
    first, long, last = texts(unknowing, record)
    assert (first, last, set(long) & set("2-")) == ("key ***", "last ***", set())


def test_a_flood_keeps_its_first_and_last_lines_and_counts_the_rest(run):
    odf, record = run(task("Flood", lambda bot: [print("line", n) for n in range(20_000)] and None))
    lines = texts(odf, record)
    assert (lines[0], lines[-1]) == ("line 0", "line 19999")
    assert f"{20_000 - len(lines) + 1:,} lines are left out" in lines
    assert sum(map(len, lines)) < 16_000


def test_a_step_that_polls_keeps_its_newest_attempts_and_leaves_other_steps_theirs(run):
    looks = iter(range(1, 100))

    def poll(bot):
        print("look", look := next(looks))
        return None if look == 70 else throw(RetryRequiredException(delay=1))

    odf, record = run(task("First", lambda bot: print("first")), task("Poll", poll), wait=3600)
    assert texts(odf, record) == ["first", *(f"look {n}" for n in range(21, 71))]


def test_with_a_limit_of_0_nothing_is_kept_and_the_terminal_is_still_masked(run, monkeypatch, capsys):
    monkeypatch.setenv("ODF_SECRET_BANK", SECRET)
    odf, record = run(task("Talk", lambda bot: print(SECRET)), outputLimit=0)
    assert (said(odf, record), capsys.readouterr().out) == ([], "***\n")


def test_a_purge_deletes_it_and_closing_gives_the_streams_back(run, clock):
    before = sys.stdout
    odf, _ = run(task("Talk", lambda bot: print("hello")))
    count = "SELECT count(*) FROM {output}"
    assert select(odf.get(Engine), count) == [(1,)]
    clock.advance(100)
    odf.purge("1s")
    assert select(odf.get(Engine), count) == [(0,)]
    odf.close()
    assert sys.stdout is before


@pytest.mark.slow
def test_a_timed_step_keeps_its_lines_up_to_its_stop_and_the_command_shows_them(database, monkeypatch, capfd):
    monkeypatch.setenv("ODF_SECRET_BANK", SECRET)
    defines = [part for name, value in database.items() for part in ("-D", f"{name}={value}")]

    def odf(*words, **options):
        return CliRunner().invoke(main, ["-u", str(FOLDER), *defines, *words], **options).output

    odf("submit", "talk", "-", "--reference", "n", input='{"n": "quick"}\n{"n": "stuck"}\n')
    terminal = odf("run") + "".join(capfd.readouterr())
    assert (terminal.count("printed ***"), terminal.count("logged ***"), SECRET in terminal) == (4, 4, False)
    for reference, state in (("quick", "completed"), ("stuck", "failed")):
        story = " ".join(odf("show", reference).split())
        assert (f"State {state}" in story, "Output of Timed" in story, "Output of Plain" in story) == (True,) * 3
        assert (story.count("INFO | logged ***"), story.count("stdout | printed ***")) == (2, 2)
