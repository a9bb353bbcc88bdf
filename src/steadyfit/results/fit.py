"""The result of `fit`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.data import Encoding, Prepared
from steadyfit.errors import FitWarning, InputError, choose
from steadyfit.inference.bending import bent_terms
from steadyfit.inference.combinations import JointFits
from steadyfit.inference.rows import REJECTED
from steadyfit.inference.sensitivity import Sensitivity, compare
from steadyfit.inference.spread import Spread, learn_spread
from steadyfit.inference.statistics import fit_statistics
from steadyfit.inference.unselected import Inference, infer
from steadyfit.results import tables
from steadyfit.results.answers.contrasts import contrast_table
from steadyfit.results.answers.population import Population, fitted_population
from steadyfit.results.answers.questions import Question, answer_table
from steadyfit.results.bootstrap import Bootstrap, run_bootstrap
from steadyfit.results.comparison import sensitivity_table
from steadyfit.results.curves import curve_table, grids
from steadyfit.results.effects import averaged_covariates
from steadyfit.results.record import Description, FitPath, Record, Supplement
from steadyfit.support.arrays import Floats, Ints
from steadyfit.tune.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadyfit.results.summary import Summary

# With more terms than this, a summary or a plot works out only the selected ones.
_MOST_TERMS_AT_A_GLANCE = 500


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. It never changes: every member is a fresh copy, in the data's own units."""

    _record: Record
    # What follows holds the training rows, and is gone once a fit is saved and loaded.
    _estimate: Estimate | None = None
    _prepared: Prepared | None = None
    _rows: dict[str, Floats] = field(default_factory=dict)
    _cooks_distance: Floats | None = None
    _compared: Sensitivity | None = None  # Already known if rows were rejected.
    _inputs: dict[str, Any] = field(default_factory=dict)  # The input columns that the model's matrix does not hold.
    _saved: Supplement | None = None
    _only: tuple[str, ...] | None = None  # The terms that double selection works out, if not all.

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
        """By term: "zero", "constant" or "varying"; for one that may bend, "zero", "linear" or "nonlinear"."""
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
        """The working correlation's parameter, or None for independent rows.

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

    def table(
        self,
        covariance: str = "corrected",
        level: float = 0.95,
        *,
        selection: str = "any",
        exponentiate: bool = False,
        terms: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """An estimate and an interval for every column, which hold whatever was selected.

        They come from the model with every term, or by double selection where the rows are too few for it. A term
        that is not labelled varying has its average effect. From 20 terms on, `q_value` is the false discovery rate.

        Args:
            covariance: "corrected" is the sandwich with a small-sample correction and a t reference. "sandwich" is
                Liang and Zeger's uncorrected form with a normal reference, as in geepack. "model" is that of R's
                `lm` and `glm`.
            selection: "given" describes `coef`, as if its terms had been chosen beforehand.
            exponentiate: Gives ratios: of odds under the logit link, of means, rates or risks under the log link,
                and of hazards under cloglog.
            terms: Only these terms' rows, without q-values. With thousands of columns that is much faster.
        """
        if terms is None:
            return tables.coefficient_table(self._record, self._under(selection), covariance, level, exponentiate)
        asked = [terms] if isinstance(terms, str) else list(terms)
        names = self.encoding.term_names([name for name in asked if name != "Intercept"], "terms")
        table = self._limited_to(names).table(covariance, level, selection=selection, exponentiate=exponentiate)
        wanted = [*self._numbers(names), *[-1] * ("Intercept" in asked)]
        return table[np.isin(self._record.layout.term, wanted)].drop(columns="q_value", errors="ignore")

    def vcov(self, covariance: str = "corrected", *, selection: str = "any") -> pd.DataFrame:
        """The covariance of `table()`'s estimates."""
        return tables.covariance_table(self._record, self._under(selection), covariance)

    def contrast(
        self,
        weights: Mapping[str, float] | Sequence[Mapping[str, float]],
        covariance: str = "corrected",
        level: float = 0.95,
        *,
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        """A weighted sum of `table()`'s estimates, such as `{"Diet[T.3]": 1, "Diet[T.2]": -1}`, with its columns.

        A list of such dicts gives a row each, and a last row, "joint", with the F test that all are zero.
        """
        return contrast_table(self, weights, covariance, level, exponentiate)

    def means(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        data: Any = None,
        covariance: str = "corrected",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The mean response with `variable` set to each of its levels in every row, averaged over the rows.

        Args:
            variable: A column of the data. A number is set to each of up to 20 distinct values, or to five quantiles.
            by: Other variables, which are set to each of their levels in the same way.
            at: The value or values to set, by variable, such as `{"age": [40, 60]}`.
            data: The rows to average over, by default the fitted ones. A loaded model needs them.
            covariance: As for `table()`.
        """
        return answer_table(*Question(self, variable, by, at, data).means(covariance), level, tested=False)

    def effect(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        measure: str = "difference",
        *,
        levels: Sequence[Any] | None = None,
        data: Any = None,
        covariance: str = "corrected",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each level's mean against the reference's, or a number's average slope. The other options are as for `means`.

        Args:
            measure: "difference", "ratio" or "odds_ratio", of the averaged means. For a number, per unit.
            levels: The values of `variable` to compare, the reference first. They replace a number's slope.
        """
        answers = Question(self, variable, by, at, data).effects(measure, levels, covariance)
        return answer_table(*answers, level, tested=True)

    def statistics(self) -> pd.Series:
        """For comparing selected models: `r_squared`, `qic`, `qicu`, `cic`, `quasi_likelihood` and `effective_df`."""
        if self._statistics is None:
            raise InputError("A model saved in format 1 has no statistics(). Fit it again.")
        return pd.Series(self._statistics, name="statistics", dtype=float)

    def curves(
        self, at: Any = None, level: float = 0.95, *, selection: str = "any", averaged: bool = True
    ) -> pd.DataFrame:
        """Each curve along its variable, with pointwise (`ci_`) and simultaneous (`band_`) limits.

        They come from the same fits as `table()`. A term that is not labelled varying or nonlinear is shown as its
        average effect, unless `averaged` is False. `s(x)`, `bs(x)` and `poly(x)` average zero over the rows.

        Args:
            at: Values of the index, or without one of every curve's variable. Or a dict of values by variable.
        """
        grids(self._record, None)
        inference = self._under(selection)
        return curve_table(self._record, inference, tables.joint_root(inference, "corrected"), at, level, averaged)

    def tests(self) -> pd.DataFrame:
        """By term, F tests of "it is zero" and "it is constant", which for `s(x)` means a constant slope.

        They come from the model with every term, in which curves have a few functions and no roughness penalty.
        A term that cannot vary has no test of constancy. Any other missing test comes with a warning that says why.
        """
        self._warn(self._inference_problems(), depth=3)
        return tables.test_table(self._record, self._inference)

    def sensitivity(self) -> pd.DataFrame:
        """By column, the estimates of the same terms with the row weights (`robust`) and without (`classical`).

        `p_value` tests whether their `difference` is more than chance. A model of over 60 columns is compared on
        the selected terms, and on up to ten that the lost weight may have kept out.
        """
        if not self.description.models_centre:
            raise InputError("sensitivity() does not apply to a quantile: the classical fit estimates the mean.")
        if self._sensitivity is None:
            raise InputError("A model saved in format 1 has no sensitivity(). Fit it again.")
        return sensitivity_table(self._record.names, self._sensitivity)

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
        return tables.predictions(self._record, self._spread_with_warning, data, interval, level, scale)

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
        `outlier` is about the residual alone: a row is also rejected if its `leverage_weight` is below 0.5.
        """
        _, prepared = self._training("diagnostics")
        columns = {}
        for name, values in (self._rows | {"distance": self._distances}).items():
            columns[name] = np.full(len(prepared.row_labels), False if name == "outlier" else np.nan)
            columns[name][prepared.sample.rows] = values
        return pd.DataFrame(columns, index=prepared.row_labels.copy())

    def influence(self) -> pd.DataFrame:
        """By cluster, or else by subject, or else by row, the most influential first.

        One series goes by blocks of time, each named by its first row.
        `cooks_distance` is the one-step change from leaving the subject out of the selected model.
        """
        estimate, prepared = self._training("influence")
        clusters = estimate.model.units
        mean_weight = clusters.total(self._rows["weight"] * self._rows["leverage_weight"]) / clusters.sizes
        labels = prepared.unit_labels(clusters.starts[:-1])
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

        return summarize(self._at_a_glance)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A matplotlib figure: by default the curves, or without an index the estimates."""
        from steadyfit.results.plots import plot

        return plot(self if options.get("terms") is not None else self._at_a_glance, kind, **options)

    def report(self, file: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from steadyfit.results.report import write_report

        write_report(self, file)

    def save(self, file: str | PathLike[str]) -> None:
        """Write the model as JSON, without its training rows. `load` reads it back."""
        from steadyfit.results.storage import write_model

        supplement = self._saved or Supplement(
            self._inference, self._spread, self._sensitivity, self._statistics, bent=self._bent
        )
        write_model(self._record, supplement, file)

    @cached_property
    def _inference(self) -> Inference:
        if self._saved is not None:
            return self._saved.inference
        record, terms = self._record, None if self._only is None else self._numbers(self._only)
        return infer(self._training("table")[0].with_matrix(), averaged_covariates(record), record.uncertainty, terms)

    def _limited_to(self, terms: Sequence[str]) -> "Fit":
        """A fit whose double selection, if it is still to come, works out only these terms."""
        return self if "_inference" in vars(self) else replace(self, _only=tuple(terms))

    @cached_property
    def _joint_fits(self) -> JointFits:
        return JointFits(self._training("means")[0].with_matrix())

    @cached_property
    def _population(self) -> Population:
        """A gross error in a covariate would move every mean, so rows rejected for one are left out."""
        counted = self._rows["leverage_weight"] >= REJECTED
        return fitted_population(self._record, self._training("means")[1], self._inputs, counted)

    @cached_property
    def _statistics(self) -> dict[str, float] | None:
        if self._saved is not None:
            return self._saved.statistics
        estimate = self._training("statistics")[0].with_matrix()
        return fit_statistics(estimate, self._record.uncertainty, self._rows, self.scale)

    @cached_property
    def _bent(self) -> tuple[str, ...]:
        return bent_terms(self._training("summary")[0].with_matrix()) if self._saved is None else self._saved.bent

    def __getstate__(self) -> dict[str, Any]:
        """The fits behind means and effects are as large as the data, and are made again on demand."""
        return {name: value for name, value in vars(self).items() if name not in ("_joint_fits", "_at_a_glance")}

    def _numbers(self, terms: Sequence[str]) -> Ints:
        wanted = set(terms)
        return np.flatnonzero([term.name in wanted for term in self.encoding.terms])

    @cached_property
    def _at_a_glance(self) -> "Fit":
        many = len(self._record.structure) > _MOST_TERMS_AT_A_GLANCE
        return replace(self, _only=tuple(self.selected)) if many else self

    def _under(self, selection: str) -> Inference:
        if choose("selection", selection, {"any": False, "given": True}) or self.description.penalty is None:
            return tables.given_selection(self._record)
        if self._inference.source == "given":
            self._warn([tables.ONLY_GIVEN])
        else:
            self._warn(self._inference_problems())
        return self._inference

    def _inference_problems(self) -> list[str]:
        if self.description.penalty is not None and self._inference.source == "given":
            return []
        unsettled = None if self._inference.converged else "A fit behind the intervals and tests did not converge."
        return list(filter(None, (unsettled, tables.untested(self._record, self._inference, self._only))))

    @cached_property
    def _distances(self) -> Floats:
        """A classical fit has had no use for them until now."""
        if "distance" in self._rows:
            return self._rows["distance"]
        return np.sqrt(self._training("diagnostics")[0].with_matrix().model.distances.squared)

    @cached_property
    def _spread(self) -> Spread | None:
        if self._saved is not None:
            return self._saved.spread
        if not (self._record.family.linear and self.description.models_centre):
            return None
        estimate, _ = self._training("predict")
        return learn_spread(estimate, self._rows, estimate.n_fitted)

    def _spread_with_warning(self) -> Spread | None:
        if self._saved is not None and self._saved.uneven:
            self._warn([tables.ONE_SCALE], depth=5)
        return self._spread

    @cached_property
    def _sensitivity(self) -> Sensitivity | None:
        if self._saved is not None:
            return self._saved.sensitivity
        if self._compared is not None or not self.description.models_centre:
            return self._compared
        return compare(self._training("sensitivity")[0].with_matrix(), self._rows)

    @staticmethod
    def _warn(messages: list[str], depth: int = 4) -> None:
        for message in messages:
            warnings.warn(message, FitWarning, stacklevel=depth)

    def _training(self, wanted: str) -> tuple[Estimate, Prepared]:
        if self._estimate is None or self._prepared is None:
            raise InputError(f"A saved model holds no training rows, so it has no {wanted}(). Fit it again.")
        return self._estimate, self._prepared

    def __repr__(self) -> str:
        return f"<Fit of {self.encoding.formula!r}: {self.n_obs} rows, {len(self.selected)} terms selected>"


def load(file: str | PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. Nothing in the file is run as code."""
    from steadyfit.results.storage import read_model

    record, saved = read_model(file)
    return Fit(record, _saved=saved)
