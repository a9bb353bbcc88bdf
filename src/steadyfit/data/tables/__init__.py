"""A data frame of any library, read into columns, levels and visits."""
