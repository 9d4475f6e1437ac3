import textwrap

import pytest
from installing import install  # noqa: F401
from loguru import logger

from odf.app import Odf
from odf.core import UsageError

PROCESS = """
from injector import provider
from odf.core import *

class Work(BotTask):
    def __init__(self, row: TaskInput):
        self.row = row

    def run(self):
        return {"share": 1 / self.row["parts"]}

@hookimpl
def odf_processes():
    return [Process(__name__.rpartition("_")[2], [Work])]
"""


@pytest.fixture
def database():
    """These tests are about where settings lead, so none is given."""
    return {}


@pytest.fixture
def usecase(tmp_path):
    """Writes a use case whose one process is named after its folder."""

    def usecase(properties="", code="", name="bakery", **modules):
        folder = tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "usecase.properties").write_bytes(
            properties if isinstance(properties, bytes) else properties.encode()
        )
        (folder / "__init__.py").write_text(PROCESS + textwrap.dedent(code))
        for module, source in modules.items():
            (folder / f"{module}.py").write_text(textwrap.dedent(source))
        return folder

    return usecase


@pytest.fixture
def refused():
    """The message that loading gives. Nothing may be left behind."""

    def refused(folder, **settings):
        with pytest.raises(UsageError) as mistake:
            Odf.load(folder, **settings).close()
        assert not (folder / ".odf").exists()
        return str(mistake.value)

    return refused


@pytest.fixture
def warnings():
    lines = []
    sink = logger.add(lines.append, level="WARNING", format="{message}")
    yield lines
    logger.remove(sink)
