"""How workers on different machines tell that another is alive.

Each has a lease, which a small process beside it renews (`postgres_heartbeat`), and a session lock, which the server
frees the moment both are gone. So a killed worker is missed at once, and a frozen or cut-off one after its lease.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from odf.store import postgres_heartbeat
from odf.store.database import Outage, Presence

if TYPE_CHECKING:
    from odf.store.postgres import Postgres

_SECOND_LOOK = 1.0
_NOW = "date_part('epoch', clock_timestamp())"
_STARTED = "date_part('epoch', pg_postmaster_start_time())"
_TABLE = "'{lease}'::regclass::oid::integer"
_RENEW = f"""
    INSERT INTO {{lease}} VALUES (?, {_NOW}, ?) ON CONFLICT (worker) DO UPDATE SET renewed = excluded.renewed"""
_HOLD = f"SELECT pg_advisory_lock_shared({_TABLE}, (?::bigint % 2147483648)::integer)"
_RESIGN = "DELETE FROM {lease} WHERE worker = ?"
_FORGET = (
    f"DELETE FROM {{lease}} WHERE renewed + seconds < {_NOW} - 86400 AND worker NOT IN (SELECT id FROM {{worker}})"
)
# A restart of the server frees every lock and stops every heartbeat, so it starts each lease anew.
_SILENT = f"""
    SELECT worker, greatest(renewed, {_STARTED}) + seconds < {_NOW}
                   OR (renewed > {_STARTED} AND pg_try_advisory_xact_lock({_TABLE}, (worker % 2147483648)::integer))
    FROM {{lease}} WHERE worker {{in}}"""


class Leases(Presence):
    def __init__(self, database: "Postgres") -> None:
        self._database = database
        self._worker = 0
        self._heartbeat: subprocess.Popen[bytes] | None = None

    def join(self, worker: int) -> None:
        self._worker = worker
        self._database.own_workers.add(worker)
        with self._database.read() as link:
            link.run(_FORGET)
            link.run(_HOLD, worker)  # until the heartbeat has started
            link.run(_RENEW, worker, self._database.lease)
        self._start_heartbeat()

    def leave(self) -> None:
        self._database.own_workers.discard(self._worker)
        self._stop_heartbeat()
        with suppress(Outage), self._database.read() as link:
            link.run(_RESIGN, self._worker)

    def dead(self, workers: list[int]) -> list[int]:
        if self._heartbeat and self._heartbeat.poll() is not None:
            self._start_heartbeat()
        # A session is not kept from a lock that it holds itself, so this process's own workers could seem dead.
        gone, silent = self._look([one for one in workers if one not in self._database.own_workers])
        if not self._worker:  # it only looks on, and takes nobody's records
            return gone + silent
        if gone or not silent:
            return gone
        time.sleep(_SECOND_LOOK)  # a network that has just come back: let the others connect again too
        gone, silent = self._look(silent)
        return gone + silent

    def _look(self, workers: list[int]) -> tuple[list[int], list[int]]:
        """Those without a lease, and those whose lease has run out or whose lock is free."""
        with self._database.read() as link:
            leases = dict[int, bool](link.all(_SILENT, workers))
        return [one for one in workers if one not in leases], [one for one in workers if leases.get(one)]

    def _start_heartbeat(self) -> None:
        self._stop_heartbeat()
        database = self._database
        orders = postgres_heartbeat.Orders(
            database.conninfo,
            os.getpid(),
            self._worker,
            database.lease,
            *map(database.render, (_HOLD, _RENEW, _RESIGN)),
        )
        command = [sys.executable, "-P", postgres_heartbeat.__file__, str(min(database.lease / 20, 1))]
        self._heartbeat = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert self._heartbeat.stdin
        self._heartbeat.stdin.write(json.dumps(asdict(orders)).encode() + b"\n")  # a command line would show the URL

    def _stop_heartbeat(self) -> None:
        if self._heartbeat:
            with self._heartbeat as heartbeat:
                heartbeat.kill()
            self._heartbeat = None
