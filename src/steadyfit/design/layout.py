"""The model's coefficients in the data's own units: which covariate and which basis function each multiplies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Layout:
    """Covariate 0 is the intercept. First come all constant parts, then the basis columns of each in `varying`."""

    n_covariates: int
    varying: tuple[int, ...] = ()
    basis: LearnedBasis | None = None

    @property
    def basis_size(self) -> int:
        return 0 if self.basis is None else self.basis.size

    @property
    def baseline_size(self) -> int:
        return 0 if self.basis is None else self.basis.baseline_size

    @cached_property
    def _counts(self) -> list[int]:
        return [self.basis_size if covariate else self.baseline_size for covariate in self.varying]

    @cached_property
    def covariate(self) -> Ints:
        repeated = np.repeat(np.array(self.varying, dtype=int), self._counts)
        return np.concatenate((np.arange(self.n_covariates), repeated))

    @cached_property
    def function(self) -> Ints:
        """Zero for a constant part, else the number of the basis function."""
        numbers = (np.arange(1, count + 1) for count in self._counts)
        return np.concatenate((np.zeros(self.n_covariates, dtype=int), *numbers))

    @property
    def baseline(self) -> slice:
        """The intercept's varying part."""
        return slice(self.n_covariates, self.n_covariates + self.baseline_size)

    def functions(self, index: Floats) -> Floats:
        """The constant and the basis functions, at these index values."""
        assert self.basis is not None
        return np.column_stack((np.ones(len(index)), self.basis(index)))

    def expand(self, x: Floats, index: Floats | None, wanted: Ints) -> Floats:
        """The columns that multiply the `wanted` coefficients. `x` has no intercept column."""
        covariate = self.covariate[wanted]
        columns = np.ones((len(x), len(wanted)), order="F")
        columns[:, covariate > 0] = x[:, covariate[covariate > 0] - 1]
        if index is not None and self.function[wanted].any():
            columns *= self.functions(index)[:, self.function[wanted]]
        return columns

    def predictor(self, x: Floats, index: Floats | None, coef: Floats) -> Floats:
        """The linear predictor for one vector of coefficients, or for each column of several."""
        wanted = np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))
        return self.expand(x, index, wanted) @ coef[wanted]

    def curves(self, coef: Floats, index: Floats) -> Floats:
        """Covariates x index values: each covariate's coefficient at each."""
        table = np.zeros((self.n_covariates, 1 + self.baseline_size))
        table[self.covariate, self.function] = coef
        return table @ self.functions(index).T

    def names(self, covariates: tuple[str, ...], index_name: str | None, levels: tuple[str, ...] | None) -> list[str]:
        names = ["Intercept", *covariates]
        labels = [] if self.basis is None else self.basis.column_labels(str(index_name), levels)
        pairs = zip(self.covariate[len(names) :], self.function[len(names) :], strict=True)
        return names + [f"{names[covariate]}:{labels[function - 1]}" for covariate, function in pairs]
