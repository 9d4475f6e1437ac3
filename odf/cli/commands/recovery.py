"""`odf breaker` and `odf replay`."""

from typing import TYPE_CHECKING

import click

from odf.cli.invocation import Invocation

if TYPE_CHECKING:
    from odf.app import Odf
    from odf.core import ErrorEntity


@click.command()
@click.argument("action", type=click.Choice(["open", "close"]))
@click.argument("name")
@click.pass_obj
def breaker(invocation: Invocation, action: str, name: str) -> None:
    """Open or close a circuit breaker.

    One that you open sends no probes, and stays open until you close it.
    """
    with invocation.open() as odf:
        (odf.open_breaker if action == "open" else odf.close_breaker)(name)
        state = odf.status().breakers[name]
    invocation.say(state, f"The breaker '{name}' is {state.state.lower()}.")


@click.command()
@click.argument("error")
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where the step raises.")
@click.pass_obj
def replay(invocation: Invocation, error: str, debug: bool) -> None:
    """Run a failed step again on its stored input, and commit nothing.

    ERROR is an error's id, or a record's for its latest. What the step does to outside systems is real.
    Exits with 1 if it fails again.
    """
    with invocation.open() as odf:
        stored = _error(odf, error)
        click.echo("Nothing will be committed, but the step's outside effects will be real.", err=True)
        result = odf.replay(stored.id, on_error=_debug if debug else None)
    if result.failure:
        invocation.say(
            {"failure": result.failure}, [f"{stored.step} failed again:", *result.failure.trace.splitlines()]
        )
        raise SystemExit(1)
    invocation.say({"output": result.output}, f"{stored.step} succeeded, and returned {result.output!r}")


def _error(odf: "Odf", id: str) -> "ErrorEntity":
    if not (errors := odf.show(id).errors):
        raise click.UsageError("this record has no error")
    return next((error for error in errors if error.id.startswith(id.strip().lower())), errors[-1])


def _debug(error: BaseException) -> None:
    import pdb

    pdb.post_mortem(error.__traceback__)
