"""The standardized matrix while blocks are writing it, with the entries of its map to the data's units."""

from typing import Any

import numpy as np

from steadyfit.design.blocks import Curves, Indices
from steadyfit.design.layout import Layout
from steadyfit.design.scaling import intercept_size, standardize
from steadyfit.support.arrays import Floats, Ints


class Standardizer:
    def __init__(
        self,
        layout: Layout,
        x: Floats,
        indices: Indices,
        weights: Floats | None,
        robust: bool,
        grouped: bool,
        rescale: bool,
        counts: Floats | None,
    ) -> None:
        self.layout, self.x, self.indices, self.weights = layout, x, indices, weights
        self.centre_products, self._rescale, self._counts = grouped, rescale, counts
        self._robust = robust and (grouped or len(layout.blocks) == 1)
        width = len(layout.covariate)
        self.matrix = np.empty((len(x), width), order="F")
        self.center, self.scale, self.reach = np.zeros(width), np.ones(width), np.full(width, np.inf)
        self._entries: list[tuple[Ints, Ints, Floats]] = []
        self._functions: dict[object, tuple[Floats, Floats, Floats, int]] = {}
        for block, slots in layout.placed:
            block.standardize(self, slots)

    def contribute(self, slots: Ints, columns: Ints, values: Floats) -> None:
        """A unit of each column's coefficient adds `values` to the coefficients in `slots`."""
        self._entries.append((slots, columns, values))

    def write_plain(self, raw: Floats, slots: slice, robust: bool) -> None:
        scaling = standardize(raw, self.matrix[:, slots], self.weights, robust, self._rescale, self._counts)
        self.center[slots], self.scale[slots], self.reach[slots] = scaling
        own = np.r_[slots]
        self.contribute(own, own, 1 / self.scale[own])
        self.contribute(0 * own, own, -self.center[own] / self.scale[own])

    def write_covariates(self) -> None:
        self.write_plain(self.x, slice(1, self.layout.n_covariates), self._robust)
        constant = intercept_size(self.center, self._rescale)
        self.matrix[:, 0] = constant
        self.contribute(np.zeros(1, dtype=int), np.zeros(1, dtype=int), np.array([constant]))

    def centred_functions(self, block: Curves, slots: slice) -> tuple[Floats, Floats, Floats, int]:
        """A basis's standardized values, their means and spreads, and where the intercept's curve in it starts.

        That curve is the first block to ask.
        """
        if (key := block.index) not in self._functions:
            functions = block.functions(self.x, self.indices, block.size, {})
            means, spreads, _ = standardize(functions, functions, self.weights, robust=False)
            # Already centred: rounding must not leak into a constant part of zero.
            self._functions[key] = functions, means * (block.basis.kind == "taylor"), spreads, slots.start
        return self._functions[key]

    def map_to_units(self) -> Any:
        from scipy import sparse

        slots, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        return sparse.csc_array((values, (slots, columns)), shape=(len(self.scale),) * 2)
