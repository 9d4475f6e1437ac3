"""`odf serve --workers`, as real processes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from fleet import eventually

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")

GATED = """
    import os, time

    class Gated(BotTask):
        def run(self):
            (HERE / f"{os.getpid()}.began").touch()
            while not (HERE / "open").exists():
                time.sleep(0.02)

    def odf_processes():
        return [Process("gated", [Gated], concurrency=2), Process("timed", [Step(Gated, timeout=300, queue="q")])]
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def serve(odf):
    odf.extend(GATED)
    started = []

    def serve(*options):
        command = [sys.executable, "-m", "odf.cli", *odf.defines, "serve", *options]
        started.append(psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True))
        return started[-1]

    yield serve
    for process in started:
        if process.poll() is None:
            process.kill()
        process.stderr.close()


def busy(odf, count):
    """The processes that have begun a step, once there are that many."""
    eventually(lambda: len(list(odf.folder.glob("*.began"))) >= count)
    return {int(file.stem) for file in odf.folder.glob("*.began")}


@pytest.mark.slow
@pytest.mark.parametrize("send", [lambda pid: os.kill(pid, signal.SIGTERM), lambda pid: os.killpg(pid, signal.SIGINT)])
def test_workers_share_the_slots_a_dead_one_is_replaced_and_a_signal_lets_steps_finish(odf, serve, send):
    odf.submit("gated", {}, {}, {})
    parent = serve("--workers", "2")
    first = busy(odf, 2)
    assert parent.pid not in first
    os.kill(min(first), signal.SIGKILL)
    eventually(lambda: len(busy(odf, 2)) == 3 and sum(one["running"] for one in odf.json("status")["workers"]) == 2)

    below = parent.children(recursive=True)
    send(parent.pid)
    with pytest.raises(psutil.TimeoutExpired):
        parent.wait(1)
    (odf.folder / "open").touch()
    said = parent.stderr.read()
    assert parent.wait() == 0
    assert "was killed by signal 9; it starts again in 0.25 s" in said
    assert said.count("Serving") == said.count("Stopped") == 1
    assert sorted(record["state"] for record in odf.json("records")) == ["completed", "completed", "ready"]
    assert not any(map(is_alive, below))


@pytest.mark.slow
def test_a_killed_parent_leaves_no_process_behind(odf, serve):
    odf.submit("timed", {})
    parent = serve("--workers", "1", "--queue", "q")
    [timed] = busy(odf, 1)
    below = parent.children(recursive=True)
    assert timed in [one.pid for one in below]
    parent.kill()
    eventually(lambda: not any(map(is_alive, below)), 30)


@pytest.mark.slow
def test_a_mistake_that_only_a_worker_meets_ends_the_command(odf, serve):
    odf.extend("""
        import sys
        if any(word.startswith("--one-of") for word in sys.argv):
            raise UsageError("the licence is missing")
    """)
    parent = serve("--workers", "4")
    said = parent.stderr.read()
    assert parent.wait() == 2
    assert "the licence is missing" in said
    assert "could not start, for the reason above" in said
    assert "`concurrency` lets only 3 of the 4 workers run a step at a time" in said
