"""Every Python example in the README and the manual runs."""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import steadyfit as sf

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")] if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        for example in EXAMPLE.findall(page.read_text("utf-8")):
            exec(compile(example, page.name, "exec"), namespace)
    plt.close("all")
    assert namespace["sf"] is sf


def test_reference_names_every_public_name_option_and_member():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    options = [*sf.fit.__kwdefaults__, *sf.path.__kwdefaults__]
    members = [name for name in vars(sf.Fit) if not name.startswith("_")]
    assert [name for name in [*dir(sf), *options, *members] if not re.search(rf"`[^`]*\b{name}\b", reference)] == []
