"""The contents of a fit. A `Record` and a `Supplement` hold no training rows, and are all that a saved model keeps."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from steadyfit.data import Encoding
from steadyfit.design.layout import Layout
from steadyfit.inference.sensitivity import Sensitivity
from steadyfit.inference.spread import Spread
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.inference.unselected import Inference
from steadyfit.parts.families import Family, as_family
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Description:
    """What was fitted, and to how much data. The texts are ready to show."""

    family: str
    link: str
    loss: str  # "robust" for the default.
    loss_meaning: str
    models_centre: bool  # False for a quantile.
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
    # These two are None for a model saved in format 1.
    n_rejected: int | None  # Rows that lost most of their weight, for their residual or for their covariates.
    weight_lost: float | None  # The share of all weight that rows lost.
    study: dict[str, str]  # Further lines for the summary, by label: weights, dropout and clusters.
    precision_weights: bool  # The weights are inverse variances, so means do not average by them.
    curve_df: dict[str, float]  # By term, the effective degrees of freedom of each curve with a roughness penalty.
    selection_note: str = ""  # How the criterion chose, if it has more to say than its name.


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


@dataclass(frozen=True)
class Span:
    """What it takes to draw a `bs()` or `poly()` term as one curve."""

    term: int
    low: float
    high: float
    means: tuple[float, ...]  # Of its columns.


@dataclass(frozen=True, eq=False)
class Record:
    description: Description
    encoding: Encoding
    layout: Layout
    spans: tuple[Span, ...]
    names: tuple[str, ...]
    coef: Floats
    structure: dict[str, str]
    uncertainty: Uncertainty  # Given the selection.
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

    @property
    def family(self) -> Family:
        return as_family(self.description.family, self.description.link)


@dataclass(frozen=True, eq=False)
class Supplement:
    """What a fit works out from its rows on demand. A model saved in format 1 has only tests."""

    inference: Inference
    spread: Spread | None  # None where there are no prediction intervals, too.
    sensitivity: Sensitivity | None  # None for a quantile, too.
    statistics: dict[str, float] | None
    uneven: bool = False  # Without a spread: one error scale does not suit every row.
    bent: tuple[str, ...] = ()  # Terms that were fitted as straight lines, and clearly bend.
