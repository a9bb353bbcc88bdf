"""Means and effects: what the user asked, read into settings, and answered."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError, choose
from steadyfit.parts.links import Identity, Link, Log, Logit
from steadyfit.results.answers.averages import Averages, Setting
from steadyfit.results.answers.carriers import carriers
from steadyfit.results.answers.limits import Answers
from steadyfit.results.answers.population import column_named, given_population, kind_of, levels_of, terms_using
from steadyfit.results.answers.sources import Refitted, Source, Stored
from steadyfit.results.curves import warn_if_outside
from steadyfit.support.arrays import Floats

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

# The scale on which each measure compares two means.
MEASURES: dict[str, Link] = {"difference": Identity(), "ratio": Log(), "odds_ratio": Logit()}
# The key of the reference level beside a setting. No column has this name.
REFERENCE = ""
_INTERVAL = ["estimate", "std_error", "ci_low", "ci_high"]


class Question:
    """One variable, at each combination of the values of those in `by` and `at`."""

    def __init__(
        self, fit: "Fit", variable: Any, by: Any, at: Any, data: Any, dense: bool = False, most_rows: int | None = None
    ) -> None:
        """`dense` sets a number to enough values for a curve, and `most_rows` thins the population."""
        self._record, self._dense, encoding = fit._record, dense, fit.encoding
        self.variable = column_named(encoding, variable)
        if not (at is None or isinstance(at, Mapping)):
            raise InputError('at is a dict of values by variable, such as {"age": [40, 60]}.')
        if data is None and not fit.has_rows:
            raise InputError("A saved model holds no training rows. Give the rows to average over, as data=.")
        self.population = fit._population if data is None else given_population(fit._record, data)
        if most_rows is not None:
            self.population = self.population.thinned(most_rows)
        self.categories = levels_of(encoding, self.population, self.variable)
        groups = [column_named(encoding, name) for name in ([] if by is None else _listed(by, "by"))]
        if self.variable in groups:
            raise InputError(f"by names other variables than {self.variable!r}. For its own values, use at.")
        given = {column_named(encoding, name): values for name, values in (at or {}).items()}
        given = {name: self.read(name, values) for name, values in given.items()}
        self.own_values = given.pop(self.variable, None)
        self._curved = next((name for name in [*groups, self.variable] if not self.is_categorical(name)), None)
        grid = {name: given.get(name) or self.usual_values(name) for name in groups} | given
        self.settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        if fit.has_rows:
            terms = terms_using(encoding, [self.variable, *grid])
            self._source: Source = Refitted(fit._joint_fits.holding(terms))
        else:
            self._source = Stored(fit._record, fit._under("any"))
            if np.isnan(self._source.coef).any():
                raise InputError("This model was saved with a coefficient that has no estimate. Fit it again.")
        self._given_rows = None if fit.has_rows else data
        training = None if fit._prepared is None else fit._prepared.sample
        self._averages = Averages(fit._record, self._source, self.population, training)

    def usual_values(self, name: str) -> list[Any]:
        categories = levels_of(self._record.encoding, self.population, name)
        if categories is not None:
            return categories[0]
        if self._dense and name == self._curved:
            return self.population.even_values(name)
        return self.population.typical_values(name)

    def is_categorical(self, name: str) -> bool:
        return levels_of(self._record.encoding, self.population, name) is not None

    def read(self, name: str, given: Any) -> list[Any]:
        """Dates and durations may be given as text."""
        encoding, values = self._record.encoding, _listed(given, f"The values of {name!r}")
        kind = kind_of(encoding, name)
        try:
            if kind == "duration":
                values = [pd.Timedelta(value) for value in values]
            elif kind in ("date", "zoned date"):
                zone = pd.DatetimeIndex(self.population.frame[name].iloc[:1]).tz
                values = [own if own.tz else own.tz_localize(zone) for own in map(pd.Timestamp, values)]
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot use these values of {name!r}: {error}.") from None
        if not all(pd.api.types.is_scalar(value) and pd.notna(value) for value in values):
            raise InputError(f"Each value of {name!r} must be one number, date or level, and not missing.")
        warn_if_outside(self._record, name, values)
        return values

    def means(self, covariance: str) -> tuple[list[Setting], Answers]:
        values = self.own_values or self.usual_values(self.variable)
        settings = [{self.variable: value} | setting for setting in self.settings for value in values]
        link = self._record.family.link
        scaled = np.array([_on_scale(link, self._averages.mean(setting)) for setting in settings])
        return settings, self._answers(scaled, link, covariance)

    def effects(self, measure: str, levels: Any, covariance: str) -> tuple[list[Setting], Answers]:
        scale = choose("measure", measure, MEASURES)
        if scale == Logit() and self._record.family.bounds != scale.reach:
            raise InputError('measure="odds_ratio" needs a binomial response. Use "ratio" or "difference".')
        compared = self._compared(levels)
        settings, scaled = [], []
        for setting in self.settings:
            if compared is None:
                for own in (
                    [setting] if self.own_values is None else [{self.variable: v} | setting for v in self.own_values]
                ):
                    settings.append(own)
                    scaled.append(self._slope(scale, own))
            else:
                first, *rest = (self._mean_on(scale, {self.variable: value} | setting) for value in compared)
                settings += [{self.variable: value, REFERENCE: compared[0]} | setting for value in compared[1:]]
                scaled += [mean - first for mean in rest]
        return settings, self._answers(np.array(scaled), Identity() if scale == Identity() else Log(), covariance)

    def _compared(self, levels: Any) -> list[Any] | None:
        """The reference, then the other values. None for a slope."""
        if levels is not None and self.own_values is not None:
            raise InputError(f"Give the values of {self.variable!r} in levels or in at, not in both.")
        if levels is not None:
            compared = self.read(self.variable, levels)
        elif self.categories is None:
            return None
        else:
            known, reference = self.categories
            compared = self.own_values or [known[reference], *known[:reference], *known[reference + 1 :]]
        if len(compared) < 2:
            raise InputError(f"An effect compares two or more values of {self.variable!r}. The first is the reference.")
        return compared

    def _mean_on(self, scale: Link, setting: Setting) -> Floats:
        return _on_scale(scale, self._mean_within(scale, setting))

    def _mean_within(self, scale: Link, setting: Setting) -> Floats:
        mean = self._averages.mean(setting)
        if not scale.reach[0] <= mean[0] <= scale.reach[1]:
            raise InputError(f'A mean is {mean[0]:.3g}, so this ratio does not exist. Use measure="difference".')
        return mean

    def _slope(self, scale: Link, setting: Setting) -> Floats:
        """For a ratio, the slope of the mean's logarithm or log odds."""
        slope = self._averages.slope(self.variable, setting)
        if scale == Identity():
            return slope
        mean = self._mean_within(scale, setting)
        rate, bend = (mean[0] * (1 - mean[0]), 1 - 2 * mean[0]) if scale == Logit() else (mean[0], 1.0)
        return np.r_[slope[0], slope[1:] - slope[0] * bend / rate * mean[1:]] / rate

    def _answers(self, scaled: Floats, link: Link, covariance: str) -> Answers:
        values, gradients = scaled[:, 0], scaled[:, 1:]
        answers = Answers.of(self._source, values, gradients, link, covariance, self._averages.undetermined(gradients))
        if self._given_rows is None or covariance == "sandwich":
            return answers
        # The mean of a small group can rest on fewer subjects than any of its coefficients does.
        fewest = carriers(self._record, self._source, self.population, self._given_rows, gradients)
        several = np.count_nonzero(gradients, axis=1) > 1
        return replace(
            answers, df=np.where(several & np.isfinite(answers.df), np.minimum(answers.df, fewest), answers.df)
        )


def _listed(values: Any, what: str) -> list[Any]:
    listed = list(values) if pd.api.types.is_list_like(values) else [values]
    if not listed:
        raise InputError(f"{what} cannot be an empty list.")
    return listed


def _on_scale(link: Link, mean: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        value = link(mean[:1])
        return np.r_[value, mean[1:] / link.inverse_derivative(value)]


def answer_table(settings: list[Setting], answers: Answers, level: float, tested: bool) -> pd.DataFrame:
    """A variable that has the name of a result's column is shown with a trailing underscore."""
    results = pd.DataFrame(answers.columns(level))[_INTERVAL + ["p_value"] * tested]
    taken = {*results, *(["reference"] * (REFERENCE in settings[0]))}
    labels = {
        "reference" if name == REFERENCE else name + "_" * (name in taken): [setting[name] for setting in settings]
        for name in settings[0]
    }
    return pd.concat([pd.DataFrame(labels, index=results.index), results], axis=1)
