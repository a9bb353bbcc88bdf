"""Regression that outliers cannot fool."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that `steadyfit --help` does not wait for pandas, Numba or scikit-learn.
_HOMES = {
    "errors": ["FitWarning", "InputError"],
    "api": ["fit"],
    "array_api": ["path"],
    "parts.bases": ["Spline", "Taylor"],
    "parts.criteria": ["CV", "GCV"],
    "datasets": ["load_example"],
    "estimators": ["SteadyClassifier", "SteadyRegressor"],
    "exploration": ["explore"],
    "files": ["read_table"],
    "parts.losses": ["Huber", "Quantile", "Tukey"],
    "papers.screen": ["CorrelationScreen"],
    "papers.holdout_aic": ["HoldoutAIC"],
    "papers.anneal": ["Anneal"],
    "parts.penalties": ["MCP", "SCAD", "AdaptiveLasso", "ElasticNet", "Hard", "Lasso"],
    "results.fit": ["Fit", "load"],
    "simulation": ["simulate"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
# The estimators need scikit-learn, which a star import must not.
__all__ = sorted(name for name, home in _HOME_OF.items() if home != "estimators")


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'steadyfit' has no attribute {name!r}")
    return getattr(import_module(f"steadyfit.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
