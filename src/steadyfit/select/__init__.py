"""From a sample and its options to a tuned fit: pilot, weights, correlation, path and choice of lambda."""
