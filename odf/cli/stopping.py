"""Ctrl-C and SIGTERM: the first lets running steps finish, the second leaves at once."""

import os
import signal
import threading
from typing import Any, Self

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


class StopSignal(threading.Event):
    """An event that is set when a signal asks the command to stop.

    `exit_code` is the shell's usual one for the signal that came.
    """

    exit_code = 0

    def __init__(self, quiet: bool = False) -> None:
        super().__init__()
        self._quiet = quiet

    def __enter__(self) -> Self:
        numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
        self._before = {number: signal.signal(number, self._signalled) for number in numbers}
        if numbers and hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.__exit__)  # a task's child process must be able to be terminated
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        self._before = {}

    def _signalled(self, number: int, frame: Any) -> None:
        if self.exit_code and number == signal.SIGINT:  # a supervisor may repeat SIGTERM, and has SIGKILL for this
            os._exit(self.exit_code)  # as safe as a crash: the next worker repeats what was not committed
        if not self.exit_code:
            self.exit_code = 128 + number
            self.set()
        if os.isatty(2) and not self._quiet:
            os.write(2, b"\nLetting running steps finish. Press Ctrl-C to leave at once.\n")
