"""Topologies of real processes, their faults, and the tools that drive them."""
