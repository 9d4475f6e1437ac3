"""Workers in real processes, and the files through which a test and its tasks talk. Run as a script, it is one."""

import json
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from odf.app import Odf

SCRATCH = "FLEET_SCRATCH"


def eventually(condition, patience=120):
    """Wait for a true result, and return it."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def note(kind, value=None):
    """From any process: keep a fact outside the database, where no rollback or kill can take it back."""
    with _file(f"{kind}.{os.getpid()}.notes").open("a", encoding="utf-8") as notes:
        notes.write(json.dumps([time.time(), value]) + "\n")


def notes(kind):
    """What was noted, oldest first. A line that a kill cut short is left out."""
    lines = [line for file in _file("").glob(f"{kind}.*.notes") for line in file.read_text("utf-8").split("\n")[:-1]]
    return [value for _, value in sorted(map(json.loads, lines), key=lambda entry: entry[0])]


def wait_for(kind):
    """Block a task, or the test, until something of this kind is noted."""
    return eventually(lambda: notes(kind))


def die():
    """End this process as a crash would, with no clean-up."""
    os._exit(9)


def _file(name):
    return Path(os.environ[SCRATCH], name)


class Workers:
    def __init__(self, database):
        self._database, self._started = database, []

    def serve(self, usecase, **settings):
        """A `Popen` that works until `kill()`, or until `terminate()` and the end of its running steps.

        `usecase` is a folder, an installed name, or a top-level function that returns a list of processes.
        """
        return self._start("serve", usecase, settings)

    def run(self, usecase, **settings):
        """Like `serve`, but it exits with 0 once idle."""
        return self._start("run", usecase, settings)

    def close(self):
        for worker in self._started:
            worker.kill()
            worker.wait()

    def _start(self, mode, usecase, settings):
        target = [usecase.__code__.co_filename, usecase.__name__] if callable(usecase) else [str(usecase)]
        given = json.dumps({**self._database, **settings}, default=str)
        self._started.append(subprocess.Popen([sys.executable, __file__, mode, given, *target]))
        return self._started[-1]


@pytest.fixture
def workers(database, tmp_path, monkeypatch):
    """Starts workers on this test's database, on the real clock, and kills those that outlive the test."""
    (tmp_path / "fleet").mkdir()
    monkeypatch.setenv(SCRATCH, str(tmp_path / "fleet"))
    started = Workers(database)
    yield started
    started.close()


def _work(mode, given, target, function=None):
    stop, settings = threading.Event(), json.loads(given)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    what = runpy.run_path(target)[function]() if function else [target]
    with (Odf.of if function else Odf.load)(*what, **settings) as odf:
        note("worker", os.getpid())
        (odf.serve if mode == "serve" else odf.run_until_idle)(stop=stop)


if __name__ == "__main__":
    _work(*sys.argv[1:])
