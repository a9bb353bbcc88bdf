"""Standard errors, tests, bands and influence, as functions of arrays."""
