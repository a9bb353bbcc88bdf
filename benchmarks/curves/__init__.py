"""Curves beside mgcv's and qgam's, on the same replicates."""
