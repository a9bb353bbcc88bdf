"""The rules that choose lambda."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.errors import choose, require_count
from steadyfit.support.arrays import Floats, Ints

_ERRORS_ALLOWED = {"min": 0.0, "1se": 1.0}


@dataclass(frozen=True)
class Criterion:
    """Lower is better."""

    @property
    def grid(self) -> Floats | None:
        """The shares of the largest lambda to try, if the criterion prescribes them."""
        return None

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
class Auto(EBIC):
    """EBIC's model if the terms that it omits look like noise. Otherwise terms are kept and shrunk."""

    def __str__(self) -> str:
        return "auto"


@dataclass(frozen=True)
class GCV(Criterion):
    """Generalized cross-validation on bounded residuals, decorrelated within subjects.

    `decorrelate=False` sums over rows as if they were independent, as Fan and Xu do.
    """

    decorrelate: bool = True


class HeldOut(Criterion):
    """Scores each lambda on rows that the fit has not seen."""

    def split(self, units: Ints) -> list[Ints]:
        """The units that each fold holds out, from all of them in random order."""
        raise NotImplementedError

    def score(self, losses: Floats, errors: Floats, sizes: Ints) -> Floats:
        """From each lambda's mean held-out loss, mean squared error and number of non-zero coefficients."""
        return losses

    def allowance(self, error: float) -> float:
        """How far above the best score a simpler model may lie, given that score's standard error."""
        return 0.0


@dataclass(frozen=True)
class CV(HeldOut):
    """K-fold cross-validation with a robust score. A subject's rows share a fold.

    `rule="min"` takes the lowest score, and `"1se"` the largest lambda within one standard error of it.
    """

    folds: int = 5
    rule: str = "min"

    def __post_init__(self) -> None:
        require_count("The number of folds", self.folds, 2)
        choose("rule", self.rule, _ERRORS_ALLOWED)

    def allowance(self, error: float) -> float:
        return _ERRORS_ALLOWED[self.rule] * error

    def split(self, units: Ints) -> list[Ints]:
        return [units[start :: self.folds] for start in range(self.folds)]

    def __str__(self) -> str:
        return f"{self.folds}-fold cross-validation" + (" (one-standard-error rule)" if self.rule == "1se" else "")
