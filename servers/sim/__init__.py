"""The interfaces of `servers.core` on a seeded network, disk and clock."""

from servers.sim.machine import Machine
from servers.sim.probe import Probe
from servers.sim.simulation import Simulation

__all__ = ["Machine", "Probe", "Simulation"]
