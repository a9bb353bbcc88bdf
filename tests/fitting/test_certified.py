"""NIST's certified least-squares problems."""

import numpy as np
import pytest
from fitting.cases import shared_table
from numpy.testing import assert_allclose

import steadyfit as sf


def through_fit(X, y):
    return sf.fit("y ~ .", X.assign(y=y), loss="squared", penalty=None).coef.to_numpy()


def through_path(X, y, **options):
    path = sf.path(X, y, loss="squared", **({"penalty": None} | options))
    return np.r_[path.intercept[-1], path.coef[-1]]


def through_raw_lasso_path(X, y):
    return through_path(X, y, penalty="lasso", lambdas=[1.0, 0.0], standardize=False)


each_route = pytest.mark.parametrize("solve", [through_fit, through_path, through_raw_lasso_path])


@each_route
@pytest.mark.filterwarnings("ignore:.*missed the tolerance")
def test_longley_to_nine_digits(solve):
    data, certified = shared_table("nist_longley.csv"), shared_table("nist_longley_certified.csv")
    assert_allclose(solve(data.drop(columns="y"), data["y"]), certified["value"][:7], rtol=1e-9)


@each_route
def test_filip_is_refused_as_ill_conditioned(solve):
    data = shared_table("nist_filip.csv")
    powers = data.assign(**{f"x{power}": data["x"] ** power for power in range(2, 11)})
    with pytest.raises(sf.InputError, match="ill-conditioned"):
        solve(powers.drop(columns="y"), data["y"])
