"""`odf message` and `odf signal`."""

import click

from odf.cli.answers import typed_values
from odf.cli.invocation import Invocation, count


@click.command()
@click.argument("name")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--reference", help="The transaction that it is for. Without this, the oldest record that waits gets it.")
@click.option("--key", help="The sender's own id for it. A message that is sent again with its key is taken once.")
@click.pass_obj
def message(invocation: Invocation, name: str, pairs: tuple[str, ...], reference: str | None, key: str | None) -> None:
    """Send a message, with variables, to one record."""
    variables = typed_values(pairs)
    with invocation.open() as odf:
        reached = odf.send_message(name, variables, reference=reference, key=key)
    told = f"Sent '{name}' to the record {reached[0][:8]}." if reached else f"'{name}' was sent before with this key."
    invocation.say(reached, told)


@click.command()
@click.argument("name")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@click.pass_obj
def signal(invocation: Invocation, name: str, pairs: tuple[str, ...]) -> None:
    """Send a BPMN signal, with variables, to every record that waits for it."""
    variables = typed_values(pairs)
    with invocation.open() as odf:
        reached = odf.send_signal(name, variables)
    invocation.say(reached, f"Sent '{name}' to {count(len(reached), 'record')}.")
