"""A bounded score, with the MAD for its scale, started from the default estimator."""

from dataclasses import replace

from steadyfit.methods.method import Method
from steadyfit.methods.robust.method import Robust
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.losses import Squared
from steadyfit.support.arrays import Floats


class MEstimator(Method):
    def pilot(self, model: Model) -> Pilot:
        start = Robust(Squared(), leverage=True).pilot(model)
        if self.iterates(model):
            pilot = self.iterate(model, start.theta, start.support)
        else:
            pilot = self.moments(model, self.located(start), start.support, model.options.correlation)
        return replace(pilot, trust=start.trust, guard=start.guard)

    def iterates(self, model: Model) -> bool:
        return model.options.penalty is None

    def located(self, start: Pilot) -> Floats:
        """The start's coefficients, moved to what the loss estimates."""
        return start.theta
