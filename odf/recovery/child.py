"""The process that runs timed steps. It talks to its worker over standard input and output, and dies with it."""

import os
import pickle
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property
from multiprocessing import spawn
from queue import SimpleQueue
from typing import Any, BinaryIO

from loguru import logger

from odf.engine import Attempt, Engine, Line, Slot, Transcript, run_attempt
from odf.output import Capture
from odf.recovery.timed import LOADING
from odf.system.guard import kill_tree


class _Bindings(Mapping[Any, Any]):
    """Unpickled on first use, by when the use case that their classes come from has been imported."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    @cached_property
    def _bindings(self) -> dict[Any, Any]:
        return dict(pickle.loads(self._pickled))

    def __getitem__(self, kind: Any) -> Any:
        return self._bindings[kind]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._bindings)

    def __len__(self) -> int:
        return len(self._bindings)


class _Pipe:
    def __init__(self) -> None:
        inward, self._outward = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a task prints must not reach the pipe
        self._sending = threading.Lock()
        self._questions = SimpleQueue[Any]()
        self.receive = self._questions.get
        threading.Thread(target=self._listen, args=[inward], daemon=True).start()

    def send(self, answer: object) -> None:
        with self._sending:
            self._outward.write(pickle.dumps(answer))
            self._outward.flush()

    def forward(self, line: Any) -> None:
        extra = {key: value if value is None else str(value) for key, value in line.record["extra"].items()}
        self.send((line.record["level"].name, extra, line.record["message"]))

    def _listen(self, inward: BinaryIO) -> None:
        try:
            while True:
                self._questions.put(pickle.load(inward))
        finally:
            kill_tree(os.getpid())  # as the worker's guard does, unless that has died too
            os._exit(1)


class _Forwarded(Transcript):
    """The worker keeps the lines, so that those before a timeout are not lost with this process."""

    def __init__(self, pipe: _Pipe) -> None:
        super().__init__(0)
        self._pipe = pipe

    def add(self, line: Line) -> None:
        self._pipe.send(line)


def _rebuild(path: list[str], main: str | None, rebuild: bytes, bindings: bytes) -> Engine:
    os.environ[LOADING] = "1"
    spawn.prepare({"sys_path": path, "init_main_from_path": main} if main else {"sys_path": path})
    del os.environ[LOADING]
    engine: Engine = pickle.loads(rebuild)(_Bindings(bindings))
    engine.open()
    return engine


def main() -> None:
    pipe, slot = _Pipe(), Slot()
    logger.remove()
    logger.add(pipe.forward, diagnose=False)
    try:
        engine = _rebuild(*pipe.receive())
    except Exception as error:
        pipe.send(f"{type(error).__name__}: {error}")
        return
    # A task may log through loguru itself, and only this process may know the secrets that it was handed.
    logger.configure(patcher=engine.prepare_line)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    engine.container.get(Capture).start()
    pipe.send(True)
    while token := pipe.receive():
        attempt = Attempt(engine, token, slot)
        attempt.transcript = _Forwarded(pipe)
        outcome = run_attempt(attempt)
        sys.stdout.flush()
        pipe.send(outcome)
    slot.close(engine)
    engine.close()
    pipe.send(True)


if __name__ == "__main__":
    main()
