"""Which terms a term brings with it: the margins of an interaction, and the lower powers of a power."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from steadyfit.data.formulas.algebra import Product
from steadyfit.data.formulas.nodes import Elementwise, Node, Smooth

Powers = Counter[Node]  # A term as a product of powers: x ** 2 * z is {x: 2, z: 1}.
Key = frozenset[tuple[Node, int]]


def lower_terms(products: Sequence[Product]) -> list[tuple[int, ...]]:
    """For each term, the positions of the other terms that divide it."""
    if all(len(term) == 1 and not isinstance(term[0].node, Elementwise) for term in products):
        return [()] * len(products)
    positions: dict[Key, list[int]] = defaultdict(list)
    for position, term in enumerate(products):
        powers: Powers = Counter()
        for factor in term:
            powers.update(_powers(factor.node))
        positions[frozenset(powers.items())].append(position)
    lower: list[tuple[int, ...]] = [()] * len(products)
    for key, own in positions.items():
        found = sorted(place for other in _divisors(key, positions) if other != key for place in positions[other])
        for position in own:
            lower[position] = tuple(found)
    return lower


def _divisors(key: Key, known: dict[Key, list[int]]) -> Iterator[Key]:
    """By listing the divisors or by testing the known terms, whichever are fewer."""
    powers = dict(key)
    if math.prod(power + 1 for power in powers.values()) > len(known):
        return (other for other in known if all(power <= powers.get(base, 0) for base, power in other))
    choices = product(*(range(power + 1) for power in powers.values()))
    keys = (frozenset(pair for pair in zip(powers, choice, strict=True) if pair[1]) for choice in choices)
    return (other for other in keys if other in known)


def _powers(node: Node) -> Powers:
    """A change of origin or of units leaves a variable the same variable."""
    match node:
        case float():
            return Counter()
        case Smooth(argument, None, None):
            return _powers(argument.node)
        case Elementwise(np.multiply, (left, right)):
            return _powers(left) + _powers(right)
        case Elementwise(np.square, (base,)):
            return _powers(base) + _powers(base)
        case Elementwise(np.power, (base, float() as exponent)) if exponent >= 1 and exponent.is_integer():
            return Counter({part: power * int(exponent) for part, power in _powers(base).items()})
        case Elementwise(np.add | np.subtract | np.divide, (base, float())) | Elementwise(np.negative, (base,)):
            return _powers(base)
        case Elementwise(np.add | np.subtract, (float(), base)):
            return _powers(base)
    return Counter([node])
