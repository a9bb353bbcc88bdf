from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from steadyfit.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """Written to data.csv in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(120, 2)).round(3), columns=["x", "z"])
    table["id"] = np.repeat([f"1.{number}" for number in range(1, 31)], 4)
    table["t"] = np.tile([1, 2, 3, 4], 30)
    table["site"] = random.choice(["001", "1", "A", "B", "C", "D"], 120)
    table["w"] = random.integers(1, 4, 120)
    table["y"] = (2 * table.x + 5 * (table.site == "1") + random.normal(size=120)).round(3)
    table.to_csv("data.csv", index=False)
    return table
