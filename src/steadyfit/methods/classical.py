"""Least squares, generalized linear models and their estimating equations, with geepack's moment estimates."""

import numpy as np

from steadyfit.methods.method import Method
from steadyfit.model.model import Model
from steadyfit.model.pilot import Judged, Pilot
from steadyfit.select.search import selected
from steadyfit.solve.path import solve_unpenalized
from steadyfit.support.arrays import Floats


class Classical(Method):
    resists_outliers = False

    def pilot(self, model: Model) -> Pilot:
        n_rows, width, penalized = model.sample.n_rows, model.design.matrix.shape[1], model.options.penalty is not None
        plain, free = model.plain_problem(model.equation(self.loss)), model.design.groups.factors == 0
        if not penalized or width <= max(n_rows / 10, min(10, n_rows / 3)):
            start = solve_unpenalized(plain, tolerance=1e-3)
            return self.resume(model, start.theta, np.ones_like(free), by_pair=not penalized)
        # With many columns the full model overfits, and would understate the scale and the correlation.
        pilot = self.moments(model, solve_unpenalized(plain, free).theta, free, "independence")
        current, family = None, model.options.family
        for _ in range(1 if model.clusters.all_single and (family.linear or family.known_variance) else 2):
            pilot = selected(pilot)
            pilot = self.moments(model, pilot.theta, pilot.support, model.options.correlation, current=current)
            current = pilot.correlation
        return pilot

    def pilot_of_fold(self, model: Model, judged: Judged | None) -> Pilot:
        options = model.options
        shrinks_only = options.penalty is not None and not (options.penalty.concave or options.refit or options.keep)
        learns = options.family.has_scale or options.correlation != "independence" or model.design.layout.curve_blocks
        if learns or not shrinks_only:
            return self.pilot(model)
        # With no scale, correlation or curve to learn, such a path is the same from any pilot.
        free = model.design.groups.factors == 0
        theta = solve_unpenalized(model.problem(model.equation(self.loss)), free).theta
        return self.moments(model, theta, free, "independence")

    def error_scale(self, model: Model, residuals: Floats) -> float:
        return max(float(np.sqrt(np.average(residuals**2, weights=model.weights))), model.floor)
