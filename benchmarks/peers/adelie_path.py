"""adelie's path. It needs NumPy 1, so `python_bridge.py` runs this file with an interpreter of its own."""

import adelie
import numpy as np

_FAMILIES = {"gaussian": adelie.glm.gaussian, "binomial": adelie.glm.binomial, "poisson": adelie.glm.poisson}


def prepare(x, y, lambdas, family, group_size, tolerance, threads):
    """The work to time, and the function that reads an answer from its result."""
    x, starts = np.asfortranarray(x), np.arange(0, x.shape[1], int(group_size))
    options = {"groups": starts, "lmda_path": lambdas, "n_threads": int(threads), "tol": float(tolerance)}

    def work():
        response = _FAMILIES[str(family)](y)
        return adelie.grpnet(x, response, irls_tol=float(tolerance), early_exit=False, progress_bar=False, **options)

    return work, lambda state: {"intercept": state.intercepts, "coef": state.betas.toarray()}
