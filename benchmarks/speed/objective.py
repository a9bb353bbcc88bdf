"""A path's objective and optimality, from its coefficients alone: no solver's own report is trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import huber

from benchmarks.peers.skglm_path import HUBER_C, MCP_GAMMA, SCAD_A
from benchmarks.speed.contest import Answer
from steadyfit.support.arrays import Floats

# Each loss and its derivative.
LOSSES: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "squared": (lambda r: r**2 / 2, lambda r: r),
    "huber": (lambda r: huber(HUBER_C, r), lambda r: np.clip(r, -HUBER_C, HUBER_C)),
    "lad": (np.abs, np.sign),
}
# Each penalty's slope is lambda up to the first multiple of lambda, and falls to 0 at the second.
KNOTS = {"mcp": (0.0, MCP_GAMMA), "scad": (1.0, SCAD_A)}


def penalty_and_slope(penalty: str, size: Floats, level: Floats) -> tuple[Floats, Floats]:
    if penalty == "lasso":
        return level * size, level
    start, end = KNOTS[penalty]
    capped = np.minimum(size, end * level)
    fall = np.maximum(capped - start * level, 0)
    return level * capped - fall**2 / (2 * (end - start)), level - fall / (end - start)


@dataclass(frozen=True)
class Problem:
    """Consecutive columns form groups of `group_size`. The error scale is 1."""

    x: Floats
    y: Floats
    loss: str
    penalty: str
    group_size: int = 1

    def grid(self, count: int) -> Floats:
        """From the least lambda that keeps nothing down to 0.01 of it, or 0.05 when p > n."""
        psi = LOSSES[self.loss][1]
        location = brentq(lambda centre: psi(self.y - centre).sum(), self.y.min(), self.y.max())
        score = self._by_group(psi(self.y - location)[None] @ self.x / len(self.y))
        largest = np.linalg.norm(score, axis=2).max() / np.sqrt(self.group_size)
        return largest * np.geomspace(1, 0.05 if self.x.shape[1] > len(self.y) else 0.01, count)

    def objectives(self, lambdas: Floats, path: Answer) -> Floats:
        penalties, _ = self._penalties(lambdas, path)
        return LOSSES[self.loss][0](self._residuals(path)).mean(axis=1) + penalties.sum(axis=1)

    def kkt(self, lambdas: Floats, path: Answer) -> float:
        """The largest violation on the path, for a smooth loss."""
        psi = LOSSES[self.loss][1](self._residuals(path))
        score, coef = self._by_group(psi @ self.x / len(self.y)), self._by_group(path["coef"])
        _, slopes = self._penalties(lambdas, path)
        sizes = np.linalg.norm(coef, axis=2)
        pull = coef * (slopes / np.where(sizes > 0, sizes, 1))[..., None]
        violations = np.linalg.norm(score - pull, axis=2) - np.where(sizes > 0, 0, slopes)
        return float(max(violations.max(), np.abs(psi.mean(axis=1)).max()))

    def _penalties(self, lambdas: Floats, path: Answer) -> tuple[Floats, Floats]:
        sizes = np.linalg.norm(self._by_group(path["coef"]), axis=2)
        return penalty_and_slope(self.penalty, sizes, lambdas[:, None] * np.sqrt(self.group_size))

    def _residuals(self, path: Answer) -> Floats:
        return self.y - path["intercept"][:, None] - path["coef"] @ self.x.T

    def _by_group(self, values: Floats) -> Floats:
        return values.reshape(len(values), -1, self.group_size)
