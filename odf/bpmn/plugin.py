"""Finds a use case's BPMN files. The rest of this package is imported only if there are any."""

import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from odf.core import UsageError, UseCase, hookimpl
from odf.engine import Engine, Graph, once

if TYPE_CHECKING:
    from odf.bpmn.library import Library

_SUFFIXES = (".bpmn", ".bpmn2", ".bpmn20.xml")
_NOT_OURS = ("__pycache__", "node_modules", "site-packages", "build", "dist")
_HOLDS_OTHERS = ("pyvenv.cfg", "conda-meta", "usecase.properties")


def _files_in(folder: Path) -> Iterator[Path]:
    """Hidden files, environments, build output and other use cases are passed over."""
    for parent, folders, files in os.walk(folder):
        if Path(parent) != folder and any(name in files or name in folders for name in _HOLDS_OTHERS):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_OURS)
        yield from (Path(parent, name) for name in sorted(files) if name.lower().endswith(_SUFFIXES) and name[0] != ".")


def _library(engine: Engine) -> "Library":
    if not find_spec("quickjs"):
        raise UsageError(
            "BPMN needs the package quickjs-ng, which is missing. Install odf with its extra `bpmn`; where that has no"
            " wheel, as on Intel Macs and on Windows for ARM, it needs a C compiler"
        )
    from odf.bpmn.library import Library

    return Library(engine)


@hookimpl
def odf_setup(engine: Engine) -> None:
    library = once(partial(_library, engine))

    def load() -> list[Graph]:
        folders = engine.container.get(UseCase).folders
        files = {path: path.relative_to(folder).as_posix() for folder in folders for path in _files_in(folder)}
        return [*library().load(files)] if files else []

    engine.sources.append(load)
    engine.catalog.restorers["bpmn"] = lambda name, source, today: library().restore(name, source)
