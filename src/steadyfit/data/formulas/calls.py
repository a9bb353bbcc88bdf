"""Read a call such as `log(x + 1)` into nodes, refusing whatever is not on the allow-list."""

import ast
import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.formulas.functions import ADVICE, CONSTANTS, ELEMENTWISE, OPERATORS
from steadyfit.data.formulas.nodes import (
    Categorical,
    Elementwise,
    Events,
    Factor,
    HasLevel,
    Level,
    Node,
    Smooth,
    Transformed,
    Variable,
    walk,
)
from steadyfit.data.formulas.tokens import Token, quote, spell
from steadyfit.data.formulas.transforms import TRANSFORMS
from steadyfit.errors import InputError, require_between, suggest

_LITERALS = ("True", "False", "None")


def column_factor(name: str) -> Factor:
    return Factor(quote(name), name, Variable(name), (name,))


def call_factor(tokens: list[Token]) -> Factor:
    try:
        return _factor(_parse(tokens))
    except InputError as error:
        raise InputError(f"Cannot use {spell(tokens)} in a formula. {error}") from None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(f"Cannot read {spell(tokens)[:200]} in the formula.") from None


def _factor(tree: ast.expr) -> Factor:
    node = _read(tree, outermost=True)
    columns = tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Variable)))
    if not columns:
        raise InputError("It names no column. A name that is a number goes in backticks.")
    return Factor(ast.unparse(tree), _without_backticks(deepcopy(tree)), node, columns)


def _parse(tokens: list[Token]) -> ast.expr:
    """Python's parser sees stand-ins for the names: it would refuse `class`, and turn `m²` into `m2`."""
    names: dict[str, str] = {}
    pieces = []
    for token, following in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
        if token.kind == "function" or token.text in CONSTANTS:
            name = token.text
        elif token.column is not None and token.text not in _LITERALS and following.text != "=":
            name = quote(token.column)
        else:
            pieces.append("**" if token.text == "^" else token.text)
            continue
        pieces.append(stand_in := f"_{len(names)}")
        names[stand_in] = name
    tree = ast.parse(" ".join(pieces), mode="eval").body
    for part in ast.walk(tree):
        if isinstance(part, ast.Name):
            if part.id not in names:
                raise SyntaxError
            part.id = names[part.id]
    return tree


def _column(name: ast.Name) -> str:
    return Token("quoted", name.id).column or "" if name.id.startswith("`") else name.id


def _without_backticks(tree: ast.expr) -> str:
    for part in ast.walk(tree):
        if isinstance(part, ast.Name):
            part.id = _column(part)
    return ast.unparse(tree)


def _read(tree: ast.expr, outermost: bool = False) -> Node:
    match tree:
        case ast.Name(id=name):
            return CONSTANTS[name] if name in CONSTANTS else Variable(_column(tree))
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Compare(ast.Name() as name, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str() as level)]):
            matches = HasLevel(Variable(_column(name)), level)
            return matches if isinstance(test, ast.Eq) else Elementwise(np.logical_not, (matches,))
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return Elementwise(OPERATORS[type(operator)], (_read(left), _read(right)))
        case ast.Compare(left, [comparison], [right]) if type(comparison) in OPERATORS:
            return Elementwise(OPERATORS[type(comparison)], (_read(left), _read(right)))
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
            return Elementwise(OPERATORS[type(sign)], (_read(operand),))
        case ast.Call(func=ast.Name(id=function)):
            return _read_call(function, tree, outermost)
    hint = " Put each comparison in brackets: (a > 1) & (b > 2)." if isinstance(tree, ast.Compare) else ""
    raise InputError(f"{ast.unparse(tree)} is not a column, a number, arithmetic or an allowed function.{hint}")


