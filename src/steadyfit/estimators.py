"""`fit` as scikit-learn estimators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from steadyfit.api import fit
from steadyfit.data import quote
from steadyfit.data.tables.frames import as_pandas, is_frame
from steadyfit.errors import InputError, suggest
from steadyfit.methods.screening import fits_whole
from steadyfit.papers.screen import CorrelationScreen
from steadyfit.parts.families import as_family, is_whole
from steadyfit.results.fit import Fit
from steadyfit.sparse_fit import fit_screened
from steadyfit.support.arrays import Floats, Ints

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "SteadyRegressor and SteadyClassifier need scikit-learn 1.6 or later: pip install -U scikit-learn"
    ) from error

_CHUNK_VALUES = 1 << 22
_ROLE_OPTIONS, _TERM_OPTIONS = ("index", "time", "offset", "cluster"), ("keep", "varying", "smooth")


# scikit-learn reads the options from the signature of __init__, which a dataclass lets both estimators share.
@dataclass(kw_only=True, eq=False, repr=False)
class _SteadyEstimator(BaseEstimator):
    index: str | int | None = None
    varying: Any = None
    basis: Any = "spline"
    smooth: Any = False
    time: str | int | None = None
    correlation: str | None = None
    cluster: str | int | None = None
    dropout: str | None = None
    link: str | None = None
    weight_type: str | None = None
    offset: str | int | None = None
    loss: Any = "robust"
    leverage: bool | None = None
    penalty: Any = "scad"
    refit: bool | None = None
    keep: Any = ()
    grouped: bool = True
    criterion: Any = "auto"
    lam: float | Sequence[float] | None = None
    solver: Any = "auto"
    missing: str = "raise"
    seed: int = 0
    n_jobs: int = 1
    progress: bool | None = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def _fit(self, X: Any, y: pd.Series, groups: Any, sample_weight: Any, family: str) -> Self:
        """X is what `_checked` gave."""
        names = self._names
        options = self.get_params(deep=False) | {"family": family}
        for option in _ROLE_OPTIONS:
            if options[option] is not None:
                options[option] = _column_name(option, options[option], names)
        for option in _TERM_OPTIONS:
            if not isinstance(given := options[option], CorrelationScreen | bool | None):
                listed = [given] if isinstance(given, str | Integral) else given
                options[option] = [_column_name(option, column, names, "Intercept") for column in listed]
        if not issparse(X) or fits_whole(X.shape, X.nnz):
            self.result_ = self._fit_columns(X, np.arange(len(names)), y, groups, sample_weight, options)
        else:
            roles = [options[option] for option in _ROLE_OPTIONS]
            roles += [name for option in _TERM_OPTIONS if isinstance(options[option], list) for name in options[option]]
            numbers = y.cat.codes if y.dtype == "category" else y
            self.result_ = fit_screened(
                X,
                _finite("y", numbers, X.shape[0]),
                None if sample_weight is None else _finite("sample_weight", sample_weight, X.shape[0]),
                np.isin(names, [name for name in roles if name is not None]),
                options,
                lambda columns, own: self._fit_columns(X, columns, y, groups, sample_weight, own),
            )
        self.coef_ = np.zeros(len(names))
        self.coef_[self._columns] = _coef_by_column(self.result_, [names[column] for column in self._columns])
        self.intercept_ = float(self.result_.coef.iloc[0])
        return self

    def _fit_columns(
        self, X: Any, columns: Ints, y: pd.Series, groups: Any, sample_weight: Any, options: dict[str, Any]
    ) -> Fit:
        self._columns, options = columns, options.copy()
        data = self._frame(X)
        # Times that repeat are far more likely to be subjects that a search did not pass on than one series.
        repeated = self.time is not None and data[options["time"]].dropna().duplicated().any()
        correlated = self.time is None and self.correlation not in (None, "independence")
        if groups is None and (repeated or correlated or self.dropout is not None):
            raise InputError(
                "Repeated times, correlation and dropout need the subjects: call fit(X, y, groups=...). In a "
                "search or a pipeline, enable metadata routing and call set_fit_request(groups=True)."
            )

        response = _add_column(data, y.name, y, "y")
        if groups is not None:
            options["subject"] = _add_column(data, "groups", groups, "groups")
        if sample_weight is not None:
            options["weights"] = _add_column(data, "sample_weight", sample_weight, "sample_weight")
            if (data[options["weights"]] == 0).all():
                raise InputError("Every sample_weight is zero, so no rows are left.")
            weights = data[options["weights"]].to_numpy()
            if self.weight_type is None:
                # Other weights, such as a booster's that add up to one, say nothing of the sample's size.
                counts = weights.dtype.kind in "fiub" and is_whole(weights.astype(float)).all()
                options["weight_type"] = "frequency" if counts else "sampling"
        return fit(f"{quote(response)} ~ .", data, **options)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Frames keep their text, categories and dates."""
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame(X),
            accept_sparse="csc" if reset else "csr",
            ensure_min_samples=2 if reset else 1,
            ensure_all_finite=self.missing != "drop",
        )

    @property
    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{position}" for position in range(self.n_features_in_)]))

    def _frame(self, X: Any) -> pd.DataFrame:
        """A frame of our own, so that columns can be added. Of a sparse X, only the fitted columns."""
        names = self._names
        if issparse(X):
            return pd.DataFrame(X[:, self._columns].toarray(), columns=[names[j] for j in self._columns], copy=False)
        return (as_pandas(X) if is_frame(X) else pd.DataFrame(X, copy=False)).set_axis(names, axis=1)

    def _predict(self, X: Any, scale: str) -> Floats:
        check_is_fitted(self)
        X, step = self._checked(X, reset=False), 1 + _CHUNK_VALUES // (1 + len(self._columns))
        parts = (X[start : start + step] for start in range(0, X.shape[0], step)) if issparse(X) else [X]
        predictions = np.concatenate([self.result_.predict(self._frame(part), scale=scale) for part in parts])
        if self.missing != "drop":
            _require_complete(predictions)
        return predictions


