"""Plots of the coefficients: their curves along the index, and their estimates with intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from steadyfit.design.blocks import Bend
from steadyfit.errors import InputError
from steadyfit.inference.uncertainty import critical_value, simultaneous_value
from steadyfit.results.answers.questions import Question
from steadyfit.results.answers.wording import mean_name, sentence_case
from steadyfit.results.curves import NO_CURVES, Trace, traces
from steadyfit.results.effects import Effect, curve_of, effects_of, shown_effects, shown_label, variable_of
from steadyfit.results.plots.axis import add_rug, level_axis, value_axis
from steadyfit.results.plots.canvas import Canvas, add_legend
from steadyfit.support.display import number, width_of
from steadyfit.support.plotting import BLUE, GREY, PALETTE, VERMILION, line_style, literal

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_CURVES = 12
_MOST_ESTIMATES = 40
_MOST_BASELINE_ROWS = 10_000
_BAND_ALPHA, _INTERVAL_ALPHA = 0.12, 0.22


def lacks_curves(fit: "Fit") -> str | None:
    return None if traces(fit._record) else f'this model {NO_CURVES}, or use plot("estimates")'


def _asked_for(fit: "Fit", terms: Any) -> list[Effect]:
    """The effects that `terms` names, by term or by column, in the user's order."""
    effects, chosen = shown_effects(fit._record), []
    for name in terms if pd.api.types.is_list_like(terms) else [terms]:
        if own := [effect for effect in (*effects, *effects_of(fit._record)) if effect.name == name][:1]:
            chosen += own
        else:
            wanted = fit.encoding.term_names([name], "terms")
            chosen += [effect for effect in effects if effect.term in wanted]
    if not chosen:
        raise InputError("terms must name at least one term.")
    return list(dict.fromkeys(chosen))


def _strongest(fit: "Fit", effects: list[Effect], limit: int) -> list[Effect]:
    """At most `limit`, in their own order: those that vary, then those with the largest statistic."""
    strength = fit.table()["statistic"].abs().fillna(0).to_numpy()
    ranked = sorted(effects, key=lambda effect: (not effect.curved, -strength[effect.covariate]))
    return sorted(ranked[:limit], key=lambda effect: effect.covariate)


def _omission(shown: int, total: int) -> str:
    return f"{shown} of {total} coefficients; choose others with terms=" if shown < total else ""


def draw_curves(fit: "Fit", canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    intercept, *others = shown_effects(fit._record)
    kept, drawn = [effect for effect in others if effect.curved], {trace.name: trace for trace in traces(fit._record)}
    if intercept.name in drawn:
        kept = [intercept] * (fit.has_rows or intercept.curved or not kept) + kept
    kept = kept or [
        Effect(name, name, fit.structure.get(name, "constant"), own.covariate) for name, own in drawn.items()
    ]
    effects = _strongest(fit, kept, _MOST_CURVES) if terms is None else _asked_for(fit, terms)
    for effect in (effect for effect in effects if effect.name not in drawn):
        raise InputError(f'{effect.name!r} has no curve. Use plot("estimates") for it.')
    table = fit.curves(level=level)
    curves = [curve_of(table, effect) for effect in effects]
    if isinstance(canvas.ax, Axes) and len(effects) > 1:
        if len({drawn[effect.name].axis for effect in effects}) > 1:
            raise InputError("Curves of different variables cannot share one axis. Choose with terms=, or omit ax=.")
        axes = canvas.panel()
        lines = [_draw_curve(fit, axes, curve, place, alone=False) for place, curve in enumerate(curves)]
        add_legend(axes, lines, [effect.name for effect in effects], beside=True)
        _add_rug(fit, axes, drawn[effects[0].name], 0)
        return
    size = (5.0, 3.6) if len(effects) == 1 else (3.4, 3.0)
    for axes, effect, curve in zip(canvas.panels(len(effects), *size), effects, curves, strict=True):
        if effect == intercept and terms is None and fit.has_rows:
            _draw_curve(fit, axes, _baseline(fit, curve, level), 0, alone=True)
            axes.set_title("Baseline, at typical covariates", fontsize="medium")
            axes.set_ylabel(literal(sentence_case(mean_name(fit._record)), 28))
        else:
            _draw_curve(fit, axes, curve, 0, alone=True)
            axes.set_title(f"{literal(effect.name, 24)} ({shown_label(fit._record, effect.label)})", fontsize="medium")
            if drawn[effect.name].span or isinstance(
                fit._record.layout.curve_of.get(effect.covariate, (None,))[0], Bend
            ):
                axes.set_ylabel("Against the average row")
        _add_rug(fit, axes, drawn[effect.name], effect.covariate)
    if canvas.ax is None:
        omission = _omission(len(effects), len(kept)) if terms is None else ""
        _explain_bands(fit, canvas.axes[0], level, omission)


def _baseline(fit: "Fit", curve: pd.DataFrame, level: float) -> pd.DataFrame:
    """The mean response along the index. The intercept is the one at covariates of zero, often far from any row."""
    index = str(fit.encoding.roles.index)
    question = Question(fit, index, None, {index: curve["index"].tolist()}, None, most_rows=_MOST_BASELINE_ROWS)
    _, answers = question.means("corrected")
    columns, known = answers.columns(level), ~np.isnan(answers.root).any(axis=1)
    multiple = simultaneous_value(answers.root[known], np.median(answers.df[known]), level) if known.any() else np.nan
    margin = np.maximum(multiple, critical_value(answers.df, level)) * np.linalg.norm(answers.root, axis=1)
    low, high = (answers.link.inverse(answers.values + side * margin) for side in (-1, 1))
    return curve.assign(**columns, band_low=low, band_high=high)


def _add_rug(fit: "Fit", axes: Axes, trace: Trace, covariate: int) -> None:
    """A dummy's curve rests on the rows that have its level, so only those are marked."""
    if fit._prepared is None or trace.axis.levels is not None:
        return
    sample, curve_of_covariate = fit._prepared.sample, fit._record.layout.curve_of
    if trace.span is not None:
        if trace.axis.name in fit._population.frame:
            add_rug(axes, fit._population.frame[trace.axis.name])
        return
    block, _ = curve_of_covariate.get(trace.covariate) or curve_of_covariate[0]
    index = block.index_values(sample.x, sample.indices)
    if covariate and np.isin(column := sample.x[:, covariate - 1], (0, 1)).all():
        index = index[column == 1] if column.any() else index
    if block.basis.period:
        index = trace.low + (index - trace.low) % block.basis.period
    add_rug(axes, pd.Series(trace.axis.from_numbers(index)))


def _draw_curve(fit: "Fit", axes: Axes, curve: pd.DataFrame, place: int, alone: bool) -> Artist:
    colour, estimate = PALETTE[place % len(PALETTE)], curve["estimate"]
    axis = fit.encoding.axis_of(variable_of(fit._record, curve))
    x = (value_axis if axis.levels is None else level_axis)(axes, axis.name, curve["index"])
    if axis.levels is not None:
        if alone:
            axes.vlines(x, curve["band_low"], curve["band_high"], color=colour, linewidth=0.8)
        axes.vlines(x, curve["ci_low"], curve["ci_high"], color=colour, linewidth=2.6)
        (line,) = axes.plot(x, estimate, "o", color=colour, markerfacecolor="white", markersize=5)
    else:
        for prefix, alpha in [("band", _BAND_ALPHA)] * alone + [("ci", _INTERVAL_ALPHA)]:
            low, high = curve[f"{prefix}_low"], curve[f"{prefix}_high"]
            axes.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0)
        (line,) = axes.plot(x, estimate, linewidth=1.8, **line_style(place))
        axes.margins(x=0)
    # Zero is the natural reference for an effect, but it would flatten a baseline that varies.
    if curve["term"].iloc[0] != "Intercept" or estimate.nunique() == 1:
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
    axes.set_ylabel("Coefficient")
    return line


