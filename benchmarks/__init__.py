"""Long measurements. Each room runs from the top of the checkout, as in `python -m benchmarks.speed`."""
