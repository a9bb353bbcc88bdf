"""Each curve's roughness penalty, and the evidence that it has a curve at all, by marginal likelihood."""

from typing import NamedTuple

import numpy as np
from scipy import special

from steadyfit.design.design import Roughness
from steadyfit.design.smoothed import Curve, Smoothness
from steadyfit.select.priors import Kinds
from steadyfit.support.arrays import Floats

# A curve's size is its strongest direction's variance over the noise's. These are tried, in steps of this ratio.
_LEAST_SIZE, _SIZE_STEP = 1.0, 2.5
# The prior weight of a size falls as this power of it.
_SIZE_DECAY = 0.15
# A direction is dropped if it keeps less than this share of its estimate, and of the curve's uncertainty.
_NEGLIGIBLE = 0.004
# A clear curve, for which one feature is tried too.
_CLEAR = 12.0


class Verdict(NamedTuple):
    evidence: float  # Twice the log of the Bayes factor against no curve.
    chance: float  # That there is a curve.
    smoothness: Smoothness
    coef: Floats  # For the curve's columns.


def judge(information: Floats, scores: Floats, noise: float, kinds: Floats, charges: Floats, odds: float) -> Verdict:
    """The penalty whose estimate is the average over all kinds and sizes, weighted by their posterior chances.

    One of the kinds is no curve at all, and `odds` is twice the log of the prior odds on that. The `scores` have the
    covariance `noise * information`. The ridge is in the units of `information`.
    """
    strengths, axes = np.linalg.eigh(information)
    roots = np.sqrt(np.maximum(strengths, 1e-10 * max(strengths[-1], 1e-100)))
    z, root = scores @ axes / roots / np.sqrt(noise), axes * roots
    variances, turns = np.linalg.eigh(root.T @ kinds @ root)
    variances = np.maximum(variances, 0.0) / np.maximum(variances[:, -1:], 1e-300)
    sizes = _LEAST_SIZE * _SIZE_STEP ** np.arange(np.log(300 * (z @ z + 10)) / np.log(_SIZE_STEP))
    lost = 1 / (1 + sizes[:, None] * variances[:, None])
    # Less z'z / 2, which would swamp the differences between the kinds of a very clear curve.
    logs = 0.5 * (np.log(lost).sum(axis=2) - (lost @ ((z @ turns) ** 2)[..., None])[..., 0] - charges[:, None])
    logs -= _SIZE_DECAY * np.log(sizes)
    chances = np.exp(logs - logs.max())
    evidence = z @ z + 2 * (logs.max() + np.log(chances.sum() * (1 - _SIZE_STEP**-_SIZE_DECAY)))
    chance = float(special.expit((evidence - odds) / 2))

    chances *= chance / chances.sum()
    left, turn = np.linalg.eigh(((turns * (chances[:, None] @ lost)) @ turns.mT).sum(axis=0))
    left, directions = (1 - chance + left).clip(1e-13, 1 - 1e-13), (axes / roots) @ turn
    shares, squares, z_turned = 1 - left, np.vecdot(directions.T, directions.T), z @ turn
    # The kinds and sizes disagree, which adds to the doubt about the smoothing bias.
    gaps = (lost * (z @ turns)[:, None]) @ (turns.mT @ turn) - left * z_turned
    between = np.tensordot(chances, gaps**2, 2) + (1 - chance) * (shares * z_turned) ** 2
    doubt, coef = shares + between, directions @ (shares * z_turned) * np.sqrt(noise)
    kept = (shares > _NEGLIGIBLE) | (doubt * squares >= _NEGLIGIBLE * (doubt @ squares))
    roughness = Roughness((left / shares / squares)[kept], (1 + between / shares / left)[kept], shares[kept])
    smoothness = Smoothness((directions / np.sqrt(squares))[:, kept], roughness)
    return Verdict(float(evidence), chance, smoothness, coef)


class Curves:
    """Curves in a least-squares problem, judged one at a time with the others integrated out.

    `gram` holds the products of the curves' columns and, last, the response, all with the plain columns regressed out.
    """

    def __init__(
        self, curves: list[Curve], gram: Floats, excess: Floats, dispersion: float, freedom: float | None
    ) -> None:
        """With `freedom`, the residual degrees of freedom, the dispersion is learned too."""
        self.curves, self.gram, self.excess, self.dispersion, self._freedom = curves, gram, excess, dispersion, freedom
        ends = np.cumsum([0, *(curve.width for curve in curves)])
        self.parts = [slice(*ends[number : number + 2]) for number in range(len(curves))]
        self.inside: dict[int, Smoothness] = {}
        self.verdicts: dict[int, Verdict] = {}
        self._kinds: dict[tuple[int, int], Kinds] = {}
        self._least = 1e-13 * gram[-1, -1] / (freedom or 1.0) + 1e-300

    def start_free(self, number: int, size: int) -> None:
        """Put a curve in with its first `size` functions, nearly without penalty."""
        curve, part = self.curves[number], self.parts[number]
        used = np.arange(curve.width) % curve.size < size
        ridge = 1e-6 * self.gram.diagonal()[part][used] + 1e-100
        self.inside[number] = Smoothness(np.eye(curve.width)[:, used], Roughness(ridge, *np.ones((2, used.sum()))))

    def update(self, number: int, odds: float, forced: bool = False) -> None:
        """The curve is in if it is `forced`, or if its evidence beats the `odds` against it."""
        curve, excess, left = self.curves[number], self.excess[number], self._without_others(number)
        count, last = curve.carriers.shape[1], self.verdicts.get(number)
        if (key := (id(curve.block.basis), curve.size)) not in self._kinds:
            self._kinds[key] = Kinds(curve.block.basis, curve.size)
        clear = last is not None and last.evidence > _CLEAR and curve.size > 10
        kinds, charges = self._kinds[key].around(last.coef.reshape(count, -1) if last and clear else None)
        kinds = kinds if count == 1 else np.kron(np.eye(count), kinds)
        verdict = judge(left[:-1, :-1], left[-1, :-1], self.dispersion * excess, kinds, charges, odds)
        verdict.smoothness.roughness.excess[:] *= excess
        self.verdicts[number] = verdict
        self.inside.pop(number, None)
        if forced or verdict.evidence >= odds:
            self.inside[number] = verdict.smoothness
        if self._freedom is not None:
            misfit = left[-1, -1] - (number in self.inside) * (verdict.coef @ left[-1, :-1])
            unpenalized = sum(len(own.roughness.ridge) for j, own in self.inside.items() if j not in self.verdicts)
            self.dispersion = max(misfit / max(self._freedom - unpenalized, 1.0), self._least)

    def _without_others(self, number: int) -> Floats:
        """The Gram of one curve and the response."""
        own = np.r_[self.parts[number], -1]
        left = self.gram[own[:, None], own]
        if not (others := [(self.parts[j], smoothness) for j, smoothness in self.inside.items() if j != number]):
            return left
        cross = np.vstack([smoothness.directions.T @ self.gram[part] for part, smoothness in others])
        inner = np.hstack([cross[:, part] @ smoothness.directions for part, smoothness in others])
        ridge = np.concatenate([smoothness.roughness.ridge for _, smoothness in others])
        inner += np.diag(ridge + 1e-13 * np.abs(inner.diagonal()))
        return left - cross[:, own].T @ np.linalg.solve(inner, cross[:, own])
