"""How close estimates come to the truth, in Fan and Xu's measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.simulation.scenarios import Replicate
from steadyfit.support.arrays import Floats

MEASURES = ("model_error", "correct_zeros", "wrong_zeros", "right_model")


@dataclass(frozen=True)
class Outcome:
    """One fit's `MEASURES`, or why it has none."""

    measures: tuple[float, ...] = ()
    converged: bool = True
    error: str = ""


def model_error(slopes: Floats, beta: Floats, second_moment: Floats) -> float:
    """What the estimate adds to the squared error of predicting a clean row."""
    miss = slopes - beta
    return float(miss @ second_moment @ miss)


def judge(slopes: Floats, replicate: Replicate, converged: bool = True) -> Outcome:
    """The measures of `slopes` against the replicate's truth."""
    if not np.isfinite(slopes).all():
        return Outcome(error="The coefficients are not finite.")
    dropped, irrelevant = slopes == 0, replicate.beta == 0
    measures = (
        model_error(slopes, replicate.beta, replicate.second_moment),
        float(np.sum(dropped & irrelevant)),
        float(np.sum(dropped & ~irrelevant)),
        float(np.array_equal(dropped, irrelevant)),
    )
    return Outcome(measures, converged)


def summarize(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Means and their Monte Carlo errors over every fit that gave an answer, converged or not."""
    errors = [outcome.error for outcome in outcomes if outcome.error]
    scored = np.array([outcome.measures for outcome in outcomes if not outcome.error])
    summary: dict[str, Any] = {}
    for name, values in zip(MEASURES, scored.reshape(-1, len(MEASURES)).T, strict=True):
        summary[name] = values.mean() if len(values) else np.nan
        summary[f"{name}_se"] = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return summary | {
        "replicates": len(outcomes),
        "not_converged": sum(not outcome.converged for outcome in outcomes),
        "failed": len(errors),
        "first_error": errors[0] if errors else "",
    }
