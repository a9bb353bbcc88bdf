"""The columns of pandas frames, and of other frames through narwhals, as NumPy or pandas arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.support.arrays import Floats


class PandasFrame:
    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._labels = frame.columns.tolist()
        self.names = [str(label) for label in self._labels]
        self.row_labels = frame.index

    def array(self, position: int) -> Any:
        label = self._labels[position]
        # A label is found in half the time of a position, but only text is sure to mean one column.
        series = self._frame[label] if isinstance(label, str) else self._frame.iloc[:, position]
        if isinstance(series.dtype, pd.ArrowDtype) and _is_ordered(series.dtype.pyarrow_dtype):
            return _ordered_categories(series.array.__arrow_array__())
        return series.values if isinstance(series.dtype, np.dtype) else series.array

    def number_block(self, positions: list[int]) -> tuple[list[int], Floats]:
        """Those of the columns that hold plain numbers, and their values side by side."""
        types = self._frame.dtypes.tolist()
        numeric = [p for p in positions if isinstance(types[p], np.dtype) and types[p].kind in "fiu"]
        return numeric, self._frame.take(numeric, axis=1).to_numpy(dtype=float)


class NarwhalsFrame:
    """Converts column by column, because a whole frame's `to_pandas` copies it and needs pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names = list(frame.columns)
        self.row_labels = pd.RangeIndex(len(frame))

    def array(self, position: int) -> Any:
        import narwhals as nw

        series = self._frame.get_column(self.names[position])
        dtype = series.dtype
        if dtype.is_float() or dtype in (nw.Date, nw.Duration, nw.String):
            return series.to_numpy()
        if dtype == nw.Datetime:
            if dtype.time_zone is None:
                return series.to_numpy()
            instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return pd.DatetimeIndex(instants, tz="UTC").tz_convert(dtype.time_zone).array
        if series.implementation.is_pyarrow() and _is_ordered(series.to_native().type):
            return _ordered_categories(series.to_native())
        if dtype in (nw.Enum, nw.Categorical):
            ordered = dtype == nw.Enum
            order = list(dtype.categories) if ordered else None
            return pd.Categorical(series.cast(nw.String).to_numpy(), categories=order, ordered=ordered)
        if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
            if not series.null_count():
                return series.to_numpy()
            return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
        if dtype == nw.Boolean:
            return series.to_numpy()
        return np.fromiter(series.to_list(), dtype=object, count=len(series))

    def number_block(self, positions: list[int]) -> tuple[list[int], Floats]:
        """Those of the columns that hold plain numbers, and their values side by side."""
        import narwhals as nw

        types = self._frame.schema.dtypes()
        numeric = [p for p in positions if types[p] in (nw.Float64, nw.Int64)]
        return numeric, self._frame[:, numeric].to_numpy().astype(float, copy=False)


def _is_ordered(arrow_type: Any) -> bool:
    return getattr(arrow_type, "ordered", False)


def _ordered_categories(arrow_dictionary: Any) -> pd.Categorical:
    return arrow_dictionary.to_pandas().array


def open_frame(data: Any) -> PandasFrame | NarwhalsFrame:
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Mapping):
        try:
            return PandasFrame(pd.DataFrame(dict(data)))
        except (TypeError, ValueError) as error:
            raise InputError(f"A dict of data must hold columns of one length: {error}") from None

    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise InputError("The data is a lazy frame. Collect it first, for example with data.collect().")
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"The data must be a pandas or polars frame or a dict of columns, not a {type(data).__name__}."
        )
    return NarwhalsFrame(frame)


def is_frame(data: Any) -> bool:
    if isinstance(data, pd.DataFrame | np.ndarray):
        return isinstance(data, pd.DataFrame)

    import narwhals as nw

    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)


def as_pandas(data: Any) -> pd.DataFrame:
    """Any frame as a pandas frame, whose columns a fit reads as it would the original's."""
    if isinstance(data, pd.DataFrame):
        return data
    frame = open_frame(data)
    return pd.DataFrame({name: frame.array(position) for position, name in enumerate(frame.names)})
