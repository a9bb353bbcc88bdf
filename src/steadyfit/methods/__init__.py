"""Ways to estimate. Each learns its own scale, row weights and correlation."""
