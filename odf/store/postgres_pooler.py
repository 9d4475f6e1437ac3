"""Tells a pooler that keeps a connection's session from one that hands it to others between transactions."""

from typing import Any

import psycopg

_LOOKS = 4


def shares_sessions(connection: psycopg.Connection[Any], conninfo: str) -> bool:
    """Ask before anything is set on the session, which a pooler's other clients would inherit."""
    if _session(connection) == connection.info.backend_pid:  # a pooler makes up the id that it greets with
        return False
    with psycopg.connect(conninfo, autocommit=True) as other:
        mine, theirs = set[int](), set[int]()
        for _ in range(_LOOKS):
            mine |= {_session(connection), _session(connection)}
            theirs |= {_session(other), _session(other)}
    return len(mine) > 1 or len(theirs) > 1 or mine == theirs


def _session(connection: psycopg.Connection[Any]) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(pid)
