"""The one place that picks the method."""

from collections.abc import Callable
from typing import Any

from steadyfit.errors import InputError, build_named
from steadyfit.methods.classical import Classical
from steadyfit.methods.m_estimator import MEstimator
from steadyfit.methods.method import Method
from steadyfit.methods.quantile import QuantileRegression
from steadyfit.methods.robust.method import Robust
from steadyfit.parts.families import Family
from steadyfit.parts.losses import LOSSES, Loss, Quantile, Squared


def choose_method(loss: str | Loss, family: Family, leverage: bool | None = None) -> Method:
    """From the `loss` option: "robust", a loss's name such as "quantile:0.9", or a loss."""
    named: dict[str, Callable[..., Any]] = {"robust": lambda: None, **LOSSES}
    chosen = loss if isinstance(loss, Loss) else build_named("loss", loss, named)
    if chosen is None:
        return Robust(Squared(), leverage is None or bool(leverage))
    if chosen.needs_linear and not family.linear:
        raise InputError(
            f"The {chosen} loss does not apply to the {family.name} family with the {family.link.name} link. "
            'Use loss="robust", "huber" or "squared" (the classical fit).'
        )
    if isinstance(chosen, Quantile):
        return QuantileRegression(chosen, bool(leverage))
    return (Classical if chosen.quadratic else MEstimator)(chosen, bool(leverage))
