"""Dates and durations as days, and back."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from steadyfit.support.arrays import Floats

_MICROSECONDS_PER_DAY = 86_400e6
# Narrower than what pandas accepts, which includes the path of a file.
_ZONE_NAME = re.compile(r"(?!dateutil)[\w+\-:]+(/[\w+\-]+)*")


def to_days(moments: pd.DatetimeIndex | pd.TimedeltaIndex) -> Floats:
    """Days since 1970 (in UTC, where there is a time zone), or a duration's days. NaN where missing."""
    ticks_per_day = np.timedelta64(1, "D") // np.timedelta64(1, moments.unit)
    # Dividing only the remainder gives the same bits whatever unit the column is stored in.
    whole, remainder = np.divmod(moments.asi8, ticks_per_day)
    return np.where(moments.isna(), np.nan, whole + remainder / ticks_per_day)


def durations_from_days(days: Floats) -> NDArray[Any]:
    return np.round(days * _MICROSECONDS_PER_DAY).astype("timedelta64[us]")


def dates_from_days(days: Floats, zone: str | None) -> NDArray[Any]:
    """NumPy dates, or pandas timestamps where there is a time zone to keep."""
    moments = np.datetime64(0, "us") + durations_from_days(days)
    if zone is None:
        return moments
    return pd.DatetimeIndex(moments.ravel(), tz="UTC").tz_convert(zone).to_numpy().reshape(moments.shape)


def is_zone(name: object) -> bool:
    if not isinstance(name, str) or not _ZONE_NAME.fullmatch(name):
        return False
    try:
        pd.Timestamp(0, tz=name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def zone_name(moments: pd.DatetimeIndex) -> str | None:
    """A name that can be saved. A zone without one is shown as UTC, which keeps every instant."""
    if moments.tz is None:
        return None
    return str(moments.tz) if is_zone(str(moments.tz)) else "UTC"
