"""Each curve's roughness penalty, and the evidence that it has a curve at all, by marginal likelihood."""

from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from steadyfit.design.design import Roughness
from steadyfit.design.smoothed import Curve, Smoothness
from steadyfit.parts.scales import average, taper
from steadyfit.select.priors import Kinds
from steadyfit.support.arrays import Flags, Floats

# A curve's size is its strongest direction's variance over the noise's. These are tried, in steps of this ratio.
_LEAST_SIZE, _SIZE_STEP = 1.0, 2.5
# The prior weight of a size falls as this power of it.
_SIZE_DECAY = 0.15
# A direction is dropped if it keeps less than this share of its estimate, and of the curve's uncertainty.
_NEGLIGIBLE = 0.004
# A curve with this evidence is clear. With these degrees of freedom too, it may be one feature or a wave.
_CLEAR, _ROUGH = 12.0, 3.5
_BEYOND_DOUBT = 60.0
_MOST_SHARE = 0.6  # Of the residual degrees of freedom: what all the curves together may take.


class Verdict(NamedTuple):
    evidence: float  # Twice the log of the Bayes factor against no curve.
    chance: float  # That there is a curve.
    smoothness: Smoothness
    coef: Floats  # For the curve's columns.


def judge(information: Floats, scores: Floats, noise: Floats, kinds: Floats, charges: Floats, odds: float) -> Verdict:
    """The penalty whose estimate is the average over all kinds and sizes, weighted by their posterior chances.

    One of the kinds is no curve at all, and `odds` is twice the log of the prior odds on that. The `scores` have the
    covariance `information`, with each variance multiplied by its `noise`. The ridge is in the units of `information`.
    """
    strengths, axes = np.linalg.eigh(information)
    roots = np.sqrt(np.maximum(strengths, 1e-10 * max(strengths[-1], 1e-100)))
    # The symmetric root keeps each score nearest its own column, so its noise still applies after whitening.
    whiten = (axes / roots) @ axes.T
    z, root = scores @ whiten / np.sqrt(noise), (axes * roots) @ axes.T / np.sqrt(noise)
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
    left, directions = (1 - chance + left).clip(1e-13, 1 - 1e-13), whiten @ turn
    shares, squares, z_turned = 1 - left, np.vecdot(directions.T, directions.T), z @ turn
    # The kinds and sizes disagree, which adds to the doubt about the smoothing bias.
    gaps = (lost * (z @ turns)[:, None]) @ (turns.mT @ turn) - left * z_turned
    between = np.tensordot(chances, gaps**2, 2) + (1 - chance) * (shares * z_turned) ** 2
    doubt, coef = shares + between, directions @ (shares * (scores @ directions))
    kept = (shares > _NEGLIGIBLE) | (doubt * squares >= _NEGLIGIBLE * (doubt @ squares))
    roughness = Roughness((left / shares / squares)[kept], (1 + between / shares / left)[kept], shares[kept])
    smoothness = Smoothness((directions / np.sqrt(squares))[:, kept], roughness)
    return Verdict(float(evidence), chance, smoothness, coef)


def judge_beside(
    free: Flags, information: Floats, scores: Floats, noise: Floats, kinds: Floats, charges: Floats, odds: float
) -> Verdict:
    """`judge`, with next to no penalty on the `free` columns."""
    if not free.any():
        return judge(information, scores, noise, kinds, charges, odds)
    rest, ridge = ~free, 1e-6 * information.diagonal()[free] + 1e-100
    cross, identity = information[np.ix_(free, rest)], np.eye(len(free))
    inverse = np.linalg.inv(information[np.ix_(free, free)] + np.diag(ridge))
    directions, penalty = identity[:, free], Roughness(ridge, *np.ones((2, len(ridge))))
    verdict = Verdict(0.0, 0.0, Smoothness(directions, penalty), np.zeros(0))
    if rest.any():
        left = information[np.ix_(rest, rest)] - cross.T @ inverse @ cross
        pulls = scores[rest] - scores[free] @ inverse @ cross
        verdict = judge(left, pulls, noise[rest], kinds[:, rest][:, :, rest], charges, odds)
        directions = np.hstack((directions, identity[:, rest] @ verdict.smoothness.directions))
        penalty = Roughness(*np.hstack((penalty, verdict.smoothness.roughness)))
    coef = identity[:, rest] @ verdict.coef
    coef[free] = inverse @ (scores[free] - cross @ verdict.coef)
    return verdict._replace(smoothness=Smoothness(directions, penalty), coef=coef)


