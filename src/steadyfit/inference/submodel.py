"""One fit on some of the design's columns, under a pilot's weights and correlation, with its errors and tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import special

from steadyfit.inference.row_sandwich import RowSandwich
from steadyfit.inference.sandwich import Sandwich
from steadyfit.inference.uncertainty import Uncertainty, root_of
from steadyfit.methods.covariance import error_widening
from steadyfit.model.pilot import Pilot
from steadyfit.model.ridge import solve_with_ridge
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.scales import taper
from steadyfit.solve.dense import sparse_if_thin
from steadyfit.solve.equation import State
from steadyfit.solve.path import TOLERANCE
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.memory import require_memory

# A table of counts is small with fewer residual degrees of freedom than this.
_SMALL_TABLE = 50
# There the model's errors replace the sandwich's as its fewest degrees of freedom fall from the second to the first.
_HANDOVER_DF = (4.0, 12.0)
# The family's own variance counts as this many rows, unless Pearson's test refutes it at this level.
_PRIOR_DF, _REFUTED = 5.0, 0.01


@dataclass(frozen=True, eq=False)
class Submodel:
    pilot: Pilot
    columns: Ints
    theta: Floats  # For `columns`.
    state: State
    converged: bool = True
    mixing: Floats | None = None  # Columns x free coefficients, under a linear constraint.

    @classmethod
    def solved(cls, pilot: Pilot, columns: Ints, near: Floats) -> Self:
        """`near` has an entry for every column of the design."""
        solution = solve_with_ridge(pilot.model.design, pilot.equation, columns, near[columns])
        return cls(pilot, columns, solution.theta, solution.state, bool(solution.kkt <= TOLERANCE))

    @property
    def whole_theta(self) -> Floats:
        theta = np.zeros(len(self.pilot.model.design.slots))
        theta[self.columns] = self.theta
        return theta

    @property
    def width(self) -> int:
        return len(self.columns) if self.mixing is None else self.mixing.shape[1]

    @cached_property
    def freedom(self) -> float:
        return self.pilot.model.design.freedom(self._free)

    @property
    def _free(self) -> Ints:
        """The columns that the free coefficients belong to. The one constraint in use ties down the baseline."""
        return self.columns if self.mixing is None else self.columns[~self.pilot.model.design.baseline[self.columns]]

    @cached_property
    def n_rows(self) -> float:
        return self.pilot.counted_rows

    @property
    def has_errors(self) -> bool:
        enough = self.freedom < self.n_rows or self._is_small_table
        return enough and self.pilot.model.units.count > 1

    @cached_property
    def to_coef(self) -> tuple[Ints, Floats]:
        """The slots that the columns reach, and the map from the free coefficients to theirs, in the data's units."""
        to_units = self.pilot.model.design.to_units.tocsc()
        runs = Clusters(to_units.indptr)  # Several times faster than indexing the sparse matrix.
        entries, owners = runs.rows_of(self.columns), np.repeat(np.arange(len(self.columns)), runs.sizes[self.columns])
        reached = np.bincount(to_units.indices[entries]) > 0
        slots, places = np.flatnonzero(reached), (np.cumsum(reached) - 1)[to_units.indices[entries]]
        require_memory(30.0 * self.width**2, f"The covariance of {self.width:,} coefficients", "Merge levels.")
        width, values = len(self.columns), to_units.data[entries] * self.pilot.scale
        matrix = np.bincount(places * width + owners, values, len(slots) * width).reshape(-1, width)
        return slots, matrix if self.mixing is None else matrix @ self.mixing

    @cached_property
    def sandwich(self) -> Sandwich:
        model, equation = self.pilot.model, self.pilot.equation
        # A trace of slope keeps the bread invertible when all of a rare level is in the loss's linear part.
        slopes = equation.expected_slopes(self.state) + (0.0 if equation.classical else 1e-6)
        matrix, mixing, banded = model.design.matrix, self.mixing, model.design.banded
        chosen = slice(None) if len(self.columns) == matrix.shape[1] else self.columns

        def columns(rows: slice) -> Floats:
            part = matrix.T[chosen, rows]
            return (part if mixing is None else mixing.T @ part).T

        # A repeated row stays with its subject, so it is a new unit only where rows are independent.
        copies = model.counts if model.sample.independent else np.ones(len(slopes))
        elasticity = np.broadcast_to(self.pilot.elasticity, len(slopes))
        roughness = model.design.roughness and model.design.roughness.of(self._free)
        kind: Callable[..., Sandwich] = Sandwich
        if model.sample.independent and slopes.min() >= 0:
            banded = None if banded is None or mixing is not None else banded[:, chosen]
            kind = partial(RowSandwich, banded)
        sandwich = kind(
            equation,
            self.state,
            columns,
            slopes,
            elasticity,
            copies,
            self.n_rows,
            model.units,
            model.sample.staying,
            roughness,
        )
        if self.pilot.correlation.widens:
            sandwich.widening = error_widening(self.pilot, self.state, columns(slice(None)))
        if roughness is not None:
            sandwich.allow_for_bias(equation.n * roughness.ridge * roughness.excess * self.dispersion)
        return sandwich

    @cached_property
    def _nominal(self) -> float | None:
        """The dispersion, in the equation's units, if the family's variance has no free factor."""
        model, equation, gain = self.pilot.model, self.pilot.equation, self.state.gain
        family, precisions = model.options.family, model.sample.precisions
        if gain is None or not (equation.classical and family.unit_dispersion):
            return None
        # A weight scales a row's slope, and its square the variance, which repeats and precisions then divide.
        weights = equation.precision.independent_weights
        shares = weights / model.counts / (1.0 if precisions is None else precisions)
        if equation.family != family and not family.has_scale:
            # The equation's variance may have been widened to suit the data.
            shares = shares * (gain / np.maximum(np.abs(family.moments(self.state.eta + model.offset)[2]), 1e-150)) ** 2
        return float(np.average(shares, weights=weights * gain**2 + 1e-300))

    @cached_property
    def dispersion(self) -> float:
        """As the residuals show it, in the equation's units."""
        equation = self.pilot.equation
        if self._nominal is not None and equation.family.known_variance:
            return self._nominal
        return equation.dispersion(self.state, self.n_rows, round(self.freedom))

    @cached_property
    def _is_small_table(self) -> bool:
        model = self.pilot.model
        if not model.sample.independent or self.n_rows - self.freedom >= _SMALL_TABLE or self._sampled:
            return False
        family, classical = model.options.family, self.pilot.equation.classical
        estimable = self._nominal is not None or self.n_rows > self.freedom
        return classical and estimable and not (family.linear or np.isin(model.y, family.bounds).all())

    @property
    def _sampled(self) -> bool:
        sample = self.pilot.model.sample
        if sample.weights is None:
            return False
        rest = sample.weights / self.pilot.model.counts / (1.0 if sample.precisions is None else sample.precisions)
        return bool(np.ptp(rest) > 1e-9 * rest.max())

    @cached_property
    def _moderated(self) -> tuple[float, float]:
        """A small table's dispersion, between the family's and Pearson's, and its degrees of freedom."""
        if self._nominal is None:
            return self.dispersion, self.n_rows - self.freedom
        white = self.pilot.equation.precision.whiten(self.state.residual)
        pearson, df = float(white @ white) / self._nominal, self.n_rows - self.freedom
        if df < 0.5:
            return self._nominal, 1e9
        prior = _PRIOR_DF * min(special.chdtrc(df, pearson) / _REFUTED, 1.0)
        return self._nominal * max((pearson + prior) / (df + prior), 1.0), df + prior

    @cached_property
    def _model_share(self) -> float:
        """The weight of a small table's model-based covariance. One for the whole fit, so that combinations agree."""
        return float(taper(self.sandwich.degrees_of_freedom(self.to_coef[1]).min(), *_HANDOVER_DF))

    @cached_property
    def _roots(self) -> list[Floats]:
        return [root_of(part) for part in (self.sandwich.corrected, self.sandwich.model, self.sandwich.plain)]

    def uncertainty(self, slots: Ints, to_coef: Floats) -> Uncertainty:
        """`to_coef` maps the free coefficients to those in `slots`."""
        if not self.has_errors:
            return Uncertainty.unknown(slots)
        sandwich = self.sandwich
        thin = sparse_if_thin(to_coef)
        root, unit, plain = (thin @ own for own in self._roots)
        df = sandwich.degrees_of_freedom(to_coef)
        residual_df = np.full(len(df), self.n_rows - self.freedom if self._nominal is None else np.inf)
        model_df = residual_df if self.pilot.model.sample.independent else np.maximum(df, sandwich.pooled_df)
        if self._is_small_table:
            (dispersion, table_df), share = self._moderated, self._model_share
            root = np.hstack((root * np.sqrt(1 - share), unit * np.sqrt(dispersion * share)))
            df = 1 / (share / table_df + (1 - share) / df)
        else:
            floors, df = sandwich.fallback(df)
            shortfall = floors * (self.dispersion * np.vecdot(unit, unit) - np.vecdot(root, root))
            unseen = np.flatnonzero(shortfall > 0)
            extra = np.zeros((len(slots), len(unseen)))
            extra[unseen, np.arange(len(unseen))] = np.sqrt(shortfall[unseen])
            root = np.hstack((root, extra))
        model_root = None if self._sampled else unit * np.sqrt(self._nominal or self.dispersion)
        return Uncertainty(slots, root, plain, df, model_root, model_df)

    def tests(self, hypotheses: list[Floats]) -> Floats:
        """For each hypothesis `contrasts @ theta = 0`: F, the number of contrasts, and the p-value."""
        if not self.has_errors:
            return np.full((len(hypotheses), 3), np.nan)
        sandwich, theta = self.sandwich, self.theta.copy()
        theta[0] += self.pilot.model.shift / self.to_coef[1][0, 0]
        results = sandwich.wald(hypotheses, theta, self.dispersion)
        for number, contrasts in enumerate(hypotheses if self._is_small_table else ()):
            count, (dispersion, df) = len(contrasts), self._moderated
            if sandwich.degrees_of_freedom(contrasts).min() < _HANDOVER_DF[1] + count - 1:
                statistic = np.mean((sandwich.whitened(contrasts) @ theta) ** 2) / dispersion
                results[number] = statistic, count, special.fdtrc(count, df, statistic)
        return results
