"""`odf purge`."""

import click

from odf.cli.invocation import Invocation, count
from odf.cli.text import when


@click.command()
@click.option("--older-than", required=True, metavar="AGE", help="How long ago it must have finished: 12h, 90d, 7y.")
@click.option("--entities", is_flag=True, help="Delete the transactions' entities too.")
@click.option("--dry-run", is_flag=True, help="Only say how much would be deleted.")
@click.pass_obj
def purge(invocation: Invocation, older_than: str, entities: bool, dry_run: bool) -> None:
    """Delete finished work older than an age. Nothing open is touched, and no input is taken again."""
    with invocation.open() as odf:
        purged = odf.purge(older_than, entities=entities, dry_run=dry_run)
    what = f"{count(purged.transactions, 'transaction')} that had finished by {when(purged.before)}"
    invocation.say(purged, f"{'Would delete' if dry_run else 'Deleted'} {what}")
