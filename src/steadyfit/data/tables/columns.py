"""One column of any type as floats, with NaN for every kind of missing value."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.formulas.nodes import Level
from steadyfit.data.tables.dates import to_days, zone_name
from steadyfit.data.tables.rounding import as_printed, precision_of
from steadyfit.errors import InputError
from steadyfit.support.arrays import Floats

# Each kind of column, and what a message calls its content.
KINDS = {
    "number": "numbers",
    "bool": "true and false",
    "date": "dates without a time zone",
    "zoned date": "dates with a time zone",
    "duration": "durations",
    "level": "text or categories",
}


@dataclass(slots=True, eq=False)
class Column:
    name: str
    kind: str
    values: Floats  # Numbers, days, or positions in `levels`. May be a view of the user's data.
    levels: Any = None  # A pandas index, in sorted or declared order.
    zone: str | None = None
    declared: bool = False  # The user chose a categorical type, so the values are meant as levels.
    ordered: bool = False
    codes: Floats | None = None  # The number behind each level of a labelled Stata or SPSS variable.

    def as_numbers(self) -> "Column":
        """A labelled variable as its codes, and any other column as it is."""
        if self.codes is None:
            return self
        positions = np.nan_to_num(self.values, nan=-1).astype(np.intp)
        return Column(self.name, "number", np.append(self.codes, np.nan)[positions])


def read_column(name: str, array: Any) -> Column:
    """`array` is a NumPy or pandas array."""
    try:
        return _read(name, array)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise InputError(f"Column {name!r} cannot be read as numbers, dates or labels: {error}") from None


def read_levels(name: str, array: Any) -> Column:
    """The distinct values as levels. They never pass through floats, which would merge long ids."""
    if isinstance(array, pd.Categorical):
        codes = np.where(array.codes < 0, np.nan, array.codes.astype(float))
        levels, ordered = array.categories, bool(array.ordered)
        return Column(name, "level", codes, _printed(levels), declared=True, ordered=ordered, codes=_codes(levels))
    if array.dtype == np.float16:
        array = as_printed(array, array.dtype)
    codes, levels = pd.factorize(array, sort=True)
    return Column(name, "level", np.where(codes < 0, np.nan, codes), _printed(pd.Index(levels, tupleize_cols=False)))


def _printed(levels: pd.Index) -> pd.Index:
    precision = precision_of(levels)
    return levels if precision.itemsize == 8 else pd.Index(as_printed(levels, precision))


def _codes(levels: pd.Index) -> Floats | None:
    """`read_table` gives each label of a labelled variable its code as an attribute."""
    if levels.dtype != object or not len(levels):
        return None
    codes = [getattr(level, "code", None) for level in levels]
    return np.array(codes) if all(isinstance(code, float) for code in codes) else None


def plain(value: Any) -> Level:
    """A level as a value that JSON can hold."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    # As floats, long ids that are held as decimals would merge.
    if isinstance(value, Integral) or (isinstance(value, Decimal) and value.is_finite() and abs(value) >= 2**53):
        return int(value)
    if isinstance(value, Real | Decimal) and np.isfinite(float(value)):
        return float(value)
    # So that a day is one level, whether it comes as a date or as a timestamp at midnight.
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def show(value: Any) -> str:
    """A value as its owner would write it: a missing value elsewhere in its column adds no '.0'."""
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    level = plain(value)
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def _read(name: str, array: Any) -> Column:
    code = array.dtype.kind
    if isinstance(array, pd.Categorical):
        return read_levels(name, array)
    if code in "fiub":
        is_numpy = isinstance(array, np.ndarray)
        values = array.astype(float, copy=False) if is_numpy else array.to_numpy(float, na_value=np.nan)
        return Column(name, "bool" if code == "b" else "number", values)
    if code == "c":
        raise InputError(f"Column {name!r} holds complex numbers. Use their real part or their size.")
    if isinstance(array.dtype, pd.PeriodDtype):
        return _read_dates(name, array.to_timestamp())
    if code == "M":
        return _read_dates(name, array)
    if code == "m":
        return Column(name, "duration", to_days(pd.TimedeltaIndex(array)))
    if isinstance(array.dtype, pd.StringDtype):
        return read_levels(name, array)
    return _read_objects(name, np.asarray(array, dtype=object))


def _read_dates(name: str, array: Any) -> Column:
    moments = pd.DatetimeIndex(array)
    zone = zone_name(moments)
    return Column(name, "date" if zone is None else "zoned date", to_days(moments), zone=zone)


def _read_objects(name: str, objects: Any) -> Column:
    present = ~pd.isna(objects)
    known = objects[present]
    content = pd.api.types.infer_dtype(known)
    if content in ("date", "datetime", "datetime64"):
        # Offsets that change with summer time fit no single zone.
        offsets = {getattr(moment, "tzinfo", None) for moment in known}
        in_utc = len(offsets) > 1 and None not in offsets
        return _read_dates(name, pd.to_datetime(np.where(present, objects, None), utc=in_utc))
    if content in ("timedelta", "timedelta64"):
        return Column(name, "duration", to_days(pd.to_timedelta(np.where(present, objects, None))))
    if all(isinstance(value, Real | Decimal | np.bool_) for value in known):
        values = np.full(len(objects), np.nan)
        values[present] = known.astype(float)
        return Column(name, "bool" if content == "boolean" else "number", values)
    return read_levels(name, objects)
