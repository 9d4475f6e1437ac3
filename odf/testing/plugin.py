"""The pytest plugin."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from odf.testing.bench import OdfTest


@pytest.fixture
def odf_test(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> "Iterator[OdfTest]":
    """Runs one task, or the use case that this test file is in, on a database of its own and a virtual clock."""
    from odf.loading.packages import FILE
    from odf.secrets.sources import PREFIX
    from odf.testing.bench import OdfTest

    for name in [name for name in os.environ if name.startswith("ODF_") and not name.startswith(PREFIX)]:
        monkeypatch.delenv(name)  # a developer's shell may point at real systems
    usecase = next((folder for folder in request.path.parents if (folder / FILE).is_file()), None)
    with closing(OdfTest(tmp_path_factory.mktemp("odf"), usecase, tmp_path_factory.getbasetemp())) as bench:
        yield bench
