"""The default bootstrap of whichever steadyfit comes first on the path, for `python_bridge.py` to run."""

import pandas as pd

import steadyfit as sf


def prepare(x, y, draws):
    """The work to time, and the function that reads an answer from its result."""
    fit = sf.fit("y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), progress=False)
    return lambda: fit.bootstrap(int(draws)), lambda result: {"std_error": result.coef["std_error"].to_numpy()}
