"""Small frozen values that a model is put together from."""