def _read_call(function: str, call: ast.Call, outermost: bool) -> Node:
    elementwise = ELEMENTWISE.get(function.removeprefix("np.").removeprefix("numpy."))
    if elementwise or function == "I":
        n_arguments = elementwise.nin if elementwise else 1
        if len(call.args) != n_arguments or call.keywords:
            raise InputError(f"{function}() takes {'one value' if n_arguments == 1 else 'two values'}.")
        arguments = tuple(_read(argument) for argument in call.args)
        return Elementwise(elementwise, arguments) if elementwise else arguments[0]
    if function == "cbind":
        if not outermost or len(call.args) != 2 or call.keywords:
            raise InputError("Write cbind(events, failures), as the whole response.")
        return Events((_read(call.args[0]), _read(call.args[1])))
    if function == "s":
        if not outermost:
            raise InputError("s() is a whole term, so it cannot be inside another call.")
        return _read_smooth(call)
    if function != "C" and function not in TRANSFORMS:
        advice = ADVICE.get(function) or suggest(function, ["C", "I", "s", *TRANSFORMS, *ELEMENTWISE])
        raise InputError(f"{function!r} is not an allowed function. {advice} A name with brackets needs backticks.")
    if function in ("C", "poly", "bs") and not outermost:
        raise InputError(f"{function}() makes several columns, so it cannot be inside another call.")
    if not call.args:
        raise InputError(f"{function}() needs a column.")
    argument = _read(call.args[0])
    if not any(isinstance(part, Variable) for part in walk(argument)):
        raise InputError(f"{function}() needs a column. A name that is a number goes in backticks.")
    if function == "C":
        return Categorical(argument, *_with_options(_coding, call, _coding_option))
    return Transformed(ast.unparse(call), _with_options(TRANSFORMS[function], call, _literal), argument)


def _read_smooth(call: ast.Call) -> Smooth:
    options = {option.arg: option.value for option in call.keywords}
    if len(call.args) != 1 or options.keys() - {"by", "period"}:
        raise InputError(
            "s() takes one variable, and the options by and period. It learns how smooth the curve is by itself."
        )
    argument, by = _factor(call.args[0]), _factor(options["by"]) if "by" in options else None
    for factor in filter(None, (argument, by)):
        several = isinstance(factor.node, Transformed) and factor.node.transform.suffixes != ("",)
        if several or isinstance(factor.node, Smooth | Events):
            raise InputError(f"{factor.name} makes several columns, so it cannot be inside s().")
    period = _literal(options["period"]) if "period" in options else None
    if period is not None:
        require_between("period", period, 0)
    return Smooth(argument, by, None if period is None else float(period))


def _with_options(build: Callable[..., Any], call: ast.Call, read: Callable[[ast.expr], Any]) -> Any:
    positional = [read(value) for value in call.args[1:]]
    named = {str(option.arg): read(option.value) for option in call.keywords}
    signature = inspect.signature(build)
    try:
        signature.bind(*positional, **named)
    except TypeError:
        raise InputError(f"Its options are: {', '.join(signature.parameters) or 'none'}.") from None
    return build(*positional, **named)


def _literal(tree: ast.expr) -> Any:
    match tree:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return tuple(_literal(item) for item in items)
    raise InputError(f"An option must be a number, quoted text, True, False or a list, not {ast.unparse(tree)}.")


@dataclass(frozen=True)
class _Contrasts:
    reference: Level | None = None
    sums_to_zero: bool = False


def _coding_option(tree: ast.expr) -> Any:
    match tree:
        case ast.Name(id="Treatment" | "`contr.treatment`"):
            return _Contrasts()
        case ast.Name(id="Sum" | "`contr.sum`") | ast.Call(ast.Name(id="Sum" | "contr.sum"), [], []):
            return _Contrasts(sums_to_zero=True)
        case ast.Call(ast.Name(id="Treatment" | "contr.treatment"), arguments, options):
            values = [*arguments, *(option.value for option in options)]
            if len(values) <= 1 and all(option.arg in ("reference", "base") for option in options):
                return _Contrasts(_literal(values[0]) if values else None)
        case ast.List() | ast.Tuple():
            return _literal(tree)
    raise InputError(
        "Only treatment coding and sum coding are available: "
        "write C(column, Treatment('reference level')) or C(column, Sum)."
    )


def _coding(contrasts: Any = None, *, levels: Any = None) -> tuple[Level | None, tuple[Level, ...] | None, bool]:
    if not isinstance(contrasts, _Contrasts | None) or not isinstance(levels, tuple | None):
        raise InputError("Write C(column, Treatment('reference level')) or C(column, levels=['a', 'b']).")
    contrasts = contrasts or _Contrasts()
    return contrasts.reference, levels, contrasts.sums_to_zero
