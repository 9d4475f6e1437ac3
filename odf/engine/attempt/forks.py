"""A task may fork. Its child has a copy of the worker, and must never act as that."""

import os
import sys
import traceback
from typing import NoReturn


class Forks:
    depth = 0
    """How many forks lie between the program's start and this process. Reading it takes no system call."""

    @classmethod
    def count(cls) -> None:
        cls.depth += 1


if sys.platform != "win32":
    os.register_at_fork(after_in_child=Forks.count)


def end_child(error: BaseException | None = None) -> NoReturn:
    """For where the task's code returns or raises at another depth than it was called at."""
    code = error.code if isinstance(error, SystemExit) else None if error is None else 1
    if error and not isinstance(error, SystemExit):
        traceback.print_exception(error)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code if isinstance(code, int) else int(code is not None))