class CurveFit:
    """Curves in a least-squares problem, judged one at a time with the others integrated out.

    `gram` holds the products of the curves' columns and, last, the response, all with the plain columns regressed out.
    """

    def __init__(
        self,
        curves: list[Curve],
        gram: Floats,
        excess: Floats,
        dispersion: float,
        learns_dispersion: bool,
        freedom: float,
    ) -> None:
        """`freedom` is the number of rows less that of the plain columns."""
        self.curves, self.gram, self.excess, self.dispersion = curves, gram, excess, dispersion
        self._learns_dispersion, self._freedom = learns_dispersion, freedom
        ends = np.cumsum([0, *(curve.width for curve in curves)])
        self.parts = [slice(*ends[number : number + 2]) for number in range(len(curves))]
        self.resampled = False
        self.free = np.zeros(len(gram) - 1, dtype=bool)  # The columns that get no penalty.
        self.inside: dict[int, Smoothness] = {}
        self.verdicts: dict[int, Verdict] = {}
        self._kinds: dict[tuple[int, int], Kinds] = {}
        self._least = 1e-13 * gram[-1, -1] / freedom + 1e-300

    def with_columns(self, curves: list[Curve], gram: Floats) -> Self:
        """The same penalties on other columns. The baseline is to be judged anew."""
        other = copy(self)
        other.curves, other.gram, other.inside = curves, gram, dict(self.inside)
        other.verdicts = {number: verdict for number, verdict in self.verdicts.items() if number}
        return other

    def start_free(self, number: int, size: int) -> None:
        """Put a curve in with its first `size` functions, nearly without penalty, if the rows have room for them."""
        curve, part = self.curves[number], self.parts[number]
        used = np.arange(curve.width) % curve.size < size
        if self._has_room(float(used.sum())):
            roughness = Roughness(1e-6 * self.gram.diagonal()[part][used] + 1e-100, *np.ones((2, used.sum())))
            self.inside[number] = Smoothness(np.eye(curve.width)[:, used], roughness)

    def _has_room(self, more: float) -> bool:
        """Curves that pass through the rows leave no error, and beside no error any curve is evident."""
        return sum(own.roughness.shares.sum() for own in self.inside.values()) + more <= _MOST_SHARE * self._freedom

    def is_clear(self, number: int) -> bool:
        return number in self.verdicts and self.verdicts[number].evidence > _CLEAR

    def update(self, number: int, odds: float, forced: bool = False) -> None:
        """The curve is in if it is `forced`, or if its evidence beats the `odds` against it."""
        self.inside.pop(number, None)
        curve, excess, left = self.curves[number], self.excess[self.parts[number]], self.without_others(number)
        count = curve.carriers.shape[1]
        if self.is_clear(number):
            excess = self._evened(excess, self.verdicts[number])
        if (key := (id(curve.block.basis), curve.size)) not in self._kinds:
            self._kinds[key] = Kinds(curve.block.basis, curve.size)
        rough = self.is_clear(number) and self.verdicts[number].smoothness.roughness.shares.sum() > _ROUGH * count
        kinds, charges = self._kinds[key].around(self.verdicts[number].coef.reshape(count, -1) if rough else None)
        kinds = kinds if count == 1 else np.kron(np.eye(count), kinds)
        judged = partial(judge_beside, self.free[self.parts[number]], left[:-1, :-1], left[-1, :-1])
        verdict = judged(self.dispersion * excess, kinds, charges, odds)
        verdict.smoothness.roughness.excess[:] *= excess @ verdict.smoothness.directions**2
        if self.resampled and odds <= verdict.evidence < _BEYOND_DOUBT and np.isfinite(odds):
            # A draw has the sample's noise and its own. Taken for one, they would show a curve in every term.
            wary = judged(2 * self.dispersion * excess, kinds, charges, odds)
            verdict = verdict._replace(evidence=wary.evidence, chance=wary.chance)
        self.verdicts[number] = verdict
        if forced or (verdict.evidence >= odds and self._has_room(verdict.smoothness.roughness.shares.sum())):
            self.inside[number] = verdict.smoothness
        if self._learns_dispersion:
            misfit = left[-1, -1] - (number in self.inside) * (verdict.coef @ left[-1, :-1])
            unpenalized = sum(len(own.roughness.ridge) for j, own in self.inside.items() if j not in self.verdicts)
            self.dispersion = max(misfit / max(self._freedom - unpenalized, 1.0), self._least)

    @staticmethod
    def _evened(excess: Floats, last: Verdict) -> Floats:
        """Unequal noise guards against false curves, but would bend a strong one. That gets its own average."""
        weights = last.smoothness.directions**2 @ last.smoothness.roughness.shares
        doubt = taper(np.array(last.evidence), _CLEAR, _BEYOND_DOUBT)
        return doubt * excess + (1 - doubt) * average(excess, weights)

    def without_others(self, number: int) -> Floats:
        """The Gram of one curve and the response."""
        own = np.append(np.arange(self.parts[number].start, self.parts[number].stop), -1)
        left = self.gram[own[:, None], own]
        if not (others := [j for j in self.inside if j != number]):
            return left
        cross, inner, _ = self._directions(others)
        return left - cross[:, own].T @ np.linalg.solve(inner, cross[:, own])

    def cost(self) -> float:
        """Minus twice the log of the marginal likelihood, up to a constant."""
        cross, inner, ridge = self._directions(list(self.inside))
        misfit = max(self.gram[-1, -1] - cross[:, -1] @ np.linalg.solve(inner, cross[:, -1]), self._least)
        fit = self._freedom * np.log(misfit) if self._learns_dispersion else misfit / self.dispersion
        return float(fit / self.excess.mean() + np.linalg.slogdet(inner)[1] - np.log(ridge).sum())

    def _directions(self, numbers: list[int]) -> tuple[Floats, Floats, Floats]:
        """These curves' directions: their products with every column, their Gram plus their ridge, and that ridge."""
        curves = [(self.parts[number], self.inside[number]) for number in numbers]
        cross = np.vstack([own.directions.T @ self.gram[part] for part, own in curves])
        inner = np.hstack([cross[:, part] @ own.directions for part, own in curves])
        ridge = np.concatenate([own.roughness.ridge for _, own in curves])
        return cross, inner + np.diag(ridge + 1e-13 * np.abs(inner.diagonal())), ridge
