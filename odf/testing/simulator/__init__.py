"""The real kernel, with its workers and lanes, on one thread. Time, chance and scheduling all come from one seed."""

from odf.testing.simulator.scheduler import Host
from odf.testing.simulator.simulation import Simulation

__all__ = ["Host", "Simulation"]
