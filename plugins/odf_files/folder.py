"""A monitor that takes each file of a folder once."""

import hashlib
import math
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from injector import singleton

from odf.core import Duration, SingleResult, TaskError, TaskOutput, UseCase
from odf.core.clock import seconds
from odf.engine import current_attempt
from odf.transaction import Input, InputMonitorTask, Transaction
from odf_files.cells import printable
from odf_files.errors import needing_extra

_UNFINISHED = (".*", "~*", "*~", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload")
_WINDOWS_OWN = ("thumbs.db", "desktop.ini")
_LONG = 300
"""Seconds: more than a file server's clock is likely to be behind, or a writer to leave a new file empty."""
Stamp = tuple[int, float]


def in_usecase(path: str | Path) -> Path:
    """A relative path starts at the folder of the running process's use case, wherever the worker was started."""
    return _usecase().folder_of(current_attempt().token.process) / Path(path).expanduser()


@dataclass
class _Sighting:
    stamp: Stamp
    since: float
    awaited: float = -math.inf
    digest: str | None = None


@singleton
class _Sightings(dict[str, dict[Path, _Sighting]]):
    """What each process's monitor saw at its last poll in this worker."""


class FolderMonitorTask(InputMonitorTask):
    """A monitor that starts a record with `path`, `name` and `sha256` for each file in `folder` that fits `pattern`.

    A file is taken once it has not changed for `settle` seconds and no program is seen writing it, and with a `marker`
    such as `".done"` only once `orders.csv.done` stands beside it. It is moved under `taken`, unless that is `None`.
    Under `odf.testing`, a file that is not the test's own stays where it is, and its record gets a copy.
    """

    folder: str | Path = "inbox"
    pattern: str = "*"
    settle: Duration = 5
    marker: str | None = None
    taken: str | Path | None = "taken"

    def poll(self) -> list[Input]:
        engine, process = current_attempt().engine, current_attempt().token.process
        now, memory = engine.clock.time(), engine.container.get(_Sightings)
        seen = memory[process] = dict(self._look(in_usecase(self.folder), memory.get(process, {}), now))
        quiet = {path: one for path, one in seen.items() if not one.digest and self._is_quiet(one, now)}
        busy = _being_written() if quiet else set()
        settled = [path for path, one in quiet.items() if path.resolve() not in busy and self._read(path, one)]
        if not settled:
            self._await([one for path, one in seen.items() if not one.digest and path not in quiet], now)
        oldest_first = sorted(seen, key=lambda path: (seen[path].stamp[1], path))
        return [self._input(path, digest) for path in oldest_first if (digest := seen[path].digest)]

    def take(self, item: Input, transaction: Transaction) -> TaskOutput:
        source, digest = _find(Path(item.variables["path"])), item.variables["sha256"]
        target, moves = self._target(source, digest), self._moves(source)
        if target == source or not target.exists() or (source.exists() and _digest(source) == digest):
            if _digest(source) != digest:
                current_attempt().engine.log.warning("{} has changed, and is taken when it is quiet again", source)
                return SingleResult()
            if target != source:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target) if moves else shutil.copyfile(source, target)
        if self.marker and moves and not source.exists():
            Path(f"{source}{self.marker}").unlink(missing_ok=True)
        return {"path": str(target)}

    def _look(self, folder: Path, before: dict[Path, _Sighting], now: float) -> Iterator[tuple[Path, _Sighting]]:
        if not folder.is_dir():
            raise TaskError("FOLDER_MISSING", f"the folder {folder} does not exist; create or mount it")
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                if self._is_wanted(path):
                    stamp, last = _stamp(path), before.get(path)
                    if last and last.stamp != stamp:
                        last = None if last.digest else _Sighting(stamp, now, last.awaited)
                    yield path, last or _Sighting(stamp, now)

    def _await(self, young: list[_Sighting], now: float) -> None:
        """Unlike the next poll, this is a wait that `odf run` stays for. A file that keeps growing gets few."""
        if any(now - one.awaited > _LONG for one in young):
            for one in young:
                one.awaited = now
            self.cancel_and_retry_after(self.settle)

    def _is_wanted(self, path: Path) -> bool:
        name = path.name.lower()
        if not fnmatchcase(name, self.pattern.lower()) or any(fnmatchcase(name, one) for one in _UNFINISHED):
            return False
        is_marked = not self.marker or os.path.lexists(f"{path}{self.marker}")  # Path raises if the name is too long
        return name not in _WINDOWS_OWN and path.is_file() and is_marked

    def _is_quiet(self, sighting: _Sighting, now: float) -> bool:
        size, changed = sighting.stamp
        settle = seconds(self.settle)
        if time.time() - changed >= settle + _LONG:
            return True
        return now - sighting.since >= settle + (0 if size else _LONG)

    def _read(self, path: Path, sighting: _Sighting) -> bool:
        log = current_attempt().engine.log
        try:
            digest = _digest(path)
            if _stamp(path) != sighting.stamp:
                return False
        except OSError as error:  # on Windows, its writer still has it open
            log.warning("{} can't be read yet: {}", path, error.strerror)
            return False
        sighting.digest = digest
        return True

    def _input(self, path: Path, digest: str) -> Input:
        name = printable(path.name)
        variables = {"path": str(path.with_name(name)), "name": name, "sha256": digest}
        return Input(f"{name} {digest}", variables, name, until="taken" if self._moves(path) else None)

    def _moves(self, path: Path) -> bool:
        return self.taken is not None and _may_change(path.parent) and _may_change(path.parent / self.taken)

    def _target(self, path: Path, digest: str) -> Path:
        """A file that stays is copied if a test must not touch it, or if its name is not one that a record can hold."""
        name = printable(path.name)
        if self._moves(path):
            return path.parent / (self.taken or "") / digest[:12] / name
        if name == path.name and _may_change(path.parent):
            return path
        return _usecase().data_dir / "taken" / digest[:12] / name


def _usecase() -> UseCase:
    return current_attempt().engine.container.get(UseCase)


def _may_change(folder: Path) -> bool:
    own = _usecase().test_folder
    return own is None or folder.resolve().is_relative_to(own.resolve())


def _find(path: Path) -> Path:
    """The file whose printable name this is."""
    if "\\x" not in path.name:
        return path
    return next((one for one in path.parent.iterdir() if printable(one.name) == path.name), path)


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, max(status.st_mtime, status.st_ctime)  # a copy may keep its original's mtime


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _being_written() -> set[Path]:
    """Only Linux tells how a file was opened, and only for the programs that this user may look at."""
    if sys.platform != "linux":
        return set()
    with needing_extra("watching a folder"):
        import psutil

    opened = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
    return {Path(file.path) for file in opened if file.mode != "r"}
