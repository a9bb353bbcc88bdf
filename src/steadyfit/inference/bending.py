"""The terms that were fitted as straight lines, and that the residuals show to bend."""

import numpy as np
from scipy import special

from steadyfit.model.evidence import whitened_scores
from steadyfit.parts.bases import Spline, distinct_values
from steadyfit.select.working import axes_of, without
from steadyfit.tune.estimate import Estimate

# A bend is clear if it is this unlikely by chance in any term, and explains this share of the residuals' variance.
_CHANCE, _SHARE = 0.002, 0.02
_FEWEST_VALUES, _MOST_COLUMNS, _MOST_ROWS = 5, 100, 20_000


def bent_terms(estimate: Estimate) -> tuple[str, ...]:
    """By a score test of three more functions, with its variance summed over the independent units."""
    pilot, model, support = estimate.pilot, estimate.model, estimate.support
    design, sample = model.design, model.sample
    uses = np.bincount([lower for term in sample.terms for lower in term.lower], minlength=len(sample.terms))
    labels, used = estimate.structure, design.groups.spread(support)
    straight = [
        term
        for term, above in zip(sample.terms, uses, strict=True)
        if labels[term.name] == "constant" and not (above or term.curve) and len(term.columns) == 1
        if sample.measured[term.columns[0]]
    ]
    if not straight or used.sum() > min(_MOST_COLUMNS, pilot.n_rows / 3) or pilot.scale <= 2 * model.floor:
        return ()
    equation, state = pilot.equation, pilot.equation.at(design.matrix @ estimate.theta)
    gain = 1.0 if state.gain is None else state.gain[:, None]
    axes = axes_of(equation.precision.whiten(design.matrix[:, used] * gain))
    residual, found = without(axes, whitened_scores(equation, state)), []
    copies = model.counts if sample.independent else np.ones(model.units.count)
    for term in straight:
        values = sample.x[:, term.columns[0]]
        if len(distinct_values(values[model.some_rows(1000)])) < _FEWEST_VALUES:
            continue
        functions = Spline(5).learn(values[model.some_rows(_MOST_ROWS)], None)(values)
        white = equation.precision.whiten(functions * gain)
        bends, sizes, _ = np.linalg.svd(without(axes, white), full_matrices=False)
        bends = bends[:, :3][:, sizes[:3] > 1e-4 * np.linalg.norm(white)]
        scores, pulls = model.units.weighted_totals(bends, residual), residual @ bends
        statistic = pulls @ np.linalg.lstsq((scores.T / copies) @ scores, pulls)[0] if len(pulls) else 0.0
        if special.chdtrc(3, statistic) * len(straight) < _CHANCE and pulls @ pulls > _SHARE * residual @ residual:
            found.append(term.name)
    return tuple(found)
