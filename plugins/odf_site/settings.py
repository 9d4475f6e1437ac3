"""The site's settings, and its own database, which has its accounts and its audit trail."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from odf.cli.commands.work import MAX_WORKERS
from odf.core import BotTask, Process, UsageError
from odf.loading.packages import FILE as USE_CASE
from odf.loading.properties import Entry, read_properties
from odf.loading.wiring import Recipe

FILE = "site.properties"


class SiteSettings(BaseModel):
    workers: dict[str, Annotated[int, Field(ge=1, le=MAX_WORKERS)]] = {}
    """For each use case that needs more than one, its worker processes."""
    shared_variables: list[str] = []
    """Variables of the site's environment that every use case gets too."""
    stop_wait: float = Field(280, ge=1, le=7 * 86_400)
    """Seconds that running steps have to finish in, at a stop or a reload."""
    answer_wait: float = Field(2, gt=0, le=60)
    """Seconds after which a page about all use cases goes on without one."""


class _Nothing(BotTask):
    """The console needs a use case, which needs a step. It never runs, but has the settings checked."""

    def __init__(self, settings: SiteSettings) -> None: ...

    def run(self) -> None: ...


def recipe(folder: Path, defines: Mapping[str, Any], **defaults: str) -> Recipe:
    if (folder / USE_CASE).is_file():
        raise UsageError(f"{folder} is one use case; give the folder above it, or use `odf serve --console`")
    usual = {"code": "site", "name": folder.name, **defaults}
    entries = [Entry(key, value, "the site", folder) for key, value in usual.items()]
    entries += read_properties(folder / FILE) if (folder / FILE).exists() else []
    return Recipe(None, defines, processes=[Process("site", [_Nothing])], start=folder, entries=entries)
