"""Run the examples of a page. A `text` block right after a `python` block holds exactly what that block prints.

`make examples` runs this file, which rewrites those blocks. To add one, leave it empty and run that.
"""

import io
import os
import re
import tempfile
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pandas as pd

import steadyfit as sf

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```$(?:\s*^```text\n(?P<printed>.*?)^```$)?", re.DOTALL | re.MULTILINE)
WIDTH = 100


def pages(pattern):
    return sorted(page for page in ROOT.glob(pattern) if EXAMPLE.search(page.read_text("utf-8")))


def refreshed(text, name):
    """The page with the results that its examples print now. They run in order and share their variables."""
    namespace = {}

    def run(example):
        with redirect_stdout(io.StringIO()) as output:
            exec(compile(example["code"], name, "exec"), namespace)
        if example["printed"] is None:
            return example[0]
        printed = "".join(line.rstrip() + "\n" for line in output.getvalue().splitlines())
        return f"{text[example.start() : example.start('printed')]}{printed}```"

    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, COLUMNS=str(WIDTH)),
        pd.option_context("display.width", WIDTH, "display.max_columns", 20),
        warnings.catch_warnings(action="ignore", category=sf.FitWarning),
    ):
        try:
            return EXAMPLE.sub(run, text)
        finally:
            plt.close("all")


if __name__ == "__main__":
    for page in [*pages("README*.md"), *pages("docs/**/*.md")]:
        page.write_text(refreshed(page.read_text("utf-8"), page.name), "utf-8")
