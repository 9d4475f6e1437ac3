"""Backups, and copies to another database."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from odf.app.queries.overview import live_workers
from odf.app.services.actors import operator
from odf.core import UsageError
from odf.engine import Engine
from odf.entities.copying import copy_entities
from odf.loading.keys import normal
from odf.loading.wiring import Recipe, assemble
from odf.restores import plugin as restores
from odf.restores.steps_to_check import StepToCheck, steps_to_check
from odf.store import Outage, marks
from odf.store.backup import back_up
from odf.store.sqlite import Sqlite
from odf.store.transfer import transfer


def backup(engine: Engine, path: str | Path) -> Path:
    file = Path(path).expanduser().absolute()
    back_up(_sqlite(engine, "back up PostgreSQL with pg_dump"), file, engine.clock.time())
    return file


def copy(engine: Engine, url: str) -> dict[str, int]:
    database = _sqlite(engine, "move a PostgreSQL database with pg_dump and pg_restore")
    if not url.startswith("postgres"):
        raise UsageError("the copy's URL must start with postgresql://")
    with closing(_twin(engine, url)) as twin:
        twin.open()
        return engine.persist(partial(_move, engine, database, twin))


def take_back(engine: Engine, by: str | None) -> None:
    engine.commit(restores.take_back, operator(by))


def list_steps_to_check(engine: Engine) -> list[StepToCheck]:
    with engine.database.read() as link:
        return steps_to_check(engine, link)


def _move(engine: Engine, database: Sqlite, twin: Engine) -> dict[str, int]:
    """The source is marked before the copy is committed, so that no crash leaves two databases that work."""
    is_marked = False
    try:
        with twin.database.write() as target:
            with database.write() as source:
                if moved := marks.read(source, marks.MOVED):
                    raise restores.refusal_of_moved(database, moved)
                _refuse_workers(engine)
                counts = transfer(source, target) | copy_entities(engine, source, twin, target)
                marks.write(source, marks.MOVED, {"to": str(twin.database)})
            is_marked = True
    except Exception as error:
        if not is_marked:
            raise
        if isinstance(error, Outage):
            raise UsageError(
                f"it is not known whether the copy arrived ({error}). Look with `odf status` on {twin.database};"
                " if that is empty, run `odf take-back` here and copy again"
            ) from None
        with database.write() as source:
            marks.erase(source, marks.MOVED)
        reason = str(error).partition("\n")[0]
        raise UsageError(f"nothing was copied: the new database refuses the commit: {reason}") from None
    return counts


def _sqlite(engine: Engine, otherwise: str) -> Sqlite:
    database = engine.database
    if not isinstance(database, Sqlite):
        raise UsageError(f"this works on a SQLite database, and databaseUrl names {database}; {otherwise}")
    return database


def _twin(engine: Engine, url: str) -> Engine:
    recipe = engine.container.get(Recipe)
    defines = {key: value for key, value in recipe.defines.items() if normal(key) != "databaseurl"}
    return assemble(replace(recipe, defines=defines | {"databaseUrl": url}), engine.clock)


def _refuse_workers(engine: Engine) -> None:
    if pids := ", ".join(str(worker.pid) for worker in live_workers(engine)):
        raise UsageError(f"stop the workers first (process {pids}), or their next steps would run on both sides")
