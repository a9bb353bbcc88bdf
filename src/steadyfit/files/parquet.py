"""Parquet files, with the types and the order of levels that the saved frame had."""

from pathlib import Path

import pandas as pd

from steadyfit.files.header import match_names
from steadyfit.files.request import Request, reading_as

SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("a Parquet file", "separator", "decimal", "date_order", "sheet", "encoding")
    with reading_as("Parquet"):
        import pyarrow.parquet

        stored = pyarrow.parquet.read_table(path)
        table = stored.to_pandas(integer_object_nulls=True)
    # pandas stores a named index, often the subject id, apart from the columns.
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    table = (table.reset_index(named) if named else table).reset_index(drop=True)
    described = (stored.schema.pandas_metadata or {}).get("columns", [])
    declared = {one["name"]: one["metadata"]["ordered"] for one in described if one["pandas_type"] == "categorical"}
    is_from_r = b"r" in (stored.schema.metadata or {})
    columns = {}
    for name, (saved_name, column) in zip(match_names(list(map(str, table)), request), table.items(), strict=True):
        content = pd.api.types.infer_dtype(column)
        if content == "categorical":
            # Apart from pandas and R, programs list unordered categories as they first appear.
            if not (column.cat.ordered or saved_name in declared or is_from_r):
                column = column.cat.reorder_categories(column.cat.categories.sort_values())
        elif saved_name in declared:
            column = column.astype(pd.CategoricalDtype(ordered=declared[saved_name]))
        elif column.dtype == object and content == "integer":
            column = column.astype("UInt64" if column.dropna().max() >= 2**63 else "Int64")
        elif content == "decimal" and column.dropna().abs().max() < 2**53:
            column = column.astype(float)
        elif content == "date":
            column = pd.to_datetime(column)
        columns[name] = request.finish_stored(name, column)
    return pd.DataFrame(columns)
