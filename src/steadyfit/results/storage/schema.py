"""Format version 2, field by field. Changing a name or a type here needs a new version and a migration."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, model_validator

from steadyfit.support.arrays import Floats

FORMAT = "steadyfit-model"
FORMAT_VERSION = 2

Count = Annotated[int, Field(ge=0, le=2**53)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
# JSON has no numbers for NaN and the infinities, so they are written as text.
Number = Annotated[
    float | Literal["nan", "inf", "-inf"], PlainSerializer(lambda x: x if math.isfinite(float(x)) else str(float(x)))
]


class Entry(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Array(Entry):
    shape: Annotated[list[Count], Field(max_length=2)]
    values: list[Number]  # Row by row.

    @model_validator(mode="after")
    def _filled(self) -> Self:
        if len(self.values) != math.prod(self.shape):
            raise ValueError("the values do not fill the shape")
        return self

    @classmethod
    def of(cls, array: Any) -> Self:
        return cls(shape=list(np.shape(array)), values=np.ravel(array).astype(float).tolist())

    def read(self) -> Floats:
        return np.array(list(map(float, self.values))).reshape(self.shape)


class SavedDescription(Entry):
    family: str
    link: str
    loss: str
    loss_meaning: str
    models_centre: bool
    penalty: str | None
    refit: bool
    leverage: bool
    criterion: str | None
    solver: str
    correlation: str | None
    correlation_text: str | None
    basis: str | None
    held_constant: list[str]
    kept: list[str]
    n_obs: Count
    n_subjects: Count | None
    n_missing: Count
    n_zero_weight: Count
    n_outliers: Count
    n_downweighted: Count
    n_leverage: Count
    n_rejected: Count | None
    weight_lost: Finite | None
    study: dict[str, str]
    precision_weights: bool
    curve_df: dict[str, Finite]
    selection_note: str


class SavedBasis(Entry):
    kind: Literal["spline", "taylor", "levels", "smooth"]
    low: Finite
    high: Finite
    degree: Annotated[int, Field(ge=0, le=1000)]
    knots: list[Finite]
    origin: Finite
    means: list[Finite]
    baseline_knots: list[Finite]
    period: Annotated[Finite, Field(gt=0)] | None
    mixing: list[Finite]
    extremes: list[Finite]


class SavedCurves(Entry):
    """Terms that vary with one index in one basis. Along the model's own index, the intercept comes first."""

    index: str
    basis: SavedBasis
    terms: list[str]


class SavedSpan(Entry):
    term: Count
    low: Finite
    high: Finite
    means: list[Finite]


class SavedUncertainty(Entry):
    slots: list[Count]
    root: Array
    plain_root: Array
    df: Array
    model_root: Array | None
    model_df: Array
    joint: bool


class SavedInference(Entry):
    """Estimates that hold whatever was selected."""

    source: Literal["full", "double"]
    coef: Array
    uncertainty: SavedUncertainty
    centres: Array
    converged: bool


class SavedSpread(Entry):
    size: Annotated[Finite, Field(gt=0)]
    variables: list[Count]
    ramps: Array
    shape: Array


class SavedSensitivity(Entry):
    slots: list[Count]
    robust: Array
    classical: Array
    p_value: Array
    material: list[Count]


class SavedPath(Entry):
    lambdas: Array
    slots: list[Count]
    coef: Array
    terms: list[Count]
    sizes: Array
    criterion: Array
    objective: Array
    kkt: Array
    chosen: Count


class SavedModel(Entry):
    format: Literal["steadyfit-model"]
    format_version: Literal[2]
    written_by: str = ""
    description: SavedDescription
    encoding: dict[str, Any]  # Checked against the formula, by parsing that again.
    curves: list[SavedCurves]
    spans: list[SavedSpan]
    names: list[str]
    coef: list[Finite]
    structure: list[Literal["zero", "constant", "varying", "linear", "nonlinear"]]  # The intercept, then each term.
    uncertainty: SavedUncertainty
    tests: Array
    inference: SavedInference | None  # None without a penalty, and from format 1.
    spread: SavedSpread | None
    uneven: bool
    bent: list[str]
    sensitivity: SavedSensitivity | None
    statistics: dict[str, Number] | None
    lam: Number
    scale: Number
    rho: Array | None
    converged: bool
    kkt: Number
    warnings: list[str]
    path: SavedPath
