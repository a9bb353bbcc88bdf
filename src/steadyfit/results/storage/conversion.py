"""Between a record and the saved format's entries."""

from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np

from steadyfit import __version__
from steadyfit.data import Encoding
from steadyfit.design.blocks import Bend, Curves, OwnCurves
from steadyfit.design.layout import Layout
from steadyfit.inference.sensitivity import Sensitivity
from steadyfit.inference.spread import Spread
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.inference.unselected import Inference
from steadyfit.parts.bases import LearnedBasis
from steadyfit.results.record import Description, Record, Span, Supplement
from steadyfit.results.storage import schema
from steadyfit.results.storage.consistency import check_basis, require
from steadyfit.results.storage.schema import Array
from steadyfit.results.tables import given_selection
from steadyfit.support.memory import require_memory

_PATH_ARRAYS = ("lambdas", "coef", "sizes", "criterion", "objective", "kkt")
# With more coefficients than this, only the covariances that tables, curves and predictions need are saved.
_MOST_JOINT = 300
# A value takes this many times its own size while it is a Python number, checked, and text.
_OVERHEAD = 20


def to_saved(record: Record, supplement: Supplement) -> schema.SavedModel:
    terms, uncertainty = list(record.structure), record.uncertainty
    if _is_large(uncertainty):
        uncertainty = uncertainty.errors_only()
    families = groupby(record.layout.curve_blocks, key=lambda block: (type(block), block.index, block.basis))
    return schema.SavedModel(
        format="steadyfit-model",
        format_version=2,
        written_by=f"steadyfit {__version__}",
        description=schema.SavedDescription(**_as_lists(record.description)),
        encoding=record.encoding.to_dict(),
        curves=[
            schema.SavedCurves(
                index=index, basis=schema.SavedBasis(**_as_lists(basis)), terms=[terms[b.owner + 1] for b in blocks]
            )
            for (_, index, basis), blocks in families
        ],
        spans=[schema.SavedSpan(**_as_lists(span)) for span in record.spans],
        names=list(record.names),
        coef=record.coef.tolist(),
        structure=list[Any](record.structure.values()),
        uncertainty=_saved_uncertainty(uncertainty),
        tests=Array.of(supplement.inference.tests),
        inference=_saved_inference(record, supplement.inference),
        spread=None if supplement.spread is None else schema.SavedSpread(**_as_entries(supplement.spread)),
        uneven=supplement.uneven,
        bent=list(supplement.bent),
        sensitivity=None
        if (found := supplement.sensitivity) is None
        else schema.SavedSensitivity(**_as_entries(found)),
        statistics=None if supplement.statistics is None else dict[str, Any](supplement.statistics),
        lam=float(record.lam),
        scale=float(record.scale),
        rho=None if record.rho is None else Array.of(record.rho),
        converged=record.converged,
        kkt=record.kkt,
        warnings=list(record.warnings),
        path=schema.SavedPath(
            slots=record.path_slots.tolist(),
            terms=record.path_terms.tolist(),
            chosen=record.path_chosen,
            **{name: Array.of(getattr(record, f"path_{name}")) for name in _PATH_ARRAYS},
        ),
    )


def _is_large(uncertainty: Uncertainty) -> bool:
    """A smoothed curve has many coefficients, but few directions."""
    return min(uncertainty.root.shape) > _MOST_JOINT or uncertainty.root.size > 4 * _MOST_JOINT**2


def _saved_uncertainty(uncertainty: Uncertainty) -> schema.SavedUncertainty:
    count = len(uncertainty.slots)
    require_memory(_OVERHEAD * uncertainty.root.size, f"Saving the errors of {count:,} coefficients", "Merge levels.")
    return schema.SavedUncertainty(**_as_entries(uncertainty))


def _saved_inference(record: Record, inference: Inference) -> schema.SavedInference | None:
    if inference.source == "fit" or inference.source == "given":
        return None
    uncertainty = inference.uncertainty
    if uncertainty.joint and _is_large(uncertainty):
        uncertainty = uncertainty.by_covariate(record.layout.covariate)
    return schema.SavedInference(
        source=inference.source,
        coef=Array.of(inference.coef),
        uncertainty=_saved_uncertainty(uncertainty),
        centres=Array.of(inference.centres),
        converged=bool(inference.converged),
    )


