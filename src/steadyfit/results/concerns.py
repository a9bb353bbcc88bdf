"""Everything about a finished fit that needs the user's attention, in words."""

from collections.abc import Iterator

import numpy as np

from steadyfit.data import Prepared
from steadyfit.errors import listing
from steadyfit.parts.scales import median
from steadyfit.support.arrays import Floats, Ints
from steadyfit.tune.estimate import Estimate

_FEW_SUBJECTS = 15
_MANY_OUTLIERS = 0.15


def concerns(
    prepared: Prepared, estimate: Estimate, names: list[str], rows: dict[str, Floats], separated: Ints
) -> Iterator[str]:
    yield from prepared.notes
    if prepared.n_missing:
        yield f"Dropped {prepared.n_missing} of {len(prepared.row_labels)} rows for missing values."
    sample = estimate.model.sample
    if any(term.name == sample.index_name for term in sample.terms):
        yield (
            f"{sample.index_name!r} is both the index and a term. Its whole effect is the Intercept's curve, so the "
            "term's own label says nothing. Leave it out of the formula."
        )
    if len(redundant := estimate.model.design.redundant):
        yield (
            f"{listing((names[slot] for slot in redundant), limit=12)}: constant, duplicated or collinear with "
            "earlier columns. The coefficient of each is set to 0."
        )
    if len(separated):
        effect = 'has no finite estimate, and the number shown means nothing. Use penalty="lasso", drop'
        effect = effect if estimate.unbounded else "is kept finite by the penalty alone. Drop"
        yield (
            f"Perfect separation: {_separating(estimate, names, separated)} predicts some responses exactly, "
            f"so its coefficient {effect} the column, or merge levels."
        )
    yield from _about_scale(estimate, rows)
    yield from _about_subjects(estimate)
    yield from _about_tuning(estimate)


def _separating(estimate: Estimate, names: list[str], separated: Ints) -> str:
    """A factor's reference level has no column. It separates through those of all the other levels."""
    shown = {slot: names[slot] for slot in separated}
    remark = ""
    for term in estimate.model.sample.terms:
        slots = [column + 1 for column in term.columns]
        if len(slots) > 1 and all(slot in shown for slot in slots):
            shown |= dict.fromkeys(slots, term.name)
            remark = " (for a whole factor, look at its reference level)"
    return listing(dict.fromkeys(shown.values())) + remark


def _about_scale(estimate: Estimate, rows: dict[str, Floats]) -> Iterator[str]:
    model = estimate.model
    y, floor, method = model.sample.y, model.floor, model.options.method
    bounded = method.loss.smooth and not method.loss.quadratic
    if estimate.pilot.equation.linear:
        if estimate.pilot.scale <= 2 * floor:
            yield (
                "The error scale is zero: the model fits all or most rows perfectly. "
                "Standard errors and tests mean nothing."
            )
        elif bounded and np.mean(y == median(y)) > 0.5:
            yield "Over half of the responses are identical, so the error scale is poorly defined."
        elif bounded and _skewed(estimate, rows):
            yield (
                "The errors are strongly skewed, so this fit describes the bulk of the data and not its mean: "
                f"the residuals average {rows['residual'].mean():.3g}. Transform the response, for example by its "
                "logarithm, or use the default loss for effects on the mean."
            )
    share = rows["outlier"].mean()
    if share > _MANY_OUTLIERS and method.refits:
        yield (
            f"{share:.0%} of the rows were rejected as outliers. With so many, the model itself may be wrong: "
            "look at diagnostics() for a missing term, a needed transformation or a second population."
        )


def _skewed(estimate: Estimate, rows: dict[str, Floats]) -> bool:
    """Whether the fit misses the mean of the rows that are no outliers, clearly and by enough to matter."""
    residuals = rows["standardized_residual"][~rows["outlier"]]
    return bool(abs(residuals.mean()) > 0.15 + 2 * residuals.std() / np.sqrt(estimate.model.units.count))


def _about_subjects(estimate: Estimate) -> Iterator[str]:
    model = estimate.model
    clusters, correlation = model.clusters, estimate.pilot.correlation
    if model.sample.subject is None:
        return
    if clusters.all_single:
        yield "Every subject has one row, so there is no correlation to estimate and rows count as independent."
    elif clusters.count < _FEW_SUBJECTS:
        yield f"With only {clusters.count} subject(s), standard errors, tests and the selection are unreliable."
    elif clusters.sizes.max() > clusters.n_rows / 2:
        yield "One subject has over half of the rows, so standard errors and the correlation are unreliable."
    if correlation.held:
        yield f"The estimate of the {correlation.name} correlation was outside its valid range, and is held inside it."


def _about_tuning(estimate: Estimate) -> Iterator[str]:
    model, steps, chosen = estimate.model, estimate.steps, estimate.chosen
    options = model.options
    yield from estimate.convergence.problems()
    if not options.tuned or estimate.shrunk:
        return
    # The automatic grid starts at the empty model and ends near the full one, so only stopping short matters.
    complete = model.design.groups.support(steps[-1].theta).all()
    if options.lambdas is None and (complete or chosen == 0):
        return
    if chosen in (0, len(steps) - 1):
        end, remedy = ("largest", "larger") if chosen == 0 else ("smallest", "smaller")
        yield (
            f"The best lambda, {estimate.lam:.3g}, is the {end} on the grid, so a better one may lie beyond "
            f"its end. Try {remedy} values in lam."
        )
