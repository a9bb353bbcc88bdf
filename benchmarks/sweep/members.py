"""A use of every public member of `Fit`. Each returns whether the answer is consistent with the others."""

from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import steadyfit as sf

PLOTS = ["curves", "estimates", "path", "tuning", "weights", "subjects", "outliers", "fitted"]
SLOW = {"plot", "report", "bootstrap"}


class Fitted(NamedTuple):
    fit: sf.Fit
    data: pd.DataFrame
    options: dict[str, Any]
    folder: Path


def public_members() -> set[str]:
    return {name for name in [*dir(sf.Fit), *getattr(sf.Fit, "__annotations__", ())] if not name.startswith("_")}


def _ordered(frame: pd.DataFrame) -> bool:
    return not ((frame["ci_low"] > frame["estimate"]) | (frame["estimate"] > frame["ci_high"])).any()


def _predict(f: Fitted) -> bool:
    of_centre = f.options.get("family", "gaussian") == "gaussian" and f.options.get("loss") != "quantile:0.8"
    intervals = ["confidence", "prediction"] if of_centre else ["confidence"]
    limits = all(_ordered(f.fit.predict(f.data, interval=interval)) for interval in intervals)
    return limits and np.isfinite(f.fit.predict(f.data, scale="link")).all()


def _has_curves(fitted: "Fitted") -> bool:
    """With `smooth=True`, no column may have enough values to bend."""
    bends = fitted.options.get("smooth") is True and (fitted.data.filter(regex=r"^x\d").nunique() >= 10).any()
    return "index" in fitted.options or isinstance(fitted.options.get("smooth"), list) or bends


def _bootstrap(f: Fitted) -> bool:
    try:
        return np.allclose(f.fit.bootstrap(2, progress=False).structure.sum(axis=1), 1)
    except sf.InputError as error:  # Resamples of a wide binary model are often separated.
        return "draws did not converge" in str(error)


def _diagnostics(f: Fitted) -> bool:
    return np.allclose(f.fit.diagnostics()["fitted"], f.fit.predict(f.data), rtol=1e-6, atol=1e-6)


def _tests(f: Fitted) -> bool:
    return f.fit.tests()["p_zero"].dropna().between(0, 1).all()


def _vcov(f: Fitted) -> bool:
    return np.allclose(np.diag(f.fit.vcov()) ** 0.5, f.fit.table()["std_error"], rtol=1e-5, equal_nan=True)


def _contrast(f: Fitted) -> bool:
    table = f.fit.table().iloc[[1]]
    found = f.fit.contrast({table.index[0]: 1})
    return np.allclose(found[["estimate", "std_error"]], table[["estimate", "std_error"]], rtol=1e-4, equal_nan=True)


def _effect(f: Fitted) -> bool:
    """The difference of two means."""
    name = f.fit.encoding.input_columns[0]
    ends = [f.data[name].min(), f.data[name].max()]
    effect, means = f.fit.effect(name, levels=ends), f.fit.means(name, at={name: ends})["estimate"]
    return _ordered(f.fit.effect(name)) and np.allclose(effect["estimate"], means[1] - means[0], equal_nan=True)


def _statistics(f: Fitted) -> bool:
    found = f.fit.statistics()
    return found["r_squared"] <= 1 and 0 < found["effective_df"] <= len(f.fit.coef)


def _sensitivity(f: Fitted) -> bool:
    return not f.fit.description.models_centre or f.fit.sensitivity()["p_value"].dropna().between(0, 1).all()


def _save(f: Fitted) -> bool:
    f.fit.save(f.folder / "model.json")
    return np.array_equal(sf.load(f.folder / "model.json").predict(f.data), f.fit.predict(f.data))


def _plot(f: Fitted) -> bool:
    drawn = BytesIO()
    f.fit.plot().savefig(drawn, format="png", dpi=30)
    for kind in PLOTS:
        with suppress(sf.InputError):  # Not every kind applies to every fit.
            f.fit.plot(kind)
    return drawn.tell() > 0


def _report(f: Fitted) -> bool:
    f.fit.report(f.folder / "report.html")
    return "Intercept" in (f.folder / "report.html").read_text("utf-8")


def _summary(f: Fitted) -> bool:
    summary = f.fit.summary()
    return all(
        "Intercept" in text for text in (str(summary), summary.to_markdown(), summary.to_latex(), summary.to_html())
    )


USES: dict[str, Callable[[Fitted], Any]] = {
    "bootstrap": _bootstrap,
    "coef": lambda f: np.isfinite(f.fit.coef).all(),
    "contrast": _contrast,
    "converged": lambda f: f.fit.converged or f.fit.warnings,
    "curves": lambda f: not _has_curves(f) or _ordered(f.fit.curves()),
    "description": lambda f: f.fit.description.n_obs == len(f.data),
    "diagnostics": _diagnostics,
    "dispersion": lambda f: np.isclose(f.fit.dispersion, f.fit.scale**2),
    "effect": _effect,
    "encoding": lambda f: f.fit.encoding.formula.startswith("y ~"),
    "evaluate": lambda f: np.isclose(f.fit.evaluate(f.data)["mae"], (f.data["y"] - f.fit.predict(f.data)).abs().mean()),
    "has_rows": lambda f: f.fit.has_rows,
    "influence": lambda f: (
        len(f.fit.influence()) == (f.data["id"].nunique() if "subject" in f.options else len(f.data))
    ),
    "kkt": lambda f: f.fit.kkt <= 1e-6 or not f.fit.converged,
    "lam": lambda f: f.fit.lam >= 0,
    "means": lambda f: _ordered(f.fit.means(f.fit.encoding.input_columns[0])),
    "n_obs": lambda f: f.fit.n_obs == len(f.data),
    "path": lambda f: f.fit.path.lambdas[f.fit.path.chosen] == f.fit.lam,
    "plot": _plot,
    "predict": _predict,
    "report": _report,
    "rho": lambda f: "subject" not in f.options or f.fit.rho is None or (np.abs(f.fit.rho) <= 1 + 1e-12).all(),
    "save": _save,
    "scale": lambda f: 0 < f.fit.scale < np.inf,
    "selected": lambda f: all(f.fit.structure[term] != "zero" for term in f.fit.selected),
    "sensitivity": _sensitivity,
    "statistics": _statistics,
    "structure": lambda f: set(f.fit.structure.values()) <= {"zero", "constant", "varying", "linear", "nonlinear"},
    "summary": _summary,
    "table": lambda f: _ordered(f.fit.table()) and _ordered(f.fit.table(covariance="sandwich")),
    "tests": _tests,
    "vcov": _vcov,
    "warnings": lambda f: all(isinstance(message, str) for message in f.fit.warnings),
}
