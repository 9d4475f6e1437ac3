"""SQLite's versions, builds, disks and write-ahead log."""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from sqlalchemy.orm import Mapped

from odf.core import BotTask, Process, UsageError
from odf.transaction import TransactionalEntity

pytestmark = pytest.mark.sqlite_only
MB = 1 << 20


class Book(BotTask):
    def run(self): ...


class Receipt(TransactionalEntity):
    number: Mapped[str]


BOOKING = Process("booking", [Book])


@pytest.fixture
def file(database):
    return Path(database["dataDir"], "odf.db")


@pytest.fixture
def on_connect(monkeypatch):
    """Has a function see each new connection. This takes its arguments as Python 3.15 does."""
    real = sqlite3.connect

    def on_connect(call):
        def connect(database, **options):
            call(connection := real(database, **options))
            return connection

        monkeypatch.setattr(sqlite3, "connect", connect)

    on_connect.real = real
    return on_connect


def log_size(file):
    return os.stat(f"{file}-wal").st_size  # noqa: PTH116


def fill(odf, megabytes, commits=1):
    for _ in range(commits):
        odf.submit("booking", [{"scan": "x" * int(megabytes * MB)}])


def test_every_connection_flushes_the_drives_cache_as_macos_needs(start, on_connect, tmp_path, monkeypatch):
    flushes, real = [], sqlite3.connect

    class Watched(sqlite3.Connection):
        def close(self):
            if self.total_changes:
                flushes.append([self.execute(f"PRAGMA {name}").fetchone()[0] for name in ("fullfsync", "synchronous")])
            super().close()

    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: real(path, factory=Watched, **options))
    with start(BOOKING) as odf:
        odf.submit("booking", [{}])
        odf.run_until_idle()
        odf.backup(tmp_path / "backup.db")
    assert len(flushes) >= 2
    assert all(one == [1, 2] for one in flushes)


@pytest.mark.parametrize("version", [(3, 34, 1), (3, 35, 4)])
def test_too_old_a_library_is_refused_before_any_file_is_made(start, monkeypatch, file, version):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    monkeypatch.setattr(sqlite3, "sqlite_version", text := ".".join(map(str, version)))
    with pytest.raises(UsageError, match=f"needs SQLite 3.35.5 or newer .* has {text}.*PostgreSQL"):
        start(BOOKING)
    assert not file.parent.exists()


def test_a_library_without_json_is_refused(start, on_connect):
    def without_json(action, table, *rest):
        return sqlite3.SQLITE_DENY if table == "json_each" else sqlite3.SQLITE_OK

    on_connect(lambda connection: connection.set_authorizer(without_json))
    with pytest.raises(UsageError, match=r"JSON functions, and this Python has .* without them"):
        start(BOOKING)


def test_regexp_match_searches_even_where_icu_brings_a_regexp_for_whole_texts(start, on_connect):
    on_connect(lambda connection: connection.create_function("regexp", 2, lambda pattern, text: pattern == text))
    receipts = start(BOOKING).repository(Receipt)
    receipts.create(Receipt(number="INV-12"))
    assert [one.number for one in receipts.find(Receipt.number.regexp_match("^INV"))] == ["INV-12"]
    assert receipts.find(~Receipt.number.regexp_match("V-1")) == []


@pytest.fixture
def mount(monkeypatch):
    mounts = psutil.disk_partitions(all=True)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all=False: mounts if all else [])
    return lambda folder, kind: mounts.append(SimpleNamespace(mountpoint=str(folder), fstype=kind))


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "smbfs", "fuse.sshfs"])
def test_a_data_folder_on_a_network_share_is_refused_even_through_a_link(start, mount, tmp_path, kind):
    (share := tmp_path / "share").mkdir()
    (tmp_path / "link").symlink_to(share)
    mount(share, "autofs")
    mount(share, kind)
    for folder in (share / "bots/data", tmp_path / "link/data"):
        with pytest.raises(UsageError, match=rf"network share \({kind} at {share}\).*Set dataDir"):
            start(BOOKING, dataDir=folder)
    assert list(share.iterdir()) == []


def test_a_local_disk_below_or_beside_a_share_is_not_refused(start, mount, tmp_path):
    mount(tmp_path / "home", "nfs")
    mount(tmp_path / "home/disk", "ext4")
    for folder in ("home/disk/data", "home2"):
        assert start(BOOKING, dataDir=tmp_path / folder).records() == []


def test_no_commit_can_come_beside_a_checkpoint(start, on_connect, file):
    """That is the race by which SQLite before 3.51.3 loses commits."""
    could_write, connections = [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(on_connect.real(file, timeout=0)) as other:
                could_write.append(True)
                try:
                    other.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError:
                    could_write[-1] = False

    on_connect(lambda connection: (connections.append(connection), connection.set_trace_callback(try_to_write)))
    fill(start(BOOKING), 0.5, commits=20)
    assert len(could_write) >= 2
    assert not any(could_write)
    assert connections[1].execute("PRAGMA wal_autocheckpoint").fetchall() == [(0,)]
    assert log_size(file) < 8 * MB


def test_the_log_shrinks_right_after_a_large_commit(start, file):
    odf = start(BOOKING)
    odf.submit("booking", [{"scan": "x" * MB}] * 24)
    assert log_size(file) <= 4 * MB < 24 * MB < file.stat().st_size


def test_a_reader_that_stays_holds_up_no_commit_and_the_log_shrinks_after_it(start, file):
    odf = start(BOOKING)
    with closing(sqlite3.connect(file, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        fill(odf, 0.5, commits=14)
        assert log_size(file) > 12 * MB
    while log_size(file) > 4 * MB:
        fill(odf, 0)
        assert len(odf.records(limit=1000)) < 1000


def test_writers_and_readers_side_by_side_lose_nothing(start, file):
    opened = [start(BOOKING) for _ in range(3)]

    def work(odf):
        for _ in range(20):
            fill(odf, 0.2)
            odf.status()

    threads = [threading.Thread(target=work, args=[odf]) for odf in opened]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert opened[0].status().transactions == {"IN_PROGRESS": 60}
    with closing(sqlite3.connect(file)) as raw:
        assert raw.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
