"""Working correlations: who belongs to whom, how each structure is estimated, and how it is inverted."""
