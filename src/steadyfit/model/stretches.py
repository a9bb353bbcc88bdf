"""Runs of rejected rows along a curve's variable, which are more likely a bend that the fit missed than errors."""

import numpy as np

from steadyfit.model.model import Model
from steadyfit.support.arrays import Flags, Floats

# The share of a stretch's rows that are rejected, and the log likelihood ratio that it needs beyond log n.
_REJECTED_INSIDE, _EVIDENCE = 0.7, 3.0
# Faults set in at once, and a bend gradually: the errors at its edges are below this share of its large ones.
_GRADUAL = 0.55


def missed_stretches(model: Model, weights: Floats, errors: Floats) -> dict[str, Flags]:
    """By variable of a penalized curve, the rows of its clearest stretch, if it has one."""
    rejected, found = weights < 0.5, {}
    if not 0 < (share := np.average(rejected, weights=model.counts)) < 0.4:
        return {}
    gains = model.counts * np.log(np.where(rejected, _REJECTED_INSIDE / share, (1 - _REJECTED_INSIDE) / (1 - share)))
    blocks = {block.index: block for block in model.design.layout.curve_blocks if block.basis.penalized}
    for name, block in blocks.items():
        values = block.index_values(model.sample.x, model.sample.indices)
        _, places = np.unique(values % block.basis.period if block.basis.period else values, return_inverse=True)
        totals = np.r_[0, np.cumsum(np.bincount(places, gains))]
        end = int(np.argmax(totals - np.minimum.accumulate(totals)))
        start = int(np.argmin(totals[: end + 1]))
        if totals[end] - totals[start] < np.log(model.counts.sum()) + _EVIDENCE:
            continue
        inside = (places >= start) & (places < end)
        own, sizes = places[inside & rejected], np.abs(errors[inside & rejected])
        first, last = np.quantile(own, (0.1, 0.9))
        edges = ((own <= first) & (start > 0)) | ((own >= last) & (end < len(totals) - 1))
        if edges.any() and np.median(sizes[edges]) < _GRADUAL * np.quantile(sizes, 0.9):
            found[name] = inside
    return found
