"""The allow-list: every operator and elementwise function that a formula may use inside a call."""

import ast
from functools import cache

import numpy as np

OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
}

ELEMENTWISE: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for group in (
        ("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "power"),
        ("abs", "absolute", "sign", "floor", "ceil", "minimum", "maximum", "reciprocal"),
        ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh", "arctanh"),
    )
    for name in group
}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

# What people bring from R and its packages.
ADVICE = {
    "factor": "Write C(column).",
    "as.factor": "Write C(column).",
    "relevel": "Write C(column, Treatment('level')).",
    "offset": "Put the offset in a column and name it in the offset option.",
    "ns": "Write s(column), or bs(column, df=5).",
    "te": "Write s(u, by=x) for an effect of x that changes with u.",
    "Q": "Put the column's name in backticks.",
    "ln": "Write log(column).",
}


def jumps(function: np.ufunc) -> bool:
    """Whether the last digit of an argument can change the result by a whole step."""
    return gives_flags(function) or function in (np.floor, np.ceil, np.sign, np.floor_divide, np.remainder)


@cache
def gives_flags(function: np.ufunc) -> bool:
    return all(signature.endswith("?") for signature in function.types if "O" not in signature)
