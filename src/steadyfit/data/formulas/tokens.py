"""Cut a formula into tokens, so that no other parser ever sees a column's name."""

import keyword
import re
from typing import NamedTuple

from steadyfit.errors import InputError

# Dots as in R's names, and anything beyond ASCII, since \w misses units and combining marks.
_NAME_CHARACTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""(?P<quoted>`(?:[^`]|``)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_NAME_CHARACTER}))
    |(?P<dot>\.(?!{_NAME_CHARACTER}))
    |(?P<function>{_NAME_CHARACTER}++(?=\s*\())
    |(?P<name>{_NAME_CHARACTER}+)
    |(?P<symbol>\*\*|//|[<>=!]=|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # The name of a group in the pattern above.
    text: str

    @property
    def column(self) -> str | None:
        """The column that this token names, if it names one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return self.text if self.kind == "name" else None


def tokenize(formula: str) -> list[Token]:
    return [Token(match.lastgroup or "", match.group()) for match in _TOKEN.finditer(formula)]


def closing_bracket(tokens: list[Token], opening: int) -> int:
    """The position of the bracket that closes the one at `opening`."""
    depth = 0
    for position in range(opening, len(tokens)):
        depth += (tokens[position].text == "(") - (tokens[position].text == ")")
        if depth == 0:
            return position
    raise InputError("The formula opens a bracket that it never closes.")


def spell(tokens: list[Token]) -> str:
    """The tokens as text, for a message."""
    return "".join(token.text + " " * (token.kind != "function") for token in tokens).strip()


def quote(name: object) -> str:
    """Any column name, as a formula must spell it."""
    text = str(name)
    if text.isidentifier() and not keyword.iskeyword(text):
        return text
    return "`" + text.replace("`", "``") + "`"
