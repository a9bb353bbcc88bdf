"""Coefficient tables, curves and predictions, from a record alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from steadyfit.data.encoding import Encoded
from steadyfit.errors import InputError, choose, listing, require_between
from steadyfit.inference.spread import Spread, variables_of
from steadyfit.inference.uncertainty import Uncertainty, critical_value, q_values
from steadyfit.inference.unselected import Inference
from steadyfit.parts.links import Identity
from steadyfit.results.beyond import eased_rows
from steadyfit.results.curves import warn_beyond_the_data
from steadyfit.results.record import Record
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.memory import require_memory

# From this many terms on, tables have q-values.
MANY_TERMS = 20
_TEST_COLUMNS = ["f_zero", "df_zero", "p_zero", "f_constant", "df_constant", "p_constant"]
# The links under which the exponential of a coefficient is a ratio, and of what.
RATIOS = {"log": "means, rates or risks", "logit": "odds", "cloglog": "hazards"}
ONLY_GIVEN = (
    "This model was saved in format 1, which kept only errors that are conditional on the selection. They can be far "
    'too small. Fit it again, or pass selection="given" to accept them.'
)
ONE_SCALE = (
    "The errors' size differs between rows, but this model was saved in format 1, and its prediction intervals use "
    "one scale for all: they are too narrow where the data are noisy. Fit it again."
)


def given_selection(record: Record) -> Inference:
    """The selected model's own coefficients and errors."""
    source: Any = "fit" if record.description.penalty is None else "given"
    tests = np.empty((0, len(_TEST_COLUMNS)))
    return Inference(source, record.coef, record.uncertainty, tests, np.zeros(len(record.coef)))


def root_and_df(uncertainty: Uncertainty, covariance: str) -> tuple[Floats, Floats | float]:
    kinds: dict[str, tuple[Floats | None, Floats | float]] = {
        "corrected": (uncertainty.root, uncertainty.df),
        "sandwich": (uncertainty.plain_root, np.inf),
        "model": (uncertainty.model_root, uncertainty.model_df),
    }
    root, df = choose("covariance", covariance, kinds)
    if root is None:
        raise InputError(
            'This model has no errors for covariance="model". They do not hold under sampling weights (see '
            "weight_type), and a model saved in format 1 does not keep them."
        )
    return root, df


def _dropped(record: Record, inference: Inference) -> Flags:
    """The coefficients that the selection set to zero, when it is taken as given."""
    return np.r_[False, record.coef[1:] == 0] & (inference.source == "given")


def require_ratios(record: Record) -> None:
    if record.description.link not in RATIOS:
        ratios = ", ".join(f"{link} (ratios of {what})" for link, what in RATIOS.items())
        raise InputError(f"exponentiate does not apply to the {record.description.link} link. It needs {ratios}.")


def coefficient_table(
    record: Record, inference: Inference, covariance: str, level: float, exponentiate: bool
) -> pd.DataFrame:
    require_between("level", level, 0, 1)
    if exponentiate:
        require_ratios(record)
    slots, coef = inference.uncertainty.slots, inference.coef
    error, df = np.full((2, len(coef)), np.nan)
    root, df[slots] = root_and_df(inference.uncertainty, covariance)
    error[slots] = np.linalg.norm(root, axis=1)
    error[_dropped(record, inference)] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = coef / error
    margin = critical_value(df, level) * error
    columns = {
        "estimate": coef,
        "std_error": error,
        "statistic": statistic,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        "ci_low": coef - margin,
        "ci_high": coef + margin,
    }
    if exponentiate:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "ci_low", "ci_high")}
        columns["std_error"] = columns["estimate"] * error
    if has_q_values(record, inference):
        effects = (record.layout.term >= 0) & (record.layout.function == 0)
        columns["q_value"] = q_values(np.where(effects, columns["p_value"], np.nan))
    return pd.DataFrame(columns, index=list(record.names), copy=True)


def has_q_values(record: Record, inference: Inference) -> bool:
    return len(record.structure) > MANY_TERMS and inference.source != "given"


def joint_root(inference: Inference, covariance: str) -> Floats | None:
    """A root of the covariance of all the estimates, if the one between terms is known."""
    uncertainty = inference.uncertainty
    root, _ = root_and_df(uncertainty, covariance)
    if inference.influence is not None and covariance != "model":
        return inference.influence * np.linalg.norm(root, axis=1, keepdims=True)
    return root if uncertainty.joint and (root.shape[1] > 1 or len(root) == 1 or np.isnan(root).all()) else None


