"""Check that the parts of a loaded model agree, so that a damaged file fails on loading and not later."""

import numpy as np

from steadyfit.data import Encoding
from steadyfit.errors import InputError
from steadyfit.parts.bases import LearnedBasis
from steadyfit.parts.families import as_family
from steadyfit.results.record import Record
from steadyfit.results.storage.codec import require
from steadyfit.support.arrays import Floats, Ints

_N_TEST_COLUMNS = 6


def check_model(record: Record, tests: Floats) -> None:
    _check_family(record)
    _check_layout(record)
    terms = ["Intercept", *(term.name for term in record.encoding.terms)]
    labels = {"zero", "constant"} | ({"varying"} if record.layout.basis else set())
    require(list(record.structure) == terms and set(record.structure.values()) <= labels, "model.structure")
    _check_floats(record.coef, (len(record.names),), "model.coef")
    require(np.isfinite(record.coef).all(), "model.coef")
    _check_floats(tests, (len(terms), _N_TEST_COLUMNS), "tests")
    _check_uncertainty(record)
    _check_path(record)


def _check_floats(array: Floats, shape: tuple[int, ...], place: str) -> None:
    require(array.dtype.kind == "f" and array.shape == shape, place)


def _check_positions(array: Ints, count: int, place: str) -> None:
    require(array.dtype.kind == "i" and array.ndim == 1, place)
    require((np.diff(array) > 0).all() and (array < count).all(), place)


def _check_family(record: Record) -> None:
    try:
        response = as_family(record.description.family).response
    except InputError:
        response = None
    require(response == record.encoding.to_dict()["response"], "model.description.family")


def _check_layout(record: Record) -> None:
    layout, encoding = record.layout, record.encoding
    covariates = ("Intercept", *encoding.column_names)
    require(layout.n_covariates == len(covariates), "model.layout.n_covariates")
    require((layout.basis is None) == (encoding.index_kind is None), "model.layout.basis")
    if layout.basis is not None:
        require(_is_usable(layout.basis, encoding), "model.layout.basis")
    _check_positions(np.array(layout.varying, dtype=int), len(covariates), "model.layout.varying")
    require(layout.varying[:1] == (() if layout.basis is None else (0,)), "model.layout.varying")
    count = len(covariates) + layout.baseline_size + len(layout.varying[1:]) * layout.basis_size
    require(len(record.names) == count and record.names[: len(covariates)] == covariates, "model.names")


def _is_usable(basis: LearnedBasis, encoding: Encoding) -> bool:
    points = np.array([basis.low, *sorted(basis.knots + basis.baseline_knots), basis.high])
    if list(basis.knots) != sorted(basis.knots) or (basis.baseline_knots and basis.degree != 3):
        return False
    if not (np.isfinite([*points, basis.origin, *basis.means]).all() and (np.diff(points) > 0).all()):
        return False
    if basis.size < 1 or len(basis.means) != (0 if basis.kind == "taylor" else basis.baseline_size):
        return False
    if len(points) > 2 and basis.kind != "spline":
        return False
    if encoding.index_kind == "level":
        last = len(encoding.to_dict()["index_levels"]) - 1
        return (basis.kind, basis.low, basis.high) == ("levels", 0, last)
    try:
        with np.errstate(all="raise"):
            encoding.index_from_numbers(points)
    except (ArithmeticError, ValueError):
        return False
    return basis.kind != "levels"


def _check_uncertainty(record: Record) -> None:
    uncertainty, place = record.uncertainty, "model.uncertainty"
    _check_positions(uncertainty.slots, len(record.names), f"{place}.slots")
    count = len(uncertainty.slots)
    _check_floats(uncertainty.df, (count,), f"{place}.df")
    for name in ("root", "plain_root"):
        root = getattr(uncertainty, name)
        _check_floats(root, (count, root.shape[-1]), f"{place}.{name}")


def _check_path(record: Record) -> None:
    length = len(record.path_lambdas)
    for name in ("path_lambdas", "path_criterion", "path_objective", "path_kkt"):
        _check_floats(getattr(record, name), (length,), f"model.{name}")
    require(record.path_chosen < length, "model.path_chosen")
    _check_positions(record.path_slots, len(record.names), "model.path_slots")
    _check_positions(record.path_terms, len(record.structure) - 1, "model.path_terms")
    _check_floats(record.path_coef, (length, len(record.path_slots)), "model.path_coef")
    _check_floats(record.path_sizes, (length, len(record.path_terms)), "model.path_sizes")
