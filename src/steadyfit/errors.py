"""The package's error and warning, and the checks that word them alike everywhere."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class FitWarning(UserWarning):
    """The fit finished, but needs the user's attention."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or lists a few."""
    names = {str(candidate).casefold(): str(candidate) for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), limit=12)}."


def listing(names: Iterable[object], limit: int = 6) -> str:
    """Quoted names, cut short so that a message stays readable."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def choose(option: str, value: object, choices: Mapping[str, T]) -> T:
    """What `value` names among `choices`."""
    if isinstance(value, str) and value in choices:
        return choices[value]
    raise InputError(f"Unknown {option} {value!r}. {suggest(value, choices)}")


def build_named(option: str, text: object, makers: Mapping[str, Callable[..., T]]) -> T:
    """The object that "name" or "name:number" stands for; the number is its first argument."""
    name, colon, argument = text.partition(":") if isinstance(text, str) else (text, "", "")
    make = choose(option, name, makers)
    if not colon:
        return make()
    try:
        number = float(argument)
        return make(int(number) if number.is_integer() else number)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"The {option} {name!r} cannot take the setting {argument!r}.") from None


def require_between(option: str, value: Any, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{option} must be a number {bounds}, not {value!r}.")


def require_count(option: str, value: Any, least: int) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}.")
