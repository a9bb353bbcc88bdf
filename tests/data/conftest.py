import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": random.normal(size=n),
            "x": random.uniform(1, 2, n),
            "z": random.normal(size=n),
            "a": random.choice(["p", "q", "r"], n),
            "b": random.choice(["u", "v"], n),
            "c": random.choice(["l", "m", "n"], n),
            "origin": random.integers(1, 4, n),
            "pig": np.repeat(np.arange(4601, 4616), 4),
            "week": np.tile([1, 2, 3, 5], 15),
        }
    )
