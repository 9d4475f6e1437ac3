"""The use case that is loaded."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class UseCase:
    """`folders` are the use case's own and those of its `plugins`."""

    code: str
    name: str
    version: str
    data_dir: Path
    folders: tuple[Path, ...] = ()
    test_folder: Path | None = None
    """Set only under `odf.testing`: where the test's own files are. A connector then changes nothing outside it."""
