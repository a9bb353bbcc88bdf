"""From the data's columns to the standardized ones that solvers see, and back."""
