"""Test support, on the real engine."""

from odf.testing.clock import VirtualClock

__all__ = ["VirtualClock"]
