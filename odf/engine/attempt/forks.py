"""A task may fork. Its child has a copy of the worker, and must never act as that."""

import os
import sys
import traceback


def end_if_forked(worker: int, error: BaseException | None = None) -> None:
    """Call it where the task's code returns or raises. `worker` is the id of the process that called that code."""
    if os.getpid() == worker:
        return
    code = error.code if isinstance(error, SystemExit) else None if error is None else 1
    if error and not isinstance(error, SystemExit):
        traceback.print_exception(error)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code if isinstance(code, int) else int(code is not None))
