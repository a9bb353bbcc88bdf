"""Small real data sets for trying the package. CREDITS.md names their authors."""

from importlib.resources import files

import pandas as pd

from steadyfit.errors import choose

_FILE_NAMES = {"auto_mpg": "auto_mpg.csv", "dietox": "dietox.csv"}


def load_example(name: str) -> pd.DataFrame:
    """A fresh copy of a bundled data set.

    "auto_mpg" has the fuel use of 392 cars from 1970 to 1982. "dietox" has 861 weekly weights of 72 pigs.
    """
    with files(__name__).joinpath(choose("example", name, _FILE_NAMES)).open("rb") as file:
        return pd.read_csv(file)
