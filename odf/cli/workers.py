"""`odf serve --workers N`: this process does no work itself, and keeps N that do."""

import sys
import time
from collections.abc import Sequence

from loguru import logger

from odf.app import Odf
from odf.cli.invocation import Invocation
from odf.cli.program import Mistake
from odf.cli.stopping import StopSignal
from odf.system.supervisor import Backoff, Exit, Program, Supervisor


def supervise(invocation: Invocation, odf: Odf, count: int, options: Sequence[str], stop: StopSignal) -> None:
    """Until `stop`, and then until each worker's running steps have finished."""
    defines = [f"-D{key}={value}" for key, value in invocation.defines.items()]
    command = [sys.executable, "-P", "-m", "odf.cli", f"--usecase={invocation.usecase}", *defines, "serve", *options]
    refused = list[Exit]()

    def on_exit(exit: Exit) -> None:
        if exit.code == Mistake.exit_code and not exit.restarts and exit.seconds < Backoff.steady:
            refused.append(exit)  # it has said why, and would say the same again
            stop.set()
        else:
            logger.warning("{} {}; it starts again in {:g} s", exit.name, exit.reason, exit.wait)

    if (slots := sum(process.concurrency for process in odf.status().processes.values())) < count:
        advice = "`concurrency` lets only {} of the {} workers run a step at a time; raise it, or the others stand by"
        logger.warning(advice, slots, count)
    with Supervisor(on_exit) as supervisor:
        for number in range(1, count + 1):
            supervisor.start(f"Worker {number}", Program([*command, f"--one-of={count}"]))
        while not stop.is_set():  # `wait` takes a lock that the signal's handler needs
            time.sleep(0.1)
    if refused:
        raise Mistake(f"{refused[0].name} could not start, for the reason above")
