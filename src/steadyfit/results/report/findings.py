"""The report's opening: each effect with its interval, in words and in the data's units."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.data.formulas.nodes import Categorical, Variable
from steadyfit.errors import FitWarning, InputError
from steadyfit.parts.links import Identity
from steadyfit.results.answers.population import factors_using, kind_of, levels_of, terms_using
from steadyfit.results.answers.wording import is_chance, level_text, mean_name, ratio_name
from steadyfit.results.effects import curve_of, shown_effects, variable_of
from steadyfit.results.summary.estimates import ratio_texts
from steadyfit.results.tables import test_table
from steadyfit.support.display import number, p_value

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_VARIABLES = 8
_MOST_LEVELS = 6


def findings(fit: "Fit") -> tuple[list[str], str]:
    """The sentences, and a note on how to read them."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        names, table = _leading_variables(fit), fit.table()
        sentences = [text for name in names[:_MOST_VARIABLES] for text in _about(fit, name, table)]
    note = "In brackets: the 95% interval and the p-value. The model's other variables are held fixed."
    if "q_value" in table:
        note += " q is the false discovery rate, which allows for the number of terms."
    if fit.has_rows and ratio_name(fit._record):
        note += " Differences are averaged over the rows."
    if len(names) > _MOST_VARIABLES:
        note += f" Of {len(names):,} variables, these {_MOST_VARIABLES} were kept or have the clearest effects."
    return sentences, note


def _leading_variables(fit: "Fit") -> list[str]:
    """In the formula's order. Of too many, the kept ones and then the clearest come first."""
    encoding = fit.encoding
    names = [name for name in encoding._model.predictor_columns if name != encoding.roles.index]
    if len(names) <= _MOST_VARIABLES:
        return names
    chances, ranks = test_table(fit._record, fit._inference)["p_zero"].fillna(1.0).to_numpy()[1:], dict[str, float]()
    for term, factors, chance in zip(encoding.terms, encoding._model.products, chances, strict=True):
        for name in (name for factor in factors for name in factor.columns):
            ranks[name] = min(ranks.get(name, 1.0), -1.0 if term.name in fit.description.kept else chance)
    return sorted(names, key=ranks.__getitem__)


def _about(fit: "Fit", name: str, table: pd.DataFrame) -> Iterator[str]:
    encoding = fit.encoding
    terms = [encoding.terms[number] for number in terms_using(encoding, [name])]
    effects = [effect for effect in shown_effects(fit._record) if effect.term in {term.name for term in terms}]
    rows = table.iloc[[effect.covariate for effect in effects]]
    varies = [effect for effect in effects if effect.curved]
    sentences: list[str] = []
    if fit.has_rows:
        with suppress(InputError):  # A variable that enters in steps has no slope.
            sentences = list(_averaged(fit, name, rows if _stands_alone(fit, name) and not varies else None))
    if not sentences:
        constant = rows[[not effect.curved for effect in effects]].dropna(subset="estimate")
        sentences = [f"{row.Index}: {_coefficient(fit, row)}." for row in constant.itertuples()]
    yield from sentences[:_MOST_LEVELS]
    if len(sentences) > _MOST_LEVELS:
        yield f"{name} has {len(sentences) - _MOST_LEVELS} more levels: see the estimates."
    curves = fit.curves() if varies else pd.DataFrame()
    for effect in varies[:_MOST_LEVELS]:
        curve = curve_of(curves, effect).dropna(subset="estimate").sort_values("estimate")
        if len(curve) and (effect.label != "varying" or name != variable_of(fit._record, curve)):
            index = variable_of(fit._record, curve)
            low, high = (
                f"{_with_limits(end)} at {index} = {level_text(end['index'], 4)}"
                for _, end in curve.iloc[[0, -1]].iterrows()
            )
            what = "The coefficient of {}" if effect.label == "varying" else "Against the average row, the curve {}"
            yield f"{what.format(effect.name)} varies from a low of {low} to a high of {high}."


def _stands_alone(fit: "Fit", name: str) -> bool:
    """Whether the variable's coefficients are its effects: it is in one term, as it is or in treatment coding."""
    (first, *_), terms = factors_using(fit.encoding, name), terms_using(fit.encoding, [name])
    node = first.node.argument if isinstance(first.node, Categorical) and not first.node.sums_to_zero else first.node
    alone = len(terms) == 1 and len(fit.encoding._model.products[terms[0]]) == 1
    return alone and isinstance(node, Variable) and fit.encoding.terms[terms[0]].curve is None


def _averaged(fit: "Fit", name: str, coefficients: pd.DataFrame | None) -> Iterator[str]:
    """`coefficients` are the rows of the table that say the same on the link's scale, if there are any."""
    record, ratio = fit._record, ratio_name(fit._record)
    effects, categorical = fit.effect(name), levels_of(fit.encoding, fit._population, name) is not None
    unit = "unit" if kind_of(fit.encoding, name) == "number" else "day"
    for place, row in enumerate(effects.itertuples()):
        if np.isnan(row.ci_low):
            continue
        cause = f"{name} = {level_text(row[1])}, against {level_text(row[2])}" if categorical else f"{name}, per {unit}"
        change = f"{_signed(row, 100.0)} percentage points" if is_chance(record) else _signed(row)
        average = ", on average" * (coefficients is None)
        limits = _limits(row, 100.0 if is_chance(record) else 1.0)
        tested = None if coefficients is None else next(coefficients.iloc[[place]].itertuples())
        test = _p(tested if tested is not None and record.family.link == Identity() else row)
        if ratio is None or tested is None or np.isnan(tested.ci_low):
            yield f"{cause}: the {mean_name(record)} changes by {change}{average} ({limits}; {test})."
        else:
            leading = _coefficient(fit, tested)
            yield f"{cause}: {leading}. The {mean_name(record)} changes by {change} ({limits})."


def _coefficient(fit: "Fit", row: Any) -> str:
    ratio, link = ratio_name(fit._record), fit._record.family.link
    if ratio is None:
        what = f"the {mean_name(fit._record)}" if link == Identity() else f"the {link.name} of the mean"
        return f"{what} changes by {_signed(row)} ({_limits(row)}; {_p(row)})"
    with np.errstate(over="ignore"):
        values = np.exp([row.estimate, row.ci_low, row.ci_high])
    estimate, low, high = ratio_texts(*values)
    return f"{ratio} {estimate}" + (f" ({low} to {high}; {_p(row)})" if low else ", with no interval")


def _signed(row: Any, factor: float = 1.0) -> str:
    return "+" * (row.estimate > 0) + number(factor * row.estimate, 3)


def _limits(row: Any, factor: float = 1.0) -> str:
    return (
        "no interval"
        if np.isnan(row.ci_low)
        else f"{number(factor * row.ci_low, 3)} to {number(factor * row.ci_high, 3)}"
    )


def _with_limits(row: Any) -> str:
    return f"{number(row.estimate, 3)} ({_limits(row)})"


def _p(row: Any) -> str:
    texts = {name: p_value(getattr(row, f"{name}_value", np.nan)) for name in "pq"}
    return ", ".join(f"{name} = {text}".replace("= <", "< ") for name, text in texts.items() if text) or "no test"
