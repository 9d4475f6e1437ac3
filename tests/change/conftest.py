import pytest
from laws.conftest import begin as begin_beside  # noqa: F401
from laws.conftest import outside, rig, staged  # noqa: F401


@pytest.fixture
def begin(begin_beside):  # noqa: F811
    """Each deploy stops the worker of the one before."""
    opened = []

    def begin(*steps, **options):
        while opened:
            opened.pop().close()
        opened.append(begin_beside(*steps, **options))
        return opened[0]

    return begin
