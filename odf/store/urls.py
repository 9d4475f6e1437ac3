"""Which database a `databaseUrl` means."""

from pathlib import Path

from odf.core import UsageError, UseCase
from odf.store.database import Database
from odf.store.sqlite import Sqlite


def database_for(url: str | None, usecase: UseCase) -> Database:
    """The database, not yet opened. A relative SQLite path starts at the data folder."""
    if not url:
        return Sqlite(usecase.data_dir / "odf.db", usecase.code)
    if url.startswith("sqlite:///"):
        return Sqlite(usecase.data_dir / Path(url.removeprefix("sqlite:///")), usecase.code)
    raise UsageError("databaseUrl must start with sqlite:/// or postgresql://")
