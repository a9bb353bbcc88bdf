"""The default: the classical fit, under row weights that are one unless a row is detached from the others."""

from dataclasses import replace

import numpy as np

from steadyfit.methods.method import Method
from steadyfit.methods.robust import constants
from steadyfit.methods.robust.errors import ErrorModel
from steadyfit.methods.robust.heavy_tails import heaviness, student_weights
from steadyfit.methods.robust.start import robust_start
from steadyfit.methods.robust.weights import Weigher
from steadyfit.model.model import Model
from steadyfit.model.pilot import Judged, Pilot
from steadyfit.model.stretches import missed_stretches
from steadyfit.select.search import selected
from steadyfit.solve.equation import State
from steadyfit.support.arrays import Flags, Floats

_MOST_JUDGED_COLUMNS = 400


class Robust(Method):
    refits = True

    def __str__(self) -> str:
        return "robust"

    @property
    def meaning(self) -> str:
        return "the classical fit, without the rows that are gross errors"

    def pilot(self, model: Model) -> Pilot:
        errors = ErrorModel(model)
        return self._settled(errors, *robust_start(errors))

    def pilot_of_fold(self, model: Model, judged: Judged | None) -> Pilot:
        """The search for a start is most of the work. From the whole sample's, the fold settles on its own weights."""
        if judged is None or not _has_room(model):
            return self.pilot(model)
        everything = np.ones(len(model.design.groups.sizes), dtype=bool)
        return self._settled(ErrorModel(model.with_distances(judged.distances)), judged.trust, everything)

    def _settled(self, errors: ErrorModel, weights: Floats, support: Flags) -> Pilot:
        model = errors.model
        width, penalized = model.design.matrix.shape[1], model.options.penalty is not None
        # Weights that come from the full model owe nothing to the selection.
        whole = not penalized or support.all() or _has_room(model)
        for _ in range(1 if whole else 2):
            weigher = Weigher(errors, support | whole)
            trust, guard, settled = weigher.settle(weights, self.leverage)
            if model.design.layout.penalized.any() and (trust * guard).min() < 0.5:
                missed = missed_stretches(model, trust * guard, errors.surprise(weigher.fit(trust * guard)))
                if missed:
                    # A curve that was fitted without a stretch knows nothing of it, so it starts again with it.
                    trust, guard, settled = weigher.settle(np.max([trust, *missed.values()], axis=0), self.leverage)
            weights = trust * guard if self.leverage else trust
            pilot = self.resume(
                model, weigher.theta(weights), weigher.support, False, weights, 0.01 if penalized else 1e-7
            )
            if penalized and (not whole or width > model.counts.sum() / 10):
                # An overfitted model understates the scale.
                pilot = selected(pilot)
                pilot = self.moments(model, pilot.theta, pilot.support, model.options.correlation, False, weights)
                support = pilot.support
        if pilot.equation.linear:
            pilot = self._with_heavy_tails(pilot, weights)
        return replace(pilot, trust=trust, guard=guard, weights_settled=settled)

    def _with_heavy_tails(self, pilot: Pilot, trust: Floats) -> Pilot:
        model, share, weights = pilot.model, heaviness(pilot, trust), np.ones(len(trust))
        for _ in range(self.most_rounds if share else 0):
            before, (weights, elasticity, _) = weights, student_weights(pilot, trust)
            pilot = self.moments(
                model, pilot.theta, pilot.support, pilot.correlation.name, False, trust, weights**share
            )
            pilot = replace(pilot.refitted(), elasticity=share * elasticity)
            if np.abs(weights - before).max() < 10 * constants.SETTLED:
                break
        return pilot

    def row_weights(self, pilot: Pilot, state: State, n_fitted: int) -> tuple[Floats, Floats, Floats | None]:
        assert pilot.trust is not None
        return pilot.trust, pilot.trust * pilot.subject_weight, pilot.guard if self.leverage else None

    def holdout_weights(self, pilot: Pilot) -> Floats:
        assert pilot.trust is not None and pilot.guard is not None
        return pilot.trust * pilot.guard * pilot.subject_weight


def _has_room(model: Model) -> bool:
    return model.design.matrix.shape[1] <= min(model.counts.sum() / constants.ROWS_A_COLUMN, _MOST_JUDGED_COLUMNS)
