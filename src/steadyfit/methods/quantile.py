"""Quantile regression: exact for independent rows, and slightly smoothed under a working correlation."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit.methods.m_estimator import MEstimator
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Quantile, quantile_bandwidth
from steadyfit.parts.scales import quantile
from steadyfit.solve.equation import Equation, State
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class QuantileRegression(MEstimator):
    loss: Quantile
    most_rounds = 3  # A smoothed fit would chase its own bandwidth.

    def iterates(self, model: Model) -> bool:
        """An exact fit does not depend on the scale."""
        return super().iterates(model) and model.options.correlation != "independence"

    def located(self, start: Pilot) -> Floats:
        matrix, theta = start.model.design.matrix, start.theta.copy()
        theta[0] += quantile(start.model.y - matrix @ theta, self.loss.tau, start.model.sample.counts) / matrix[0, 0]
        return theta

    def scores(self, equation: Equation, state: State, exact: bool) -> Floats:
        return equation.psi(state) * (not exact)

    def correlated(self, equation: Equation, state: State, precision: Precision, scores: Floats) -> Equation:
        if precision.diagonal or precision.clusters.all_single or not scores.any():
            return equation
        # A correlated equation in a step function has no exact root.
        loss = self.loss.smoothed(0.5 * quantile_bandwidth(state.residual, self.loss.tau))
        return replace(equation, loss=loss, precision=precision)

    def ran_away(self, pilot: Pilot) -> bool:
        """A scale learned from such a fit would make it look like a solution."""
        return pilot.equation.loss.smooth and not np.abs(pilot.problem.gradient(pilot.state)).max() < 1e-3
