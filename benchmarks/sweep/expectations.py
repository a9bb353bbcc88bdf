"""The uses of `members.py`, with the answers that some options change."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.sweep.members import USES, Fitted


def uses_under(options: dict[str, Any]) -> dict[str, Callable[[Fitted], Any]]:
    uses = dict(USES)
    if options.get("weight_type") == "frequency":
        uses["n_obs"] = lambda f: f.fit.n_obs == f.data[options["weights"]].sum()
        uses["description"] = lambda f: f.fit.description.n_obs == f.fit.n_obs
    if "cluster" in options:
        uses["influence"] = lambda f: len(f.fit.influence()) == f.data[options["cluster"]].nunique()
    elif "time" in options and "subject" not in options:
        uses["influence"] = lambda f: 1 < len(f.fit.influence()) <= len(f.data)  # A series goes by blocks of time.
    if "trials" in options:
        uses["evaluate"] = _evaluate_shares
    if options.get("link") == "log" and options.get("family", "gaussian") == "gaussian":
        uses["predict"] = _predict_without_prediction_interval
    return uses


def _evaluate_shares(f: Fitted) -> bool:
    errors = (f.data["y"] / f.data["trials"] - f.fit.predict(f.data)).abs()
    return np.isclose(f.fit.evaluate(f.data)["mae"], errors.mean())


def _predict_without_prediction_interval(f: Fitted) -> bool:
    limits = f.fit.predict(f.data, interval="confidence")
    is_disordered = (limits["ci_low"] > limits["estimate"]) | (limits["estimate"] > limits["ci_high"])
    return not is_disordered.any() and np.allclose(np.exp(f.fit.predict(f.data, scale="link")), limits["estimate"])
