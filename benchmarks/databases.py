"""Lets a benchmark run on SQLite or, with `--postgresql`, on a private server with its default settings."""

import sys
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def add_option(parser):
    parser.add_argument("--postgresql", action="store_true", help="on a private server, instead of SQLite")


@contextmanager
def new_urls(postgresql):
    """Gives a function that returns the `databaseUrl` of a new, empty database."""
    if not postgresql:
        yield str
        return
    from servers import Postgres

    with Postgres(durable=True) as server:
        yield server.create
