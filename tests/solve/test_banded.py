"""A large factor and a long spline are worked on as bands. Every answer is that of the filled-in matrix."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import steadyfit as sf
from steadyfit.design import bands
from steadyfit.parts.scales import median

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def rows(n=2400, levels=bands.FEWEST_LEVELS + 1):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(40, 2, n), "z": rng.normal(size=n), "u": rng.uniform(size=n)})
    site = rng.permutation(n) % levels
    data = data.assign(site=pd.Categorical(site), g=rng.choice(list("abc"), n), w=rng.integers(1, 4, n))
    eta = 0.2 * (data.x - 40) + np.sin(5 * data.u) * data.z / 2 + 0.6 * rng.normal(size=levels)[site]
    data = data.assign(y=eta + rng.standard_t(3, n), count=rng.poisson(np.exp(1 + eta)), id=np.arange(n) // 4)
    data.loc[:40, "y"] += 60
    data.loc[41:70, "z"] += 30
    return data


OPTIONS = [
    ("y", {}),
    ("y", {"loss": "squared", "penalty": None, "weights": "w", "weight_type": "frequency"}),
    ("y", {"loss": "huber", "penalty": None}),
    ("y", {"subject": "id"}),
    ("count", {"family": "poisson", "weights": "w"}),
]


@pytest.mark.parametrize(("response", "options"), OPTIONS)
@pytest.mark.parametrize(("terms", "index"), [("x + site + z", None), ("x + z + g", "u")])
def test_bands_change_no_answer(monkeypatch, terms, index, response, options):
    data, found = rows(), []
    monkeypatch.setattr(bands, "FEWEST_ROWS_FOR_KNOTS", 0)
    for banded in (True, False):
        fit = sf.fit(f"{response} ~ {terms}", data, index=index, **options)
        assert (fit._estimate.with_matrix().model.design.bands is not None) == banded
        found.append((fit.predict(data), fit.table(), fit.tests(), fit.influence().sort_index()))
        monkeypatch.setattr(bands, "_MOST_TABLE_ROWS", 0)
    for one, other in zip(*found, strict=True):
        assert_allclose(one, other, rtol=1e-4, atol=1e-5)


def test_a_large_factor_matches_statsmodels():
    data = rows()
    table = sf.fit("y ~ site + x", data, loss="squared", penalty=None).table()
    peer = smf.ols("y ~ site + x", data).fit(cov_type="HC2")
    assert_allclose(table["estimate"], peer.params, rtol=1e-8)
    assert_allclose(table["std_error"], peer.bse, rtol=1e-7)


def test_a_covariate_that_the_factor_determines_is_found():
    data = rows().assign(size=lambda own: np.sqrt(own["site"].cat.codes.astype(float)))
    with pytest.warns(sf.FitWarning, match="collinear"):
        assert sf.fit("y ~ site + size", data, loss="squared", penalty=None).coef["size"] == 0


@pytest.mark.parametrize("distinct", [1, 2, 5, 1000])
def test_medians_are_numpys(distinct):
    rng = np.random.default_rng(distinct)
    for size in [*range(1, 40), 5000, 5001]:
        values = 1.0 * rng.integers(distinct, size=(size, 3))
        for own in (values, np.sort(values, axis=0), values[:, 0]):
            assert np.array_equal(median(own), np.median(own, axis=0))


@pytest.mark.parametrize(("levels", "each", "spread"), [(800, 4, 4.0), (450, 10, 0.0)])
def test_clean_rows_with_many_small_levels_get_the_classical_slope(levels, each, spread):
    rng, site = np.random.default_rng(0), np.arange(levels * each) // each
    data = pd.DataFrame({"site": site, "x": rng.normal(size=len(site))})
    data["y"] = 0.3 * data.x + spread * rng.normal(size=levels)[site] + rng.normal(size=len(site))
    fit, within = sf.fit("y ~ x + C(site)", data), data - data.groupby("site").transform("mean")
    assert fit.description.n_rejected == 0
    assert fit.table().loc["x", "estimate"] == pytest.approx(within.x @ within.y / (within.x @ within.x), abs=1e-3)


@pytest.mark.parametrize("levels", [8, 320])
def test_every_separated_level_is_found(levels):
    rng, site = np.random.default_rng(0), np.arange(levels * 30) // 30
    y = np.where(np.isin(site, (2, 5)), site == 5, rng.random(len(site)) < 0.5)
    data = pd.DataFrame({"site": site, "y": y, "x": rng.normal(size=len(site))})
    errors = sf.fit("y ~ x + C(site)", data, family="binomial", loss="squared", penalty=None).table()["std_error"]
    assert list(errors.index[errors.isna()]) == ["C(site)[T.2]", "C(site)[T.5]"]


def test_a_level_for_each_subject_is_not_significant_on_noise():
    data = pd.DataFrame({"id": np.arange(300) // 3, "y": np.random.default_rng(0).normal(size=300)})
    fit = sf.fit("y ~ C(id)", data, subject="id", loss="squared", penalty=None)
    assert fit.tests().loc["C(id)", "p_zero"] > 0.05


@pytest.mark.parametrize("visits", [1, 3])
def test_levels_with_one_unit_are_not_significant_on_noise(visits):
    rng, sites = np.random.default_rng(0), np.r_[np.repeat(np.arange(20), 8), np.arange(20, 50)]
    ids, options = np.repeat(np.arange(len(sites)), visits), {"subject": "id", "correlation": "independence"}
    p_values = []
    for _ in range(60):
        data = pd.DataFrame({"site": sites[ids], "id": ids, "y": rng.normal(size=len(sites))[ids]})
        data["y"] += rng.normal(size=len(ids))
        fit = sf.fit("y ~ C(site)", data, loss="squared", penalty=None, **(options if visits > 1 else {}))
        p_values.append(fit.tests().loc["C(site)", "p_zero"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.12 and np.mean(p_values) < 0.75
