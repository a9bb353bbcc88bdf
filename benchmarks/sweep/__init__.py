"""Fits of many shapes and options, each checked for crashes and for optimality. The tests run a slice."""
