"""The default: the classical fit under row weights that a high-breakdown start chose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.methods.method import Method
from steadyfit.methods.robust.reweighting import reweigh
from steadyfit.methods.robust.starting import leverage_guard, robust_start
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.losses import Huber
from steadyfit.select.search import selected
from steadyfit.solve.equation import State
from steadyfit.support.arrays import Floats


class Robust(Method):
    refits = True

    def __str__(self) -> str:
        return "robust"

    @property
    def meaning(self) -> str:
        return "outlying rows lose their weight"

    def pilot(self, model: Model) -> Pilot:
        theta, support, core = robust_start(model)
        guard = leverage_guard(model, theta, support, core)
        pilot = reweigh(model, theta, support, guard, self.leverage, core)
        refit: Callable[[Pilot], Pilot] = Pilot.refitted
        if model.options.penalty is None:
            pilot, steps = replace(pilot, support=np.ones_like(support)), [refit] * 4
        else:
            steps = [refit, selected, refit] if support.all() else [selected, refit, selected, refit]
        for step in steps:
            pilot = step(pilot)
            pilot = reweigh(model, pilot.theta, pilot.support, guard, self.leverage)
        return pilot

    def row_weights(self, pilot: Pilot, state: State, n_fitted: int) -> tuple[Floats, Floats, Floats | None]:
        assert pilot.trust is not None
        return pilot.trust, pilot.trust * pilot.subject_weight, pilot.guard if self.leverage else None

    def holdout_weights(self, pilot: Pilot) -> Floats:
        assert pilot.trust is not None and pilot.guard is not None
        return pilot.trust * pilot.guard

    def holdout_loss(self, residuals: Floats, linear: bool) -> Floats:
        return Huber(2.5).value(residuals)
