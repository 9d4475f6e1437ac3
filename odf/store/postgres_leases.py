"""How workers on different machines tell that another is alive.

Each has a lease, which a small process beside it renews (`postgres_heartbeat`), and a session lock, which the server
frees the moment both are gone. So a killed worker is missed at once, and a frozen or cut-off one after its lease.

Whatever frees every lock at once starts each lease anew: a restart of the server, its recovery from a crashed backend,
the promotion of a standby, and, for a worker that was struck by it too, the loss of all connections.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from odf.store import marks, postgres_heartbeat
from odf.store.database import Link, Outage, Presence
from odf.store.postgres_home import TIMELINE

if TYPE_CHECKING:
    from odf.store.postgres import Postgres

_SECOND_LOOK = 1.0
_NOW = "date_part('epoch', clock_timestamp())"
# After a backend has crashed, the server starts again under the same postmaster, and resets its statistics.
_STARTED = "date_part('epoch', greatest(pg_postmaster_start_time(), (SELECT stats_reset FROM pg_stat_archiver)))"
_PROMOTION = "promotion"
"""A cell: the server's `timeline`, and `since` when workers have known of it."""
_TABLE = "'{lease}'::regclass::oid::integer"
_RENEW = f"""
    INSERT INTO {{lease}} VALUES (?, {_NOW}, ?) ON CONFLICT (worker) DO UPDATE SET renewed = excluded.renewed"""
_HOLD = f"SELECT pg_advisory_lock_shared({_TABLE}, (?::bigint % 2147483648)::integer)"
_RESIGN = "DELETE FROM {lease} WHERE worker = ?"
_FORGET = (
    f"DELETE FROM {{lease}} WHERE renewed + seconds < {_NOW} - 86400 AND worker NOT IN (SELECT id FROM {{worker}})"
)
_SILENT = f"""
    SELECT worker, greatest(renewed, anew) + seconds < {_NOW}
                   OR (renewed > anew AND pg_try_advisory_xact_lock({_TABLE}, (worker % 2147483648)::integer))
    FROM {{lease}}, (SELECT greatest({_STARTED}, ?::float8) AS anew) server WHERE worker {{in}}"""


class Leases(Presence):
    def __init__(self, database: "Postgres") -> None:
        self._database = database
        self._worker = 0
        self._heartbeat: subprocess.Popen[bytes] | None = None

    def join(self, worker: int) -> None:
        self._worker = worker
        self._database.own_workers.add(worker)
        with self._database.read() as link:
            self._promoted(link)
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
            anew = max(self._promoted(link), self._database.interrupted)
            leases = dict[int, bool](link.all(_SILENT, anew, workers))
        return [one for one in workers if one not in leases], [one for one in workers if leases.get(one)]

    def _promoted(self, link: Link) -> float:
        """When a worker first found a promoted standby, or 0. The server itself does not keep that time."""
        known = marks.read(link, _PROMOTION)
        if self._worker and known.get("timeline") != (timeline := link.value(f"SELECT {TIMELINE}")):
            with self._database.transaction(link):
                link.lock_name(_PROMOTION)
                if (known := marks.read(link, _PROMOTION)).get("timeline") != timeline:
                    known = {"timeline": timeline, "since": link.value(f"SELECT {_NOW}") if known else 0}
                    marks.write(link, _PROMOTION, known)
                    if since := known["since"]:  # the old server's clock may have been ahead
                        link.run("UPDATE {lease} SET renewed = ? WHERE renewed > ?", since, since)
        return float(known.get("since", 0))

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
