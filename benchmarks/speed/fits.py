"""The jobs that go through `sf.fit`, from a data frame to a finished model."""

import warnings
from functools import partial
from typing import Any

import numpy as np

import steadyfit as sf
from benchmarks.peers.r_bridge import MissingPeer
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Answer, Check, Peer, Row, Setup, Timed, contest, no_worse, timed_in_r
from benchmarks.speed.data import BASIS_SIZE, Data, independent_rows, repeated_visits, varying_slopes
from steadyfit.simulation.designs import NormalCovariates
from steadyfit.simulation.measures import model_error

# Of 0.02, 0.05, 0.1, 0.2 and 0.3, the one with the least model error at which statsmodels converges.
STATSMODELS_LAMBDA = 0.2


def varying_fit(setup: Setup) -> list[Row]:
    data, fresh = varying_slopes(5_000, 50), varying_slopes(5_000, 50, seed=1, noise=0)

    def ours() -> Timed:
        seconds, fit = timed(partial(sf.fit, "y ~ .", data.frame(), index="u", progress=False))
        return seconds, {"predicted": np.asarray(fit.predict(fresh.frame()))}

    inputs = {"x": data.x, "y": data.y, "u": data.index, "new_x": fresh.x, "new_u": fresh.index}
    bam = partial(timed_in_r, setup, "bam", **inputs, k=BASIS_SIZE, threads=setup.threads)
    check = no_worse("model error", lambda answer: np.mean((answer["predicted"] - fresh.y) ** 2))
    return contest("Varying coefficients, default tuned fit, 5,000 x 50", ours, [Peer("bam", bam, 3)], [check])


def tuned_gee(setup: Setup) -> list[Row]:
    data = repeated_visits(300, 4, 100)

    def one_lambda() -> Answer:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return {"slopes": _statsmodels_gee(data).fit_regularized(STATSMODELS_LAMBDA).params[1:]}

    return contest(
        "Tuned Huber GEE, 300 subjects x 4, p = 100",
        partial(_timed_slopes, data, subject="subject", loss="huber"),
        [Peer("statsmodels (one lambda)", partial(timed, one_lambda), 5)],
        [_model_error_check(data)],
    )


def classical_gee(setup: Setup) -> list[Row]:
    data = repeated_visits(20_000, 5, 10)
    frame = data.frame()

    def ours() -> Answer:
        fit = sf.fit("y ~ .", frame, subject="subject", loss="squared", penalty=None, progress=False)
        table = fit.table(covariance="sandwich")
        return {name: table[name].to_numpy() for name in ("estimate", "std_error")}

    def statsmodels() -> Answer:
        fit = _statsmodels_gee(data).fit()
        return {"estimate": fit.params, "std_error": fit.bse}

    def agree(mine: Answer, theirs: Answer) -> tuple[bool, str]:
        # In standard errors, because the intercept is near 0.
        gap = max(np.max(np.abs(mine[name] - theirs[name]) / theirs["std_error"]) for name in theirs)
        return bool(gap <= 1e-3), f"estimates and errors within {gap:.1g} standard errors"

    peers = [
        Peer("geepack", partial(timed_in_r, setup, "geepack", x=data.x, y=data.y, subject=data.subject), 10),
        Peer("statsmodels", partial(timed, statsmodels)),
    ]
    job = "Classical GEE with sandwich, 20,000 subjects x 5, p = 10"
    return contest(job, partial(timed, ours), peers, [agree])


def default_fit(setup: Setup) -> list[Row]:
    data = independent_rows(2_000, 50, bad_leverage=0.1)
    peers = [
        Peer(name, partial(timed_in_r, setup, name, x=data.x, y=data.y), target)
        for name, target in [("sparseLTS", 50), ("rlars", None)]
    ]
    job = "Default fit, 2,000 x 50, 10% bad leverage rows"
    return contest(job, partial(_timed_slopes, data), peers, [_model_error_check(data)])


def _timed_slopes(data: Data, **options: Any) -> Timed:
    seconds, fit = timed(partial(sf.fit, "y ~ .", data.frame(), progress=False, **options))
    return seconds, {"slopes": fit.coef[data.columns].to_numpy()}


def _model_error_check(data: Data) -> Check:
    second_moment = NormalCovariates().covariance(len(data.beta))
    return no_worse("model error", lambda answer: model_error(answer["slopes"], data.beta, second_moment))


def _statsmodels_gee(data: Data) -> Any:
    try:
        from statsmodels.genmod.cov_struct import Exchangeable
        from statsmodels.genmod.generalized_estimating_equations import GEE
    except ImportError as error:
        raise MissingPeer("statsmodels is not installed") from error
    return GEE(data.y, np.insert(data.x, 0, 1, axis=1), data.subject, cov_struct=Exchangeable())
