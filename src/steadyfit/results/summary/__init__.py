"""What was fitted and found, as text, HTML, Markdown or LaTeX."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from steadyfit.results.summary.blocks import Block
from steadyfit.results.summary.estimates import estimate_blocks
from steadyfit.results.summary.markup import as_html, as_latex, as_markdown
from steadyfit.results.summary.terminal import as_text
from steadyfit.results.summary.words import model_facts, warning_blocks

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, leave it as the value of a notebook cell, or export it."""

    blocks: tuple[Block, ...]

    def __repr__(self) -> str:
        return as_text(self.blocks)

    def __contains__(self, text: str) -> bool:
        """Where the lines happen to break makes no difference."""
        return text in str(self) or text in as_text(self.blocks, width=10**9)

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        return as_html(self.blocks)

    def to_markdown(self) -> str:
        return as_markdown(self.blocks)

    def to_latex(self) -> str:
        """A fragment for a document that loads the booktabs package."""
        return as_latex(self.blocks)


def summarize(fit: "Fit") -> Summary:
    facts = model_facts(fit, title=f"Model of {fit.encoding.response_name}")
    return Summary((facts, *estimate_blocks(fit), *warning_blocks(fit)))
