"""Backups, and copies to another database."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from odf.app.facet import Facet, operator
from odf.app.restores import refusal_of_moved, take_back
from odf.app.settings import normal
from odf.app.steps_to_check import StepToCheck, steps_to_check
from odf.app.wiring import Recipe, assemble
from odf.core import UsageError
from odf.engine import Engine
from odf.store import Link, Outage, marks
from odf.store.backup import back_up
from odf.store.sqlite import Sqlite
from odf.store.transfer import transfer
from odf.transaction.entities.copying import copy_entities


class Copies(Facet):
    def backup(self, path: str | Path) -> Path:
        """Write a checked snapshot of the SQLite database to a new file. Workers may be running.

        The file carries a mark, so that its processes start paused when it is restored.
        """
        file = Path(path).expanduser().absolute()
        back_up(self._sqlite("back up PostgreSQL with pg_dump"), file, self._engine.clock.time())
        return file

    def copy(self, url: str) -> dict[str, int]:
        """Copy everything from SQLite to PostgreSQL, and read it back to check it. It arrives whole or not at all.

        Returns the count of rows by table. No worker may be running. Afterwards the source can only be read.
        """
        database = self._sqlite("move a PostgreSQL database with pg_dump and pg_restore")
        if not url.startswith("postgres"):
            raise UsageError("the copy's URL must start with postgresql://")
        with closing(self._twin(url)) as twin:
            twin.open()
            return self._engine.persist(partial(self._move, database, twin))

    def take_back(self, *, by: str | None = None) -> None:
        """Give up a move by `copy`, and use this database again. As after a restore, its processes start paused."""
        self._engine.commit(take_back, operator(by))

    def steps_to_check(self) -> list[StepToCheck]:
        """The steps that are not repeatable or have an undo, and that records are at or may still come to.

        After a restore, these may have happened already.
        """
        with self._engine.database.read() as link:
            return steps_to_check(self._engine, link)

    def _move(self, database: Sqlite, twin: Engine) -> dict[str, int]:
        """The source is marked before the copy is committed, so that no crash leaves two databases that work."""
        is_marked = False
        try:
            with twin.database.write() as target:
                with database.write() as source:
                    if moved := marks.read(source, marks.MOVED):
                        raise refusal_of_moved(database, moved)
                    self._refuse_workers(source)
                    counts = transfer(source, target) | copy_entities(self._engine, source, twin, target)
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

    def _sqlite(self, otherwise: str) -> Sqlite:
        database = self._engine.database
        if not isinstance(database, Sqlite):
            raise UsageError(f"this works on a SQLite database, and databaseUrl names {database}; {otherwise}")
        return database

    def _twin(self, url: str) -> Engine:
        recipe = self._engine.container.get(Recipe)
        defines = {key: value for key, value in recipe.defines.items() if normal(key) != "databaseurl"}
        return assemble(replace(recipe, defines=defines | {"databaseUrl": url}), self._engine.clock)

    def _refuse_workers(self, link: Link) -> None:
        pids = dict[int, int](link.all("SELECT id, pid FROM {worker}"))
        if alive := pids.keys() - set(link.database.presence().dead(list(pids))):
            listed = ", ".join(str(pids[worker]) for worker in sorted(alive))
            raise UsageError(f"stop the workers first (process {listed}), or their next steps would run on both sides")
