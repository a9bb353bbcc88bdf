"""Dataclasses to JSON values and back. The fields' annotations, never the file, say what is built."""

import math
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from steadyfit.data import Encoding
from steadyfit.errors import InputError
from steadyfit.support.arrays import Floats

# JSON has no numbers for these, so they are written as text.
_NOT_FINITE = ("nan", "inf", "-inf")
_LARGEST_INTEGER = 2**53


class Damaged(Exception):
    """The message completes the sentence "The saved model is damaged:"."""


def require(holds: object, place: str) -> None:
    if not holds:
        raise Damaged(f"its entry {place} is not valid.")


def entry(saved: Any, key: str, place: str = "") -> Any:
    require(isinstance(saved, dict), place)
    if key not in saved:
        raise Damaged(f"it has no entry {place}{'.' if place else ''}{key}.")
    return saved[key]


def encode(value: Any, hint: Any) -> Any:
    if value is None:
        return None
    hint = _resolved(hint, is_array=isinstance(value, np.ndarray) and value.ndim > 0)
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Encoding:
        return value.to_dict()
    if hint == Floats:
        kind = int if value.dtype.kind in "iu" else float
        values = [_encode_scalar(item, kind) for item in value.ravel().tolist()]
        return {"type": kind.__name__, "shape": list(value.shape), "values": values}
    if is_dataclass(hint):
        return {name: encode(getattr(value, name), own) for name, own in _field_hints(hint).items()}
    if origin is tuple:
        return [encode(item, arguments[0]) for item in value]
    if origin is dict:
        # Pairs, because their order matters and programs that handle JSON may sort an object's keys.
        return [[key, encode(item, arguments[1])] for key, item in value.items()]
    return value if origin is Literal else _encode_scalar(value, hint)


def decode(saved: Any, hint: Any, place: str) -> Any:
    if saved is None and (hint is Any or NoneType in get_args(hint)):
        return None
    hint = _resolved(hint, is_array=isinstance(saved, dict))
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Encoding:
        try:
            return Encoding.from_dict(saved)
        except InputError as error:
            raise Damaged(str(error).removeprefix("The saved model is damaged: ")) from None
    if hint == Floats:
        return _decode_array(saved, place)
    if is_dataclass(hint):
        hints = _field_hints(hint).items()
        make: Any = hint
        return make(**{name: decode(entry(saved, name, place), own, f"{place}.{name}") for name, own in hints})
    if origin is tuple:
        require(isinstance(saved, list), place)
        return tuple(decode(item, arguments[0], place) for item in saved)
    if origin is dict:
        require(isinstance(saved, list) and all(type(pair) is list and len(pair) == 2 for pair in saved), place)
        return {decode(key, arguments[0], place): decode(item, arguments[1], place) for key, item in saved}
    if origin is Literal:
        require(saved in arguments, place)
        return saved
    return _decode_scalar(saved, hint, place)


def _resolved(hint: Any, is_array: bool) -> Any:
    """The type of a value that is not None. `Any` stands for a number or an array."""
    if hint is Any:
        return Floats if is_array else float
    if get_origin(hint) is UnionType:
        (hint,) = set(get_args(hint)) - {NoneType}
    return hint


def _field_hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _encode_scalar(value: Any, kind: type) -> Any:
    return str(float(value)) if kind is float and not math.isfinite(value) else kind(value)


def _decode_scalar(saved: Any, kind: Any, place: str) -> Any:
    if kind is float and type(saved) is not float:
        # Other programs write 1.0 as 1.
        require(saved in _NOT_FINITE or (type(saved) is int and abs(saved) < 1e308), place)
        return float(saved)
    require(type(saved) is kind and (kind is not int or 0 <= saved <= _LARGEST_INTEGER), place)
    return saved


def _decode_array(saved: Any, place: str) -> Floats:
    name, values = entry(saved, "type", place), entry(saved, "values", place)
    shape = decode(entry(saved, "shape", place), tuple[int, ...], place)
    require(name in ("int", "float") and len(shape) in (1, 2), place)
    require(isinstance(values, list) and len(values) == math.prod(shape), place)
    kind = int if name == "int" else float
    return np.array([_decode_scalar(item, kind, place) for item in values], dtype=kind).reshape(shape)
