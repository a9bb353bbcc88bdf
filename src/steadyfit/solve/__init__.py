"""Solvers of the penalized estimating equation. They see arrays, never frames."""
