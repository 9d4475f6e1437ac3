"""`odf run` and `odf serve`."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

from odf.cli.invocation import Invocation
from odf.cli.text import count

if TYPE_CHECKING:
    from odf.app import Status, Wait

MAX_WORKERS = 256


def _worker_options(command: Callable[..., None]) -> Callable[..., None]:
    queue = click.option(
        "--queue", "queues", metavar="NAME", multiple=True, default=["default"],
        help="Work on this queue instead of 'default'. May be repeated.",
    )  # fmt: skip
    slots = click.option("--slots", type=click.IntRange(1), metavar="N", help="Run at most N steps at once.")
    return queue(slots(command))


@click.command()
@click.option(
    "--wait", type=click.FloatRange(0, 1e9), default=60, metavar="SECONDS", show_default=True,
    help="Stay for retries and timers that are due this soon.",
)  # fmt: skip
@_worker_options
@click.pass_obj
def run(invocation: Invocation, /, wait: float, **shift: Any) -> None:
    """Work until nothing is left, then say what waits and why.

    Exits with 1 if a process is stopped; with 2 for a mistake in the command or the settings; with 3 if an error is
    open with no manual task, or a retry or a circuit breaker holds work; and otherwise with 0.
    """
    from odf.cli.progress import finished, progress
    from odf.cli.stopping import StopSignal
    from odf.cli.summary import summary
    from odf.core.tasks import ProcessStopped

    if math.isnan(wait):
        raise click.BadParameter("nan is no number of seconds", param_hint="--wait")
    with invocation.open() as odf, StopSignal() as stop:
        before, data_dir, began = odf.status(), odf.usecase.data_dir, time.perf_counter()
        prints = redirect_stdout(sys.stderr if invocation.json else sys.stdout)  # a task's must not spoil the JSON
        with prints, progress(odf, before), suppress(ProcessStopped):
            odf.run_until_idle(wait, rolling=True, stop=stop, **shift)
        status, waits, took = odf.status(), odf.waits(), time.perf_counter() - began
    done = sum(map(finished, status.processes.values())) - sum(map(finished, before.processes.values()))
    headline = f"{'Interrupted after' if stop.is_set() else 'Finished'} {count(done, 'record')} in {took:.1f} s."
    lines = [headline, f"Data folder: {data_dir}", "", *summary(status, waits, workers=False)]
    invocation.say({**dict(status), "waits": waits}, lines)
    click.get_current_context().exit(stop.exit_code or _exit_code(status, waits))


def _exit_code(status: "Status", waits: list["Wait"]) -> int:
    if any(process.state == "stopped" for process in status.processes.values()):
        return 1
    return 3 if status.unattended_errors or any(one.waits_for in ("retry", "breaker") for one in waits) else 0


@click.command()
@_worker_options
@click.option("--console", is_flag=True, help="Serve the web console too.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="The console's port.")
@click.option(
    "--workers", type=click.IntRange(1, MAX_WORKERS), metavar="N",
    help="Work in N processes, and restart any that dies. They share each process's concurrency.",
)  # fmt: skip
@click.option("--one-of", type=int, hidden=True)
@click.pass_obj
def serve(
    invocation: Invocation, console: bool, port: int | None, queues: tuple[str, ...], slots: int | None,
    workers: int | None, one_of: int | None,
) -> None:  # fmt: skip
    """Work until stopped, polling monitors and schedules.

    Ctrl-C or SIGTERM lets running steps finish, then exits with 0. With --workers, --slots counts for each of them.
    """
    from loguru import logger

    from odf.cli.stopping import StopSignal

    if port is not None and not console:
        raise click.UsageError("--port is the console's, so it needs --console")
    with StopSignal(quiet=bool(one_of)) as stop, invocation.open() as odf, ExitStack() as beside:
        if console:
            from odf_console.server import background

            beside.enter_context(background(odf) if port is None else background(odf, port=port))
        say = logger.debug if one_of else logger.info
        crowd = f", with {count(workers, 'worker')}" if workers else ""
        say("Serving {} on the queue {}{}", odf.usecase.name, ", ".join(queues), crowd)
        if workers:
            from odf.cli.workers import supervise

            options = [f"--queue={queue}" for queue in queues] + [f"--slots={slots}"] * bool(slots)
            supervise(invocation, odf, workers, options, stop)
        else:
            odf.serve(queues=queues, slots=slots, stop=stop, one_of=one_of or 1)
        say("Stopped")