def _explain_bands(fit: "Fit", axes: Axes, level: float, omission: str) -> None:
    if fit.encoding.index_kind == "level":
        handles: list[Artist] = [Line2D([], [], color=BLUE, linewidth=width) for width in (2.6, 0.8)]
    else:
        alphas = (_BAND_ALPHA + _INTERVAL_ALPHA, _BAND_ALPHA)
        handles = [Patch(color=BLUE, alpha=alpha, linewidth=0) for alpha in alphas]
    names = [f"{100 * level:g}% pointwise", f"{100 * level:g}% simultaneous"]
    axes.figure.legend(
        handles, names, loc="outside lower center", ncols=2, frameon=False, fontsize="small", title=omission
    )


def draw_estimates(fit: "Fit", canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    intercept, *others = shown_effects(fit._record)
    # The intercept is on another scale, so it is shown only when asked for or alone.
    estimated = fit.table()["std_error"].notna().to_numpy() & (fit._only is None)
    kept = [effect for effect in others if effect.label != "zero" or estimated[effect.covariate]] or [intercept]
    effects = _strongest(fit, kept, _MOST_ESTIMATES) if terms is None else _asked_for(fit, terms)
    table = fit.table(level=level)
    curves = fit.curves() if any(effect.curved for effect in effects) else None
    labels = [literal(effect.name, 36) for effect in effects]
    pitch = 0.13 + 0.17 * max(label.count("\n") + 1 for label in labels)
    widest = max(width_of(line) for label in labels for line in label.splitlines())
    axes = canvas.panel(5.8 + 0.08 * max(widest, 9), 1.3 + pitch * max(len(effects), 2))
    legend: dict[str, Artist] = {}
    values = []
    for place, effect in enumerate(effects):
        if curves is not None and effect.curved:
            ends = curve_of(curves, effect)["estimate"].agg(["min", "max"]).to_list()
            style: dict[str, Any] = {"linewidth": 6, "alpha": 0.7, "solid_capstyle": "butt"}
            (legend["Range of a varying effect" if effect.label == "varying" else "Range of a curve"],) = axes.plot(
                ends, [place] * 2, color=VERMILION, **style
            )
            values.append(" to ".join(number(end, 3) for end in ends))
        elif effect.covariate in fit._record.layout.unused:
            values.append("no curve")
        else:
            row = table.iloc[effect.covariate]
            axes.hlines(place, row["ci_low"], row["ci_high"], color=BLUE, linewidth=1.5)
            key, fill = f"Estimate, {100 * level:g}% interval", BLUE
            if effect.label == "zero":
                key, fill = "Not selected", "white"
            (legend[key],) = axes.plot(row["estimate"], place, "o-", color=BLUE, markerfacecolor=fill, markersize=5)
            values.append(number(row["estimate"], 3))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
    axes.locator_params(axis="x", nbins=6)
    axes.set_yticks(range(len(effects)), labels)
    axes.set_ylim(len(effects) - 0.5, -0.5)
    # Terms differ in units, so a small coefficient can be read only from its printed value.
    for place, value in enumerate(values):
        axes.text(1.02, place, value, transform=axes.get_yaxis_transform(), va="center", fontsize="small")
    omission = _omission(len(effects), len(kept)) if terms is None else ""
    axes.set_xlabel("Coefficient" + (f"\n{omission}" if omission else ""))
    add_legend(axes, list(legend.values()), list(legend))