def no_covariances(covariance: str) -> str:
    return (
        f'This model keeps no covariances between terms for covariance="{covariance}": double selection has no '
        '"model" ones, and a large model is saved without any.'
    )


def covariance_table(record: Record, inference: Inference, covariance: str) -> pd.DataFrame:
    uncertainty, count = inference.uncertainty, len(record.names)
    require_memory(2.0 * count**2, f"The covariance of {count:,} coefficients", "table() has their errors.")
    if (root := joint_root(inference, covariance)) is None:
        raise InputError(f'{no_covariances(covariance)} Fit it again, or use selection="given".')
    matrix = np.full((count, count), np.nan)
    matrix[np.ix_(uncertainty.slots, uncertainty.slots)] = root @ root.T
    dropped = _dropped(record, inference)
    matrix[dropped], matrix[:, dropped] = np.nan, np.nan
    return pd.DataFrame(matrix, index=list(record.names), columns=list(record.names), copy=False)


def test_table(record: Record, inference: Inference) -> pd.DataFrame:
    index = pd.Index(list(record.structure), name="term")
    table = pd.DataFrame(inference.tests, index=index, columns=_TEST_COLUMNS, copy=True)
    if len(table) > MANY_TERMS:
        for question in ("zero", "constant"):
            table[f"q_{question}"] = np.r_[np.nan, q_values(table[f"p_{question}"].to_numpy()[1:])]
    return table


def untested(record: Record, inference: Inference, only: tuple[str, ...] | None) -> str | None:
    """Why some terms have no test, if any has none."""
    terms = list(record.structure)
    missing = [
        place for place in np.flatnonzero(np.isnan(inference.tests[:, 2])) if only is None or terms[place] in only
    ]
    if not missing:
        return None
    covered = record.layout.term[inference.uncertainty.slots] + 1
    bounded = bool(np.isfinite(record.family.bounds).any())
    reasons: dict[str, list[str]] = {}
    for place in missing:
        if record.description.n_subjects == 1:
            reason = "one subject gives no standard errors"
        elif place not in covered and not inference.coef[record.layout.term + 1 == place].any():
            reason = "constant, or collinear with earlier terms"
        else:
            reason = "too few rows to estimate it" + bounded * ", or its coefficient is infinite (separation)"
        reasons.setdefault(reason, []).append(terms[place])
    return " ".join(f"No estimate or test for {listing(names)}: {reason}." for reason, names in reasons.items())


def indices_of(record: Record, rows: Encoded) -> dict[str, Floats]:
    """The variables that curves are functions of. They are NaN in incomplete rows."""
    indices = dict(rows.own_indices)
    if rows.index is not None:
        indices[str(record.encoding.roles.index)] = rows.index
    return indices


def predictions(
    record: Record, spread_of: Callable[[], Spread | None], data: Any, interval: Any, level: float, scale: str
) -> Floats | pd.DataFrame:
    family = record.family
    to_scale = choose("scale", scale, {"response": family.link, "link": Identity()}).inverse
    rows = record.encoding.encode(data)
    indices = indices_of(record, rows)
    warn_beyond_the_data(record, rows.x, indices)
    x, doubt = eased_rows(record, rows.x)
    eta = record.layout.predictor(x, indices, record.coef) + (0.0 if rows.offset is None else rows.offset)
    eta[~rows.complete] = np.nan
    if interval is None or interval is False:
        return to_scale(eta)

    if isinstance(interval, float):
        interval, level = "confidence", interval
    require_between("level", level, 0, 1)
    new_row = interval is not True and choose("interval", interval, {"confidence": False, "prediction": True})
    if new_row and not (family.linear and record.description.models_centre):
        raise InputError('A prediction interval needs a Gaussian model of the centre. Use interval="confidence".')
    slots = record.uncertainty.slots
    root, df = record.uncertainty.combine(slots, record.layout.expand(x, indices, slots))
    variance, ends = np.vecdot(root, root) + doubt, critical_value(df, level) * np.array([-1.0, 1.0])
    if new_row and (spread := spread_of()) is not None:
        sizes = spread.sizes(variables_of(eta, rows.index, rows.x))
        variance, ends = variance + sizes**2, spread.quantiles(level)
    elif new_row:
        variance = variance + record.scale**2
    low, high = (to_scale(eta + end * np.sqrt(variance)) for end in ends)
    limits = {"estimate": to_scale(eta), "ci_low": np.minimum(low, high), "ci_high": np.maximum(low, high)}
    return pd.DataFrame(limits, index=data.index if isinstance(data, pd.DataFrame) else None)
