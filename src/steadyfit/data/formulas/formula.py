"""A formula's response and terms. Parsing is cached, because simulations repeat one formula."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from steadyfit.data.formulas.algebra import Product, Summand
from steadyfit.data.formulas.calls import call_factor, column_factor
from steadyfit.data.formulas.nodes import Events, Factor, Smooth, Transformed
from steadyfit.data.formulas.tokens import closing_bracket, tokenize
from steadyfit.errors import InputError, listing

_OPERATORS = frozenset(["~", "+", "-", "*", ":", "/", "**", "^", "(", ")"])
_NO_INTERCEPT = "A model always has an intercept. Remove the '- 1' or '+ 0' from the formula."


@dataclass(frozen=True)
class Formula:
    """A formula as written, before any data says what its dot stands for."""

    response: Factor
    summands: tuple[Summand, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        parts = [self.response, *(part for summand in self.summands for part in summand.parts)]
        return tuple(dict.fromkeys(name for part in parts if isinstance(part, Factor) for name in part.columns))

    @cached_property
    def has_dot(self) -> bool:
        return any("." in summand.parts for summand in self.summands)

    def require_intercept(self) -> None:
        """As in R, the last 1 decides, and a minus sign reaches into the brackets after it."""
        kept = True
        for summand in self.summands:
            enclosing, added, previous = [summand.added], summand.added, None
            for part in summand.parts:
                if part == "(":
                    enclosing.append(added)
                elif part == ")":
                    added = enclosing.pop()
                elif part in ("+", "-"):
                    added = (added if previous in ("+", "-") else enclosing[-1]) == (part == "+")
                elif part == "1" and previous not in ("**", "^"):
                    kept = added
                previous = part
        if not kept:
            raise InputError(f"{_NO_INTERCEPT} To subtract 1 from a column, write I(x - 1).")


@dataclass(frozen=True)
class ExpandedFormula:
    """A formula with its terms written out: main effects first, then interactions by their order."""

    text: str
    dot_columns: tuple[str, ...]
    response: Factor
    products: tuple[Product, ...]

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Those that are computed from the data, so for a curve its variables."""
        written = [factor for product in self.products for factor in product]
        arguments = [factor.node.argument for factor in written if isinstance(factor.node, Smooth)]
        return tuple({factor.key: factor for factor in [*(own.carrier for own in written), *arguments]}.values())

    @cached_property
    def indices(self) -> tuple[Factor, ...]:
        """The variables that a `by` term's coefficient varies with."""
        nodes = (product[0].node for product in self.products)
        return tuple(dict.fromkeys(node.argument for node in nodes if isinstance(node, Smooth) and node.by))

    @cached_property
    def predictor_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))


def formula_columns(formula: str) -> tuple[str, ...]:
    """The data columns that a formula names, the response first. A dot adds none."""
    return parse(formula).columns


def parse(text: str) -> Formula:
    if not isinstance(text, str):
        raise InputError(f"The formula must be text such as 'y ~ a + b', not a {type(text).__name__}.")
    if "～" in text and "~" not in text:
        raise InputError("The formula has the full-width '～'. Type '~' between the response and the terms.")
    return _parse(text)


@lru_cache(maxsize=32)
def expand(text: str, dot_columns: tuple[str, ...]) -> ExpandedFormula:
    formula = parse(text)
    dot = tuple(column_factor(name) for name in dot_columns)
    products: dict[frozenset[str], Product] = {frozenset(): ()}
    for summand in formula.summands:
        for product in summand.expand(dot):
            identity = frozenset([factor.key for factor in product])
            if summand.added:
                products.setdefault(identity, product)
            else:
                products.pop(identity, None)
    if products.pop(frozenset(), None) is None:
        raise InputError(_NO_INTERCEPT)
    for product in products.values():
        if len(product) > 1 and any(isinstance(factor.node, Smooth) for factor in product):
            name = ":".join(factor.name for factor in product)
            raise InputError(f"{name} has s() inside an interaction. For a curve times x, write s(u, by=x).")
    model = ExpandedFormula(text, dot_columns, formula.response, tuple(sorted(products.values(), key=len)))
    # A change from baseline may be adjusted for that baseline, as in I(after - before) ~ before.
    if set(model.response.columns).issubset(model.predictor_columns):
        raise InputError(f"The response {listing(model.response.columns)} is on both sides of the formula.")
    return model


@lru_cache(maxsize=32)
def _parse(text: str) -> Formula:
    parts = _read_parts(text)
    if parts.count("~") != 1 or "~" in (parts[0], parts[-1]):
        raise InputError(f"A formula has the form 'response ~ a + b', unlike {text[:200]!r}.")
    response = parts[0]
    if parts[1] != "~" or not isinstance(response, Factor):
        raise InputError(
            "The left of '~' must be one column or one call, such as log(y) or I(y / n). "
            "A name with spaces or signs goes in backticks."
        )
    if isinstance(response.node, Smooth) or (
        isinstance(response.node, Transformed) and response.node.transform.suffixes != ("",)
    ):
        raise InputError(f"The response must be one column, unlike {response.name}.")
    if any(isinstance(part, Factor) and isinstance(part.node, Events) for part in parts[2:]):
        raise InputError("cbind(events, failures) is a response, and belongs on the left of '~'.")
    return Formula(response, _split_sum(parts[2:]))


def _read_parts(text: str) -> list[Factor | str]:
    tokens = tokenize(text)
    parts: list[Factor | str] = []
    position = 0
    while position < len(tokens):
        token, end = tokens[position], position + 1
        part: Factor | str = token.text
        if token.kind == "function":
            end = closing_bracket(tokens, position + 1) + 1
            part = call_factor(tokens[position:end])
        elif (name := token.column) is not None:
            part = column_factor(name)
        elif token.text == "|":
            raise InputError("A formula has no '|'. Name the cluster in the subject option instead.")
        elif token.text == "0":
            raise InputError(_NO_INTERCEPT)
        elif not (token.text in _OPERATORS or token.kind == "dot" or token.text.isdigit()):
            raise InputError(
                f"Unexpected {token.text!r} in the formula. A name with signs in it goes between "
                "two backticks, and arithmetic goes inside I()."
            )
        if isinstance(part, Factor) and parts and isinstance(parts[-1], Factor):
            raise InputError(
                f"Nothing joins {parts[-1].name!r} and {part.name!r} in the formula. "
                f"Put a '+' between terms, or backticks around a name: `{parts[-1].name} {part.name}`."
            )
        parts.append(part)
        position = end
    return parts


def _split_sum(parts: list[Factor | str]) -> tuple[Summand, ...]:
    """The outer sum is split here, since formulaic takes seconds over one of thousands of columns."""
    summands = []
    added, depth, start = True, 0, 0
    for position, part in enumerate([*parts, "+"]):
        if not isinstance(part, str):
            continue
        depth += (part == "(") - (part == ")")
        if depth < 0:
            break
        if depth == 0 and part in ("+", "-"):
            if position > start:
                summands.append(_summand(added, parts[start:position]))
                added = True
            elif position == len(parts):
                raise InputError("The formula ends in a sign, with no term after it.")
            added, start = added == (part == "+"), position + 1
    if depth:
        raise InputError("The brackets in the formula do not match.")
    return tuple(summands)


def _summand(added: bool, parts: list[Factor | str]) -> Summand:
    if len(parts) == 1 and isinstance(number := parts[0], str) and number.isdigit() and number != "1":
        raise InputError(f"A number is not a term. For a column called {number}, write `{number}`.")
    return Summand(added, tuple(parts))
