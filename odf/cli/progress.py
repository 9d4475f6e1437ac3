"""A live bar for each process while `odf run` works, and a count during a long action, on a terminal only."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from odf.cli.text import brief, plain

if TYPE_CHECKING:
    from rich.progress import Progress

    from odf.app import Odf, ProcessStatus, Status

REFRESH = 0.2


def finished(process: "ProcessStatus | None") -> int:
    return process.records["completed"] + process.records["aborted"] if process else 0


@contextmanager
def progress(odf: "Odf", before: "Status") -> Iterator[None]:
    done = threading.Event()
    drawing = threading.Thread(target=_draw, args=(odf, before, done), name="odf-progress", daemon=True)
    drawing.start()
    try:
        yield
    finally:
        done.set()
        drawing.join()


@contextmanager
def counting(verb: str) -> Iterator[Callable[[int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console

    with Console(stderr=True, highlight=False).status(verb) as status:
        yield lambda done: status.update(f"{verb}: {done:,}")


def _draw(odf: "Odf", before: "Status", done: threading.Event) -> None:
    from odf.core import OdfFrameworkException

    if not sys.stderr.isatty() or done.wait(REFRESH):
        return
    with _bars() as bars:
        rows = {name: bars.add_task(plain(brief(name, 40)), note="", visible=False) for name in before.processes}
        bars.console.show_cursor()  # a forced exit would leave it hidden
        pause = 0.0
        while not done.wait(pause):
            began = time.perf_counter()
            with suppress(OdfFrameworkException):  # the worker reports an outage
                now = odf.status().processes
                for name, row in rows.items():
                    records, past = now[name].records, finished(now[name]) - finished(before.processes[name])
                    left = records["ready"] + records["running"]
                    note = ", ".join(f"{records[one]:,} {one}" for one in ("waiting", "failed") if records[one])
                    bars.update(row, completed=past, total=past + left, note=note, visible=bool(past or left or note))
            bars.refresh()
            pause = max(REFRESH, 20 * (time.perf_counter() - began))  # counting must not slow the work down


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", style="yellow", markup=False),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
