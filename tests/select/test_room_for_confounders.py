"""A kept term's confounders go unpenalized, so they must not outnumber what the events can carry."""

import numpy as np
import pandas as pd
from fitting.cases import quiet_fit


def test_many_confounders_do_not_separate_a_binary_response():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 60))).add_prefix("x")
    data["t"] = data.sum(axis=1) + 0.1 * rng.normal(size=300)
    data["y"] = 3 * data["x0"] + 2 * data["x1"] - 5 > rng.logistic(size=300)
    fit = quiet_fit("y ~ .", data, family="binomial", keep="t", criterion="ebic")
    assert fit.converged
    assert {"t", "x0", "x1"} <= set(fit.selected)
    assert len(fit.selected) <= data["y"].sum() / 8 + 3
