"""The kinds of roughness that a curve may have, each as a covariance of its coefficients."""

import numpy as np
from scipy import special

from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Floats

# Over what share of the range a curve stays alike: for one that is smooth to all orders, and one with kinks.
_SMOOTH_REACHES = np.array([0.33, 0.18, 0.1, 0.055])
_KINKED_REACHES = np.array([0.6, 0.12])
_BROAD, _WAVE_REACH = 0.7, 0.45
# The widths of one feature, such as a bump or a step, and the share of the change that is left for the rest.
_FEATURE_WIDTHS = np.array([0.015, 0.05, 0.12])
_ELSEWHERE = 0.1
# Twice the log of the prior odds against a feature at one given place.
_FEATURE_CHARGE = 6.0
# Where gaps between knots differ by this factor, a curve may be smooth along the rows or along the variable itself.
_UNEVEN = 2.5


class Kinds:
    """For the first `size` functions of a basis. Kernels are on the splines' peaks, which are spaced like the rows."""

    def __init__(self, basis: LearnedBasis, size: int) -> None:
        splines, self._periodic = basis.splines, bool(basis.period)
        peaks, knots = splines.peaks, np.r_[basis.low, basis.knots, basis.high]
        plain = (peaks - basis.low) / (basis.high - basis.low)
        self._places = plain if self._periodic else np.interp(peaks, knots, np.linspace(0, 1, len(knots)))
        # What a curve's values at the peaks say of its coefficients. A bend's basis leaves out the straight line.
        has_line = basis.size == splines.count - 1
        values = basis(peaks)
        lower = np.vander(plain, 1 if has_line else 2)
        self._values, self._from_values = values[:, :size], np.linalg.pinv(np.hstack((values, lower)))[:size]
        # On a stretched axis a kernel is for the splines' own coefficients: between clumps of rows, a curve
        # through its values would swing far beyond them.
        gaps = np.diff(knots)
        uneven = gaps.max() > _UNEVEN * gaps.min()
        exact = self._from_values
        self._from_values = exact @ splines(peaks) if uneven else exact
        reaches = np.r_[_BROAD, _SMOOTH_REACHES[: 3 * uneven]], _KINKED_REACHES[: 1 * uneven]
        self._even = np.concatenate(
            (
                exact @ self._kernels(plain[None], *reaches) @ exact.T,
                self._covariances(self._places[None], _SMOOTH_REACHES, _KINKED_REACHES),
                np.diag(1.0 * (np.arange(size) < 1 + self._periodic))[None],
            )
        )

    def around(self, coef: Floats | None) -> tuple[Floats, Floats]:
        """Kinds x functions x functions, and each kind's charge: twice the log of the odds against it.

        With `coef` (carriers x functions), further kinds put most of the change where that curve is steepest, and one
        is a wave of its main frequency.
        """
        charges = np.full(len(self._even), 2 * np.log(len(self._even)))
        if coef is None:
            return self._even, charges
        places, values = self._places, self._values @ coef.T
        slopes = (np.diff(values, axis=0) ** 2).sum(axis=1) / np.diff(places)
        middles = (places[1:] + places[:-1]) / 2
        gaps = self._wrapped(middles[:, None] - middles)
        nearness = np.exp(-0.5 * (gaps / (1.5 * _FEATURE_WIDTHS[:, None, None])) ** 2)
        peaks = (nearness @ slopes).argmax(axis=1)
        own = nearness[np.arange(len(peaks)), peaks] * slopes + 1e-300
        centres = middles[peaks] + (own * gaps[:, peaks].T).sum(axis=1) / own.sum(axis=1)
        offsets = self._wrapped(places - centres[:, None])
        warped = _ELSEWHERE * offsets + (1 - _ELSEWHERE) * special.ndtr(offsets / _FEATURE_WIDTHS[:, None] / 1.5)
        local = self._covariances(warped, np.array([0.5, 0.2]), np.empty(0))
        more = np.concatenate((local, self._wave(np.diff(values, axis=0), middles)))
        return np.concatenate((self._even, more)), np.concatenate(
            (charges, np.full(len(more), _FEATURE_CHARGE + charges[0]))
        )

    def _wave(self, steps: Floats, middles: Floats) -> Floats:
        """At the frequency that carries most of these steps of a curve."""
        frequencies = 2 * np.pi * np.arange(0.75, max(len(middles) / 4, 1), 0.125)
        power = (np.abs(np.exp(1j * np.outer(frequencies, middles)) @ steps) ** 2).sum(axis=1)
        gaps = self._places[:, None] - self._places
        kernel = np.cos(frequencies[power.argmax()] * gaps) * np.exp(-0.5 * (gaps / _WAVE_REACH) ** 2)
        return (self._from_values @ kernel @ self._from_values.T)[None]

    def _wrapped(self, gaps: Floats) -> Floats:
        return (gaps + 0.5) % 1 - 0.5 if self._periodic else gaps

    def _covariances(self, places: Floats, smooth: Floats, kinked: Floats) -> Floats:
        return self._from_values @ self._kernels(places, smooth, kinked) @ self._from_values.T

    def _kernels(self, places: Floats, smooth: Floats, kinked: Floats) -> Floats:
        """Gaussian and Matern ones, for each row of `places`."""
        gaps = np.abs(places[:, :, None] - places[:, None])
        gaps = np.sin(np.pi * gaps) / np.pi if self._periodic else gaps
        scaled = np.sqrt(3) * gaps / kinked[:, None, None, None]
        kernels = (np.exp(-0.5 * (gaps / smooth[:, None, None, None]) ** 2), (1 + scaled) * np.exp(-scaled))
        return np.concatenate(kernels).reshape(-1, *gaps.shape[1:])
