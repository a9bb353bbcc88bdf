"""What the fit made of each covariate column, in the form that summaries and plots share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from steadyfit.results.record import Record
from steadyfit.support.arrays import Flags


class Effect(NamedTuple):
    name: str
    term: str
    label: str  # Under grouped=False, one column of a factor may be less than its term is.
    covariate: int  # Its place in the coefficient table.


def effects_of(record: Record) -> list[Effect]:
    """The intercept, then every column in the formula's order."""
    layout = record.layout
    varies = np.zeros(layout.n_covariates, dtype=bool)
    varies[layout.covariate[(layout.function > 0) & (record.coef != 0)]] = True
    effects = [Effect("Intercept", "Intercept", record.structure["Intercept"], 0)]
    for term in record.encoding.terms:
        for covariate in (column + 1 for column in term.columns):
            label = record.structure[term.name]
            if label != "zero" and not (label == "varying" and varies[covariate]):
                label = "constant" if record.coef[covariate] else "zero"
            effects.append(Effect(record.names[covariate], term.name, label, covariate))
    return effects


def shown_label(record: Record, label: str) -> str:
    """Being left out by a penalty does not make an effect zero."""
    return "not selected" if label == "zero" and record.description.penalty is not None else label


def averaged_covariates(record: Record) -> Flags:
    """Those that are not labelled varying, and so are reported as their average effect."""
    averaged = np.ones(record.layout.n_covariates, dtype=bool)
    averaged[[effect.covariate for effect in effects_of(record) if effect.label == "varying"]] = False
    return averaged


def curve_of(curves: pd.DataFrame, record: Record, effect: Effect) -> pd.DataFrame:
    """The effect's rows of `Fit.curves()`."""
    length = len(curves) // record.layout.n_covariates
    return curves.iloc[effect.covariate * length : (effect.covariate + 1) * length]
