import html
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import steadyfit as sf
from steadyfit.support.display import number, width_of


def line_of(fit, start):
    return next(line for line in str(fit.summary()).splitlines() if line.startswith(start))


def test_every_term_is_labelled_within_a_terminal(any_fit):
    text = str(any_fit.summary())
    assert max(map(width_of, text.splitlines())) <= 100
    assert not re.search(r"\bnan\b|None", text)
    for term, label in any_fit.structure.items():
        if term.isalpha():
            assert label.replace("zero", "not selected") in line_of(any_fit, term)
    assert ("whatever was selected" in any_fit.summary()) == (any_fit.description.penalty is not None)
    assert all(warning in any_fit.summary() for warning in any_fit.warnings)


def test_the_numbers_are_those_of_the_table(fitted):
    fit = fitted("plain")
    _, _, estimate, error, low, _, high, _ = line_of(fit, "z ").split()
    expected = fit.table().loc["z", ["estimate", "std_error", "ci_low", "ci_high"]]
    np.testing.assert_allclose([float(text) for text in (estimate, error, low, high)], expected, rtol=5e-3)
    assert line_of(fit, "group").split()[1:4] == ["not", "selected", number(fit.table()["estimate"].iloc[4])]
    assert "239 used, 1 dropped for missing values" in fit.summary()
    rows = fit.diagnostics().dropna()
    rejected, lost = (
        (rows["outlier"] | (rows["leverage_weight"] < 0.5)).sum(),
        rows.eval("1 - weight * leverage_weight"),
    )
    assert f"{rejected} rows rejected; {lost.mean():.1%} of the weight lost" in fit.summary()


def test_a_curve_is_shown_by_its_values(fitted):
    fit = fitted("spline")
    lines = str(fit.summary()).partition("Varying coefficients")[2].splitlines()
    points, values = (
        [float(text) for text in next(line for line in lines if line.startswith(start)).split()[1:]]
        for start in ("Term", "x ")
    )
    np.testing.assert_allclose(values, fit.curves(at=points).query("term == 'x'")["estimate"], rtol=1e-3)
    assert "u[1]" not in fit.summary()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("binomial", "the event 'yes', against 'no'"),
        ("poisson", "0.05, fixed"),
        ("subjects", "60, by id"),
        ("subjects", "unstructured"),
        ("taylor", "x:u^2"),
        ("levels", "北京"),
        ("dates", "2022-"),
    ],
)
def test_what_was_fitted_is_said(fitted, name, text):
    assert text in fitted(name).summary()


def test_many_dropped_terms_take_one_line():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 301))).add_prefix("x")
    fit = sf.fit("x0 ~ .", table, loss="squared", penalty="lasso", lam=50)
    assert "not selected" in line_of(fit, "300 terms")
    assert len(str(fit.summary()).splitlines()) < 30


def test_chinese_is_aligned_and_controls_are_spelled_out(fitted):
    fit = fitted("awkward")
    assert line_of(fit, "年龄").index("varying") + 2 == line_of(fit, "Term ").index("Effect")
    summary = fit.summary()
    for text in (str(summary), summary.to_html(), summary.to_markdown(), summary.to_latex()):
        assert "\x1b" not in text


def test_names_stay_text_in_html_and_markdown(fitted, awkward_name):
    summary = fitted("awkward").summary()
    for page in (summary._repr_html_(), MarkdownIt().enable("table").render(summary.to_markdown())):
        assert f">{html.escape(awkward_name)}</td>" in page
        assert not re.search("<(b|a|em|code)[ >]", page)
    assert "$" not in summary.to_markdown()


def test_names_stay_text_in_latex(fitted):
    latex = fitted("awkward").summary().to_latex()
    assert r"\textless{}b\textgreater{}\$a\_1\$ \& {[}x{]}(y)\textbar{}50\%" in latex
    assert not re.search(r"(?<!\\)[%_#$]", latex.replace("$-$", ""))


def test_a_summary_does_not_import_matplotlib():
    saved = Path(__file__).with_name("format_1.json")
    code = "import sys, steadyfit as sf; str(sf.load(sys.argv[1]).summary()); "
    code += "assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, saved], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (123456.7, "123457"), (-0.0123456, "-0.01235"), (2e-9, "2.000e-09"), (np.inf, "inf")],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_narrow_interval_has_distinct_limits(table):
    fit = sf.fit("y ~ z", table.assign(y=table["y"] + 5000), penalty=None)
    _, _, estimate, _, low, _, high, _ = line_of(fit, "Intercept").split()
    assert float(low) < float(estimate) < float(high)


@pytest.mark.parametrize(("name", "title"), [("binomial", "Odds ratios"), ("poisson", "Rate ratios")])
def test_ratios_lead(fitted, name, title):
    text, ratio = str(fitted(name).summary()), fitted(name).table(exponentiate=True).loc["z", "estimate"]
    assert text.index(title) < text.index("Estimates")
    assert float(line_of(fitted(name), "z").split()[2]) == pytest.approx(ratio, rel=5e-3)


def test_a_ratio_with_vast_limits_is_printed():
    from steadyfit.results.summary.estimates import ratio_texts

    assert ratio_texts(2.0, 1e-200, 1e200) == ["2.00", "1.00e-200", "1.00e+200"]
