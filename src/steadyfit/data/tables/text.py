"""Recognize text that was not meant as levels: numbers, dates and ids."""

import re
import unicodedata

import numpy as np

from steadyfit.data.formulas.tokens import quote
from steadyfit.data.tables.columns import Column
from steadyfit.errors import InputError, listing
from steadyfit.support.arrays import Ints

_NUMBER = re.compile(r"\s*[+\-−]?[$€£¥]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*%?\s*")
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?")
# A dot may bring in this many levels of one column; more must be asked for by name.
_MOST_UNASKED_LEVELS = 50
_MANY_LEVELS = 20
_FEW_LEVELS = 7


def disguise(column: Column, rows: Ints) -> str | None:
    """Two sentences, the cause and the remedy, if most of these rows are numbers or dates held as text."""
    if column.declared:
        return None
    texts, counts = _texts_and_counts(column, rows)
    for pattern, content in ((_DATE, "dates"), (_NUMBER, "numbers")):
        matches = np.array([pattern.fullmatch(text) is not None for text in texts], dtype=bool)
        if matches.all():
            return f"Column {column.name!r} holds {content} as text, such as {texts[0]!r}. Convert it."
        # By distinct values too, since a mark for "missing" may fill most of the rows.
        if 2 * counts[matches].sum() > len(rows) or matches.sum() > max(len(texts) / 2, _FEW_LEVELS):
            others = listing([text for text, match in zip(texts, matches, strict=True) if not match], limit=4)
            return (
                f"Column {column.name!r} is mostly {content}, but is text because of {others}. "
                f"Correct those or set them to missing, and convert it to {content}."
            )
    return None


def not_numbers(column: Column, rows: Ints, need: str) -> InputError:
    """The error for levels in a place that `need` says is for numbers."""
    example = str(column.levels[int(column.values[rows[0]])])
    cause = disguise(column, rows) or f"Column {column.name!r} holds text or categories, such as {example!r}."
    return InputError(f"{cause} {need}")


def screen_predictor(column: Column, rows: Ints, named: bool) -> list[str]:
    """Refuse a column that should not become dummies, or return notes on one that is doubtful."""
    name, quoted = column.name, quote(column.name)
    if cause := disguise(column, rows):
        raise InputError(
            f"{cause} If its values are categories, write C({quoted}). "
            f"If it is an id, leave it out with '- {quoted}' or name it as the subject."
        )
    texts, _ = _texts_and_counts(column, rows)
    n_levels = len(texts)
    like_an_id = 2 * n_levels > len(rows) and (n_levels > _FEW_LEVELS or n_levels == len(rows))
    extent = f"Column {name!r} has {n_levels} different values in {len(rows)} rows ({listing(texts, limit=3)})"
    if not named and (like_an_id or n_levels > _MOST_UNASKED_LEVELS):
        raise InputError(
            f"{extent}, so it looks like an id. Leave it out with '. - {quoted}', name it as the subject, "
            f"or add '+ {quoted}' to the formula for a coefficient per value."
        )
    notes = []
    if like_an_id or n_levels > (_MOST_UNASKED_LEVELS if named else _MANY_LEVELS):
        notes.append(f"{extent}, and each gets a coefficient. If it is an id, leave it out of the formula.")
    if not all(text.strip() for text in texts):
        notes.append(f"Blank text in column {name!r} is used as a level. Set it to missing if it is no answer.")
    spellings: dict[str, str] = {}
    for text in texts:
        if (twin := spellings.setdefault(_plainly_spelt(text), text)) != text:
            notes.append(f"Column {name!r} has both {twin!r} and {text!r}, which count as different levels.")
            break
    return notes


def _plainly_spelt(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold().rstrip(".")


def _texts_and_counts(column: Column, rows: Ints) -> tuple[list[str], Ints]:
    counts = np.bincount(column.values[rows].astype(np.intp))
    levels = column.levels.tolist()
    return [str(levels[code]) for code in np.flatnonzero(counts)], counts[counts > 0]
