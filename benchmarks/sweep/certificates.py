"""Optimality, recomputed from the data and the public results. Each function returns None where it cannot be."""

from typing import Any

import numpy as np
import pandas as pd
from optimality import CORNERS, SCORES, violation
from scipy.special import expit
from scipy.stats import median_abs_deviation

import steadyfit as sf
from benchmarks.sweep.cases import Case

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}
VARIANCES = {"gaussian": np.ones_like, "binomial": lambda mean: mean * (1 - mean), "poisson": lambda mean: mean}


def path_violation(case: Case, data: pd.DataFrame, path: Any) -> float | None:
    """The largest violation among the solutions that claim to have converged."""
    options = {"loss": "huber", "penalty": "lasso", "family": "gaussian", "standardize": True} | case.options
    weights = data["w"].to_numpy() if "sample_weight" in options else np.ones(case.rows)
    groups, chosen = np.arange(case.columns) // case.group_size, path.converged
    solutions = zip(path.intercept[chosen], path.coef[chosen], path.lambdas[chosen], strict=True)
    x, y = data[case.names].to_numpy(), data["y"].to_numpy()
    return _penalized(x, y, weights, groups, path.penalty_factor, path.scale, solutions, options)


def fit_violation(case: Case, data: pd.DataFrame, fit: sf.Fit) -> float | None:
    options = {"loss": "robust", "penalty": "scad", "family": "gaussian", "standardize": True} | case.options
    default = options["loss"] == "robust"
    if not fit.converged or (options.get("leverage") and not default):
        return None
    # These change the equation in ways that are not written out here. The tests compare such fits with R's.
    if options.keys() & {"link", "trials", "dropout"} or options["family"] not in MEANS or case.terms:
        return None
    if "time" in options and "subject" not in options:
        return None
    weights = data[options["weights"]].to_numpy(float) if "weights" in options else np.ones(case.rows)
    if options["penalty"] is None or fit.description.refit:
        return _unpenalized(case, data, fit, weights, options)
    # In the other cases the penalty's factors are not public.
    plain = not options.keys() & {"index", "subject", "smooth"} and case.group_size == 1
    if fit.description.criterion is not None:
        plain &= "keep" not in options and "elastic net" not in fit.description.selection_note
    if default or not plain or options["penalty"] == "adaptive_lasso":
        return None
    factors = np.array([name not in options.get("keep", ()) for name in case.names], dtype=float)
    offset = data["offset"].to_numpy() if "offset" in options else 0.0
    solution = (fit.coef["Intercept"] + offset, fit.coef[case.names].to_numpy(), fit.lam)
    x, y, scale = data[case.names].to_numpy(), data["y"].to_numpy(), fit.scale
    scale = scale if options["family"] == "gaussian" else 1.0
    return _penalized(x, y, weights, np.arange(case.columns), factors, scale, [solution], options)


def _penalized(x, y, weights, groups, factors, scale, solutions, options) -> float | None:
    loss, family = options["loss"], options["family"]
    if family != "gaussian" and loss != "squared":
        return None
    center, columns, roots = np.zeros(x.shape[1]), x, []
    if options["standardize"]:
        far = np.abs(x - np.median(x, axis=0)) > 5 * median_abs_deviation(x, scale="normal")
        if loss != "squared" and far.any():
            return None
        center = np.average(x, axis=0, weights=weights)
        columns = x - center
        for members in (groups == group for group in np.unique(groups)):
            block = columns[:, members]
            root = np.linalg.cholesky(block.T * (weights / weights.sum()) @ block).T
            columns[:, members] = block @ np.linalg.inv(root)
            roots.append((members, root))
    worst = None
    for intercept, coef, lam in solutions:
        theta = coef / scale
        for members, root in roots:
            theta[members] = root @ theta[members]
        # With a canonical link the score is the residual, so this response has the same gradient.
        response = columns @ theta + (y - MEANS[family](intercept + x @ coef)) / scale
        found = violation(
            columns, response, 0, theta, lam, loss, options["penalty"] or "lasso", groups, factors, weights
        )
        worst = max(found, worst or 0.0)
    return worst


def _unpenalized(case: Case, data: pd.DataFrame, fit: sf.Fit, weights: np.ndarray, options: dict) -> float | None:
    """The estimating equation of the intercept and of the constant terms, in standardized units."""
    loss, family = options["loss"], options["family"]
    structure = options.get("correlation", "exchangeable" if "subject" in options else "independence")
    if loss in CORNERS or (family != "gaussian" and loss != "squared"):
        return None
    if structure != "independence" and (loss == "robust" or structure == "auto" or "weights" in options):
        return None
    if structure in ("ar1_noise", "random_slope"):
        return None
    if structure == "unstructured" and family == "gaussian" and loss == "squared":
        return None  # The visits' own variances are not public. The tests compare this fit with nlme's.
    mean = fit.predict(data)
    deviation = np.sqrt(VARIANCES[family](mean))
    if deviation.min() < 1e-6:
        return None
    residual = (data["y"].to_numpy() - mean) / deviation / (fit.scale if family == "gaussian" else 1.0)
    if loss == "robust":
        rows = fit.diagnostics()
        score = residual * (rows["weight"] * rows["leverage_weight"]).to_numpy()
    else:
        score = SCORES[loss](residual)
    if structure != "independence":
        correlation = _working_correlation(structure, fit.rho, case.visits)
        parts = np.split(score, range(case.visits, case.rows, case.visits))
        score = np.concatenate([np.linalg.solve(correlation[: len(part), : len(part)], part) for part in parts])
    labels = fit.structure
    x = data[[name for name in case.names if labels[name] == "constant"]].to_numpy()
    columns = np.column_stack([np.ones(case.rows), (x - x.mean(axis=0)) / x.std(axis=0)])
    return float(np.abs((weights / weights.sum() * deviation * score) @ columns).max())


def _working_correlation(structure: str, rho: Any, visits: int) -> np.ndarray:
    lags = np.abs(np.subtract.outer(np.arange(visits), np.arange(visits)))
    if structure == "exchangeable":
        return np.where(lags == 0, 1.0, rho)
    if structure == "toeplitz":
        return np.r_[1.0, rho][-visits:][lags]
    return rho**lags if structure == "ar1" else rho
