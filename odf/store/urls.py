"""Which database a `databaseUrl` means."""

from pathlib import Path

from odf.core import UsageError, UseCase
from odf.store.database import Database
from odf.store.sqlite import Sqlite


def database_for(url: str | None, usecase: UseCase, lease: float = 30) -> Database:
    """The database that a URL names, not yet opened. A relative SQLite path starts at the data folder."""
    if not url:
        return Sqlite(usecase.data_dir / "odf.db", usecase.code)
    if url.startswith("sqlite:///"):
        return Sqlite(usecase.data_dir / Path(url.removeprefix("sqlite:///")), usecase.code)
    if url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        return _postgres(url, usecase.code, lease)
    raise UsageError("databaseUrl must start with sqlite:/// or postgresql://")


def _postgres(url: str, code: str, lease: float) -> Database:
    try:
        from odf.store.postgres import Postgres
    except ImportError as error:
        raise UsageError(
            f"databaseUrl names PostgreSQL, but its driver can't be loaded ({error});"
            " install it with: pip install 'odf-framework[postgres]'"
        ) from None
    return Postgres(url, code, lease)
