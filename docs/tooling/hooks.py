"""MkDocs hooks: list the public names in the reference, and typeset formulas as MathML, which needs no script."""

import html
import re

from latex2mathml.converter import convert

import steadyfit as sf

MARKER = "<!-- The docstring of each public name goes here. -->"
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
FIRST = ["fit", "Fit", "load", "path"]


def on_page_markdown(markdown, **_):
    # The package loads its names lazily, so only an import shows where each is defined.
    names = [*FIRST, *(name for name in dir(sf) if name not in FIRST)]
    return markdown.replace(MARKER, "\n\n".join(f"::: {getattr(sf, name).__module__}.{name}" for name in names))


def on_page_content(content, **_):
    return FORMULA.sub(lambda found: convert(html.unescape(found[2]), display=_display(found[1])), content)


def _display(tag):
    return "block" if tag == "div" else "inline"
