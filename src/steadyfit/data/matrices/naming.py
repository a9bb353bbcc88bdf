"""Find the terms that a user means in an option such as keep or varying."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from steadyfit.data.formulas.algebra import Product
from steadyfit.data.formulas.formula import ExpandedFormula, parse
from steadyfit.data.formulas.nodes import Categorical, Factor, Smooth, Variable
from steadyfit.data.sample import Term
from steadyfit.errors import InputError, listing, suggest


def resolve_terms(names: Any, option: str, model: ExpandedFormula, terms: tuple[Term, ...]) -> tuple[str, ...]:
    written = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    products = {term.name: product for term, product in zip(terms, model.products, strict=True)}
    found = [name if name in products else _search(name, option, products) for name in map(str, written)]
    return tuple(dict.fromkeys(found))


def _search(name: str, option: str, products: dict[str, Product]) -> str:
    by_spelling = defaultdict(list)
    for term, product in products.items():
        # The factors as they are, then with C(origin) also answering to origin.
        by_spelling[0, frozenset(factor.name for factor in product)].append(term)
        by_spelling[1, frozenset(map(_short_name, product))].append(term)
    for rank in (0, 1):
        for spelling in _spellings(name):
            matches = by_spelling[rank, spelling[rank]]
            if len(matches) > 1:
                raise InputError(f"{name!r} in {option} could mean {listing(matches)}. Write the one you mean.")
            if matches:
                return matches[0]
    users = [term for term, product in products.items() if any(name in factor.columns for factor in product)]
    if users:
        advice = f"That column is in {listing(users)}."
    else:
        advice = suggest(name, products) if products else "The formula has no terms."
    raise InputError(f"{option} names {name!r}, which is not a term of the formula. {advice}")


def _spellings(name: str) -> list[tuple[frozenset[str], frozenset[str]]]:
    """The factors that `name` may list, each time by full and by short name."""
    literal = [frozenset([name]), frozenset(part.strip() for part in name.split(":"))]
    spellings = [(factors, factors) for factors in literal]
    try:
        (summand,) = parse(f"y ~ {name}").summands
    except ValueError:
        return spellings
    if all(isinstance(part, Factor) or part == ":" for part in summand.parts):
        factors = [part for part in summand.parts if isinstance(part, Factor)]
        spellings.append((frozenset(f.name for f in factors), frozenset(map(_short_name, factors))))
    return spellings


def _short_name(factor: Factor) -> str:
    match factor.node:
        case Categorical(Variable(name)):
            return name
        case Smooth():
            return _short_name(factor.carrier)
    return factor.name
