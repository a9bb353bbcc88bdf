"""From a pilot with small unpenalized curves to one whose curves have their own roughness penalties."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit.design.blocks import Bend, Known
from steadyfit.design.design import Design
from steadyfit.design.smoothed import Curve, Smoothing, Smoothness, curves_of, leading, on_columns
from steadyfit.model.curves import within_kept_rows
from steadyfit.model.evidence import measure_groups, reweighting_excess
from steadyfit.model.model import Model, build_model
from steadyfit.model.pilot import EVENTS_FOR_LITTLE_BIAS, Pilot
from steadyfit.model.ridge import solve_with_ridge
from steadyfit.model.stretches import missed_stretches
from steadyfit.parts.criteria import Auto
from steadyfit.select.origins import at_zero, where_smoothest
from steadyfit.select.smoothness import CurveFit
from steadyfit.select.working import linearized_gram
from steadyfit.solve.columns import Matrix, weighted_squares
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats

# So many curves are smoothed in any case, and up to the second number if their scores stand out.
_USUAL_CURVES, _MOST_CURVES = 30, 80
# In standard deviations of a noise curve's strength: what gets the rich basis, and what stands out.
_PROMISING, _STANDS_OUT = 1.5, 4.0
_MOST_COLUMNS, _MOST_COLUMNS_EACH = 900, 100
_MOST_PLAIN = 400
_BEND_ODDS = 0.5  # Few real effects are quite straight, so the odds against a bend are lower.
_FEW_RIVALS = 4.0
_FLAT_ODDS = 2.0  # Twice the log of the prior odds on a constant intercept.
_MOST_SWEEPS, _MOST_LINEARIZATIONS, _MOST_PILOTS = 6, 4, 4
# The pilot is fitted again if its curves miss this share of the error variance, with enough to miss only the second.
_MISSED, _TOLERATED = 0.06, 0.02
# Of a curve's first functions, those that share more than this with its constant part get no penalty in a full model.
# The allowance for chance is over the number of rows.
_BROAD_FUNCTIONS, _MOST_OVERLAP, _OVERLAP_BY_CHANCE = 2, 0.01, 10.0
_ROWS_A_FUNCTION = 20  # With fewer, a curve without penalty can reach a few outliers, and hide them.


class Smoothed(NamedTuple):
    pilot: Pilot  # On the final design, with the weights and the correlation of `rough`.
    rough: Pilot  # Its curves are small and have no penalty, so tests are made on its design.
    smoothing: Smoothing


def smoothed(rough: Pilot, regrow: bool = True) -> Smoothed:
    """Weights and correlations that were learned from too stiff a curve are learned again, unless not `regrow`."""
    for pilots_left in range(_MOST_PILOTS * regrow, -1, -1):
        model, smoother = rough.model, _Smoother(rough)
        smoothing, pilot = smoother.run()
        if not pilots_left:
            break
        layout, sizes = model.design.layout, smoother.larger_sizes() if pilots_left > 1 else {}
        if rough.trust is not None and rough.guard is not None and model.options.method.refits:
            layout = within_kept_rows(layout, model.sample, rough.trust * rough.guard > 0.5)
        if not sizes and layout is model.design.layout:
            break
        options = replace(model.options, pilot_sizes=model.options.pilot_sizes | sizes)
        rough = options.method.pilot(build_model(model.sample, options, layout))
    return Smoothed(_rescaled(pilot, rough), rough, smoothing)


def _rescaled(pilot: Pilot, rough: Pilot) -> Pilot:
    """What the small curves missed is no error. A robust loss keeps its scale, which sets its corners."""
    equation, exact = rough.equation, rough.scale <= 2 * rough.model.floor
    if exact or not (equation.linear and equation.classical):
        return pilot
    weights = equation.precision.independent_weights
    new, old = (weights @ own.state.residual**2 / max(own.n_rows - own.n_fitted, 1) for own in (pilot, rough))
    scale = max(rough.scale * float(np.sqrt(new / old)), rough.model.floor) if old else rough.scale
    return replace(pilot, scale=scale, equation=replace(equation, y=pilot.model.y / scale))


def smoothed_model(rough: Model, smoothing: Smoothing) -> Model:
    return rough.with_design(smoothing.design(rough.design, rough.sample.x, rough.sample.indices))


def absent_freedom(rough: Design, final: Design) -> float:
    """About what the curves that the final design lacks would add to it, if it had to hold every one."""
    absent = rough.group_varies & ~np.isin(rough.group_term, final.group_term[final.group_varies])
    sizes = rough.groups.sizes[absent]
    return float(0.2 * sizes[:_USUAL_CURVES].sum() + sizes[_USUAL_CURVES:].sum())


def for_selection(pilot: Pilot) -> tuple[Flags, Pilot]:
    """The columns of a smoothed design that the selection works on, and the pilot on those."""
    columns = leading(pilot.model.design)
    model = pilot.model.with_design(on_columns(pilot.model.design, columns))
    return columns, replace(pilot, model=model, theta=pilot.theta[columns])


class _Smoother:
    def __init__(self, rough: Pilot) -> None:
        self._rough, model = rough, rough.model
        self._design = design = model.design
        self._x, self._indices, self._known = model.sample.x, model.sample.indices, Known()
        self._decides = model.options.tuned and isinstance(model.options.criterion, Auto)
        self._selects = model.options.penalty is not None
        self._smooth = design.layout.penalized[design.slots[design.groups.starts[:-1]]]
        self._forced = self._smooth & ((design.groups.factors == 0) | (not self._selects))
        self._rivals = self._smooth & (design.group_term >= 0)
        self._curves, self._strong = self._candidates()
        self._groups = np.array([curve.group for curve in self._curves], dtype=int)
        self._plain = ~np.isin(np.arange(len(self._smooth)), self._groups)
        self._plain &= ~self._smooth | self._forced | (not self._decides)
        room = min(4 / 3 * rough.room(EVENTS_FOR_LITTLE_BIAS), _MOST_PLAIN)
        whole = design.groups.sizes[self._plain].sum() <= room
        self._given = self._plain & (rough.support | whole)

    def _pilot_size(self, group: int) -> int:
        design = self._design
        return int(design.layout.function[design.slots[slice(*design.groups.starts[group : group + 2])]].max())

    def _candidates(self) -> tuple[list[Curve], Flags]:
        """The baseline, and then the curves that are worth smoothing, the strongest first. Also which stand out."""
        design, groups = self._design, np.flatnonzero(self._smooth).tolist()
        curves = [own for g in groups for own in curves_of(design, self._x, g, 2 * self._pilot_size(g) + 4)]
        strengths = np.array([np.inf if curve.block.owner < 0 else self._strength(curve) for curve in curves])
        order = np.argsort(-strengths, kind="stable")
        count = np.clip(np.count_nonzero(strengths > _STANDS_OUT), _USUAL_CURVES, _MOST_CURVES)
        wanted = np.isin(np.arange(len(self._smooth)), [curves[number].group for number in order[:count]])
        order = order[design.hierarchy.closed(wanted)[[curves[number].group for number in order]]]
        share = _MOST_COLUMNS // max(int((strengths[order] > _PROMISING).sum()), 1)

        def sized(curve: Curve, strength: float) -> Curve:
            rich = min(share, _MOST_COLUMNS_EACH) // curve.carriers.shape[1] * (strength > _PROMISING)
            size = curve.block.size if curve.block.owner < 0 else max(rich, self._pilot_size(curve.group))
            return replace(curve, size=min(size, curve.block.size))

        return [sized(curves[number], strengths[number]) for number in order], strengths[order] > _STANDS_OUT

    def _strength(self, curve: Curve) -> float:
        """How far the pilot's curve and its remaining scores exceed noise, in standard deviations."""
        rough, groups, group = self._rough, self._design.groups, curve.group
        scores = curve.carrier_values(self._x) * rough.state.score
        functions = curve.block.functions(self._x, self._indices, curve.size, self._known)
        noise = weighted_squares(scores.T, 1 / rough.model.counts).mean() * rough.excess[group] + 1e-300
        counts = len(scores) * np.arange(1, curve.size + 1)
        squares = np.cumsum(((scores @ functions) ** 2).sum(axis=0)) / noise
        if not rough.support[group]:
            return float(((squares - counts) / np.sqrt(2 * counts)).max())
        theta = rough.near[slice(*groups.starts[group : group + 2])]
        fitted = rough.equation.n * rough.information[group] * (theta @ theta) / rough.dispersion / rough.excess[group]
        beyond = slice(min(self._pilot_size(group), curve.size) - 1, None)
        fitted *= min(counts[beyond][0] / len(theta), 1.0)
        return float(((fitted + squares - counts) / np.sqrt(2 * counts))[beyond].max())

    def run(self) -> tuple[Smoothing, Pilot]:
        rough, equation = self._rough, self._rough.equation
        eta, columns = rough.state.eta, self._columns()
        for _ in range(_MOST_LINEARIZATIONS):
            self._learned = self._learn(columns, eta)
            smoothing = self._smoothing(self._learned)
            pilot = self._fitted(smoothing)
            if equation.quadratic:
                break
            before, eta = eta, pilot.state.eta
            moves = (eta - before) * (1.0 if pilot.state.gain is None else pilot.state.gain)
            if np.average(moves**2, weights=equation.precision.independent_weights + 1e-300) < 0.05 * pilot.dispersion:
                break
        return smoothing, pilot

    def _columns(self) -> Matrix:
        """The given plain columns and the curves'."""
        design, given = self._design, self._design.groups.spread(self._given)
        ends = np.cumsum([given.sum(), *(curve.width for curve in self._curves)])
        parts = list(zip(self._curves, map(slice, ends[:-1], ends[1:]), strict=True))
        if design.bands is not None and self._rough.model.sample.independent:
            to_units = np.zeros((design.to_units.shape[0], ends[-1]))
            to_units[:, : ends[0]] = design.to_units.tocsc()[:, np.flatnonzero(given)].toarray()
            for curve, part in parts:
                slots, values = curve.to_units(design.layout, np.eye(curve.width))
                to_units[slots, part] = values
            return design.bands @ to_units
        matrix = np.empty((len(self._x), ends[-1]), order="F")
        matrix.T[: ends[0]] = design.matrix.T[given]
        for curve, part in parts:
            curve.write(self._x, self._indices, self._known, matrix[:, part])
        return matrix

    def _learn(self, columns: Matrix, eta: Floats) -> CurveFit:
        rough, count = self._rough, int(self._design.groups.sizes[self._given].sum())
        gram = linearized_gram(rough.equation, columns, eta)
        free = self._entangled(gram, count)
        plain = gram[:count, :count] + np.diag(1e-13 * gram.diagonal()[:count] + 1e-100)
        gram = gram[count:, count:] - gram[count:, :count] @ np.linalg.solve(plain, gram[:count, count:])
        learns, freedom = not rough.equation.family.known_variance, max(rough.n_rows - count, 1.0)
        curves = CurveFit(self._curves, gram, self._excess(columns[:, count:]), rough.dispersion, learns, freedom)
        curves.resampled, curves.free = rough.model.options.resampled, free
        for number, group in enumerate(self._groups):
            if self._strong[number] and rough.support[group]:
                curves.start_free(number, self._pilot_size(group))
        # Of curves that can stand in for each other, the first to be judged loses, so the weakest go first.
        started = sorted(curves.inside, reverse=True)
        self._sweep(curves, started + [number for number in range(len(self._curves)) if number not in started])
        return self._with_simplest_baseline(curves)

    def _entangled(self, gram: Floats, count: int) -> Flags:
        """Of the curves' columns, after the `count` plain ones, those whose shrinkage would bias an average effect.

        That is so where the fit weighs one end of the index more, as under a variance that grows with time.
        """
        design, roots = self._design, np.sqrt(gram.diagonal()) + 1e-150
        owners = design.groups.spread(np.arange(len(self._given)))[design.groups.spread(self._given)]
        found, start = np.zeros(len(gram) - 1, dtype=bool), count
        most = _MOST_OVERLAP + _OVERLAP_BY_CHANCE / self._rough.n_rows
        for curve in () if self._selects else self._curves:
            own, constant = start + np.arange(curve.width), np.flatnonzero(owners == design.parents[curve.group])
            if curve.block.owner >= 0 and not isinstance(curve.block, Bend):
                overlaps = (gram[np.ix_(own, constant)] / np.outer(roots[own], roots[constant])) ** 2
                overlaps = overlaps.sum(axis=1).reshape(-1, curve.size).mean(axis=0)[:_BROAD_FUNCTIONS]
                found[own] = np.isin(np.arange(curve.width) % curve.size, np.flatnonzero(overlaps > most))
            start += curve.width
        return found[count:]

    def _excess(self, columns: Matrix) -> Floats:
        """By column. Where the working correlation is wrong, it is so mostly for the smoothest functions."""
        rough = self._rough
        factors = reweighting_excess(rough, columns)
        if rough.model.sample.independent or not self._curves:
            return factors * np.repeat(rough.excess[self._groups], [curve.width for curve in self._curves])
        count = columns.shape[1]
        return factors * measure_groups(rough, columns, Groups(np.arange(count + 1), np.ones(count))).wary_excess

    def _present(self, curves: CurveFit) -> Flags:
        """The groups with a curve that is in, and those that they bring."""
        found = np.isin(np.arange(len(self._smooth)), self._groups[list(curves.inside)])
        return self._design.hierarchy.closed(found)

    def _odds(self, curves: CurveFit, number: int) -> float:
        """The more of its rivals have a curve, the less evidence this one needs."""
        if not self._rivals[group := self._groups[number]]:
            return -np.inf
        chances = np.zeros(len(self._rivals))
        for j in {*curves.inside, *curves.verdicts}:
            chances[self._groups[j]] = max(
                chances[self._groups[j]], curves.verdicts[j].chance if j in curves.verdicts else 1
            )
        count = chances @ self._rivals - chances[group]
        without, rarity = self._rivals.sum() - count, float(np.count_nonzero(self._groups == group))
        # The chance that some term varies by luck must not grow with their number.
        rarity *= _BEND_ODDS if isinstance(self._curves[number].block, Bend) else max(without / _FEW_RIVALS, 1.0)
        return 2 * np.log(rarity * (without + 2) / (count + 1))

    def _sweep(self, curves: CurveFit, numbers: list[int]) -> None:
        for count in range(_MOST_SWEEPS):
            before, dispersion = set(curves.inside), curves.dispersion
            for number in numbers:
                curves.update(number, self._odds(curves, number), self._forced[self._groups[number]])
            if count and before == set(curves.inside) and abs(np.log(curves.dispersion / dispersion)) < 0.05:
                break
            if before == set(curves.inside) and abs(np.log(curves.dispersion / dispersion)) < 0.2:
                numbers = [j for j in numbers if curves.verdicts[j].chance > 0.25]

    def _with_simplest_baseline(self, curves: CurveFit) -> CurveFit:
        """Flat if the data allow it, or else at the covariates' values where it is smoothest."""
        if not self._curves or self._curves[0].block.owner >= 0:
            return curves
        if self._selects and (flat := at_zero(curves, self._x)) is not None:
            flat.update(0, _FLAT_ODDS)
            if 0 not in flat.inside:
                self._sweep(flat, sorted(flat.inside))
                return flat
        if (moved := where_smoothest(curves)) is None:
            return curves
        self._sweep(moved, sorted(moved.inside))
        return moved

    def _smoothing(self, curves: CurveFit) -> Smoothing:
        present = self._present(curves) | (not self._decides)
        kept = dict[Curve, Smoothness]()
        for number, (curve, group) in enumerate(zip(curves.curves, self._groups, strict=True)):
            if number in curves.inside or (present[group] and curve.block.owner >= 0):
                directions, roughness = curves.verdicts[number].smoothness
                kept[curve] = Smoothness(directions, roughness._replace(ridge=roughness.ridge / self._rough.equation.n))
        return Smoothing(self._plain, kept, self._decides)

    def _fitted(self, smoothing: Smoothing) -> Pilot:
        """At the fit of the curves that are in, and of the plain groups that the pilot had."""
        rough, model = self._rough, smoothed_model(self._rough.model, smoothing)
        design = model.design
        support = (self._present(self._learned) | (self._plain & rough.support))[smoothing.groups]
        support |= design.groups.factors == 0
        columns, theta = np.flatnonzero(design.groups.spread(support)), np.zeros(len(design.slots))
        theta[columns] = solve_with_ridge(design, rough.equation, columns, eta=rough.state.eta).theta
        return replace(rough, model=model, theta=theta * rough.scale, support=support)

    def larger_sizes(self) -> dict[int, int]:
        """By term, where the pilot's functions miss much of a curve."""
        rough, curves, sizes = self._rough, self._learned, dict[int, int]()
        spare = rough.room(EVENTS_FOR_LITTLE_BIAS) / 1.5 - (
            rough.n_fitted if self._selects else len(self._design.slots)
        )
        stretches = {}
        if rough.trust is not None and rough.model.options.method.refits:
            stretches = missed_stretches(rough.model, rough.trust, rough.state.residual)
        for number, curve in enumerate(curves.curves):
            now, rejects = self._pilot_size(self._groups[number]), curve.block.index in stretches
            if number not in curves.inside and not rejects:
                continue
            energy = curves.verdicts[number].coef ** 2 * curves.gram.diagonal()[curves.parts[number]]
            energy = energy.reshape(-1, curve.size).sum(axis=0) / (curves.dispersion * rough.n_rows)
            missed = np.r_[np.cumsum(energy[::-1])[::-1], 0.0]
            count = len(curve.block.covariates) + curve.block.shares_baseline
            wanted = max(int(np.argmax(missed < _TOLERATED)), min(rejects * (2 * now + 4), curve.block.size))
            wanted = min(wanted, int(rough.n_rows / _ROWS_A_FUNCTION))
            if (missed[now] > _MISSED or rejects) and (more := min(wanted - now, int(spare // count))) > 0:
                sizes[curve.block.owner], spare = max(now + more, sizes.get(curve.block.owner, 0)), spare - more * count
        return sizes
