"""Monte Carlo studies of the fits on designs whose truth is known."""

from steadyfit.simulation.scenarios import SCENARIOS, Replicate, Scenario
from steadyfit.simulation.study import METHODS, simulate

__all__ = ["METHODS", "SCENARIOS", "Replicate", "Scenario", "simulate"]
