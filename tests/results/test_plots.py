import io
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import steadyfit as sf
from steadyfit.results.plots import KINDS
from steadyfit.support import plotting


@pytest.fixture(autouse=True)
def pyplot():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")


def titles(figure):
    return [axes.get_title().split()[0] for axes in figure.axes]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_draws_on_given_axes_and_changes_no_settings(fitted, kind):
    settings, figure = dict(matplotlib.rcParams), Figure()
    axes = figure.add_subplot()
    options = {"variable": "年龄", "by": "site"} if kind in ("means", "effect") else {}
    assert fitted("awkward").plot(kind, ax=axes, **options) is figure
    assert figure.axes == [axes]
    assert axes.has_data() and axes.get_xlabel()
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize("name", ["spline", "dates", "zoned", "elapsed", "levels"])
def test_the_line_is_the_curve(fitted, name):
    fit = fitted(name)
    figure = fit.plot(terms="x")
    figure.draw_without_rendering()
    (axes,) = figure.axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), fit.curves().query("term == 'x'")["estimate"])
    assert axes.get_xlabel().startswith(fit.encoding.roles.index)


def test_terms_that_do_not_vary_appear_only_on_request(fitted):
    fit = fitted("spline")
    assert titles(fit.plot()) == ["Baseline,", "x"]
    assert titles(fit.plot(terms=["noise", "Intercept"])) == ["noise", "Intercept"]


def test_the_baseline_is_at_typical_covariates_and_has_a_rug(table):
    rows = table.assign(x=table["x"] + 100)
    fit = sf.fit("y ~ x + z", rows, index="u", loss="squared", penalty=None)
    axes = fit.plot().axes[0]
    u, drawn = axes.lines[0].get_data()
    np.testing.assert_allclose(drawn, fit.predict(pd.DataFrame({"u": u, **rows[["x", "z"]].mean()})), rtol=1e-8)
    (rug,) = [lines for lines in axes.collections if lines.get_gid() == "rug"]
    ticks = np.array([segment[0, 0] for segment in rug.get_segments()])
    assert np.abs(rows["u"].to_numpy()[:, None] - ticks).min(axis=1).max() < 0.003


@pytest.mark.parametrize("member", ["means", "effect"])
def test_means_and_effects_are_drawn_with_their_limits(fitted, member):
    fit = fitted("classical")
    (axes,), expected = fit.plot(member, variable="group").axes, getattr(fit, member)("group")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), expected["estimate"])
    drawn = [segment[:, 1] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(drawn, expected[["ci_low", "ci_high"]])


@pytest.mark.parametrize("name", ["spline", "dates", "zoned", "elapsed"])
def test_an_effect_is_drawn_along_the_index(fitted, name):
    fit = fitted(name)
    figure = fit.plot("effect", variable="x", by=fit.encoding.roles.index)
    figure.draw_without_rendering()
    ends = fit.curves().query("term == 'x'")["estimate"].iloc[[0, -1]]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata()[[0, -1]], ends, rtol=1e-5)


def test_a_long_label_is_wrapped_and_stays_whole():
    name = "systolic_pressure_at_entry[T.above the threshold]:treatment[T.active]"
    lines = plotting.literal(name, 30).splitlines()
    assert "".join(lines) == name and max(map(len, lines)) <= 31


def test_estimates_show_the_intervals_of_a_factor(fitted):
    fit = fitted("classical")
    (axes,) = fit.plot(terms="group", level=0.8).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["group[T.b]", "group[T.c]"]
    drawn = [lines.get_segments()[0][:, 0] for lines in axes.collections]
    np.testing.assert_allclose(drawn, fit.table(level=0.8).loc[names, ["ci_low", "ci_high"]])


def test_the_outlier_map_shows_and_names_the_flagged_rows(fitted):
    fit = fitted("plain")
    (axes,) = fit.plot("outliers").axes
    flagged = fit.diagnostics().query("outlier")
    (points,) = [line for line in axes.lines if line.get_label() == "Outlier"]
    np.testing.assert_array_equal(points.get_xydata(), flagged[["distance", "standardized_residual"]])
    assert "row100" in [text.get_text() for text in axes.texts]


def test_names_are_drawn_as_typed(fitted, awkward_name):
    figure, image = fitted("awkward").plot("path"), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    assert awkward_name.partition(">")[2].replace("&", "&amp;") in image.getvalue()
    assert any(text.get_text() == r"_red\x1b[31m" for text in figure.findobj(Text))


@pytest.mark.filterwarnings("error")
def test_chinese_has_its_glyphs(fitted):
    if plotting.font_families() == matplotlib.rcParams["font.family"]:
        pytest.skip("no font with Chinese characters is installed")
    fitted("awkward").plot().savefig(io.BytesIO(), format="png")


@pytest.mark.parametrize(
    ("name", "kind", "options", "cause"),
    [
        ("plain", "curves", {}, "no index"),
        ("plain", "subjects", {}, "no subjects"),
        ("classical", "path", {}, "no penalty"),
        ("poisson", "tuning", {}, "one lambda"),
        ("empty", "outliers", {}, "no continuous covariate"),
        ("plain", "wieghts", {}, "Did you mean 'weights'"),
        ("plain", "path", {"terms": "x"}, "'terms' does not apply"),
        ("plain", None, {"terms": "nois"}, "noise"),
        ("plain", None, {"terms": []}, "at least one"),
        ("plain", None, {"ax": "left"}, "Axes"),
    ],
)
def test_what_does_not_apply_is_an_error(fitted, pyplot, name, kind, options, cause):
    with pytest.raises(sf.InputError, match=cause):
        fitted(name).plot(kind, **options)
    assert not pyplot.get_fignums()


def test_a_script_can_show_the_figure_and_a_notebook_shows_it_once(fitted, pyplot, monkeypatch):
    assert fitted("empty").plot() is pyplot.gcf()
    pyplot.close("all")
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    figure = fitted("empty").plot()
    assert not pyplot.get_fignums()
    assert figure._repr_png_().startswith(b"\x89PNG")
    monkeypatch.setattr(pyplot, "show", lambda: None)
    figure.show()
    assert pyplot.gcf() is figure


def test_large_data_are_thinned_but_keep_their_outliers():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 2)), columns=["x", "y"])
    table.loc[:9, "y"] = 50
    fit = sf.fit("y ~ x", table, penalty=None)
    lines = {line.get_label(): line for line in fit.plot("fitted").axes[0].lines}
    ordinary = lines["Full weight (a sample)"]
    assert ordinary.get_rasterized() and len(ordinary.get_xdata()) < 21_000
    assert len(lines["Outlier"].get_xdata()) == fit.description.n_outliers
