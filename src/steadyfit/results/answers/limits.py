"""From values and their gradients to estimates with errors and limits, by the delta method."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.errors import FitWarning, require_between
from steadyfit.inference.uncertainty import critical_value
from steadyfit.parts.links import Link
from steadyfit.results.answers.sources import Source
from steadyfit.support.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Answers:
    """`values` and `root` are on the scale of `link`, where limits are symmetric."""

    values: Floats
    root: Floats
    df: Floats
    link: Link

    @classmethod
    def of(
        cls, source: Source, values: Floats, gradients: Floats, link: Link, covariance: str, undetermined: Flags
    ) -> "Answers":
        root, df = source.errors(np.nan_to_num(gradients), covariance)
        runaway = source.unbounded(gradients)
        values = np.where(undetermined, np.nan, values)
        root = np.where((runaway | np.isnan(values))[:, None], np.nan, root)
        problems = {
            "have no estimate: the data do not determine them, because columns are collinear or a combination of "
            "levels has no rows": undetermined,
            "have no interval: they rest on too few rows, or on an infinite coefficient (separation)": ~undetermined
            & np.isnan(root).any(axis=1),
            "come from a fit that did not converge": np.full(len(values), not source.converged),
        }
        for problem, affected in problems.items():
            if affected.any():
                warnings.warn(f"{affected.sum()} of {len(values)} answers {problem}.", FitWarning, stacklevel=5)
        return cls(values, root, df, link)

    def columns(self, level: float) -> dict[str, Floats]:
        require_between("level", level, 0, 1)
        error = np.linalg.norm(self.root, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = self.values / error
        margin = np.where(error == 0, 0.0, critical_value(self.df, level) * error)
        return {
            "estimate": self.link.inverse(self.values),
            "std_error": error * self.link.inverse_derivative(self.values),
            "statistic": statistic,
            "p_value": 2 * special.stdtr(self.df, -np.abs(statistic)),
            "ci_low": self.link.inverse(self.values - margin),
            "ci_high": self.link.inverse(self.values + margin),
        }
