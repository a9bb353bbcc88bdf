"""Expand one summand, such as `a * (b + c)`, into terms with formulaic's parser."""

from dataclasses import dataclass
from typing import Any

from steadyfit.data.formulas.nodes import Factor
from steadyfit.errors import InputError

Product = tuple[Factor, ...]  # The empty product is the intercept.
_MOST_PRODUCTS = 500_000


@dataclass(frozen=True)
class Summand:
    """What stands between two plus or minus signs outside all brackets."""

    added: bool
    parts: tuple[Factor | str, ...]  # Factors, and the operators, brackets, numbers and dots among them.

    def __str__(self) -> str:
        return " ".join(part if isinstance(part, str) else part.key for part in self.parts)

    def expand(self, dot: tuple[Factor, ...]) -> list[Product]:
        match self.parts:
            case (Factor() as factor,):
                return [(factor,)]
            case (".",):
                return [(factor,) for factor in dot]
            case ("1",):
                return [()]
        return self._expand_operators(dot)

    def _expand_operators(self, dot: tuple[Factor, ...]) -> list[Product]:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        factors = dict.fromkeys([*dot, *(part for part in self.parts if isinstance(part, Factor))])
        stand_ins = {factor: f"f{position}" for position, factor in enumerate(factors)}
        text = " ".join(part if isinstance(part, str) else stand_ins[part] for part in self.parts)
        if "." in self.parts and not dot:
            raise InputError(f"The dot in {self} stands for no column.")
        text = text.replace(".", _balanced_sum([stand_ins[factor] for factor in dot]))
        parser = DefaultFormulaParser(include_intercept=False)
        try:
            self._count_products(parser.get_ast(text))
            terms = list(parser.get_terms(text))
        except InputError:
            raise
        except (FormulaicError, RecursionError, StopIteration, TypeError, ValueError):
            raise InputError(f"Cannot read {str(self)[:200]} in the formula.") from None
        by_stand_in = {stand_in: factor for factor, stand_in in stand_ins.items()}
        return [tuple(by_stand_in[f.expr] for f in term.factors if f.expr != "1") for term in terms]

    def _count_products(self, tree: Any) -> float:
        """Bound the work first, because `. ** 3` over a wide table would not finish."""
        if not hasattr(tree, "operator"):
            if str(tree).isdigit() and str(tree) != "1":
                raise InputError(f"{self} uses a number as a term. For arithmetic, write I({self}).")
            return 1
        symbol = tree.operator.symbol
        if symbol in ("**", "^"):
            base, power = self._count_products(tree.args[0]), int(str(tree.args[1]))
            # As in R, this would mean x itself, which nobody who writes it intends.
            if base == 1:
                raise InputError(f"In a formula, {self} crosses terms. For a power, write I({self}).")
            count = base ** min(power, 64)
        else:
            left, right = [0, *map(self._count_products, tree.args)][-2:]
            count = {":": left * right, "*": left * right + left + right}.get(symbol, left + right)
        if count > _MOST_PRODUCTS:
            raise InputError(f"{str(self)[:200]} expands to too many terms. Name the interactions you need.")
        return count


def _balanced_sum(names: list[str]) -> str:
    """Brackets in halves keep the parser's work and depth low; a flat sum costs it quadratic time."""
    if len(names) <= 1:
        return "".join(names)
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"
