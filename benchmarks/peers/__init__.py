"""Calls to R and skglm that several benchmarks share."""