@dataclass(kw_only=True, eq=False, repr=False)
class SteadyRegressor(RegressorMixin, _SteadyEstimator):
    """Robust, sparse regression of a number; with `family`, of a count, an amount or a proportion.

    The options are those of `steadyfit.fit`. `index`, `time`, `cluster`, `offset`, `keep`, `varying` and `smooth` give
    columns of X by name or position. Missing values are an error unless `missing="drop"`. Unless `weight_type`
    says otherwise, whole-number `sample_weight` repeats rows, and of other weights only the ratios matter.

    Attributes:
        coef_: One entry for each column of X, zero exactly when the predictions do not depend on it. For a
            numeric column it is the slope; for a factor, the largest of its coefficients.
        intercept_: The intercept; with an index, its constant part.
        result_: The `Fit`, with every coefficient, the curves, tests and diagnostics.
    """

    family: str = "gaussian"

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` gives each row's subject."""
        if as_family(self.family, self.link).labelled:
            raise InputError('For a binary response, use SteadyClassifier; for proportions, family="quasibinomial".')
        return self._fit(self._checked(X, reset=True), _target(y), groups, sample_weight, self.family)

    def predict(self, X: Any) -> Floats:
        return self._predict(X, "response")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Options are checked by fit, and tags are read before it.
        with suppress(InputError):
            tags.target_tags.positive_only = as_family(self.family, self.link).bounds[0] == 0
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class SteadyClassifier(ClassifierMixin, _SteadyEstimator):
    """Robust, sparse logistic regression of two classes, with `SteadyRegressor`'s options and attributes.

    Coefficients are on the scale of the log odds of `classes_[1]`, unless `link` names another.
    """

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` gives each row's subject."""
        data, target = self._checked(X, reset=True), _target(y)
        known = np.asarray(target.dropna().infer_objects())
        check_classification_targets(known)
        classes = np.unique(known)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(classes)} classes: wrap the "
                "estimator in OneVsRestClassifier."
            )
        weights = np.asarray(sample_weight)
        weighted = target[weights != 0] if weights.shape == target.shape else target
        if len(classes) < 2 or weighted.nunique() == 1:
            raise InputError("Two classes are needed, but the rows used have only one class.")
        self.classes_ = classes
        # The declared order makes classes_[1] the event, and the result keeps the user's labels.
        labels = target.astype(pd.CategoricalDtype(classes))
        return self._fit(data, labels, groups, sample_weight, "binomial")

    def decision_function(self, X: Any) -> Floats:
        """The linear predictor, moved so that it is zero where the classes are equally likely."""
        return self._predict(X, "link") - self.result_._record.family.link(0.5)

    def predict_proba(self, X: Any) -> Floats:
        event = self._predict(X, "response").clip(0, 1)
        return np.column_stack((1 - event, event))

    def predict(self, X: Any) -> Any:
        decision = self.decision_function(X)
        _require_complete(decision)  # No label stands for "missing".
        return self.classes_[(decision > 0).astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _target(y: Any) -> pd.Series:
    if y is None:
        raise InputError("The estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    return pd.Series(column_or_1d(y, warn=True), name=name if name and isinstance(name, str) else "y")


def _column_name(option: str, column: Any, names: list[str], *also_known: str) -> str:
    if isinstance(column, Integral) and not isinstance(column, bool):
        if not -len(names) <= int(column) < len(names):
            raise InputError(f"{option} is column {column}, but X has {len(names)} columns, counted from 0.")
        return names[int(column)]
    if column not in names and column not in also_known:
        raise InputError(f"{option} names {column!r}, which is not a column of X. {suggest(column, names)}")
    return str(column)


def _add_column(data: pd.DataFrame, name: str, values: Any, argument: str) -> str:
    """Adds by position, never by row label, under a name that X does not use. Returns that name."""
    values = values.array if isinstance(values, pd.Series) else np.asarray(values)
    if values.shape != (len(data),):
        raise InputError(
            f"{argument} must have one value for each of X's {len(data)} rows, but has shape {values.shape}."
        )
    while name in data.columns:
        name += "_"
    data[name] = values
    return name


def _finite(argument: str, values: Any, n_rows: int) -> Floats:
    numbers = np.asarray(pd.to_numeric(np.ravel(values), errors="coerce"), dtype=float)
    if numbers.shape != (n_rows,) or not np.isfinite(numbers).all():
        raise InputError(f"{argument} must have one finite number for each of X's {n_rows} rows.")
    if argument == "sample_weight" and not (numbers.min() >= 0 and numbers.any()):
        raise InputError("sample_weight must not be negative, nor all zero.")
    return numbers


def _require_complete(predictions: Floats) -> None:
    if (missing := np.isnan(predictions)).any():
        raise InputError(f"X has a missing value (NaN) in the row at position {missing.argmax()}.")


def _coef_by_column(result: Fit, names: list[str]) -> Floats:
    coef, encoding, layout = result.coef.to_numpy(), result.encoding, result._record.layout
    constant, varying = np.split(coef, [layout.n_covariates])
    owners = layout.covariate[layout.n_covariates :]

    def largest(values: Floats) -> float:
        return float(values[np.abs(values).argmax()]) if len(values) else 0.0

    entries = {encoding.roles.cluster: 0.0, encoding.roles.index: largest(varying), encoding.roles.offset: 1.0}
    for term in encoding.terms:
        own = np.add(term.columns, 1)
        # A curve may average to zero, and its column is selected all the same.
        entries[term.name] = largest(constant[own]) or largest(varying[np.isin(owners, own)])
    return np.array([entries[name] for name in names])
