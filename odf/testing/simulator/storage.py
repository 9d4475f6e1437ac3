"""The simulation's database: real SQLite, in memory, where other threads get their turn around each commit."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from odf.store import Link, Presence
from odf.store.sqlite import Sqlite, SqliteLink
from odf.testing.simulator.scheduler import Host, Scheduler

LEASE = 10.0
"""Seconds after which a frozen worker is taken for dead, as on PostgreSQL."""


class Storage(Sqlite):
    """All links share one connection, which is safe because no thread is interrupted inside a commit."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(Path(":memory:"), "simulated")
        self.scheduler = scheduler
        self.raw = sqlite3.connect(":memory:", isolation_level=None, cached_statements=512)
        self.raw.execute("PRAGMA foreign_keys = ON")
        self.hosts: dict[int, Host] = {}
        self.frozen_since: dict[Host, float] = {}
        self.changed_at = 0.0
        self.around_commit: Callable[[bool], None] = lambda committed: None
        """Called on a worker's thread before and after each of its commits. It may kill the worker, or raise."""

    def connect(self) -> Link:
        return SqliteLink(self, self.raw)

    def close(self) -> None:
        """The simulation closes the connection."""

    def presence(self) -> Presence:
        return _Presence(self)

    @contextmanager
    def transaction(self, link: Link) -> Iterator[None]:
        self._give_way(committed=False)
        before = self.raw.total_changes
        with super().transaction(link):
            yield
        if self.raw.total_changes != before:
            self.changed_at = self.scheduler.now
        self._give_way(committed=True)

    def _give_way(self, committed: bool) -> None:
        if self.scheduler.host:
            self.around_commit(committed)
            self.scheduler.sleep(0)


class _Presence(Presence):
    def __init__(self, storage: Storage) -> None:
        self._storage, self._worker = storage, 0

    def join(self, worker: int) -> None:
        assert self._storage.scheduler.host
        self._worker, self._storage.hosts[worker] = worker, self._storage.scheduler.host

    def leave(self) -> None:
        self._storage.hosts.pop(self._worker, None)  # a worker may be halted before it has joined

    def dead(self, workers: list[int]) -> list[int]:
        return [worker for worker in workers if self._is_silent(self._storage.hosts.get(worker))]

    def _is_silent(self, host: Host | None) -> bool:
        now = self._storage.scheduler.now
        return not host or not host.alive or self._storage.frozen_since.get(host, now) + LEASE < now < host.frozen_until
