"""Estimates that outliers cannot move: scales, distances, row weights and the high-breakdown start."""
