"""Find the banded form of a layout's columns: by the levels of a large factor, or by the knots of the index."""

import numpy as np

from steadyfit.design.blocks import Indices
from steadyfit.design.layout import Layout
from steadyfit.solve.banded import Banded
from steadyfit.support.arrays import Floats, Ints

# Smaller problems, or bands with fewer rows than this for each row of the table, gain nothing from the form.
FEWEST_ROWS_FOR_KNOTS, FEWEST_LEVELS, _ROWS_EACH = 20_000, 100, 4
_MOST_TABLE_ROWS = 4000
# The table cancels the columns' centres, which costs digits if they are this many spreads from zero.
_FARTHEST_CENTRE = 1e4


def banded_form(layout: Layout, x: Floats, indices: Indices, center: Floats, scale: Floats) -> Banded | None:
    """Of the columns that `Layout.expand` gives, with a sparse table. `center` and `scale` are the covariates'."""
    if len(x) < _ROWS_EACH * FEWEST_LEVELS or np.abs(center / scale).max() > _FARTHEST_CENTRE:
        return None
    if not layout.curve_blocks:
        return _by_level(layout, x, center)
    one_basis = layout.basis is not None and all(block.shares_baseline for block in layout.curve_blocks)
    return _by_knots(layout, x, indices, center) if one_basis and len(x) >= FEWEST_ROWS_FOR_KNOTS else None


def _by_level(layout: Layout, x: Floats, center: Floats) -> Banded | None:
    from scipy import sparse

    width, widest = layout.n_covariates, layout.term == np.bincount(layout.term + 1).argmax() - 1
    levels, others = np.flatnonzero(widest), np.flatnonzero(~widest)
    if len(levels) < max(FEWEST_LEVELS, 2 * len(others)) or not _has_room(len(x), width):
        return None
    block = x.T[levels[0] - 1 : levels[-1]]
    stored = block != 0
    if np.count_nonzero(stored) > len(x):
        return None
    level, rows = np.divmod(np.flatnonzero(stored), len(x))
    if np.bincount(rows, minlength=1).max() > 1:
        return None
    bands, own = np.zeros(len(x), dtype=int), np.zeros(len(x))
    bands[rows], own[rows] = level, block[level, rows]
    order, spans, present = _sorted(bands)
    values = np.vstack((_centred(x, others, center, order), own[order]))
    places = np.column_stack((np.tile(others, (len(present), 1)), levels[present]))
    return Banded(order, spans, values, places, sparse.csr_array(_uncentring(center * ~widest)))


def _by_knots(layout: Layout, x: Floats, indices: Indices, center: Floats) -> Banded | None:
    """B-splines add up to one, so the constant columns are combinations of them too."""
    from scipy import sparse

    basis, count = layout.basis, layout.n_covariates
    if basis is None or not basis.mixing or not _has_room(len(x), count * basis.splines.count):
        return None
    splines, live = basis.splines.live(indices[layout.curve_blocks[0].index])
    order, spans, _ = _sorted(splines[0])
    values = (_centred(x, np.arange(count), center, order)[:, None] * live[:, order]).reshape(-1, len(x))
    own = splines[:, order[[span.start for span in spans]]].T
    places = (basis.splines.count * np.arange(count)[:, None] + own[:, None]).reshape(len(spans), -1)
    functions = np.column_stack((np.ones(basis.splines.count), basis.combinations))
    table = sparse.csc_array(sparse.kron(_uncentring(center), functions))
    return Banded(order, spans, values, places, table[:, layout.factor * functions.shape[1] + layout.function])


def _has_room(n_rows: int, table_rows: int) -> bool:
    return table_rows <= min(n_rows / _ROWS_EACH, _MOST_TABLE_ROWS)


def _sorted(bands: Ints) -> tuple[Ints, list[slice], Ints]:
    """The rows by band, each band's span among them, and which bands have rows."""
    sizes = np.bincount(bands)
    ends, present = np.cumsum(sizes), np.flatnonzero(sizes)
    spans = list(map(slice, (ends - sizes)[present].tolist(), ends[present].tolist()))
    return np.argsort(bands.astype(np.uint16), kind="stable"), spans, present


def _centred(x: Floats, covariates: Ints, center: Floats, order: Ints) -> Floats:
    """Covariates x rows. The first is the intercept."""
    own = x.T[covariates[1:] - 1].take(order, axis=1) - center[covariates[1:], None]
    return np.vstack((np.ones(len(order)), own))


def _uncentring(center: Floats) -> Floats:
    """From the centred covariates back to the data's."""
    back = np.eye(len(center))
    back[0, 1:] = center[1:]
    return back
