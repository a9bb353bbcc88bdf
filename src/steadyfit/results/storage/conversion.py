"""Between a record and the saved format's entries."""

from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np

from steadyfit import __version__
from steadyfit.data import Encoding
from steadyfit.design.blocks import Curves
from steadyfit.design.layout import Layout
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.parts.bases import LearnedBasis
from steadyfit.results.record import Description, Record
from steadyfit.results.storage import schema
from steadyfit.results.storage.consistency import check_basis, require
from steadyfit.results.storage.schema import Array
from steadyfit.support.arrays import Floats

_PATH_ARRAYS = ("lambdas", "coef", "sizes", "criterion", "objective", "kkt")


def to_saved(record: Record, tests: Floats) -> schema.SavedModel:
    terms, uncertainty = list(record.structure), record.uncertainty
    families = groupby(record.layout.curve_blocks, key=lambda block: (block.index, block.basis))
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
            for (index, basis), blocks in families
        ],
        names=list(record.names),
        coef=record.coef.tolist(),
        structure=list[Any](record.structure.values()),
        uncertainty=schema.SavedUncertainty(
            slots=uncertainty.slots.tolist(),
            root=Array.of(uncertainty.root),
            plain_root=Array.of(uncertainty.plain_root),
            df=Array.of(uncertainty.df),
        ),
        tests=Array.of(tests),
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


def from_saved(saved: schema.SavedModel) -> Record:
    encoding, uncertainty = Encoding.from_dict(saved.encoding), saved.uncertainty
    terms = ["Intercept", *(term.name for term in encoding.terms)]
    require(len(saved.structure) == len(terms), "structure")
    return Record(
        description=Description(**_as_tuples(saved.description)),
        encoding=encoding,
        layout=_layout(saved, encoding, terms),
        names=tuple(saved.names),
        coef=np.array(saved.coef, dtype=float),
        structure=dict(zip(terms, saved.structure, strict=True)),
        uncertainty=Uncertainty(
            np.array(uncertainty.slots, dtype=int),
            uncertainty.root.read(),
            uncertainty.plain_root.read(),
            uncertainty.df.read(),
        ),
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
    require([curves.index for curves in saved.curves] == [encoding.roles.index] * bool(encoding.index_kind), "curves")
    covariates = [(0,), *(tuple(column + 1 for column in term.columns) for term in encoding.terms)]
    places, blocks = {name: place for place, name in enumerate(terms)}, []
    for curves in saved.curves:
        basis = LearnedBasis(**_as_tuples(curves.basis))
        check_basis(basis, encoding)
        require(curves.terms[:1] == ["Intercept"] and places.keys() >= set(curves.terms), "curves.terms")
        blocks += [Curves(places[term] - 1, covariates[places[term]], curves.index, basis) for term in curves.terms]
    return Layout.of(encoding.terms, blocks)


def _as_lists(value: Any) -> dict[str, Any]:
    return {name: list(item) if isinstance(item, tuple) else item for name, item in asdict(value).items()}


def _as_tuples(entry: schema.Entry) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in entry}
