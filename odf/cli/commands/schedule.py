"""`odf schedules` and `odf trigger`."""

import click

from odf.cli.invocation import Invocation, table


@click.command()
@click.pass_obj
def schedules(invocation: Invocation) -> None:
    """List the scheduled processes, with their last and next runs."""
    with invocation.open() as odf:
        found = odf.schedules()
    rows = [(one.process, one.schedule, one.last_run, one.next_run, (one.running or "")[:8]) for one in found]
    header = ["PROCESS", "SCHEDULE", "LAST RUN", "NEXT RUN", "RUNNING"]
    invocation.say(found, table(header, rows) if found else "No process has a schedule.")


@click.command()
@click.argument("process")
@click.pass_obj
def trigger(invocation: Invocation, process: str) -> None:
    """Start a run of a scheduled PROCESS now, for `odf run` or `odf serve` to work on."""
    with invocation.open() as odf:
        record = odf.trigger(process)
    invocation.say({"record": record}, f"Started {record}")
