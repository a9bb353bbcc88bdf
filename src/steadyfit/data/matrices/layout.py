"""The columns of the model matrix: their names, their terms, and what each is the product of."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyfit.data.formulas.formula import ExpandedFormula
from steadyfit.data.formulas.hierarchy import lower_terms
from steadyfit.data.formulas.nodes import Categorical, Factor, Smooth, Transformed, Variable
from steadyfit.data.matrices.contrasts import pieces_of
from steadyfit.data.matrices.evaluation import Learned
from steadyfit.data.matrices.factors import is_flag, reference_position
from steadyfit.data.sample import OwnCurve, Term
from steadyfit.errors import InputError
from steadyfit.support.arrays import Flags
from steadyfit.support.memory import require_memory

# Room for the matrix and for the working copies that a fit makes of it.
_MATRIX_COPIES = 2.5
# A column's name and recipe take about as much memory as this many floats.
_FLOATS_PER_NAME = 50


class Part(NamedTuple):
    """One column of one factor."""

    name: str
    factor: Factor
    position: int | None  # A level's code or a basis function's number. None for a plain variable.
    negated: int | None = None  # The level that counts as -1 in sum coding.


@dataclass(frozen=True)
class MatrixPlan:
    recipes: tuple[tuple[Part, ...], ...]  # For each column, the parts to multiply.
    column_names: tuple[str, ...]
    terms: tuple[Term, ...]


def lay_out(model: ExpandedFormula, learned: Learned, n_rows: int) -> MatrixPlan:
    categorical = learned.flags.union(learned.levels)
    spanned: set[frozenset[str]] = set()
    blocks: list[list[list[list[Part]]]] = []  # By term, piece and factor.
    for term in model.products:
        if isinstance(node := term[0].node, Smooth):
            blocks.append([[_curve_parts(term[0], node, learned)]])
        elif len(term) == 1:
            spanned.add(frozenset([term[0].key]))
            blocks.append([[_parts(term[0], True, learned)]])
        else:
            pieces = pieces_of(term, categorical, spanned)
            blocks.append([[_parts(factor, reduced, learned) for factor, reduced in p] for p in pieces])
    require_matrix_memory(n_rows, sum(math.prod(map(len, piece)) for block in blocks for piece in block))

    recipes: list[tuple[Part, ...]] = []
    terms = []
    for term, block, lower in zip(model.products, blocks, lower_terms(model.products), strict=True):
        start = len(recipes)
        for piece in block:
            # The first factor varies fastest, as in formulaic and R.
            recipes += [parts[::-1] for parts in product(*piece[::-1])]
        terms.append(Term(":".join([factor.name for factor in term]), tuple(range(start, len(recipes))), lower))
    terms = _with_curves(model, terms, recipes, learned)
    names = tuple(":".join([part.name for part in recipe]) for recipe in recipes)
    _require_distinct(["Intercept", *names])
    _require_distinct(["Intercept", *(term.name for term in terms)])
    return MatrixPlan(tuple(recipes), names, tuple(terms))


def _curve_parts(factor: Factor, node: Smooth, learned: Learned) -> list[Part]:
    """A factor in `by` has a column, and so a curve, for every level."""
    if node.argument.key in learned.flags or node.argument.key in learned.levels:
        raise InputError(f"{factor.name} needs numbers or dates in {node.argument.name!r}, which holds categories.")
    parts = _parts(factor.carrier, False, learned)
    return [part._replace(name=factor.name + part.name.removeprefix(factor.carrier.name)) for part in parts]


def _with_curves(
    model: ExpandedFormula, terms: list[Term], recipes: list[tuple[Part, ...]], learned: Learned
) -> list[Term]:
    """In `g + s(u, by=g)` both terms have g's columns. The plain term, or else the first, has their constants."""
    nodes = [product[0].node for product in model.products]
    if not any(isinstance(node, Smooth) for node in nodes):
        return terms
    plain = (term for term, node in zip(terms, nodes, strict=True) if not isinstance(node, Smooth))
    holders = {recipes[j][0][1:]: j for term in plain for j in term.columns if len(recipes[j]) == 1}

    def constant(column: int, node: Smooth) -> int:
        _, factor, position, _ = part = recipes[column][0]
        if position is None:
            return -1 if node.period and not node.by else holders.setdefault(part[1:], column)
        if factor.key in learned.flags:
            return holders.setdefault((factor, None, None), column) if position else -1
        is_reference = position == reference_position(factor, learned.levels[factor.key])
        return -1 if is_reference else holders.setdefault(part[1:], column)

    def curve(term: Term, node: Smooth) -> OwnCurve:
        constants = tuple(constant(column, node) for column in term.columns)
        return OwnCurve(node.argument.name, node.period, node.by is not None, constants)

    return [
        replace(term, curve=curve(term, node)) if isinstance(node, Smooth) else term
        for term, node in zip(terms, nodes, strict=True)
    ]


def require_matrix_memory(n_rows: int, n_columns: int) -> None:
    require_memory(
        (_MATRIX_COPIES * n_rows + _FLOATS_PER_NAME) * n_columns,
        f"A model matrix of {n_rows:,} rows and {n_columns:,} columns",
        "Use fewer rows, or fewer terms; look for a variable with very many levels.",
    )


def measured_columns(model: ExpandedFormula, layout: MatrixPlan, learned: Learned) -> Flags:
    """One column for each numeric variable among the main effects: itself if present, else its first form."""
    chosen: dict[str, int] = {}
    for (written, *others), term in zip(model.products, layout.terms, strict=True):
        factor = written.carrier
        name, node = factor.columns[0], factor.node
        if term.curve is not None and term.curve.constants[0] != term.columns[0]:
            continue
        if others or len(factor.columns) > 1 or learned.kinds[name] in ("bool", "level"):
            continue
        if is_flag(factor, learned.kinds) or factor.key in learned.levels:
            continue
        if isinstance(node, Variable) or name not in chosen:
            chosen[name] = term.columns[0]
    measured = np.zeros(len(layout.column_names), dtype=bool)
    measured[list(chosen.values())] = True
    return measured


def _parts(factor: Factor, reduced: bool, learned: Learned) -> list[Part]:
    if factor.key in learned.flags and not reduced:
        return [Part(f"{factor.name}[{level}]", factor, int(level)) for level in (False, True)]
    if (own := learned.levels.get(factor.key)) is None:
        if isinstance(factor.node, Transformed) and (suffixes := factor.node.transform.suffixes) != ("",):
            return [Part(factor.name + suffix, factor, number) for number, suffix in enumerate(suffixes)]
        return [Part(factor.name, factor, None)]
    reference = reference_position(factor, own)
    if not reduced:
        return [Part(f"{factor.name}[{level}]", factor, code) for code, level in enumerate(own)]
    if isinstance(factor.node, Categorical) and factor.node.sums_to_zero:
        dummies = [Part(f"{factor.name}[S.{v}]", factor, code, len(own) - 1) for code, v in enumerate(own[:-1])]
    else:
        dummies = [Part(f"{factor.name}[T.{v}]", factor, code) for code, v in enumerate(own) if code != reference]
    # No row has code -1. The zero column keeps a one-level factor visible, to be reported as constant.
    return dummies or [Part(factor.name, factor, -1)]


def _require_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two coefficients would be called {repeated!r}. Rename the column in the data.")
