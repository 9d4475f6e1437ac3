"""Connections, dialects, the schema and its migrations."""

from odf.store.database import Contention, Database, Link, Outage, Presence
from odf.store.urls import database_for

__all__ = ["Contention", "Database", "Link", "Outage", "Presence", "database_for"]
