"""The columns of curves in their rich bases, and the design in which each has only the directions that it needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyfit.design.blocks import Bend, Curves, Indices, Known
from steadyfit.design.design import Design, Roughness
from steadyfit.design.hierarchy import Hierarchy
from steadyfit.design.layout import Layout
from steadyfit.parts.splines import mix_rows
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats, Ints

_Live = dict[object, tuple[Ints, Floats]]  # By basis, what `BSplines.live` gave.


@dataclass(frozen=True, eq=False)
class Curve:
    """What has one smoothness: `size` functions, times each of some combinations of covariates (the carriers)."""

    group: int  # In the pilot's design.
    block: Curves
    covariates: Ints  # For a curve along the model's index, the first is the intercept. Its own come last.
    carriers: Floats  # Covariates x carriers.
    size: int

    @property
    def width(self) -> int:
        return self.carriers.shape[1] * self.size

    def carrier_values(self, x: Floats) -> Floats:
        """Carriers x rows."""
        if isinstance(self.block, Bend) or self.block.owner < 0:
            return np.broadcast_to(self.carriers, (1, len(x)))
        own = self.covariates > 0
        return self.carriers[own].T @ x.T[self.covariates[own] - 1] + self.carriers[~own].sum(axis=0)[:, None]

    def write(self, x: Floats, indices: Indices, known: Known, out: Floats) -> None:
        functions = self.block.functions(x, indices, self.size, known)
        for number, values in enumerate(self.carrier_values(x)):
            np.multiply(functions, values[:, None], out=out[:, number * self.size : (number + 1) * self.size])

    def write_mixed(self, x: Floats, indices: Indices, known: _Live, directions: Floats, out: Floats) -> None:
        """These combinations of its columns, straight from the few splines that are not zero in each row."""
        basis, carriers = self.block.basis, self.carrier_values(x)
        if (key := (self.block.index, id(basis))) not in known:
            known[key] = basis.splines.live(self.block.index_values(x, indices))
        places, live = known[key]
        tables = basis.combinations[:, : self.size] @ directions.reshape(len(carriers), self.size, -1)
        places = places + basis.splines.count * np.arange(len(carriers))[:, None, None]
        shares = (carriers[:, None] * live).reshape(-1, len(x))
        mix_rows(np.concatenate(tables), places.reshape(shares.shape), shares, out)

    def to_units(self, layout: Layout, directions: Floats) -> tuple[Ints, Floats]:
        """The slots that these combinations of its columns reach, and slots x combinations."""
        starts = np.array([layout.curve_of[covariate][1] for covariate in self.covariates])
        values = self.carriers @ directions.reshape(self.carriers.shape[1], -1)
        return (starts[:, None] + np.arange(self.size)).ravel(), values.reshape(-1, directions.shape[1])


class Smoothness(NamedTuple):
    """A curve's roughness penalty, as a ridge on combinations of its columns. The least penalized come first."""

    directions: Floats  # Columns x directions, each of length one.
    roughness: Roughness


def curves_of(design: Design, x: Floats, group: int, size: int) -> list[Curve]:
    """A term along the index has one smoothness, whatever its coding. With `by`, each level has its own."""
    layout, groups = design.layout, design.groups
    block = layout.curve_of[layout.covariate[design.slots[groups.starts[group]]]][0]
    unit, size = float(design.matrix[0, 0]), min(size, block.size)
    if isinstance(block, Bend) or block.owner < 0:
        return [Curve(group, block, np.array(block.covariates), np.array([[unit]]), size)]
    if not block.shares_baseline:
        return [
            Curve(group, block, own, unit * carrier[:, None], size) for own, carrier in _own_carriers(layout, block, x)
        ]
    # The constant part's own columns, which depend on no origin or reference level.
    if (parent := design.parents[group]) == group:
        return []
    to_units = design.to_units.tocsc()
    ends = to_units.indptr[groups.starts[parent] : groups.starts[parent + 1] + 1]
    slots, columns = to_units.indices[ends[0] : ends[-1]], np.repeat(np.arange(len(ends) - 1), np.diff(ends))
    covariates, places = np.unique(np.r_[0, slots], return_inverse=True)
    carriers = np.zeros((len(covariates), len(ends) - 1))
    np.add.at(carriers, (places[1:], columns), to_units.data[ends[0] : ends[-1]])
    varies = np.array([own in layout.curve_of and layout.curve_of[own][0].shares_baseline for own in covariates])
    return [Curve(group, block, covariates[varies], carriers[varies], size)]


