"""Which factors of a term drop their reference level, so that no term repeats what an earlier one spans."""

from collections.abc import Container
from itertools import product

from steadyfit.data.formulas.algebra import Product
from steadyfit.data.formulas.nodes import Factor
from steadyfit.errors import InputError

# Factors to multiply, each with whether it goes without its reference level.
Piece = tuple[tuple[Factor, bool], ...]
_MOST_CROSSED = 8


def pieces_of(term: Product, categorical: Container[str], spanned: set[frozenset[str]]) -> list[Piece]:
    """The pieces that `term` adds to `spanned`, which is updated.

    A categorical factor spans a constant and its contrasts, so a term with k of them has 2^k pieces.
    """
    if sum(factor.key in categorical for factor in term) > _MOST_CROSSED:
        raise InputError(f"An interaction can cross at most {_MOST_CROSSED} categorical variables.")
    choices = [[(f, True), None] if f.key in categorical else [(f, False)] for f in term]
    pieces = []
    for choice in product(*choices):
        piece = tuple(part for part in choice if part)
        identity = frozenset(factor.key for factor, _ in piece)
        if piece and identity not in spanned:
            spanned.add(identity)
            pieces.append(piece)
    return _merge(pieces)


def _merge(pieces: list[Piece]) -> list[Piece]:
    """A piece, and that piece times a factor's contrasts, together make the piece times all its levels."""
    waiting = sorted(pieces, key=len)
    merged: list[Piece] = []
    while waiting:
        piece = waiting.pop(0)
        for smaller in merged:
            extra = [part for part in piece if part not in smaller]
            if len(piece) == len(smaller) + 1 and len(extra) == 1 and extra[0][1]:
                merged.remove(smaller)
                whole = tuple((factor, reduced and factor != extra[0][0]) for factor, reduced in piece)
                merged = _merge([*merged, whole])
                break
        else:
            merged.append(piece)
    return merged
