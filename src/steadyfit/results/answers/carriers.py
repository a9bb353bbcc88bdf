"""How many subjects carry an answer of a loaded model, read off its own rows when the user gives those."""

from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.tables.table import Table
from steadyfit.results.answers.population import Population
from steadyfit.results.answers.sources import Source
from steadyfit.results.record import Record
from steadyfit.results.tables import indices_of
from steadyfit.support.arrays import Floats


def unit_columns(record: Record) -> tuple[str, ...]:
    roles = record.encoding.roles
    return roles.subject if roles.cluster is None else (roles.cluster,)


def carriers(record: Record, source: Source, population: Population, data: Any, gradients: Floats) -> Floats:
    """Satterthwaite's degrees of freedom under independence. Infinite if these are not the fitted rows."""
    table, names = Table(data), unit_columns(record)
    if not names or not set(names) <= set(table.names) or len(population.frame) != record.description.n_obs:
        return np.full(len(gradients), np.inf)
    codes = np.column_stack([table.levels(name).values[population.positions] for name in names])
    units = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    rows = record.encoding.encode(population.frame)
    columns = record.layout.expand(rows.x, indices_of(record, rows), source.slots)
    eta = columns @ source.coef[source.slots] + (0.0 if rows.offset is None else rows.offset)
    columns *= (np.sqrt(population.weights) * record.family.moments(eta)[2])[:, None]
    sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
    influence = np.linalg.lstsq((columns / sizes).T, np.nan_to_num(gradients[:, source.slots] / sizes).T)[0]
    shares = pd.DataFrame(influence**2).groupby(units).sum().to_numpy()
    return np.maximum(shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0).clip(1e-300) - 1, 1.0)
