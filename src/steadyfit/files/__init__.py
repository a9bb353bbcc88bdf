"""Read a data file as its author meant it, or say what is unclear."""

from steadyfit.files.reading import read_table

__all__ = ["read_table"]
