"""Keeps programs running: each is started again when it ends, and none outlives this process."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from odf.system.children import ChildProcess

_LONGEST_LINE = 2**20


@dataclass(frozen=True)
class Program:
    """A program for the supervisor to keep running.

    It must take SIGTERM, or Ctrl-Break on Windows, as a request to finish its work and exit.

    `on_line` gets each line that it prints. `prepare` runs before each start, and may put it off with an `OSError`.
    """

    command: Sequence[str]
    folder: Path | None = None
    environment: Mapping[str, str] | None = None
    on_line: Callable[[str], None] | None = None
    prepare: Callable[[], None] | None = None


@dataclass(frozen=True)
class Backoff:
    """Seconds before a restart. The wait doubles up to `longest`, and starts anew after a run of `steady` seconds."""

    first: float = 0.25
    longest: float = 30
    steady: float = 60


@dataclass(frozen=True)
class Exit:
    """A program has ended unasked, and starts again after `wait` seconds."""

    name: str
    code: int | None
    """Below zero for a signal. `None` if it could not be started."""
    reason: str
    seconds: float
    """How long it ran."""
    restarts: int
    """Before this one."""
    wait: float


class Supervisor:
    """Any thread may start and stop programs. Leaving its `with` lets all of them finish, side by side."""

    def __init__(self, on_exit: Callable[[Exit], None], backoff: Backoff | None = None) -> None:
        self._on_exit, self._backoff = on_exit, backoff or Backoff()
        self._services: dict[str, _Service] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(*self.pids())

    def start(self, name: str, program: Program) -> None:
        with self._lock:
            if name in self._services:
                raise ValueError(f"'{name}' is running already")
            self._services[name] = _Service(name, program, self._backoff, self._on_exit)

    def stop(self, *names: str, patience: float | None = None) -> None:
        """Ask these to stop, and wait for that. Those that take more than `patience` seconds are killed."""
        with self._lock:
            services = {name: self._services[name] for name in names if name in self._services}
        for service in services.values():
            service.ask_to_stop()
        deadline = None if patience is None else time.monotonic() + patience
        for name, service in services.items():
            service.wait(deadline)
            with self._lock:
                if self._services.get(name) is service:
                    del self._services[name]

    def pids(self) -> dict[str, int | None]:
        """By name, with `None` for one that waits for its start."""
        with self._lock:
            return {name: service.pid for name, service in self._services.items()}


class _Service:
    """One program, and the thread that waits for its end."""

    def __init__(self, name: str, program: Program, backoff: Backoff, on_exit: Callable[[Exit], None]) -> None:
        self._name, self._program, self._backoff, self._on_exit = name, program, backoff, on_exit
        self._child: ChildProcess | None = None
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name=f"odf-supervisor {name}", daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int | None:
        return child.pid if (child := self._child) else None

    def ask_to_stop(self) -> None:
        with self._lock:
            self._stopping.set()
            if self._child:
                self._child.ask_to_stop()

    def wait(self, deadline: float | None) -> None:
        self._thread.join(None if deadline is None else deadline - time.monotonic())
        with self._lock:
            if self._child:
                self._child.kill_tree()
        self._thread.join()

    def _keep_running(self) -> None:
        backoff, restarts, wait = self._backoff, 0, 0.0
        while not self._stopping.wait(wait):
            began = time.monotonic()
            try:
                code = self._run()
                reason = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
            except OSError as error:
                code, reason = None, f"could not be started: {error}"
            if self._stopping.is_set():
                return
            seconds = time.monotonic() - began
            wait = min(2 * wait, backoff.longest) if wait and seconds < backoff.steady else backoff.first
            self._on_exit(Exit(self._name, code, reason, seconds, restarts, wait))
            restarts += 1

    def _run(self) -> int | None:
        program = self._program
        if program.prepare:
            program.prepare()
        with _lines_to(program.on_line) if program.on_line else nullcontext() as output:
            with self._lock:
                if self._stopping.is_set():
                    return None
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                child = self._child = ChildProcess(
                    program.command, cwd=program.folder, env=program.environment, **streams
                )
            child.wait()
            with self._lock:
                self._child = None
            return child.end()


@contextmanager
def _lines_to(on_line: Callable[[str], None]) -> Iterator[int]:
    """A pipe to write to. Its last lines are awaited only briefly, since a program may have left it to another."""

    def read() -> None:
        with os.fdopen(source, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(_LONGEST_LINE):
                with suppress(OSError):  # nobody reads this process's own output, which must not block the program
                    on_line(line.rstrip("\n"))

    source, output = os.pipe()
    reader = threading.Thread(target=read, name="odf-supervisor output", daemon=True)
    reader.start()
    try:
        yield output
    finally:
        os.close(output)
        reader.join(1)
