import html
import os
import re
import shutil
import subprocess

import pytest

import steadyfit as sf
from steadyfit.results.plots import KINDS

REPORTED = set(KINDS) - {"means", "effect"}
BROWSER_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
PROBE = """<script>onload = () => document.body.textContent = [
  'pictures=' + [...document.images].filter(image => image.naturalWidth > 0).length,
  'markup=' + document.querySelectorAll('b').length,
  'overflow=' + (document.documentElement.scrollWidth > innerWidth),
  document.body.innerText].join(' ')</script>"""


@pytest.fixture(scope="module")
def page(fitted, tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "report.html"
    fitted("awkward").report(file)
    return file.read_text(encoding="utf-8")


def plots_in(page):
    return set(re.findall(r'<figure id="(\w+)"', page))


def test_the_report_is_complete_and_self_contained(page, fitted):
    assert plots_in(page) == REPORTED
    assert not re.search(r'<script|<link|href=|url\(|src="(?!data:)', page)
    flagged = fitted("awkward").diagnostics().query("outlier").index
    for text in ("What was fitted", "Tests", "Dropped 1 of 240 rows", *(f">{label}<" for label in flagged)):
        assert text in page


def test_a_browser_shows_the_pictures_and_the_names_as_text(page, awkward_name, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    file = tmp_path / "probed.html"
    file.write_text(page + PROBE, encoding="utf-8")
    command = [
        browser,
        *BROWSER_FLAGS,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        file.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
    shown = html.unescape(dom.partition("<body>")[2])
    assert shown.startswith(f"pictures={len(REPORTED)} markup=0 overflow=false")
    assert all(text in shown for text in ("Model of 体重", "年龄", "北京", awkward_name))


def test_the_report_opens_with_each_effect_and_its_interval(fitted, tmp_path):
    fit = fitted("binomial")
    fit.report(tmp_path / "report.html")
    opening = html.unescape((tmp_path / "report.html").read_text("utf-8").partition("What was fitted")[0])
    ratio, change = fit.table(exponentiate=True).loc["z"], 100 * fit.effect("z").iloc[0]
    assert f"z, per unit: odds ratio {ratio.estimate:#.3g} ({ratio.ci_low:#.3g} to {ratio.ci_high:#.3g}; p <" in opening
    assert f"sick is yes changes by +{change.estimate:.1f} percentage points ({change.ci_low:.1f} to" in opening


def test_a_loaded_model_has_a_report_without_rows(fitted, tmp_path):
    fitted("binomial").save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert plots_in(page) == {"estimates", "path", "tuning"}
    assert "holds no training rows" in page
    with pytest.raises(sf.InputError, match="no training rows"):
        loaded.plot("fitted")
