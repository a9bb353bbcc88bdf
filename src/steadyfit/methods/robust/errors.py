"""A flexible model of the errors, and how far each row is attached to it."""

from functools import cached_property
from typing import Any

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import attachment, centre_and_scale, ramp
from steadyfit.methods.robust.gram import KeptGram
from steadyfit.methods.robust.scatter import unmixed
from steadyfit.methods.robust.shared_values import crowded_values, without_shared_misses
from steadyfit.methods.robust.subjects import clustering, within_subjects
from steadyfit.methods.robust.ties import Ties, find_ties
from steadyfit.methods.robust.trends import bend, group_scales, size_trend
from steadyfit.model.model import Model
from steadyfit.parts.scales import average, median
from steadyfit.solve.columns import quadratic_forms
from steadyfit.support.arrays import Flags, Floats, Ints

# With more rows, in all and for each column, only the doubtful ones have a leverage that matters.
_FEW_ROWS, _ROWS_EACH = 3000, 100


class ErrorModel:
    """The errors' size may follow the fitted value and differ between groups. With subjects, their centre may bend."""

    def __init__(self, model: Model) -> None:
        self.model, self.family, y = model, model.options.family, model.sample.y
        self.ties = find_ties(y, model.counts, self.family.bounds)
        self._column_ties: dict[int, Ties] = {}
        precisions = model.sample.precisions
        self.roots = 1.0 if precisions is None else np.sqrt(precisions / average(precisions, model.counts))
        if np.ptp(self.roots) > 0 and not self.family.linear:
            # None of 1 and none of 12 are unlike errors. Without them the other rows would seem to have a gap.
            self.ties = self.ties._replace(largest=np.zeros(len(y), dtype=bool))

    @property
    def informative(self) -> bool:
        """False if no response can be an error by its value alone, as with two values."""
        return not (self.ties.honest.all() or self.family.known_variance)

    @cached_property
    def linked(self) -> Floats:
        """The response on the predictor's scale. Values at a bound are moved halfway to their nearest neighbour."""
        y, (low, high) = self.model.y, self.family.bounds
        if self.family.linear:
            return y
        with np.errstate(all="ignore"):
            inside = y[(np.minimum(y - low, high - y) > 0.01 * self.ties.least) & np.isfinite(self.family.link(y))]
        ends = (inside.min(), inside.max()) if len(inside) else ((low + high) / 2,) * 2
        lowest, highest = (
            (end + bound) / 2 if np.isfinite(bound) else end for end, bound in zip(ends, (low, high), strict=True)
        )
        return self.family.link(y.clip(lowest, highest)) - self.model.offset

    def surprise(self, eta: Floats, y: Floats | None = None) -> Floats:
        y = self.model.y if y is None else y
        return self.roots * (y - eta if self.family.linear else self.family.surprise(y, eta + self.model.offset))

    def trust(self, kept: KeptGram, eta: Floats, weights: Floats, groups: Flags, suspect: Floats) -> Floats:
        """Each row's attachment, given the fit `eta` of `kept.matrix` under `weights`."""
        model, judged = self.model, ~self.ties.largest
        counts = model.counts * judged
        if not self.informative or counts @ weights < kept.matrix.shape[1] + 3:
            return np.ones(len(eta))
        fitted = eta + model.offset
        fitted = fitted - average(fitted, counts * weights)
        fitted /= np.sqrt(average(fitted**2, counts * weights)) + 1e-3 * self._least(eta, counts)
        errors, doubt = self._left_out(kept, eta, weights, counts)
        least = self._least(eta, counts * weights)
        errors = without_shared_misses(errors, self._crowded_values, counts, least)
        if not model.clusters.all_single:
            # A subject's rows differ so little that a curve which the model lacks would hide their errors.
            errors -= bend(errors, fitted, counts * weights)
        errors /= size_trend(errors, fitted, counts * weights, least)
        errors /= group_scales(errors, groups, counts, weights, least)
        del fitted  # With a million rows, these vectors set the peak memory.
        trust = np.ones(len(eta))
        correlation, dependence = clustering(model, errors, weights * counts)
        # A hard prediction must not close the gap before a far clump, but it excuses a row whose error it explains.
        rows = slice(None) if judged.all() else judged
        trust[rows] = attachment((errors * doubt)[rows], counts[rows], least, dependence, 1 + correlation)
        scale = centre_and_scale(errors[rows], counts[rows], least)[1]
        trust = np.maximum(trust, ramp(doubt, constants.DOUBT) * (1 - ramp(np.abs(errors) / scale, constants.EXCUSED)))
        suspect = np.maximum(suspect, ramp(doubt, constants.DOUBT))
        if suspect.any():
            trust = np.minimum(trust, 1 - suspect * _gross(errors, counts * weights, least))
        # A piled response is honest as a value, but its row may have a wrong covariate. Its error is the plain
        # one, since the others' were centred without the pile.
        piled: Floats | float = 1.0
        if self.ties.honest.any():
            piled = 1 - suspect * _gross(self.surprise(eta) / doubt, model.counts * weights, least)
        del doubt, suspect
        if correlation > 0:
            errors, news = within_subjects(model, errors, trust * weights * judged, correlation)
            trust[rows] = np.minimum(trust[rows], attachment((errors * news)[rows], counts[rows], least))
        trust[rows] = unmixed(errors[rows], counts[rows], trust[rows], least, self._outer_half[rows])
        return np.where(self.ties.honest, piled, trust)

    @cached_property
    def _outer_half(self) -> Flags:
        """The rows whose covariates are further out than the median row's."""
        squared = self.model.distances.squared
        return squared > (1 + constants.TIE) * median(squared, self.model.sample.counts)

    @cached_property
    def jointly_detached(self) -> Floats:
        """Each row's membership of those detached by their distance in all covariates."""
        distances = self.model.distances
        lengths = np.sqrt(distances.unskewed)
        return (2 - 2 * attachment(lengths, self.model.counts, 1e-6)).clip(max=1) * (lengths**2 > distances.df)

    @cached_property
    def _crowded_values(self) -> list[Ints]:
        return crowded_values(self.model)

    @cached_property
    def far_columns(self) -> Flags:
        """The columns in which another row is further out than a Gaussian sample would reach."""
        x, distances, others = self.model.sample.x, self.model.distances, self.jointly_detached < 1
        where = True if others.all() else others[:, None]
        highest, lowest = x.max(axis=0, where=where, initial=-np.inf), x.min(axis=0, where=where, initial=np.inf)
        reach = np.maximum(highest - distances.center, distances.center - lowest) / distances.spread
        return reach > 1 + np.sqrt(2 * np.log(self.model.sample.n_rows))

    def is_far_in_most(self, body: Floats) -> bool:
        """Whether these rows' centre is far out in most of several covariates, as after a slip in a whole record."""
        distances, weights = self.model.distances, body * self.model.counts
        shifts = np.abs(weights @ self.model.sample.x / weights.sum() - distances.center) / distances.spread
        shifts = shifts[np.isfinite(distances.spread)]
        return bool(np.count_nonzero(shifts > constants.FAR_CENTRE) > max(len(shifts) / 2, constants.FEWEST_FAR))

    def attached_in(self, column: Any, caution: float) -> Floats:
        if column not in self._column_ties:
            self._column_ties[column] = find_ties(self.model.sample.x[:, column], self.model.counts)
        return _attached_levels(self._column_ties[column], caution)

    def suspects(self, used: Flags) -> Floats:
        """How far each row has a value that stands apart in its own column, the response's included."""
        if not self.informative:
            return np.zeros(len(self.model.y))
        kept = np.minimum(_attached_levels(self.ties, 1.0), 1 - self.jointly_detached)
        for column in np.flatnonzero(self.far_columns & used):
            kept = np.minimum(kept, self.attached_in(column, constants.SUSPECT_CAUTION))
        return 1 - kept

    def attached(self, eta: Floats) -> Floats:
        """Each row's attachment by its plain error, for a fit that does not use it."""
        trust, judged, counts = np.ones(len(eta)), ~self.ties.largest, self.model.counts
        if self.informative:
            trust[judged] = attachment(self.surprise(eta)[judged], counts[judged], self._least(eta, counts))
        return np.where(self.ties.honest, 1.0, trust)

    def _least(self, eta: Floats, weights: Floats) -> float:
        """The response's resolution, as an error."""
        y, least = self.model.y, self.ties.least
        if self.family.linear:
            return max(least, self.model.floor)
        neighbour = np.where(y + least < self.family.bounds[1], y + least, y - least).clip(*self.family.bounds)
        return float(average(np.abs(self.surprise(eta) - self.surprise(eta, neighbour)), weights)) + 1e-12

    def _left_out(self, kept: KeptGram, eta: Floats, weights: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """Each row's error from a fit without it over `doubt`, the factor by which predicting it widens that error.

        So a far row neither passes by pulling the fit to itself, nor fails for being hard to predict.
        """
        errors, gain = self.surprise(eta), self.roots
        if not self.family.linear:
            # For a rejected row, the slope of the way to its response; the slope at its fitted mean may be vast.
            gain = gain * self.family.moments(eta + self.model.offset + (1 - weights) * (self.linked - eta) / 2)[2]
            gain = gain / np.sqrt(average(gain**2, counts * weights))
        matrix, counted = kept.matrix, counts * weights
        gram = kept.under(counted * gain**2)
        inverse = np.linalg.inv(gram + np.diag(1e-9 + 1e-12 * gram.diagonal()))
        # The fit has not centred these errors if it included a pile, or is on a link's scale.
        errors = errors - average(errors, counted)
        errors -= gain * (matrix @ (inverse @ ((errors * counted * gain) @ matrix)))
        rows: Flags | slice = slice(None)
        if len(eta) > max(_FEW_ROWS, _ROWS_EACH * matrix.shape[1]):
            rows = (weights < 1) | (errors**2 > constants.NEAREST**2 * average(errors**2, counted))
        variance = np.abs(quadratic_forms(matrix, inverse, rows)) * np.broadcast_to(gain, len(eta))[rows] ** 2
        left = np.maximum(1 - weights[rows] * variance, 1e-6)
        doubt = np.ones(len(eta))
        doubt[rows] = np.sqrt(1 + variance / left * clustering(self.model, errors, counted)[1])
        errors[rows] /= left * doubt[rows]
        return errors.clip(-1e100, 1e100), doubt


def _attached_levels(ties: Ties, caution: float) -> Floats:
    """Each row's attachment in one column. A distinct value counts once: many rows at a dose do not make it wrong."""
    levels, values, attached = ties.levels, ties.values, np.ones(len(ties.values))
    if len(levels) >= constants.FEWEST_LEVELS:
        kept = attachment(levels, np.ones(len(levels)), ties.least, caution=caution)
        core = levels[kept == 1]
        outer = ((values < core[0]) | (values > core[-1])) & ~ties.honest
        attached[outer] = kept[np.searchsorted(levels, values[outer], side="right") - 1]
    return attached


def _gross(errors: Floats, weights: Floats, least: float) -> Floats:
    """How far each error is gross beside the others on its side."""
    above = errors > 0
    lower, upper = np.sqrt(np.bincount(above, weights * errors**2, 2) / (np.bincount(above, weights, 2) + 1e-9))
    return ramp(np.abs(errors) / np.maximum(np.where(above, upper, lower), least), constants.SUSPECT_ERROR)
