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
        given, model = model, self._with_robust_scale(model, start)
        if self.iterates(model):
            pilot = self.iterate(model, start.theta, start.support)
        else:
            pilot = self.moments(model, self.located(start), start.support, model.options.correlation)
        return replace(pilot, model=given, trust=start.trust, guard=start.guard)

    def _with_robust_scale(self, model: Model, start: Pilot) -> Model:
        """A family's dispersion comes from the rows that the start trusts, since outliers would inflate it."""
        family = model.options.family
        if family.linear or start.trust is None:
            return model
        eta = model.design.matrix @ start.theta + model.offset
        family = family.with_dispersion_of(model.y, eta, model.times_weights(start.trust))
        return replace(model, options=replace(model.options, family=replace(family, held=True)))

    def iterates(self, model: Model) -> bool:
        return model.options.penalty is None

    def located(self, start: Pilot) -> Floats:
        """The start's coefficients, moved to what the loss estimates."""
        return start.theta
