"""Child processes that Ctrl-C at the terminal does not reach, and that die with this process, however it ends."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from odf.system import guard

if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    _STOP = signal.CTRL_BREAK_EVENT
else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}
    _STOP = signal.SIGTERM


class ChildProcess(subprocess.Popen[bytes]):
    """Takes the options of `Popen`. Call `end` for each one, even if it has exited."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        super().__init__(command, **_OWN_GROUP, **options)
        try:
            _guard.watch(self.pid)
        except BaseException:
            self.end()
            raise

    def ask_to_stop(self) -> None:
        self.send_signal(_STOP)

    def kill_tree(self) -> None:
        """Kill it and what it has started. Any thread may call this."""
        guard.kill_tree(self.pid)

    def end(self) -> int:
        """Kill what is left of it, and return its exit code."""
        self.kill_tree()
        _guard.forget(self.pid)
        with suppress(OSError), self:
            pass  # closes the pipes, and waits
        return self.wait()


class _Guard:
    """Keeps the guard program running, and informed, while this process has children."""

    def __init__(self) -> None:
        self._lock, self._children = threading.Lock(), set[int]()
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, pid: int) -> None:
        with self._lock:
            self._children.add(pid)
            if self._process is None or self._process.poll() is not None:
                self._stop()
                command = [sys.executable, "-I", "-S", guard.__file__]
                self._process = subprocess.Popen(
                    command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **_OWN_GROUP
                )
            self._inform()

    def forget(self, pid: int) -> None:
        with self._lock:
            self._children.discard(pid)
            self._inform()
            if not self._children:
                self._stop()

    def leave_to_parent(self) -> None:
        """In a fork, whose copy of the pipe would hide the parent's end from the guard."""
        self._lock, self._children = threading.Lock(), set()
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.poll()
        self._process = None

    def _inform(self) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):  # it was killed, and the next child brings a new one
                self._process.stdin.write(" ".join(map(str, self._children)).encode() + b"\n")

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.communicate()


_guard = _Guard()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_guard.leave_to_parent)
