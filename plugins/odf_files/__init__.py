"""Spreadsheets and folders: read CSV files and workbooks as people save them, watch a folder, and write reports."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from odf_files.errors import InvalidFile
    from odf_files.folder import FolderMonitorTask
    from odf_files.reading import Row, read_rows
    from odf_files.split import SheetSplitTask
    from odf_files.writing import write_csv, write_xlsx

__all__ = ["FolderMonitorTask", "InvalidFile", "Row", "SheetSplitTask", "read_rows", "write_csv", "write_xlsx"]
_HOMES = {
    "FolderMonitorTask": "folder",
    "InvalidFile": "errors",
    "Row": "reading",
    "SheetSplitTask": "split",
    "read_rows": "reading",
    "write_csv": "writing",
    "write_xlsx": "writing",
}


def __getattr__(name: str) -> object:
    """Names are loaded on use, since `odf --help` imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
