import pytest
from loguru import logger


@pytest.fixture
def logged():
    """loguru's records, from a sink that would print local variables if it were given a traceback."""
    lines = []
    sink = logger.add(lines.append, diagnose=True)
    yield lines
    logger.remove(sink)
