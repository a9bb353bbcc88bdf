"""What was fitted, in plain words."""

from collections import Counter
from typing import TYPE_CHECKING

from steadyfit.errors import listing
from steadyfit.results.effects import shown_label
from steadyfit.results.summary.blocks import Bullets, Facts
from steadyfit.support.display import counted

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_CURVES = 12


def model_facts(fit: "Fit", title: str) -> Facts:
    facts = {
        "Formula": fit.encoding.formula,
        "Family": fit._record.family.describe(fit.scale, fit.encoding.labels),
        "Loss": _loss(fit),
        "Penalty": _penalty(fit),
        "Lambda": _lambda(fit),
        "Index": _index(fit),
        "Curves": _curves(fit),
        "Correlation": _correlation(fit),
        "Weights": fit.encoding.roles.weights,
        "Offset": fit.encoding.roles.offset,
        "Rows": _rows(fit),
        "Subjects": _subjects(fit),
        **fit.description.study,
        "Outliers": _outliers(fit),
        "Terms": _terms(fit),
        "Convergence": _convergence(fit),
    }
    return Facts(title, [(label, text) for label, text in facts.items() if text])


def warning_blocks(fit: "Fit") -> list[Bullets]:
    return [Bullets("Warnings", fit.warnings)] if fit.warnings else []


def _loss(fit: "Fit") -> str:
    return ": ".join(filter(None, (fit.description.loss, fit.description.loss_meaning)))


def _penalty(fit: "Fit") -> str:
    penalty = fit.description.penalty
    if penalty is None:
        return "none, so no terms were selected out"
    refit = "selected terms refitted without penalty" if fit.description.refit else "no refit"
    return f"{penalty}; {fit.description.selection_note or refit}"


def _lambda(fit: "Fit") -> str | None:
    if fit.description.penalty is None:
        return None
    criterion, tried = fit.description.criterion, counted(len(fit._record.path_lambdas), "value")
    return f"{fit.lam:.4g}, " + ("fixed" if criterion is None else f"chosen by {criterion} among {tried}")


def _index(fit: "Fit") -> str | None:
    description = fit.description
    if description.basis is None:
        return None
    held = f"; held constant: {listing(description.held_constant)}" if description.held_constant else ""
    return f"{fit.encoding.roles.index}; {description.basis}{held}"


def _curves(fit: "Fit") -> str | None:
    sizes = [f"{term} {df:.1f}" for term, df in fit.description.curve_df.items()]
    more = f", and {len(sizes) - _MOST_CURVES} more" * (len(sizes) > _MOST_CURVES)
    return f"effective degrees of freedom: {', '.join(sizes[:_MOST_CURVES])}{more}" if sizes else None


def _correlation(fit: "Fit") -> str | None:
    description, time = fit.description, fit.encoding.roles.time
    if description.correlation in (None, "independence"):
        return description.correlation
    return f"{description.correlation}, {description.correlation_text}" + (f"; visits by {time}" if time else "")


def _rows(fit: "Fit") -> str:
    description = fit.description
    causes = {"missing values": description.n_missing, "zero weight": description.n_zero_weight}
    dropped = [f"{count} dropped for {cause}" for cause, count in causes.items() if count]
    return ", ".join([f"{description.n_obs} used", *(dropped or ["none dropped"])])


def _subjects(fit: "Fit") -> str | None:
    count = fit.description.n_subjects
    return None if count is None else f"{count}, by {' and '.join(fit.encoding.roles.subject)}"


def _outliers(fit: "Fit") -> str:
    description = fit.description
    flagged = f"{counted(description.n_outliers, 'row')} flagged"
    if description.n_rejected is None or description.weight_lost is None:
        return f"{flagged}; {description.n_downweighted:,} downweighted"
    if not description.weight_lost:
        return f"{flagged}, and kept at full weight" if description.n_outliers else "no row rejected; no weight lost"
    lost = "under 0.1%" if description.weight_lost < 0.001 else f"{description.weight_lost:.1%}"
    if not description.n_rejected:
        return f"no row rejected; {lost} of the weight lost, from the largest errors"
    return f"{counted(description.n_rejected, 'row')} rejected; {lost} of the weight lost"


def _terms(fit: "Fit") -> str:
    counts = Counter(label for term, label in fit.structure.items() if term != "Intercept")
    labels = [label for label in ("varying", "nonlinear", "constant", "linear", "zero") if counts[label]]
    parts = [f"{counts[label]:,} {shown_label(fit._record, label)}" for label in labels]
    return f"{', '.join(parts)}, besides the intercept" if parts else "the intercept alone"


def _convergence(fit: "Fit") -> str:
    solver = "" if fit.description.solver == "auto" else f", solver {fit.description.solver}"
    certificate = f"(kkt {fit.kkt:.1g}{solver})"
    return f"converged {certificate}" if fit.converged else f"did NOT converge {certificate}; the warnings say why"
