"""Reads a PostgreSQL URL. No message repeats it, since a mistyped one has its password in unforeseen places."""

import re

import psycopg
from psycopg.conninfo import conninfo_to_dict

from odf.core import UsageError


def read_url(url: str) -> dict[str, str]:
    """The URL as libpq's keywords."""
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict("postgresql://" + url.partition("://")[2]).items()}
    except (psycopg.ProgrammingError, UnicodeError):
        parts = None
    if parts is None or _is_garbled(parts):
        raise UsageError(
            "databaseUrl is not a valid PostgreSQL URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
            " with %40 for an @ in the password, %2F for a / and %25 for a %"
        )
    return parts


def describe(parts: dict[str, str]) -> str:
    user = f"{parts['user']}@" if "user" in parts else ""
    port = f":{parts['port']}" if "port" in parts else ""
    return f"postgresql://{user}{parts.get('host', '')}{port}/{parts.get('dbname', '')}"


def _is_garbled(parts: dict[str, str]) -> bool:
    return "@" in parts.get("host", "") + parts.get("dbname", "") or not re.fullmatch(r"[\d,]*", parts.get("port", ""))
