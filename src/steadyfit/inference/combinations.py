"""One unpenalized fit that holds some terms together, for the errors of any combination of their coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadyfit.inference.controls import Controls, is_separated, response_model
from steadyfit.inference.submodel import Submodel
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.inference.unselected import EVENTS_EACH, allows_all, as_submodel, full_model
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.tune.estimate import Estimate
from steadyfit.tune.separation import separated_slots

_NO_INFORMATION = 1e-4
# Separated rows are predicted so surely that they hold less than this of the gradient of an answer about other things.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class JointFit:
    """A gradient has a column for every slot. The coefficients outside the fit are zero."""

    estimate: Estimate
    fitted: Submodel

    @property
    def slots(self) -> Ints:
        return self.fitted.to_coef[0]

    @cached_property
    def coef(self) -> Floats:
        return self.fitted.pilot.to_coef(self.fitted.whole_theta)

    @cached_property
    def _escapes(self) -> Floats:
        """Columns x directions in which the coefficients run to infinity: those that move only separated rows."""
        fitted, pilot = self.fitted, self.fitted.pilot
        own = replace(self.estimate, pilot=pilot, theta=fitted.whole_theta, flat_baseline=False)
        if is_separated(fitted):
            return np.eye(fitted.width)
        if fitted.state.gain is None or not len(separated_slots(own)):
            return np.zeros((fitted.width, 0))
        informative = pilot.equation.precision.independent_weights * fitted.state.gain**2 > _NO_INFORMATION
        columns = pilot.model.design.matrix[np.ix_(informative, fitted.columns)]
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        return axes[:, sizes < 1e-10 * sizes[-1]]

    def unbounded(self, gradients: Floats) -> Flags:
        """The combinations that rest on an infinite coefficient."""
        own = self._own(gradients)
        return np.linalg.norm(own @ self._escapes, axis=1) > NEGLIGIBLE * np.linalg.norm(own, axis=1)

    def _own(self, gradients: Floats) -> Floats:
        return gradients[:, self.slots] @ self.fitted.to_coef[1]

    def uncertainty(self, gradients: Floats) -> Uncertainty:
        """Of each row's combination, with degrees of freedom of its own."""
        return self.fitted.uncertainty(np.arange(len(gradients)), self._own(gradients))

    def test(self, gradients: Floats) -> Floats:
        """F, the number of combinations, and the p-value of "all are zero". The rows must be independent."""
        return self.fitted.tests([self._own(gradients)])[0]


class JointFits:
    """The full model where `infer` uses it. Otherwise the response's columns, some terms, and their controls."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate, self._full = estimate, None
        if estimate.model.options.penalty is None:
            self._full = JointFit(estimate, as_submodel(estimate))
        elif allows_all(estimate) and not is_separated(full := full_model(estimate)):
            self._full = JointFit(estimate, full)

    @property
    def complete(self) -> bool:
        """Whether one fit has every term."""
        return self._full is not None

    def holding(self, terms: Ints) -> JointFit:
        if self._full is not None:
            return self._full
        base, controls = self._selection
        columns = base.columns
        for _, own in controls.of(terms):
            columns = np.union1d(columns, own)
        return JointFit(self._estimate, Submodel.solved(base.pilot, columns, base.whole_theta))

    @cached_property
    def _selection(self) -> tuple[Submodel, Controls]:
        room = self._estimate.pilot.room(EVENTS_EACH)
        base = response_model(self._estimate.pilot, room)
        return base, Controls(base, room)
