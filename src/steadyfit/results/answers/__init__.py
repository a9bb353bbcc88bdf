"""Contrasts, means and effects: combinations of the coefficients that hold whatever was selected."""
