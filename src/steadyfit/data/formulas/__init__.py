"""The text of a formula, read into terms without any data."""
