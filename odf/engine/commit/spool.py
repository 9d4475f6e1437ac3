"""Chunks of plain rows, in memory while they are few and on disk after that."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Any, Self


class Spool:
    """Its file has no name and is gone with the process, so nothing of it is ever stored."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(4_000_000)  # noqa: SIM115
        self.chunks = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def add(self, chunk: list[Any]) -> None:
        pickle.dump(chunk, self._file)
        self.chunks += 1

    def clear(self) -> None:
        self._file.seek(0)
        self.chunks = 0

    def __iter__(self) -> Iterator[list[Any]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.chunks))
