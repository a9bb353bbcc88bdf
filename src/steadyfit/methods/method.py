"""What every method offers, and the papers' moment estimates that all but the default share."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadyfit.methods.covariance import MISFIT_NOTE, feeds_on_its_misfit, learn_correlation, working_precision
from steadyfit.methods.robust.errors import ErrorModel
from steadyfit.model.model import Model
from steadyfit.model.pilot import Judged, Pilot
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.correlations.structures import Correlation
from steadyfit.parts.losses import Loss
from steadyfit.parts.scales import median, tie_proof_scale
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.path import TOLERANCE
from steadyfit.support.arrays import Flags, Floats


@dataclass(frozen=True)
class Method:
    """A new method supplies `pilot`."""

    resists_outliers: ClassVar[bool] = True  # Columns are then scaled robustly too.
    refits: ClassVar[bool] = False  # By default, a concave penalty only proposes the terms.
    most_rounds: ClassVar[int] = 100

    loss: Loss
    leverage: bool = False

    def pilot(self, model: Model) -> Pilot:
        raise NotImplementedError

    def pilot_of_fold(self, model: Model, judged: Judged | None) -> Pilot:
        """For a path that is only used to predict. `judged` is what the whole sample made of these rows."""
        return self.pilot(model)

    def __str__(self) -> str:
        return str(self.loss)

    @property
    def meaning(self) -> str:
        return self.loss.meaning

    def row_weights(self, pilot: Pilot, state: State, n_fitted: int) -> tuple[Floats, Floats, Floats | None]:
        """How far each row is believed, how much its residual counts, and how much its covariates do."""
        trust = pilot.trust
        if trust is None:
            trust = ErrorModel(pilot.model).attached(state.eta * pilot.scale)
        return trust, self.loss.weight(state.residual), pilot.equation.leverage

    def holdout_weights(self, pilot: Pilot) -> Floats | float:
        """How much each held-out row counts. An outlier would otherwise favour the fit that it spoils most."""
        if pilot.trust is None or pilot.guard is None:
            return 1.0
        # These losses already bound a large residual's pull, and a quantile needs its tail rows.
        return pilot.guard * (
            np.where(pilot.model.distances.within(0.999), 1.0, pilot.trust) if pilot.equation.linear else pilot.trust
        )

    def holdout_loss(self, residuals: Floats, linear: bool) -> Floats:
        return self.loss.value(residuals) if linear else 0.5 * residuals**2

    def error_scale(self, model: Model, residuals: Floats) -> float:
        counts = model.sample.counts
        return tie_proof_scale(np.abs(residuals - median(residuals, counts)), model.floor, counts)

    def moments(
        self,
        model: Model,
        theta: Floats,
        support: Flags,
        structure: str,
        by_pair: bool = False,
        trust: Floats | None = None,
        subject_weight: Floats | None = None,
        current: Correlation | None = None,
    ) -> Pilot:
        """The scale from the residuals of `theta`, and the correlation from their scores, under these row weights."""
        eta, family, scale, weights = model.predictor(theta), model.options.family, 1.0, model.weights
        n_rows = max(float(model.counts.sum() if trust is None else model.counts @ trust), 2.0)
        roots = 1.0 if subject_weight is None else np.sqrt(subject_weight)
        if trust is not None:
            weights = model.times_weights(trust)
        if not family.linear:
            family = family.with_dispersion_of(model.y, eta + model.offset, weights)
        elif trust is None:
            scale = self.error_scale(model, model.y - eta)
        else:
            variance = np.average(((model.y - eta) * roots * (trust > 0)) ** 2, weights=weights)
            freedom = n_rows / max(n_rows - model.design.groups.sizes @ support, 1.0)
            scale = max(float(np.sqrt(variance * freedom)), model.floor)
        equation = replace(model.equation(self.loss, scale), family=family)
        state = equation.at(eta / scale)
        scores = equation.precision.whiten(self.scores(equation, state, exact=scale <= 2 * model.floor))
        scores = scores if trust is None else np.where(trust > 0, scores, 0.0) * roots
        correlation = learn_correlation(
            model, scores, support, trust, structure, by_pair, scale if family.linear else None, current
        )
        equation = self.correlated(
            equation, state, working_precision(model, correlation, trust, subject_weight), scores
        )
        equation = replace(equation, leverage=model.distances.mallows() if self.leverage and trust is None else None)
        return Pilot(model, theta, support, equation, scale, correlation, n_rows, trust, None, np.square(roots))

    def scores(self, equation: Equation, state: State, exact: bool) -> Floats:
        """What the correlation is estimated from. An `exact` fit has only rounding error for residuals."""
        return equation.psi(state)

    def correlated(self, equation: Equation, state: State, precision: Precision, scores: Floats) -> Equation:
        return replace(equation, precision=precision)

    def ran_away(self, pilot: Pilot) -> bool:
        return False

    def resume(
        self,
        model: Model,
        theta: Floats,
        support: Flags,
        by_pair: bool = False,
        trust: Floats | None = None,
        rest: float = 1e-7,
    ) -> Pilot:
        """`iterate` from the classical fit of independent rows. If that is the model, no moment can move it."""
        if model.options.family.linear and model.options.correlation == "independence":
            return self.moments(model, theta, support, "independence", by_pair, trust)
        return self.iterate(model, theta, support, by_pair, trust, rest)

    def iterate(
        self,
        model: Model,
        theta: Floats,
        support: Flags,
        by_pair: bool = False,
        trust: Floats | None = None,
        rest: float = 1e-7,
        structure: str | None = None,
    ) -> Pilot:
        """Alternate between the coefficients and the moments until the fit moves by less than `rest` scales."""
        start, structure, current, failures = theta, structure or model.options.correlation, None, 0
        for count in range(self.most_rounds):
            before, pilot = theta, self.moments(model, theta, support, structure, by_pair, trust, current=current)
            pilot, current = pilot.refitted(0.01 * TOLERANCE), pilot.correlation
            if count == 1:
                structure = pilot.correlation.name
            # The classical fit is geepack's, runaway and all, and only warns.
            if self.resists_outliers and feeds_on_its_misfit(pilot):
                plain = self.iterate(model, start, support, by_pair, trust, rest, Correlation.name)
                return replace(plain, correlation=Correlation(note=MISFIT_NOTE))
            if self.ran_away(pilot):
                return replace(pilot, theta=before, settled=False)
            moved = median(np.abs(model.predictor(pilot.theta - before))) / pilot.scale / model.options.family.unit
            if moved < rest:
                return pilot
            failures = 0 if pilot.solved else failures + 1
            if failures == 2:
                return replace(pilot, settled=False)
            # A median can hop between two rows for ever. Averaging the two fits ends that.
            theta = (pilot.theta + before) / 2 if count > 20 else pilot.theta
        return replace(pilot, theta=theta, settled=not self.loss.smooth or moved < 1e-4)
