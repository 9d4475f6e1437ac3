"""For commands that must find the database as it is. Opening it with `Odf` would upgrade and migrate it."""

from odf.app.queries.entities import due_migrations
from odf.app.services.copying import backup
from odf.core import UsageError
from odf.engine import Engine

__all__ = ["backup", "refuse_due_migrations"]


def refuse_due_migrations(engine: Engine) -> None:
    if due := engine.look() and due_migrations(engine):
        raise UsageError(f"a dry run changes nothing, and entity migrations are due: {due}. `odf status` applies them")
