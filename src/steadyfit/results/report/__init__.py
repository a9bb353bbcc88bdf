"""One self-contained HTML page about a fit."""

import base64
import io
import warnings
from importlib import resources
from os import PathLike
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

from steadyfit import __version__
from steadyfit.errors import FitWarning
from steadyfit.results.plots import KINDS, draw
from steadyfit.results.plots.canvas import Canvas
from steadyfit.results.report.findings import findings
from steadyfit.results.report.sections import CAPTIONS, finding, row_tables, tests_table
from steadyfit.results.summary.blocks import Block
from steadyfit.results.summary.estimates import estimate_blocks
from steadyfit.results.summary.markup import as_html
from steadyfit.results.summary.words import model_facts, warning_blocks
from steadyfit.support.display import printable
from steadyfit.support.writing import write_atomically

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

# Pictures have twice the pixels that they are shown at, for sharp screens and for print.
_DOTS_PER_INCH, _SHOWN_PER_INCH = 170, 85


def write_report(fit: "Fit", file: str | PathLike[str]) -> None:
    def html(*blocks: Block) -> str:
        return as_html(blocks, heading="h2")

    sentences, note = findings(fit)
    template = resources.files(__name__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.from_string(template).render(
        response=printable(fit.encoding.response_name),
        findings=[printable(sentence) for sentence in sentences],
        findings_note=note,
        finding=printable(finding(fit)),
        warnings=html(*warning_blocks(fit)) if fit.warnings else "",
        model=html(model_facts(fit, title="What was fitted"), *estimate_blocks(fit)),
        tests=html(tests_table(fit)),
        rows=html(*row_tables(fit)),
        coefficient_plots=_pictures(fit, "curves", "estimates"),
        selection_plots=_pictures(fit, "path", "tuning"),
        row_plots=_pictures(fit, "fitted", "outliers", "weights", "subjects"),
        version=__version__,
    )
    write_atomically(file, page)


def _pictures(fit: "Fit", *kinds: str) -> list[dict[str, object]]:
    pictures: list[dict[str, object]] = []
    for kind in kinds:
        if KINDS[kind].obstacle(fit) is None:
            # The page's notes say what these warnings would.
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                figure, image = draw(fit, kind, Canvas(standalone=True)), io.BytesIO()
            figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
            png, width = base64.b64encode(image.getvalue()).decode(), figure.get_figwidth() * _SHOWN_PER_INCH
            pictures.append({"kind": kind, "png": png, "width": round(width), "caption": CAPTIONS[kind]})
    return pictures
