"""Entities: a use case's own tables, as SQLAlchemy models that are saved in the same commit as the step."""

from typing import TYPE_CHECKING

from odf.entities.repository import Repository, report_engine

if TYPE_CHECKING:
    from odf.entities.model import TransactionalEntity
else:

    def __getattr__(name):
        """SQLAlchemy takes long to import, so only a use case with entities pays for it."""
        if name != "TransactionalEntity":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from odf.entities.model import TransactionalEntity

        return TransactionalEntity


__all__ = ["Repository", "TransactionalEntity", "report_engine"]
