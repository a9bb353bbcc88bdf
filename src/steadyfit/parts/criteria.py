"""The rules that choose lambda."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.errors import build_named, require_between, require_count
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Criterion:
    """Lower is better."""

    def __str__(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Information(Criterion):
    """Deviance plus a charge for each group in the model."""

    def charges(self, sizes: Ints, n_rows: float, n_groups: int) -> Floats:
        raise NotImplementedError

    def rebates(self, n_groups: int) -> Floats:
        """What comes off the charges of a model with 0, 1, ... `n_groups` groups."""
        return np.zeros(n_groups + 1)


@dataclass(frozen=True)
class AIC(Information):
    def charges(self, sizes: Ints, n_rows: float, n_groups: int) -> Floats:
        return 2.0 * sizes


@dataclass(frozen=True)
class BIC(Information):
    def charges(self, sizes: Ints, n_rows: float, n_groups: int) -> Floats:
        return np.log(n_rows) * sizes


@dataclass(frozen=True)
class EBIC(Information):
    """A column costs `log n + 2 log G`, for G candidate groups.

    A larger group costs the chi-squared quantile that gives noise the same chance to enter. Charging it by the
    column would make a curve far harder to detect than a slope.
    """

    def charges(self, sizes: Ints, n_rows: float, n_groups: int) -> Floats:
        single = np.log(n_rows) + 2 * np.log(max(n_groups, 1))
        by_size = special.chdtri(np.arange(1, sizes.max() + 1), special.chdtrc(1, single))
        return by_size[sizes - 1]

    def rebates(self, n_groups: int) -> Floats:
        """Past half of the groups, each larger size has fewer models, and so less luck to guard against."""
        count = np.arange(1, n_groups + 1)
        return np.concatenate(([0.0], np.cumsum(2 * np.log(np.maximum(count / count[::-1], 1)))))


@dataclass(frozen=True)
class GCV(Criterion):
    """Generalized cross-validation on bounded residuals, decorrelated within subjects.

    `decorrelate=False` sums over rows as if they were independent, as Fan and Xu do.
    """

    decorrelate: bool = True


@dataclass(frozen=True)
class CV(Criterion):
    """K-fold cross-validation with a robust score. A subject's rows share a fold."""

    folds: int = 5

    def __post_init__(self) -> None:
        require_count("The number of folds", self.folds, 2)

    def __str__(self) -> str:
        return f"{self.folds}-fold cross-validation"


@dataclass(frozen=True)
class HoldoutAIC(Criterion):
    """Xiao and Zhu's rule: validation MSE plus twice the number of non-zeros, on an even grid of lambdas.

    The MSE is in the response's own units, so this rule alone depends on them.
    """

    fraction: float = 0.3
    n_lambdas: int = 50

    def __post_init__(self) -> None:
        require_between("The holdout fraction", self.fraction, 0, 1)
        require_count("n_lambdas", self.n_lambdas, 2)

    def __str__(self) -> str:
        return f"holdout AIC ({self.fraction:.0%} held out)"


_NAMED: dict[str, Callable[..., Criterion]] = {
    "ebic": EBIC,
    "bic": BIC,
    "aic": AIC,
    "gcv": lambda: GCV(),
    "paper_gcv": lambda: GCV(decorrelate=False),
    "cv": CV,
    "holdout_aic": HoldoutAIC,
}


def as_criterion(criterion: "str | Criterion") -> Criterion:
    """A criterion from its name, such as "bic" or "cv:10"."""
    return criterion if isinstance(criterion, Criterion) else build_named("criterion", criterion, _NAMED)
