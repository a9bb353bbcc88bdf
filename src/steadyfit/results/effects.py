"""What the fit made of each covariate column, in the form that summaries and plots share."""

from itertools import groupby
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

    @property
    def curved(self) -> bool:
        """Whether one number cannot describe it."""
        return self.label in ("varying", "nonlinear", "curve")


def effects_of(record: Record) -> list[Effect]:
    """The intercept, then every column in the formula's order."""
    layout = record.layout
    varies = np.zeros(layout.n_covariates, dtype=bool)
    varies[layout.covariate[(layout.function > 0) & (record.coef != 0)]] = True
    effects = [Effect("Intercept", "Intercept", record.structure["Intercept"], 0)]
    for term in record.encoding.terms:
        for covariate in (column + 1 for column in term.columns):
            label = record.structure[term.name]
            if (
                label in ("constant", "varying")
                and term.curve is None
                and not (label == "varying" and varies[covariate])
            ):
                label = "constant" if record.coef[covariate] else "zero"
            effects.append(Effect(record.names[covariate], term.name, label, covariate))
    return effects


def shown_effects(record: Record) -> list[Effect]:
    """As `effects_of`, but a `bs()` or `poly()` term is one curve, and columns without a coefficient are left out."""
    terms, unused = record.encoding.terms, set(record.layout.unused.tolist())
    whole = {terms[span.term].name for span in record.spans if record.structure[terms[span.term].name] == "constant"}
    shown = []
    for term, group in groupby(effects_of(record), key=lambda effect: effect.term):
        own = list(group)
        if term in whole:
            shown.append(own[0]._replace(name=term, label="curve"))
        else:
            shown += [effect for effect in own if effect.curved or effect.covariate not in unused] or [
                own[0]._replace(name=term)
            ]
    return shown


def shown_label(record: Record, label: str) -> str:
    """Being left out by a penalty does not make an effect zero."""
    return "not selected" if label == "zero" and record.description.penalty is not None else label


def averaged_covariates(record: Record) -> Flags:
    """Those that are not labelled varying or nonlinear, and so are reported as their average effect."""
    averaged = np.ones(record.layout.n_covariates, dtype=bool)
    averaged[[effect.covariate for effect in effects_of(record) if effect.curved]] = False
    return averaged


def curve_of(curves: pd.DataFrame, effect: Effect) -> pd.DataFrame:
    """The effect's rows of `Fit.curves()`."""
    return curves[curves["term"] == effect.name].infer_objects()


def variable_of(record: Record, curve: pd.DataFrame) -> str:
    """What the rows of one curve are a function of."""
    return str(curve["variable"].iloc[0] if "variable" in curve else record.encoding.roles.index)
