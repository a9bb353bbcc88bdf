"""Plots of the coefficients: their curves along the index, and their estimates with intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from steadyfit.errors import InputError
from steadyfit.inference.uncertainty import critical_value, simultaneous_value
from steadyfit.results.answers.questions import Question
from steadyfit.results.answers.wording import mean_name, sentence_case
from steadyfit.results.effects import Effect, curve_of, effects_of, shown_label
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


def lacks_index(fit: "Fit") -> str | None:
    if fit.encoding.index_kind is None:
        return 'this model has no index. Fit it with index=, or use plot("estimates")'
    return None


def _asked_for(fit: "Fit", terms: Any) -> list[Effect]:
    """The effects that `terms` names, by term or by column, in the user's order."""
    effects, chosen = effects_of(fit._record), []
    for name in terms if pd.api.types.is_list_like(terms) else [terms]:
        if own := [effect for effect in effects if effect.name == name]:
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
    ranked = sorted(effects, key=lambda effect: (effect.label != "varying", -strength[effect.covariate]))
    return sorted(ranked[:limit], key=lambda effect: effect.covariate)


def _omission(shown: int, total: int) -> str:
    return f"{shown} of {total} coefficients; choose others with terms=" if shown < total else ""


def draw_curves(fit: "Fit", canvas: Canvas, terms: Any = None, level: float = 0.95) -> None:
    intercept, *others = effects_of(fit._record)
    kept = [effect for effect in others if effect.label == "varying"]
    kept = [intercept] * (fit.has_rows or intercept.label == "varying" or not kept) + kept
    effects = _strongest(fit, kept, _MOST_CURVES) if terms is None else _asked_for(fit, terms)
    table = fit.curves(level=level)
    curves = [curve_of(table, fit._record, effect) for effect in effects]
    if isinstance(canvas.ax, Axes) and len(effects) > 1:
        axes = canvas.panel()
        lines = [_draw_curve(fit, axes, curve, place, alone=False) for place, curve in enumerate(curves)]
        add_legend(axes, lines, [effect.name for effect in effects], beside=True)
        _add_index_rug(fit, axes, intercept)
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
        _add_index_rug(fit, axes, effect)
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


def _add_index_rug(fit: "Fit", axes: Axes, effect: Effect) -> None:
    """A dummy's curve rests on the rows that have its level, so only those are marked."""
    if fit._prepared is None or (index := fit._prepared.sample.index) is None or fit.encoding.index_kind == "level":
        return
    if effect.covariate and np.isin(column := fit._prepared.sample.x[:, effect.covariate - 1], (0, 1)).all():
        index = index[column == 1] if column.any() else index
    add_rug(axes, pd.Series(fit.encoding.index_from_numbers(index)))


def _draw_curve(fit: "Fit", axes: Axes, curve: pd.DataFrame, place: int, alone: bool) -> Artist:
    colour, estimate = PALETTE[place % len(PALETTE)], curve["estimate"]
    x = (level_axis if fit.encoding.index_kind == "level" else value_axis)(
        axes, fit.encoding.roles.index, curve["index"]
    )
    if fit.encoding.index_kind == "level":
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
    intercept, *others = effects_of(fit._record)
    # The intercept is on another scale, so it is shown only when asked for or alone.
    estimated = fit.table()["std_error"].notna().to_numpy() & (fit._only is None)
    kept = [effect for effect in others if effect.label != "zero" or estimated[effect.covariate]] or [intercept]
    effects = _strongest(fit, kept, _MOST_ESTIMATES) if terms is None else _asked_for(fit, terms)
    table = fit.table(level=level)
    curves = fit.curves() if any(effect.label == "varying" for effect in effects) else None
    labels = [literal(effect.name, 36) for effect in effects]
    pitch = 0.13 + 0.17 * max(label.count("\n") + 1 for label in labels)
    widest = max(width_of(line) for label in labels for line in label.splitlines())
    axes = canvas.panel(5.8 + 0.08 * max(widest, 9), 1.3 + pitch * max(len(effects), 2))
    legend: dict[str, Artist] = {}
    values = []
    for place, effect in enumerate(effects):
        if curves is not None and effect.label == "varying":
            ends = curve_of(curves, fit._record, effect)["estimate"].agg(["min", "max"]).to_list()
            style: dict[str, Any] = {"linewidth": 6, "alpha": 0.7, "solid_capstyle": "butt"}
            (legend["Range of a varying effect"],) = axes.plot(ends, [place] * 2, color=VERMILION, **style)
            values.append(" to ".join(number(end, 3) for end in ends))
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
