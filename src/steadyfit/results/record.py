"""The contents of a fit. A `Record` holds no training rows, and is all that a saved model keeps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from steadyfit.data import Encoding
from steadyfit.data.sample import Sample
from steadyfit.design.layout import Layout
from steadyfit.inference.rows import RowVerdicts
from steadyfit.inference.selected import term_tests
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.methods.pilot import Pilot
from steadyfit.options import Options
from steadyfit.select.model import Model, build_model, design_of
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Description:
    """What was fitted, and to how much data. The texts are ready to show."""

    family: str
    loss: str  # "robust" for the default.
    penalty: str | None
    refit: bool  # The selected terms were refitted without penalty.
    leverage: bool
    criterion: str | None  # None if lambda was not tuned.
    solver: str
    correlation: str | None  # None without subjects.
    correlation_text: str | None  # The estimate in words, such as "0.52" or "0.9 at a gap of 7".
    basis: str | None
    held_constant: tuple[str, ...]  # Terms that were not allowed to vary.
    kept: tuple[str, ...]  # Terms that were never penalized, so that their labels are no findings.
    n_obs: int
    n_subjects: int | None
    n_missing: int
    n_zero_weight: int
    n_outliers: int
    n_downweighted: int  # Rows with a weight below one, outliers included.
    n_leverage: int  # Rows with a leverage weight below one.
    even_spread: bool  # Whether one error scale suits every row.


@dataclass(frozen=True, eq=False)
class FitPath:
    """The solutions along the grid, from large lambda to small."""

    lambdas: Floats
    coef: pd.DataFrame  # Lambdas x coefficients, in the data's units.
    sizes: pd.DataFrame  # Lambdas x terms: the length of each term's standardized coefficients.
    criterion: Floats
    objective: Floats  # Before any refit. NaN where the equation has no objective.
    kkt: Floats
    chosen: int

    def __len__(self) -> int:
        return len(self.lambdas)


@dataclass(frozen=True, eq=False)
class Record:
    description: Description
    encoding: Encoding
    layout: Layout
    names: tuple[str, ...]
    coef: Floats
    structure: dict[str, str]
    uncertainty: Uncertainty
    lam: float
    scale: float
    rho: Any  # None, a number, Toeplitz's vector of lags, or the unstructured matrix.
    converged: bool
    kkt: float
    warnings: tuple[str, ...]
    # The path, with only the coefficients and terms that are ever non-zero.
    path_lambdas: Floats
    path_slots: Ints
    path_coef: Floats
    path_terms: Ints
    path_sizes: Floats
    path_criterion: Floats
    path_objective: Floats
    path_kkt: Floats
    path_chosen: int


@dataclass(frozen=True, eq=False)
class Training:
    """What a fit keeps of its data, for diagnostics, tests and the bootstrap."""

    sample: Sample
    options: Options
    layout: Layout
    pilot: Pilot
    theta: Floats
    row_labels: pd.Index
    subject_labels: pd.Index | None
    verdicts: RowVerdicts
    cooks_distance: Floats

    def rebuilt(self) -> Model:
        """The standardized matrix is as large as the data, so it is built again when needed, not kept."""
        return build_model(self.sample, self.options, design_of(self.sample, self.options, self.layout), self.pilot)

    @cached_property
    def tests(self) -> tuple[Floats, bool]:
        return term_tests(self.rebuilt(), self.theta)
