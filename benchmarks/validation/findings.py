"""A measured value beside its target, and the ways to get one from replicates."""

import math
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Target:
    low: float = -math.inf
    high: float = math.inf

    def shortfall(self, value: float) -> float:
        """How far outside the target a value is. A value that could not be measured is infinitely far."""
        return math.inf if math.isnan(value) else max(self.low - value, value - self.high, 0.0)

    def describe(self, unit: str) -> str:
        low, high = (f"{100 * end:g}%" if unit == "%" else f"{end:g}" for end in (self.low, self.high))
        if math.isinf(self.low):
            return f"at most {high}"
        return f"at least {low}" if math.isinf(self.high) else f"{low} to {high}"


NOMINAL_COVERAGE = Target(0.93, 0.97)


@dataclass(frozen=True)
class Finding:
    label: str
    value: float
    error: float | None  # Monte Carlo error. A worst case has none.
    target: Target
    replicates: int
    unit: str = "%"  # Or "" for a plain number.

    @property
    def verdict(self) -> str:
        shortfall = self.target.shortfall(self.value)
        if shortfall == 0:
            return "met"
        return "**missed**, within 2 errors" if shortfall <= 2 * (self.error or 0.0) else "**missed**"

    def cells(self) -> list[str]:
        style = ".1%" if self.unit == "%" else ".3f"
        measured = " ± ".join(format(number, style) for number in (self.value, self.error) if number is not None)
        return [self.label, str(self.replicates), measured, self.target.describe(self.unit), self.verdict]


def mean_of(label: str, values: pd.Series, target: Target, unit: str = "%") -> Finding:
    numbers = values.astype(float)
    return Finding(label, numbers.mean(skipna=False), numbers.sem(), target, len(values), unit)


def worst_of(label: str, values: pd.Series, limit: float, unit: str = "%") -> Finding:
    return Finding(label, values.max(skipna=False), None, Target(high=limit), len(values), unit)


def ratio_of(label: str, above: pd.Series, below: pd.Series, target: Target, unit: str = "%") -> Finding:
    """A ratio of means over the same replicates, with the delta method's error."""
    ratio = above.mean() / below.mean()
    return Finding(label, ratio, (above - ratio * below).sem() / below.mean(), target, len(above), unit)
