"""Blocks as HTML, Markdown and LaTeX. In each, a user's text stays text."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from steadyfit.results.summary.blocks import Block, Facts, Table
from steadyfit.support.display import printable

# A bare "<" before a digit, as in "<0.001", opens no tag.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]|#]|^[-+](?= )|(?<=^\d)[.)](?= )|[>&$~]|<(?!0\.001$)")
# Not every Markdown dialect honours a backslash before these.
_MARKDOWN_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "$": "&#36;", "~": "&#126;"}
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    # After a line break, a bare bracket or star would be read as its option.
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def as_html(blocks: Iterable[Block], heading: str = "h4") -> str:
    lines = (line for block in blocks for line in _html_lines(block, heading))
    # The classes keep a notebook's MathJax away from dollar signs.
    return "\n".join(['<div class="steadyfit tex2jax_ignore mathjax_ignore">', *lines, "</div>"])


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{html.escape(printable(text))}</{tag}>"


def _html_lines(block: Block, heading: str) -> Iterator[str]:
    left, right = ' style="text-align:left"', ' style="text-align:right"'

    def table_row(table: Table, tag: str, row: Sequence[str]) -> str:
        cells = (
            _element(
                tag,
                cell,
                (left if table.is_left(column, span) else right) + f' colspan="{span}"' * (span > 1),
            )
            for column, (cell, span) in enumerate(zip(row, table.spans(row), strict=True))
        )
        return f"<tr>{''.join(cells)}</tr>"

    yield _element(heading, block.title)
    if isinstance(block, Table):
        yield f'<table class="numbers"><thead>{table_row(block, "th", block.header)}</thead><tbody>'
        yield from (table_row(block, "td", row) for row in block.rows)
        yield "</tbody></table>"
        yield from (_element("p", note, ' class="note"') for note in block.notes)
    elif isinstance(block, Facts):
        yield '<table class="facts">'
        for label, text in block.pairs:
            yield f"<tr>{_element('th', label, left)}{_element('td', text, left)}</tr>"
        yield "</table>"
    else:
        yield from ("<ul>", *(_element("li", item) for item in block.items), "</ul>")


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(_markdown_lines(block)) for block in blocks) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(lambda sign: _MARKDOWN_ENTITIES.get(sign[0], "\\" + sign[0]), printable(text))


def _markdown_lines(block: Block) -> Iterator[str]:
    yield f"### {_markdown(block.title)}\n"
    if isinstance(block, Table):
        count = len(block.header)
        rows = [[*map(_markdown, row), *[""] * (count - len(row))] for row in (block.header, *block.rows)]
        rows.insert(1, [":--" if block.is_left(column) else "--:" for column in range(count)])
        yield from (f"| {' | '.join(row)} |" for row in rows)
        yield from (f"\n{_markdown(note)}" for note in block.notes)
    elif isinstance(block, Facts):
        yield from (f"- **{label}:** {_markdown(text)}" for label, text in block.pairs)
    else:
        yield from (f"- {_markdown(item)}" for item in block.items)


def as_latex(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(_latex_lines(block)) for block in blocks) + "\n"


def _latex(text: str) -> str:
    escaped = printable(text).translate(_LATEX_SIGNS)
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))


def _latex_lines(block: Block) -> Iterator[str]:
    def table_row(table: Table, row: Sequence[str]) -> str:
        cells = (
            _latex(cell) if span == 1 else rf"\multicolumn{{{span}}}{{l}}{{{_latex(cell)}}}"
            for cell, span in zip(row, table.spans(row), strict=True)
        )
        return " & ".join(cells) + r" \\"

    yield rf"\subsection*{{{_latex(block.title)}}}"
    if isinstance(block, Table):
        columns = "".join("l" if block.is_left(column) else "r" for column in range(len(block.header)))
        yield from (
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            table_row(block, block.header),
            r"\midrule",
        )
        yield from (table_row(block, row) for row in block.rows)
        yield from (r"\bottomrule", r"\end{tabular}")
        yield from ("\n" + r"\smallskip\noindent " + _latex(note) for note in block.notes)
    elif isinstance(block, Facts):
        items = (rf"\item[{label}] {_latex(text)}" for label, text in block.pairs)
        yield from (r"\begin{description}", *items, r"\end{description}")
    else:
        yield from (r"\begin{itemize}", *(rf"\item {_latex(item)}" for item in block.items), r"\end{itemize}")
