"""Asks a server which cluster and database it is, so that a restore can be told from a restart or a failover."""

from odf.store.database import Link
from odf.store.marks import Home

TIMELINE = "left(pg_walfile_name(pg_current_wal_lsn()), 8)"
"""Changes at the end of each recovery from an archive or a stream. A standby can't be asked for it."""
_MAY_ASK = "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')"
_CLUSTER = "SELECT system_identifier::text FROM pg_control_system()"
_PLACE = f"""
    SELECT oid::bigint, to_regclass('{{meta}}')::oid::bigint, {TIMELINE} FROM pg_database
    WHERE datname = current_database() AND NOT pg_is_in_recovery() AND to_regclass('{{meta}}') IS NOT NULL"""
_TARGET = """
    SELECT 1 FROM pg_settings WHERE setting <> '' AND name IN (
        'recovery_target', 'recovery_target_time', 'recovery_target_lsn', 'recovery_target_name', 'recovery_target_xid'
    )"""


def home_of(link: Link) -> Home | None:
    """`None` on a standby, and before the tables are made."""
    rows = link.all(_PLACE)
    return Home(link.value(_CLUSTER) if link.value(_MAY_ASK) else None, *rows[0]) if rows else None


def has_recovery_target(link: Link) -> bool:
    """Whether the server was started to recover up to a point. A standby is promoted without one."""
    return bool(link.value(_TARGET))
