"""Xiao and Zhu's first look at the data: correlations and scatter plots, overall and along an index."""

from steadyfit.exploration.building import explore
from steadyfit.exploration.result import Exploration

__all__ = ["Exploration", "explore"]
