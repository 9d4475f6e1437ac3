"""Finds a site's use cases, and says with which Python and which variables each one runs."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from odf.core import UsageError
from odf.loading.packages import FILE
from odf.loading.properties import read_text

MAX_DEPTH = 4
_NOT_OURS = ("__pycache__", "node_modules", "site-packages", "build", "dist")
_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
_OF_THE_MACHINE = """
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR XDG_* DISPLAY XAUTHORITY LD_LIBRARY_PATH
    SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY PLAYWRIGHT_BROWSERS_PATH PYTHONDONTWRITEBYTECODE
    PYTHONPYCACHEPREFIX SYSTEMROOT SYSTEMDRIVE COMSPEC PATHEXT TEMP TMP USERNAME USERPROFILE APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES*"""


@dataclass(frozen=True)
class Folder:
    """A use case's folder, below that of its `site`."""

    site: Path
    path: Path

    @property
    def name(self) -> str:
        """What addresses, roles and commands call it: `Finance/Supplier invoices` is `finance.supplier-invoices`."""
        return ".".join(re.sub(r"[^\w-]+", "-", part.lower()) for part in self.path.relative_to(self.site).parts)

    def command(self, *arguments: str) -> list[str]:
        venv = self._nearest(".venv")
        python = str(venv / _PROGRAMS / "python") if venv else sys.executable
        return [python, "-P", "-m", "odf.cli", f"--usecase={self.path}", *arguments]

    def environment(self, shared: Collection[str]) -> dict[str, str]:
        """Of the site's variables only those that describe the machine, since any other may be a secret."""
        self._require_own_name()
        patterns = [*_OF_THE_MACHINE.split(), *map(str.upper, shared)]
        kept = {name: text for name, text in os.environ.items() if any(fnmatchcase(name.upper(), p) for p in patterns)}
        if venv := self._nearest(".venv"):
            kept["PATH"] = os.pathsep.join([str(venv / _PROGRAMS), kept.get("PATH", os.defpath)])
        file = self._nearest(".env")
        return kept | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"} | (_variables(file) if file else {})

    def _require_own_name(self) -> None:
        """Else one of the folders would never run, and the other would get the roles that were meant for it."""
        alike = [path for path in _below(self.site, MAX_DEPTH) if Folder(self.site, path).name == self.name]
        if len(alike) > 1:
            paths = " and ".join(f"'{path.relative_to(self.site)}'" for path in alike)
            raise UsageError(f"the folders {paths} have the same name in a site, {self.name}; rename one")

    def _nearest(self, name: str) -> Path | None:
        """In its folder or, as in a packaged use case, in one above. Those beside the site's file are the site's."""
        folders = [self.path, *self.path.parents]
        return next((one / name for one in folders[: folders.index(self.site)] if os.path.lexists(one / name)), None)


def find(site: Path) -> dict[str, Folder]:
    """By name. Of two folders that give one name, it has the first, which refuses to run."""
    found: dict[str, Folder] = {}
    for folder in (Folder(site, path) for path in _below(site, MAX_DEPTH)):
        found.setdefault(folder.name, folder)
    return found


def _below(folder: Path, depth: int) -> Iterator[Path]:
    """A folder that can't be read is passed over, as are hidden ones, environments and build output."""
    for name in sorted(next(os.walk(folder), ("", [], []))[1]):
        path = folder / name
        if name.startswith(".") or name in _NOT_OURS or os.path.lexists(path / "pyvenv.cfg"):
            continue
        if os.path.lexists(path / FILE):
            yield path
        elif depth > 1:
            yield from _below(path, depth - 1)


def _variables(file: Path) -> dict[str, str]:
    """A mistake is told by its line alone, since the line may hold a secret."""
    variables = {}
    for one in parse_stream(StringIO(read_text(file))):
        if one.error or (one.key and (one.value is None or "=" in one.key or "\0" in one.original.string)):
            text = one.original.string
            line = one.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UsageError(f"{file}, line {line}: write NAME=value, and close each quotation mark")
        if one.key:
            variables[one.key] = one.value or ""
    return variables