def supplement_of(saved: schema.SavedModel, record: Record) -> Supplement:
    tests, entry = saved.tests.read(), saved.inference
    if entry is None:
        inference = replace(given_selection(record), tests=tests)
    else:
        uncertainty = Uncertainty(**_as_arrays(entry.uncertainty))
        inference = Inference(
            entry.source, entry.coef.read(), uncertainty, tests, entry.centres.read(), entry.converged
        )
    spread = None if saved.spread is None else Spread(**_as_arrays(saved.spread))
    sensitivity = None if saved.sensitivity is None else Sensitivity(**_as_arrays(saved.sensitivity))
    statistics = None if saved.statistics is None else {name: float(x) for name, x in saved.statistics.items()}
    return Supplement(inference, spread, sensitivity, statistics, saved.uneven, tuple(saved.bent))


def from_saved(saved: schema.SavedModel) -> Record:
    encoding = Encoding.from_dict(saved.encoding)
    terms = ["Intercept", *(term.name for term in encoding.terms)]
    require(len(saved.structure) == len(terms), "structure")
    return Record(
        description=Description(**_as_tuples(saved.description)),
        encoding=encoding,
        layout=_layout(saved, encoding, terms),
        spans=tuple(Span(**_as_tuples(span)) for span in saved.spans),
        names=tuple(saved.names),
        coef=np.array(saved.coef, dtype=float),
        structure=dict(zip(terms, saved.structure, strict=True)),
        uncertainty=Uncertainty(**_as_arrays(saved.uncertainty)),
        lam=float(saved.lam),
        scale=float(saved.scale),
        rho=None if saved.rho is None else saved.rho.read() if saved.rho.shape else float(saved.rho.read()),
        converged=saved.converged,
        kkt=float(saved.kkt),
        warnings=tuple(saved.warnings),
        path_slots=np.array(saved.path.slots, dtype=int),
        path_terms=np.array(saved.path.terms, dtype=int),
        path_chosen=saved.path.chosen,
        **{f"path_{name}": getattr(saved.path, name).read() for name in _PATH_ARRAYS},
    )


def _layout(saved: schema.SavedModel, encoding: Encoding, terms: list[str]) -> Layout:
    places, blocks = {name: place - 1 for place, name in enumerate(terms)}, list[Curves]()
    require(saved.curves or not encoding.index_kind, "curves")
    for number, curves in enumerate(saved.curves):
        basis, along_index = LearnedBasis(**_as_tuples(curves.basis)), number == 0 and bool(encoding.index_kind)
        check_basis(basis, encoding.axis_of(curves.index))
        require(not along_index or curves.index == encoding.roles.index, "curves")
        require(
            places.keys() >= set(curves.terms) and (curves.terms[:1] == ["Intercept"]) == along_index, "curves.terms"
        )
        for owner in map(places.__getitem__, curves.terms):
            curve = None if owner < 0 else encoding.terms[owner].curve
            covariates = (0,) if owner < 0 else tuple(column + 1 for column in encoding.terms[owner].columns)
            kind = Curves if along_index else OwnCurves if curve is not None and curve.multiplies else Bend
            fits = curve.index == curves.index and not along_index if curve else along_index or len(covariates) == 1
            require(fits and owner not in (block.owner for block in blocks[-1:]), "curves.terms")
            blocks.append(kind(owner, covariates, curves.index, basis))
    return Layout.of(encoding.terms, blocks)


def _as_lists(value: Any) -> dict[str, Any]:
    return {name: list(item) if isinstance(item, tuple) else item for name, item in asdict(value).items()}


def _as_tuples(entry: schema.Entry) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in entry}


def _as_entries(value: Any) -> dict[str, Any]:
    """Arrays of positions become lists, and arrays of numbers `Array`s."""
    arrays = {name: item for name, item in vars(value).items() if isinstance(item, np.ndarray)}
    return vars(value) | {name: a.tolist() if a.dtype.kind == "i" else Array.of(a) for name, a in arrays.items()}


def _as_arrays(entry: schema.Entry) -> dict[str, Any]:
    positions = {name: np.array(item, dtype=int) for name, item in entry if isinstance(item, list)}
    return dict(entry) | positions | {name: item.read() for name, item in entry if isinstance(item, Array)}
