import warnings

import pytest


@pytest.fixture(autouse=True)
def numerical_warnings_fail():
    """An overflow or a division by zero is a fault, even where the answer survives it."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield
