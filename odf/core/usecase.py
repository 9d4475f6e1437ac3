"""The use case that is loaded."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class UseCase:
    """The use case that is loaded. Inject it for its name or data folder. `folders` include those of its `plugins`."""

    code: str
    name: str
    version: str
    data_dir: Path
    folders: tuple[Path, ...] = ()
    test_folder: Path | None = None
    """Set only under `odf.testing`: where the test's own files are. A connector then changes nothing outside it."""
    process_folders: dict[str, Path] = field(default_factory=dict, compare=False, repr=False)
    """By a process's name, the folder of the use case that brings it. It is filled as the processes are loaded."""

    def folder_of(self, process: str) -> Path:
        """Where a relative path in this process starts: the folder of the use case that brings it."""
        return self.process_folders.get(process) or (self.folders[0] if self.folders else Path.cwd())
