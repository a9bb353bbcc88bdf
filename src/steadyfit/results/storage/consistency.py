"""Check that the parts of a loaded model agree, so that a damaged file fails on loading and not later."""

import numpy as np

from steadyfit.data.matrices.axis import Axis
from steadyfit.errors import InputError
from steadyfit.inference.spread import SCORES
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.parts.bases import LearnedBasis
from steadyfit.results.record import Record, Supplement
from steadyfit.support.arrays import Floats, Ints

_N_TEST_COLUMNS = 6


def require(holds: object, place: str) -> None:
    if not holds:
        raise InputError(f"its entry {place} is not valid.")


def check_model(record: Record, supplement: Supplement) -> None:
    encoding, covariates = record.encoding, ("Intercept", *record.encoding.column_names)
    require(record.family.labelled == (encoding.labels is not None), "description.family")
    require(len(record.names) == len(record.layout.term) and record.names[: len(covariates)] == covariates, "names")
    labels, possible = list(record.structure.values()), {b.owner + 1: b.labels[1] for b in record.layout.curve_blocks}
    curved = (place for place, label in enumerate(labels) if label in ("varying", "nonlinear"))
    require(all(possible.get(place) == labels[place] for place in curved), "structure")
    for span in record.spans:
        known = span.term in encoding.transformed and span.low < span.high
        require(known and len(span.means) == len(encoding.terms[span.term].columns), "spans")
    _check_floats(record.coef, (len(record.names),), "coef")
    _check_uncertainty(record.uncertainty, len(record.names), "uncertainty")
    _check_supplement(record, supplement)
    _check_path(record)


def check_basis(basis: LearnedBasis, axis: Axis) -> None:
    require(_is_usable(basis, axis), "curves.basis")


def _check_floats(array: Floats, shape: tuple[int, ...], place: str) -> None:
    require(array.shape == shape, place)


def _check_positions(array: Ints, count: int, place: str) -> None:
    require((np.diff(array) > 0).all() and (array < count).all(), place)


def _is_usable(basis: LearnedBasis, axis: Axis) -> bool:
    points = np.array([basis.low, *sorted(basis.knots + basis.baseline_knots), basis.high])
    if list(basis.knots) != sorted(basis.knots) or (basis.baseline_knots and basis.degree != 3):
        return False
    if len(basis.extremes) not in (0, 2) or not (np.diff(points) > 0).all() or (np.diff(basis.extremes) <= 0).any():
        return False
    if basis.mixing and (
        basis.kind not in ("spline", "smooth") or not basis.degree or len(basis.mixing) % basis.splines.count
    ):
        return False
    if basis.size < 1 or len(basis.means) != (0 if basis.kind == "taylor" or basis.mixing else basis.baseline_size):
        return False
    if len(points) > 2 and basis.kind not in ("spline", "smooth"):
        return False
    if axis.levels is not None:
        return (basis.kind, basis.low, basis.high) == ("levels", 0, len(axis.levels) - 1)
    try:
        with np.errstate(all="raise"):
            axis.from_numbers(points)
    except (ArithmeticError, ValueError):
        return False
    return basis.kind != "levels"


def _check_uncertainty(uncertainty: Uncertainty, n_slots: int, place: str) -> None:
    _check_positions(uncertainty.slots, n_slots, f"{place}.slots")
    count = len(uncertainty.slots)
    for name in ("df", "model_df"):
        _check_floats(getattr(uncertainty, name), (count,), f"{place}.{name}")
    for name in ("root", "plain_root", "model_root"):
        if (root := getattr(uncertainty, name)) is not None:
            _check_floats(root, (count, root.shape[-1]), f"{place}.{name}")


def _check_supplement(record: Record, supplement: Supplement) -> None:
    inference, n_slots = supplement.inference, len(record.names)
    _check_floats(inference.tests, (len(record.structure), _N_TEST_COLUMNS), "tests")
    _check_floats(inference.coef, (n_slots,), "inference.coef")
    _check_floats(inference.centres, (n_slots,), "inference.centres")
    _check_uncertainty(inference.uncertainty, n_slots, "inference.uncertainty")
    if (spread := supplement.spread) is not None:
        require((spread.variables <= record.layout.n_covariates).all(), "spread.variables")
        _check_floats(spread.ramps, (len(spread.variables), 3), "spread.ramps")
        require(np.isfinite(spread.ramps).all() and (spread.ramps[:, 0] < spread.ramps[:, 1]).all(), "spread.ramps")
        _check_floats(spread.shape, SCORES.shape, "spread.shape")
    if (sensitivity := supplement.sensitivity) is not None:
        _check_positions(sensitivity.slots, n_slots, "sensitivity.slots")
        require(np.isin(sensitivity.material, sensitivity.slots).all(), "sensitivity.material")
        for name in ("robust", "classical", "p_value"):
            _check_floats(getattr(sensitivity, name), sensitivity.slots.shape, f"sensitivity.{name}")


def _check_path(record: Record) -> None:
    length = len(record.path_lambdas)
    for name in ("path_lambdas", "path_criterion", "path_objective", "path_kkt"):
        _check_floats(getattr(record, name), (length,), name.replace("_", "."))
    require(record.path_chosen < length, "path.chosen")
    _check_positions(record.path_slots, len(record.names), "path.slots")
    _check_positions(record.path_terms, len(record.structure) - 1, "path.terms")
    _check_floats(record.path_coef, (length, len(record.path_slots)), "path.coef")
    _check_floats(record.path_sizes, (length, len(record.path_terms)), "path.sizes")