def _own_carriers(layout: Layout, block: Curves, x: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Beside `s(u)`, the levels' curves in `s(u, by=g)` are deviations from it. Otherwise they could replace it."""
    covariates = np.array(block.covariates)
    squares = np.mean(x.T[covariates - 1] ** 2, axis=1)
    deviates = len(covariates) > 1 and any(isinstance(b, Bend) and b.index == block.index for b in layout.curve_blocks)
    for place in np.flatnonzero((squares > 0) & ((squares < 1) | (not deviates))):
        own = np.roll(covariates, -1 - place) if deviates else covariates[[place]]
        yield own, ((own == covariates[place]) - deviates * squares[place]) / np.sqrt(squares[place])


@dataclass(frozen=True, eq=False)
class Smoothing:
    """How the pilot's design becomes the final one."""

    plain: Flags  # The pilot's groups that stay as they are.
    curves: Mapping[Curve, Smoothness]
    decided: bool  # The curves are in the model, and the selection cannot drop them.

    @property
    def groups(self) -> Ints:
        """The pilot's groups that the final design has."""
        return np.union1d(np.flatnonzero(self.plain), [curve.group for curve in self.curves]).astype(int)

    def design(self, pilot: Design, x: Floats, indices: Indices) -> Design:
        from scipy import sparse

        members = dict[int, list[Curve]]()
        for curve in self.curves:
            members.setdefault(curve.group, []).append(curve)
        groups, sizes = self.groups, pilot.groups.sizes.copy()
        sizes[list(members)] = [
            sum(self.curves[curve].directions.shape[1] for curve in own) for own in members.values()
        ]
        starts = np.r_[0, np.cumsum(sizes[groups])]
        matrix, slots = np.empty((len(x), starts[-1]), order="F"), np.empty(starts[-1], dtype=int)
        roughness = Roughness(np.zeros(starts[-1]), *np.ones((2, starts[-1])))
        old, new = np.flatnonzero(pilot.groups.spread(self.plain)), np.repeat(self.plain[groups], sizes[groups])
        matrix.T[new], slots[new] = pilot.matrix.T[old], pilot.slots[old]
        kept, known = pilot.to_units.tocsc()[:, old].tocoo(), _Live()
        entries = [(kept.data, kept.row, np.flatnonzero(new)[kept.col])]
        for group, own in members.items():
            start = starts[np.searchsorted(groups, group)]
            for curve in own:
                directions, penalty = self.curves[curve]
                part = np.arange(start, start := start + directions.shape[1])
                curve.write_mixed(x, indices, known, directions, matrix[:, start - len(part) : start])
                reached, values = curve.to_units(pilot.layout, directions)
                slots[part] = reached[-curve.width :][: len(part)]
                entries.append((values.ravel(), np.repeat(reached, len(part)), np.tile(part, len(reached))))
                for whole, piece in zip(roughness, penalty, strict=True):
                    whole[part] = piece
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        design = replace(
            pilot,
            matrix=matrix,
            groups=Groups(starts, pilot.groups.factors[groups]),
            slots=slots,
            to_units=sparse.csc_array((values, (rows, columns)), shape=(pilot.to_units.shape[0], len(slots))),
            margins=_among(pilot.margins, groups),
            roughness=roughness,
        )
        return replace(design, groups=Groups(starts, self._factors(design, ~self.plain[groups])))

    def _factors(self, design: Design, smooth: Flags) -> Floats:
        groups = design.groups
        sized = np.where(smooth, np.sqrt(groups.total(1 * leading(design))) * (groups.factors > 0), groups.factors)
        return sized * ~design.hierarchy.closed(smooth & self.decided)


def avoids_zero(x: Floats) -> Flags:
    """For each column, whether zero lies well outside its range."""
    low, high = x.min(axis=0), x.max(axis=0)
    return np.maximum(low, -high) > 0.1 * (high - low)


def leading(design: Design) -> Flags:
    """The columns that carry most of each curve, at least one each. Selection fits those without their penalty."""
    assert design.roughness is not None
    found = design.roughness.shares > 0.4
    found[design.groups.starts[:-1]] = True
    return found


def on_columns(design: Design, columns: Flags) -> Design:
    """Without a roughness penalty. Every group must keep a column."""
    groups = Groups.of_sizes(design.groups.total(1 * columns), design.groups.factors)
    matrix = design.matrix if columns.all() else design.matrix.T[columns].T
    return replace(
        design,
        matrix=matrix,
        groups=groups,
        slots=design.slots[columns],
        to_units=design.to_units[:, columns],
        roughness=None,
    )


def _among(hierarchy: Hierarchy, groups: Ints) -> Hierarchy:
    present = np.isin(hierarchy.upper, groups) & np.isin(hierarchy.lower, groups)
    return Hierarchy(*(np.searchsorted(groups, ends[present]) for ends in (hierarchy.upper, hierarchy.lower)))
