"""What a formula can compute. These nodes are interpreted; no part of a formula is run as Python."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from steadyfit.data.formulas.transforms import Transform

Level = str | bool | int | float


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Elementwise:
    function: np.ufunc
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Transformed:
    key: str  # Under which the learned parameters are kept.
    transform: Transform
    argument: "Node"


@dataclass(frozen=True)
class HasLevel:
    """The comparison of a column with a piece of text."""

    argument: Variable
    level: str


@dataclass(frozen=True)
class Categorical:
    argument: "Node"
    reference: Level | None = None
    order: tuple[Level, ...] | None = None
    sums_to_zero: bool = False  # Sum coding in place of treatment coding.


@dataclass(frozen=True)
class Events:
    """A response written `cbind(events, failures)`."""

    arguments: tuple["Node", "Node"]


@dataclass(frozen=True)
class Smooth:
    """A curve in `argument`: a term of its own, or with `by` a coefficient."""

    argument: "Factor"
    by: "Factor | None" = None
    period: float | None = None


Node = float | Variable | Elementwise | Transformed | HasLevel | Categorical | Events | Smooth


@dataclass(frozen=True)
class Factor:
    """A column or a call: what terms are products of."""

    key: str  # With backticks, so that two different factors never share one.
    name: str = field(compare=False)
    node: Node = field(compare=False)
    columns: tuple[str, ...] = field(compare=False)

    @property
    def carrier(self) -> "Factor":
        """What fills its columns of the model matrix: itself, unless it is a curve."""
        return (self.node.by or self.node.argument) if isinstance(self.node, Smooth) else self


def walk(node: Node) -> Iterator[Node]:
    """The node and all the nodes below it."""
    yield node
    if isinstance(node, Elementwise | Events):
        for argument in node.arguments:
            yield from walk(argument)
    elif isinstance(node, Transformed | HasLevel | Categorical):
        yield from walk(node.argument)
    elif isinstance(node, Smooth):
        for factor in filter(None, (node.argument, node.by)):
            yield from walk(factor.node)
