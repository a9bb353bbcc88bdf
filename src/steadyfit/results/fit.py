"""The result of `fit`."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.data import Encoding, Prepared
from steadyfit.errors import FitWarning, InputError
from steadyfit.inference.selected import term_tests
from steadyfit.results import tables
from steadyfit.results.bootstrap import Bootstrap, run_bootstrap
from steadyfit.results.record import Description, FitPath, Record
from steadyfit.support.arrays import Floats
from steadyfit.tune.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadyfit.results.summary import Summary

_TEST_COLUMNS = ["f_zero", "df_zero", "p_zero", "f_constant", "df_constant", "p_constant"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. It never changes: every member is a fresh copy, in the data's own units."""

    _record: Record
    # What follows holds the training rows, and is gone once a fit is saved and loaded.
    _estimate: Estimate | None = None
    _prepared: Prepared | None = None
    _rows: dict[str, Floats] = field(default_factory=dict)
    _cooks_distance: Floats | None = None
    _saved_tests: Floats | None = None

    @property
    def coef(self) -> pd.Series:
        """By column. With an index, a name such as `x` is the constant part, and `x:u[1]` a basis column."""
        return pd.Series(self._record.coef, index=list(self._record.names), name="coef", copy=True)

    @property
    def selected(self) -> list[str]:
        """The terms in the model, without the intercept."""
        return [term for term, label in self._record.structure.items() if label != "zero" and term != "Intercept"]

    @property
    def structure(self) -> dict[str, str]:
        """Each term's label: "zero", "constant" or "varying"."""
        return dict(self._record.structure)

    @property
    def lam(self) -> float:
        return self._record.lam

    @property
    def scale(self) -> float:
        """The error scale. For counts, the square root of the dispersion; for a binary response, one."""
        return self._record.scale

    @property
    def dispersion(self) -> float:
        return self._record.scale**2

    @property
    def rho(self) -> Any:
        """The working correlation's parameter, or None without subjects.

        For AR(1) it is the correlation at one unit of time (a day, for dates); for Toeplitz an array by lag;
        for unstructured the matrix over the sorted distinct times.
        """
        rho = self._record.rho
        return rho.copy() if isinstance(rho, np.ndarray) else rho

    @property
    def converged(self) -> bool:
        return self._record.converged

    @property
    def kkt(self) -> float:
        """The largest violation of the penalized equation, in standardized units."""
        return self._record.kkt

    @property
    def n_obs(self) -> int:
        return self._record.description.n_obs

    @property
    def description(self) -> Description:
        return self._record.description

    @property
    def encoding(self) -> Encoding:
        """The formula, the columns' roles and the response's labels."""
        return self._record.encoding

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning that the fit gave."""
        return self._record.warnings

    @property
    def has_rows(self) -> bool:
        """False for a loaded model, which has no `diagnostics`, `influence` or `bootstrap`."""
        return self._estimate is not None

    @property
    def path(self) -> FitPath:
        record = self._record
        lambdas = pd.Index(record.path_lambdas, name="lambda")

        def widened(values: Floats, places: Floats, names: list[str]) -> pd.DataFrame:
            full = np.zeros((len(lambdas), len(names)))
            full[:, places] = values
            return pd.DataFrame(full, index=lambdas, columns=names)

        coef = widened(record.path_coef, record.path_slots, list(record.names))
        sizes = widened(record.path_sizes, record.path_terms, list(record.structure)[1:])
        scores = (record.path_criterion.copy(), record.path_objective.copy(), record.path_kkt.copy())
        return FitPath(record.path_lambdas.copy(), coef, sizes, *scores, record.path_chosen)

    def table(self, covariance: str = "corrected", level: float = 0.95) -> pd.DataFrame:
        """Estimates with sandwich errors, conditional on the selection. Dropped columns have no statistics.

        The default has a small-sample correction and a t reference. `covariance="sandwich"` is Liang and
        Zeger's uncorrected form with a normal reference, as in geepack.
        """
        return tables.coefficient_table(self._record, covariance, level)

    def curves(self, at: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient along the index, with pointwise (`ci_`) and simultaneous (`band_`) limits."""
        return tables.curve_table(self._record, at, level)

    def tests(self) -> pd.DataFrame:
        """By term, F tests of "it is zero" and "it is constant", from a fit without selection."""
        values = self._saved_tests
        if self._estimate is not None:
            values, converged = self._tests
            if not converged:
                warnings.warn("The fit behind the tests did not converge.", FitWarning, stacklevel=2)
        index = pd.Index(list(self._record.structure), name="term")
        return pd.DataFrame(values, index=index, columns=_TEST_COLUMNS, copy=True)

    def predict(
        self,
        data: Any,
        interval: str | float | bool | None = None,
        level: float = 0.95,
        scale: str = "response",
    ) -> Any:
        """An array with a prediction for each row of `data`, NaN where a needed value is missing.

        `interval="confidence"` or `"prediction"` gives a frame with limits. `scale="link"` gives the linear
        predictor. Outside the index's range, coefficients keep their values at the nearer end, with a warning.
        """
        return tables.predictions(self._record, data, interval, level, scale)

    def evaluate(self, data: Any) -> pd.Series:
        """MSE, RMSE and MAE of the predictions for `data`, over its `n` complete rows."""
        errors = self.encoding.encode_response(data) - self.predict(data)
        errors = errors[~np.isnan(errors)]
        if not len(errors):
            raise InputError("The data have no complete row to evaluate on.")
        mse = float(np.mean(errors**2))
        return pd.Series({"mse": mse, "rmse": mse**0.5, "mae": float(np.abs(errors).mean()), "n": len(errors)})

    def diagnostics(self) -> pd.DataFrame:
        """One row for each row of the input, with NaN for those that were not fitted.

        `weight` comes from the residual and `leverage_weight` from the covariates; the fit uses their product.
        """
        _, prepared = self._training("diagnostics")
        columns = {}
        for name, values in self._rows.items():
            columns[name] = np.full(len(prepared.row_labels), False if name == "outlier" else np.nan)
            columns[name][prepared.sample.rows] = values
        return pd.DataFrame(columns, index=prepared.row_labels.copy())

    def influence(self) -> pd.DataFrame:
        """By subject (by row without one), the most influential first.

        `cooks_distance` is the one-step change from leaving the subject out of the selected model.
        """
        estimate, prepared = self._training("influence")
        sample, clusters = prepared.sample, estimate.model.clusters
        mean_weight = clusters.total(self._rows["weight"] * self._rows["leverage_weight"]) / clusters.sizes
        labels = prepared.row_labels[sample.rows] if prepared.subject_labels is None else prepared.subject_labels
        frame = pd.DataFrame({"cooks_distance": self._cooks_distance, "mean_weight": mean_weight}, index=labels)
        return frame.sort_values("cooks_distance", ascending=False, kind="stable")

    def bootstrap(
        self,
        n: int = 200,
        *,
        at: Any = None,
        level: float = 0.95,
        seed: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Repeat the fit, selection included, on `n` resamples of the subjects (of the rows without any)."""
        estimate, _ = self._training("bootstrap")
        options = estimate.model.options
        seed, n_jobs = options.seed if seed is None else seed, options.n_jobs if n_jobs is None else n_jobs
        progress = options.progress if progress is None else progress
        return run_bootstrap(self._record, estimate, n, at, level, seed, n_jobs, progress)

    def summary(self) -> "Summary":
        """What was fitted and found: print it, show it in a notebook, or export it."""
        from steadyfit.results.summary import summarize

        return summarize(self)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A matplotlib figure: by default the curves, or without an index the estimates."""
        from steadyfit.results.plots import plot

        return plot(self, kind, **options)

    def report(self, file: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from steadyfit.results.report import write_report

        write_report(self, file)

    def save(self, file: str | PathLike[str]) -> None:
        """Write the model as JSON, without its training rows. `load` reads it back."""
        from steadyfit.results.storage import write_model

        write_model(self._record, self.tests().to_numpy(), file)

    @cached_property
    def _tests(self) -> tuple[Floats, bool]:
        return term_tests(self._training("tests")[0].with_matrix())

    def _training(self, wanted: str) -> tuple[Estimate, Prepared]:
        if self._estimate is None or self._prepared is None:
            raise InputError(f"A saved model holds no training rows, so it has no {wanted}(). Fit it again.")
        return self._estimate, self._prepared

    def __repr__(self) -> str:
        return f"<Fit of {self.encoding.formula!r}: {self.n_obs} rows, {len(self.selected)} terms selected>"


def load(file: str | PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. Nothing in the file is run as code."""
    from steadyfit.results.storage import read_model

    record, tests = read_model(file)
    return Fit(record, _saved_tests=tests)
