"""A sample made ready to solve: everything that stays fixed during one fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.design import Design, build_design
from steadyfit.design.layout import Layout
from steadyfit.model.curves import layout_of, pilot_sizes
from steadyfit.model.distance import Distances, even_places, evenly_spaced, robust_distances
from steadyfit.model.options import Options
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Loss
from steadyfit.parts.scales import center_and_spread, median
from steadyfit.solve.equation import Equation
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats, Ints

_OF_THE_ROWS = ("_response", "clusters", "units", "weights", "counts", "floor", "distances", "_rows_by_value")


@dataclass(frozen=True, eq=False)
class Model:
    sample: Sample
    options: Options
    design: Design

    @cached_property
    def _response(self) -> tuple[Floats, Floats | float, float]:
        y, offset = self.sample.y, 0.0 if self.sample.offset is None else self.sample.offset
        if not self.options.family.linear:
            return y, offset, 0.0
        shift = float(median(y - offset, self.sample.counts))
        return y - offset - shift, 0.0, shift

    @property
    def y(self) -> Floats:
        """In a linear equation the response has its offset and `shift` taken off."""
        return self._response[0]

    @property
    def offset(self) -> Floats | float:
        return self._response[1]

    @property
    def shift(self) -> float:
        return self._response[2]

    @cached_property
    def clusters(self) -> Clusters:
        """What the working covariance ties together: subjects, single rows, or one whole series."""
        return Clusters.of(len(self.y), self.sample.subject, self.sample.time)

    @cached_property
    def units(self) -> Clusters:
        """What errors, criteria and folds take as independent."""
        return units_of(self.sample) if self.sample.cluster is not None or self.sample.is_series else self.clusters

    @property
    def levels(self) -> tuple[Clusters, ...]:
        """The groupings within which a column may be constant, smallest first."""
        return (self.clusters,) if self.sample.cluster is None else (self.clusters, self.units)

    @cached_property
    def weights(self) -> Floats | None:
        return self.sample.unit_weights

    @cached_property
    def counts(self) -> Floats:
        """How many rows each stands for."""
        return np.ones(len(self.y)) if self.sample.counts is None else self.sample.counts

    @cached_property
    def others(self) -> tuple[Floats, ...]:
        """Variables outside the matrix that the error's size may depend on."""
        sample = self.sample
        weights = None if sample.weights is None else sample.weights / self.counts
        values = (sample.index, sample.time, None if weights is None or np.ptp(weights) == 0 else np.log(weights))
        return tuple(value for value in values if value is not None)

    @cached_property
    def floor(self) -> float:
        """The least error scale: with less, rounding in the response would pass for evidence."""
        return 1e-7 * (float(center_and_spread(self.y[:, None], self.sample.counts)[1][0]) or 1.0)

    @cached_property
    def sources(self) -> Ints:
        """For each column of the matrix, its column in the sample; -1 for the intercept."""
        return self.design.layout.covariate[self.design.slots] - 1

    @cached_property
    def distances(self) -> Distances:
        measured = np.intersect1d(np.flatnonzero(self.sample.measured), self.design.slots - 1, assume_unique=True)
        return robust_distances(self.sample.x, measured, self.some_rows)

    @cached_property
    def _rows_by_value(self) -> Ints:
        """Sorted by the response, and within its ties by the covariates."""
        first = self.design.matrix[:, :8]
        tie_breaker = np.arctan(first @ np.sqrt(np.arange(2.0, 2 + first.shape[1])) / 10 / self.options.family.unit)
        return np.argsort(self.y + self.floor * tie_breaker)

    def some_rows(self, count: int) -> Ints | slice:
        """A spread of rows that depends on neither their order nor their units. A row recurs by its count."""
        if (counts := self.sample.counts) is not None:
            ends = np.cumsum(counts[self._rows_by_value])
            places = np.arange(ends[-1]) if ends[-1] <= 1.5 * count else even_places(ends[-1], count)
            return np.sort(self._rows_by_value[np.searchsorted(ends, places, side="right")])
        return evenly_spaced(self._rows_by_value, count) if len(self.y) > count else slice(None)

    def units_by_content(self, units: Clusters | None = None) -> Ints:
        """The `units`, by default its own, in an order fixed by their values, so draws ignore row order and ids."""
        columns = self.design.matrix[:, 1 : min(self.design.n_constants, 30)] / self.options.family.unit
        mixture = columns @ np.sqrt(np.arange(2.0, 2 + columns.shape[1])) + np.pi * 1e-7 * self.y / self.floor
        for values in self.others:
            mixture = mixture + np.e * (values - values.min()) / (np.ptp(values) or 1.0)
        return np.argsort((units or self.units).total(mixture), kind="stable")

    def part(self, rows: Ints | slice, columns: Flags) -> Floats:
        matrix = self.design.matrix
        if isinstance(rows, slice):
            return matrix if columns.all() else matrix.T[columns].T
        return matrix.T[np.ix_(columns, rows)].T

    def times_weights(self, factors: Floats) -> Floats:
        return factors if self.weights is None else factors * self.weights

    def equation(self, loss: Loss, scale: float = 1.0, precision: Precision | None = None) -> Equation:
        """Without a `precision`, rows are independent and carry the sample's weights."""
        precision = precision or Precision(self.clusters, self.weights)
        return Equation(
            self.y / scale, loss, precision, len(self.y), self.options.family, self.offset, counts=self.sample.counts
        )

    def with_design(self, design: Design) -> "Model":
        """For the same sample and constant columns. What is known of the rows is not worked out again."""
        model = replace(self, design=design)
        vars(model).update({name: vars(self)[name] for name in _OF_THE_ROWS if name in vars(self)})
        return model

    def with_distances(self, distances: Distances) -> "Model":
        model = self.with_design(self.design)
        vars(model)["distances"] = distances
        return model

    def problem(self, equation: Equation) -> Problem:
        return Problem(self.design.matrix, self.design.groups, equation, self.design.sketch)

    def plain_problem(self, equation: Equation) -> Problem:
        """For `solve_unpenalized` and `Problem.reduced` alone, since its matrix may be no array."""
        return Problem(self.design.matrix_for(equation), self.design.groups, equation, self.design.sketch)

    def predictor(self, theta: Floats) -> Floats:
        if self.design.bands is not None:
            return self.design.banded @ theta
        used = np.flatnonzero(theta)
        return self.design.matrix[:, used] @ theta[used] if 10 * len(used) < len(theta) else self.design.matrix @ theta


def units_of(sample: Sample) -> Clusters:
    """Clusters, or else subjects, or else the blocks of a series, or else rows."""
    if sample.subject is None and sample.time is not None:
        return Clusters.blocks(sample.time)
    return Clusters.of(len(sample.y), sample.subject if sample.cluster is None else sample.cluster)


def build_model(sample: Sample, options: Options, layout: Layout | None = None) -> Model:
    factors = np.array([term.name not in options.keep for term in sample.terms], dtype=float)
    layout = layout or layout_of(sample, options)
    design = build_design(
        layout,
        sample.x,
        sample.indices,
        sample.unit_weights,
        factors,
        robust=options.method.resists_outliers,
        grouped=options.grouped,
        selects=options.penalty is not None or options.method.resists_outliers,
        counts=sample.counts,
        sizes=pilot_sizes(layout, sample.n_rows, options),
    )
    return Model(sample, options, in_units(design, options.family.unit))


def in_units(design: Design, unit: float) -> Design:
    """Columns as large as the predictor's `unit`, so that `theta`, lambda and the tolerance have no units."""
    return design if unit == 1 else replace(design, matrix=design.matrix * unit, to_units=design.to_units * unit)
