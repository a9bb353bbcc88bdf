import numpy as np
from manual import EXAMPLE, ROOT
from numpy.testing import assert_allclose
from scipy import optimize, stats


def test_the_manuals_new_family_and_link_maximize_the_likelihood():
    names = {}
    exec(EXAMPLE.search((ROOT / "docs/architecture.md").read_text("utf-8"))["code"], names)
    pigs = names["pigs"]
    matrix = np.column_stack((np.ones(len(pigs)), pigs["Time"], pigs["Start"]))

    def misfit(coef):
        return -stats.invgauss.logpdf(pigs["Weight"], (matrix @ coef) ** 2 / 1000, scale=1000).sum()

    best = optimize.minimize(misfit, [5, 0.1, 0], method="BFGS", jac="3-point")
    assert_allclose(names["fit"].coef, best.x, atol=1e-5)
