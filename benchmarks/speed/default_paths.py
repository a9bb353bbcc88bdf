"""`sf.path` as a user types it: it standardizes the columns and estimates the scale within the time.

Peers get the same lambdas and columns that are already standardized. They run at their default tolerance, which the
target is about, and again at one that about matches steadyfit's certificate.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

import steadyfit as sf
from benchmarks.peers.python_bridge import timed_in_python
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Answer, Check, Peer, Row, Setup, Timed, contest, no_worse, timed_in_r, verdict
from benchmarks.speed.data import everyday_rows, orthonormal_groups, sparse_rows
from steadyfit.support.arrays import Floats

TOL = 1e-6
GROUP_SIZE = 5
MEANS = {"gaussian": lambda eta: eta, "binomial": special.expit, "poisson": np.exp}
NAMES = {"gaussian": "Lasso", "binomial": "Logistic lasso", "poisson": "Poisson lasso"}
# The peers' tolerances are for squared changes.
DEFAULT_TOLERANCE, TIGHT_TOLERANCE = 1e-7, 1e-13


def default_huber(setup: Setup) -> list[Row]:
    n, p = setup.scaled(10_000, 200)
    data = everyday_rows(n, p)
    seconds, path = timed(partial(sf.path, data.x, data.y))
    given = timed(partial(sf.path, data.x, data.y, scale=path.scale))[0]
    row = Row(
        job=f"`sf.path(X, y)`, {n:,} x {p:,}",
        ours=f"{seconds:.3g} s",
        against=f"with the scale given {given:.3g} s",
        ratio=f"{seconds / given:.1f}x",
        target="at most 1.3x",
        verdict=verdict(seconds <= 1.3 * given),
    )
    return [row]


def against_adelie(
    setup: Setup,
    n: int,
    p: int,
    target: float,
    family: str = "gaussian",
    group_size: int = 1,
    correlation: float = 0.5,
    depth: float | None = None,
) -> list[Row]:
    """`depth` is the last lambda over the first, if not the default."""
    n, p = setup.scaled(n, p)
    # With so much noise, a wide path ends with about as many active columns as rows.
    data = everyday_rows(n, p, family, correlation, noise=3)
    x = orthonormal_groups(data.x, group_size)
    options: dict[str, Any] = {"loss": "squared", "family": family}
    if group_size > 1:
        options["groups"] = np.arange(p) // group_size
    if depth is not None:
        options["lambdas"] = sf.path(x, data.y, n_lambdas=1, **options).lambdas * np.geomspace(1, depth, 100)
    seconds, path = timed(partial(sf.path, x, data.y, **options))
    inputs = {"x": x, "y": data.y, "lambdas": path.lambdas * path.scale, "family": family, "group_size": group_size}

    def adelie(tolerance: float) -> Timed:
        settings = {"tolerance": tolerance, "threads": setup.threads}
        return timed_in_python(setup.adelie_python, "adelie_path", inputs | settings, setup.threads)

    job = f"{f'Group lasso, groups of {group_size}' if group_size > 1 else NAMES[family]}, {n:,} x {p:,}"
    job += f", to {depth} of the largest lambda" * (depth is not None)
    job += f", correlation {correlation}" * (correlation != 0.5)
    check = _kkt_check(x, data.y, path, family, group_size)
    return contest(job, lambda: (seconds, vars(path)), _at_both_tolerances("adelie", adelie, target), [check])


def sparse_lasso(setup: Setup) -> list[Row]:
    n, p = setup.scaled(50_000, 20_000)
    x, y = sparse_rows(n, p, 0.001)
    seconds, path = timed(partial(sf.path, x, y, loss="squared"))
    inputs = {"rows": x.indices, "starts": x.indptr, "values": x.data, "y": y, "lambdas": path.lambdas * path.scale}

    def glmnet(tolerance: float) -> Timed:
        return timed_in_r(setup, "sparse_glmnet", **inputs, tolerance=tolerance)

    job, check = f"Sparse lasso, {n:,} x {p:,}, 0.1% filled", _kkt_check(x, y, path)
    return contest(job, lambda: (seconds, vars(path)), _at_both_tolerances("glmnet", glmnet, 2), [check])


def quantile_groups(setup: Setup) -> list[Row]:
    n, p = setup.scaled(2_000, 200)
    data, groups = everyday_rows(n, p), np.arange(p) // GROUP_SIZE
    x = orthonormal_groups(data.x, GROUP_SIZE)
    seconds, path = timed(partial(sf.path, x, data.y, loss="quantile:0.5", groups=groups, n_lambdas=50))

    def objectives(answer: Answer) -> Floats:
        residuals = data.y - answer["intercept"][:, None] - answer["coef"] @ x.T
        sizes = np.linalg.norm(answer["coef"].reshape(len(residuals), -1, GROUP_SIZE), axis=2)
        return np.abs(residuals).mean(axis=1) / 2 + path.lambdas * np.sqrt(GROUP_SIZE) * sizes.sum(axis=1)

    conquer = partial(timed_in_r, setup, "conquer", x=x, y=data.y, lambdas=path.lambdas, groups=groups + 1)
    job = f"Exact quantile group lasso, {n:,} x {p:,}, 50 lambdas"
    check = no_worse("mean objective", objectives, slack=1e-9)
    return contest(job, lambda: (seconds, vars(path)), [Peer("conquer (smoothed)", conquer, 1)], [check])


def _at_both_tolerances(name: str, run: Any, target: float) -> list[Peer]:
    return [
        Peer(name, partial(run, DEFAULT_TOLERANCE), target),
        Peer(f"{name} (tight)", partial(run, TIGHT_TOLERANCE), compares_only=True),
    ]


def _kkt_check(x: Any, y: Floats, path: Any, family: str = "gaussian", group_size: int = 1) -> Check:
    """The lasso's largest violation, in error scales and for standardized columns, from the coefficients alone."""
    means = x.mean(axis=0)
    deviations = np.sqrt((x * x).mean(axis=0) - means**2)

    def violation(answer: Answer) -> float:
        worst = 0.0
        for lam, intercept, coef in zip(path.lambdas, answer["intercept"], answer["coef"], strict=True):
            residual = (y - MEANS[family](intercept + x @ coef)) / path.scale / len(y)
            score = ((residual @ x - residual.sum() * means) / deviations).reshape(-1, group_size)
            groups, level = coef.reshape(-1, group_size), lam * np.sqrt(group_size)
            sizes = np.linalg.norm(groups, axis=1)
            pull = level * groups / np.where(sizes > 0, sizes, 1)[:, None]
            worst = max(worst, abs(residual.sum()), (np.linalg.norm(score - pull, axis=1) - level * (sizes == 0)).max())
        return worst

    return no_worse("KKT", violation, floor=TOL)
