"""What each saved model is asked. The stored answers and the test both come from here."""

import warnings

import numpy as np
import pandas as pd

import steadyfit as sf


def typed_rows(numbers):
    """The stored rows, which hold only numbers and text, with the columns of other types derived from them."""
    hours = pd.to_timedelta((numbers["u"] * 5000).round(), unit="h")
    start = pd.Timestamp("2021-01-01")
    return numbers.assign(
        date=start + hours,
        zoned=(start + hours).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
        duration=hours,
        visit_date=start + pd.to_timedelta(7 * numbers["visit"], unit="D"),
        flag=numbers["x1"] > 0.2,
        other_flag=numbers["x3"] > -0.3,
        grade=pd.Categorical(numbers["g"], categories=["mid", "low", "high"], ordered=True),
        answer=numbers["binary"].map({0: "no", 1: "yes"}),
        split=(numbers["x2"] > 0).astype(int),
    )


def plain(value):
    """Frames, arrays and labels as what JSON can hold, with twelve digits."""
    if isinstance(value, pd.DataFrame):
        return {"rows": plain(value.index), "columns": {str(name): plain(value[name].to_numpy()) for name in value}}
    if isinstance(value, pd.Series):
        return plain(value.to_frame("value"))
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | pd.Index | list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(pd.Index([value])[0])
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, float):
        return float(f"{value:.12g}") if np.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int) else str(value)


def answers(fit, rows, index):
    path = fit.path
    members = ("coef", "structure", "selected", "lam", "scale", "rho", "kkt", "converged", "n_obs", "warnings")
    questions = {name: lambda name=name: getattr(fit, name) for name in members} | {
        "predict": lambda: fit.predict(rows),
        "link": lambda: fit.predict(rows, interval="confidence", scale="link", level=0.9),
        "confidence": lambda: fit.predict(rows, interval="confidence"),
        "prediction": lambda: fit.predict(rows, interval="prediction"),
        "evaluate": lambda: fit.evaluate(rows),
        "corrected": fit.table,
        "sandwich": lambda: fit.table(covariance="sandwich"),
        "curves": lambda: fit.curves(at=None if index is None else rows[index].drop_duplicates()[:3]),
        "tests": fit.tests,
        "path": lambda: {
            name: getattr(path, name)
            for name in ("lambdas", "coef", "sizes", "criterion", "objective", "kkt", "chosen")
        },
    }
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        for name, ask in questions.items():
            try:
                found[name] = plain(ask())
            except sf.InputError:
                found[name] = "refused"
    return found
