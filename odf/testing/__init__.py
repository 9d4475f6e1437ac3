"""Test support, on the real engine. pytest loads this package at every start, so its names are imported on use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from odf.testing.bench import OdfTest, TaskResult
    from odf.testing.clock import VirtualClock
    from odf.testing.sweep import SweepReport, fault_sweep

__all__ = ["OdfTest", "SweepReport", "TaskResult", "VirtualClock", "fault_sweep"]
_HOMES = {
    "OdfTest": "bench",
    "SweepReport": "sweep",
    "TaskResult": "bench",
    "VirtualClock": "clock",
    "fault_sweep": "sweep",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
