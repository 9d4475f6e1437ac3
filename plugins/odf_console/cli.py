"""The commands `odf console`, `odf diagram` and `odf users`."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, TYPE_CHECKING

import click

from odf.cli.invocation import Invocation, table

if TYPE_CHECKING:
    from odf_console.accounts import Accounts

_ROLES = "clerk, viewer, operator or admin. On a site, also a list such as orders=operator,hr=viewer."
_role = click.option("--role", metavar="ROLE", default="operator", show_default=True, help=_ROLES)
_teams = click.option("--team", "teams", multiple=True, help="A team whose manual tasks it may answer. Repeatable.")
_email = click.option("--email", help="Where mail about their manual tasks goes.")
_url = click.option("--url", help="The console's address. By default consoleUrl, or http://127.0.0.1:8080.")


def address_options(command: Callable[..., None]) -> Callable[..., None]:
    port = click.option(
        "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one."
    )
    host = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
    url = click.option("--url", help="The address that people use, if that is a proxy's. By default consoleUrl.")
    return port(host(url(command)))


@click.command()
@address_options
@click.option("--in-site", hidden=True, help="The use case's name in the site that starts this console.")
@click.pass_obj
def console(invocation: Invocation, port: int, host: str, url: str | None, in_site: str | None) -> None:
    """Serve the web console and the JSON API."""
    from odf_console.server import KEY, background, behind_site

    serve = partial(background, port=port, host=host, url=url)
    if in_site:
        serve = partial(behind_site, name=in_site, key=os.environ.pop(KEY))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), invocation.open() as odf, serve(odf):
        while True:
            time.sleep(3600)


@click.command()
@click.argument("process", required=False)
@click.option("--record", metavar="ID", help="Show this record's path instead of the counts.")
@click.option("-o", "--output", type=click.File("wb"), default="-", help="An SVG file. By default, standard output.")
@click.pass_obj
def diagram(invocation: Invocation, process: str | None, record: str | None, output: IO[bytes]) -> None:
    """Draw a process, or one record's path, as SVG."""
    from odf_console.extra import needs_extra

    with needs_extra():
        from odf_console.diagram import of_process, of_record

    if (process is None) == (record is None):
        raise click.UsageError("give either a PROCESS or --record ID")
    with invocation.open() as odf:
        picture = of_process(odf, process) if process is not None else of_record(odf, odf.show(record))
    output.write(picture.as_file().encode())


@click.group()
def users() -> None:
    """Manage the console's users and tokens."""


@users.command("list")
@click.pass_obj
def list_users(invocation: Invocation) -> None:
    """List users and tokens."""
    with _accounts(invocation) as accounts:
        found = [account.public() for account in accounts.all()]
    rows = [(one["name"], one["kind"], one["role"], ", ".join(one["teams"]), one["email"] or "") for one in found]
    invocation.say(
        found, table(["NAME", "KIND", "ROLE", "TEAMS", "EMAIL"], rows) if rows else "There are no users yet."
    )


@users.command()
@click.argument("name")
@_role
@_teams
@_email
@_url
@click.pass_obj
def add(
    invocation: Invocation, name: str, role: str, teams: tuple[str, ...], email: str | None, url: str | None
) -> None:
    """Add a user, and print a link with which they choose a password."""
    with _accounts(invocation) as accounts:
        accounts.add_user(name, role, teams, email=email or "")
        _say_link(invocation, url or accounts.url, accounts.new_link(name.strip()))


@users.command()
@click.argument("name")
@_url
@click.pass_obj
def link(invocation: Invocation, name: str, url: str | None) -> None:
    """Print a new sign-in link, for a forgotten password."""
    with _accounts(invocation) as accounts:
        _say_link(invocation, url or accounts.url, accounts.new_link(name))


@users.command()
@click.argument("name")
@click.pass_obj
def password(invocation: Invocation, name: str) -> None:
    """Set a user's password. It is asked for twice."""
    with _accounts(invocation) as accounts:
        accounts.set_password(name, click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    invocation.say({"name": name}, f"Set the password of {name}.")


@users.command()
@click.argument("name")
@_role
@_teams
@click.pass_obj
def token(invocation: Invocation, name: str, role: str, teams: tuple[str, ...]) -> None:
    """Make a token for a program, and print it once."""
    with _accounts(invocation) as accounts:
        made = accounts.add_token(name, role, teams)
    invocation.say({"name": name, "token": made}, made)


@users.command()
@click.argument("name")
@click.option("--role", metavar="ROLE", help=_ROLES)
@click.option("--team", "teams", multiple=True, help="Replaces the teams. Repeatable; '' for none.")
@_email
@click.pass_obj
def change(invocation: Invocation, name: str, role: str | None, teams: tuple[str, ...], email: str | None) -> None:
    """Change a role, teams or an email address."""
    if not role and not teams and email is None:
        raise click.UsageError("give --role, --team or --email")
    with _accounts(invocation) as accounts:
        accounts.update(name, role, teams or None, email=email)
    invocation.say({"name": name}, f"Changed {name}.")


@users.command("hand-over")
@click.argument("name")
@click.argument("subject")
@click.pass_obj
def hand_over(invocation: Invocation, name: str, subject: str) -> None:
    """Make a user's account that of SUBJECT at the single sign-on provider, under the same name.

    The audit trail has the subject of a sign-in that was refused.
    """
    with _accounts(invocation) as accounts:
        accounts.hand_over(name, subject)
    invocation.say({"name": name}, f"{name} now signs in through single sign-on.")


@users.command()
@click.argument("name")
@click.pass_obj
def remove(invocation: Invocation, name: str) -> None:
    """Remove a user or a token. It stops working at once."""
    with _accounts(invocation) as accounts:
        accounts.remove(name)
    invocation.say({"name": name}, f"Removed {name}.")


@contextmanager
def _accounts(invocation: Invocation) -> Iterator["Accounts"]:
    from odf_console.extra import needs_extra

    with needs_extra():
        from odf_console.accounts import Accounts

    with invocation.open() as odf:
        yield Accounts(odf, getattr(invocation, "usecases", None))  # which `odf site FOLDER users` has


def _say_link(invocation: Invocation, url: str, path: str) -> None:
    address = url.rstrip("/") + path
    invocation.say({"link": address}, f"This link works once, within a day: {address}")
