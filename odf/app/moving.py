"""Backups, and copies to another database."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from odf.app.facet import Facet
from odf.app.settings import normal
from odf.app.wiring import Recipe, assemble
from odf.core import UsageError
from odf.engine import Engine
from odf.store import Link
from odf.store.backup import back_up
from odf.store.sqlite import Sqlite
from odf.store.transfer import transfer
from odf.transaction.entities.copying import copy_entities


class Moving(Facet):
    def backup(self, path: str | Path) -> Path:
        """Write a checked snapshot of the SQLite database to a new file. Workers may be running."""
        file = Path(path).expanduser().absolute()
        back_up(self._sqlite("back up PostgreSQL with pg_dump"), file)
        return file

    def copy(self, url: str) -> dict[str, int]:
        """Copy everything from SQLite to PostgreSQL, and read it back to check it. It arrives whole or not at all.

        Returns the count of rows by table. No worker may be running, and the source stays as it is.
        """
        database = self._sqlite("move a PostgreSQL database with pg_dump and pg_restore")
        if not url.startswith("postgres"):
            raise UsageError("the copy's URL must start with postgresql://")
        with closing(self._twin(url)) as twin:

            def once() -> dict[str, int]:
                with database.write() as source:  # writes nothing, and lets nobody else
                    self._refuse_workers(source)
                    with twin.database.write() as target:
                        return transfer(source, target) | copy_entities(self._engine, source, twin, target)

            twin.open()
            return self._engine.persist(once)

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
