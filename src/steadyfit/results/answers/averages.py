"""The mean response over a population with some variables set, and its gradient in the coefficients."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.formulas.nodes import Variable
from steadyfit.data.sample import Sample
from steadyfit.errors import InputError
from steadyfit.results.answers.population import Population, enters_in_steps, factors_using, kind_of, may_jump
from steadyfit.results.answers.sources import Source
from steadyfit.results.beyond import eased_rows
from steadyfit.results.record import Record
from steadyfit.results.tables import indices_of
from steadyfit.support.arrays import Flags, Floats

Setting = dict[str, Any]  # Values by column.

_CHUNK_VALUES = 1 << 22
# Half the step of a numerical derivative, in standard deviations of the variable.
_STEP = 1e-5


class Averages:
    """Each result is one vector: the value, then its derivative in every slot."""

    def __init__(self, record: Record, source: Source, population: Population, training: Sample | None) -> None:
        self._record, self._source, self._population, self._training = record, source, population, training
        self._slots = np.union1d(source.slots, source.redundant).astype(int)

    def mean(self, setting: Setting) -> Floats:
        return self._total(self._rows(setting), self._population.weights)

    def slope(self, name: str, setting: Setting) -> Floats:
        """The derivative of the mean as `name` grows in every row. For dates it is by day."""
        encoding = self._record.encoding
        slope = self._difference_quotient(name, setting, _STEP)
        if not all(isinstance(factor.node, Variable) for factor in factors_using(encoding, name)):
            coarser = self._difference_quotient(name, setting, 2 * _STEP)
            unsteady = np.abs(coarser - slope)[1:].max() > 0.1 * np.abs(slope[1:]).max()
            if unsteady or enters_in_steps(encoding, name) or (may_jump(encoding, name) and not slope.any()):
                raise InputError(
                    f"{name!r} has no slope, because the model jumps with it or is infinitely steep. Compare two of "
                    "its values with the option levels."
                )
        return slope

    def _difference_quotient(self, name: str, setting: Setting, step: float) -> Floats:
        frame, is_number = self._rows(setting), kind_of(self._record.encoding, name) == "number"
        values, observed = frame[name], self._population.frame[name]
        if is_number:
            values, observed = values.astype(float), observed.astype(float)
        unit: Any = 1.0 if is_number else pd.Timedelta(days=1)
        x, seen = (((own - values.iloc[0]) / unit).to_numpy(float) for own in (values, observed))
        # The steps stay within the data's range, outside which a spline or a logarithm may not exist.
        low, high = min(x.min(), seen.min()), max(x.max(), seen.max())
        half = np.full(len(x), step * (seen.std() or 1.0))
        if is_number and min(values.min(), observed.min()) > 0:
            half = np.minimum(half, 10 * step * values.to_numpy())
        steps = (half, half) if low == high else (np.minimum(half, x - low), np.minimum(half, high - x))
        below, above = (values + (move if is_number else pd.to_timedelta(move, "D")) for move in (-steps[0], steps[1]))
        weights = self._population.weights / ((above - below) / unit).to_numpy(float)
        return self._total(self._rows(setting | {name: above}), weights) - self._total(
            self._rows(setting | {name: below}), weights
        )

    def _rows(self, setting: Setting) -> pd.DataFrame:
        frame = self._population.frame.copy(deep=False)
        for name, value in setting.items():
            frame[name] = value.array if isinstance(value, pd.Series) else value
        return frame

    def _total(self, frame: pd.DataFrame, weights: Floats) -> Floats:
        record, link, slots = self._record, self._record.family.link, self._slots
        total = np.zeros(1 + len(record.names))
        size = max(_CHUNK_VALUES // max(len(slots), record.layout.n_covariates), 1)
        for part in (slice(start, start + size) for start in range(0, len(frame), size)):
            rows = record.encoding.encode(frame.iloc[part])
            columns = record.layout.expand(eased_rows(record, rows.x)[0], indices_of(record, rows), slots)
            eta = columns @ self._source.coef[slots] + (0.0 if rows.offset is None else rows.offset)
            total[0] += weights[part] @ link.inverse(eta)
            total[1 + slots] += (weights[part] * link.inverse_derivative(eta)) @ columns
        return total

    def undetermined(self, gradients: Floats) -> Flags:
        """The answers that would change if other columns had been dropped as the redundant ones."""
        if not len(self._source.redundant):
            return np.zeros(len(gradients), dtype=bool)
        null, sizes = self._null_space
        own = gradients[:, self._slots]
        largest = np.abs(own / sizes).max(axis=1, keepdims=True)
        return (np.abs(own @ null) > 1e-6 * largest * (sizes @ np.abs(null))).any(axis=1)

    @cached_property
    def _null_space(self) -> tuple[Floats, Floats]:
        """Changes of the coefficients that change no fitted value, and each column's size."""
        record, redundant = self._record, np.isin(self._slots, self._source.redundant)
        if self._training is None:
            rows = record.encoding.encode(self._population.frame)
            columns = record.layout.expand(rows.x, indices_of(record, rows), self._slots)
        else:
            columns = record.layout.expand(self._training.x, self._training.indices, self._slots)
        sizes = np.abs(columns).max(axis=0)
        sizes[sizes == 0] = 1.0
        columns /= sizes
        null = np.zeros((len(redundant), redundant.sum()))
        null[redundant] = np.eye(redundant.sum())
        null[~redundant] = -np.linalg.lstsq(columns[:, ~redundant], columns[:, redundant])[0]
        # After double selection, the copy of a column that is not in the fit is simply left out too.
        return null[:, np.abs(columns @ null).max(axis=0) < 1e-6] / sizes[:, None], sizes
