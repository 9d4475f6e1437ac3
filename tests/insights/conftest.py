import time

import pytest

from odf.engine import Machine


@pytest.fixture
def steps_take_virtual_time(monkeypatch, clock):
    """A task that advances the clock has then worked for that long."""
    monkeypatch.setattr(Machine, "elapsed", staticmethod(lambda: time.perf_counter() + clock.time()))
