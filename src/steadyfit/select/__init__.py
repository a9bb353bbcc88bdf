"""Walk a penalized path and score its models."""
