"""From a sample to one estimate: the spline size, lambda and the baseline are chosen here."""
