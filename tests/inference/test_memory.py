"""Large models are saved with only the covariances that their tables need, and too large ones are refused."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fitting.cases import quiet_fit
from pandas.testing import assert_frame_equal

import steadyfit as sf
from steadyfit.support import memory


def rows(levels):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcy"))
    return data.assign(g=[f"level {row % levels}" for row in range(1500)], y=data["y"] + data["a"])


@pytest.mark.parametrize(("formula", "levels", "index"), [("y ~ a + b + c", 80, "g"), ("y ~ a + g", 320, None)])
def test_saving_takes_a_few_copies_of_the_design_and_keeps_every_table(formula, levels, index, tmp_path):
    fit = quiet_fit(formula, rows(levels), index=index, loss="squared")
    quiet_fit("y ~ a", rows(2)).save(tmp_path / "model.json")  # Imports are not the model's memory.
    tracemalloc.start()
    fit.save(tmp_path / "model.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 8 * fit.n_obs * len(fit.coef)
    assert (tmp_path / "model.json").stat().st_size < 20 * len(fit.coef) ** 2 / 2
    loaded = sf.load(tmp_path / "model.json")
    for covariance in ("corrected", "sandwich", "model"):
        assert_frame_equal(loaded.table(covariance), fit.table(covariance), rtol=1e-10)
    if index:
        assert_frame_equal(loaded.curves(averaged=False).iloc[:, :6], fit.curves(averaged=False).iloc[:, :6])


def test_a_covariance_that_cannot_fit_is_refused(monkeypatch):
    fit = quiet_fit("y ~ a + g", rows(400), loss="squared")
    monkeypatch.setattr(memory, "available_bytes", lambda: 1e7)
    with pytest.raises(sf.InputError, match="401 coefficients needs about"):
        fit.table()
