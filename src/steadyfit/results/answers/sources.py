"""Where a combination's coefficients and errors come from: a fit on the training rows, or a stored covariance.

A gradient has a column for every slot, and is for the coefficients of `Layout.expand`'s columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from steadyfit.errors import InputError
from steadyfit.inference.combinations import NEGLIGIBLE, JointFit
from steadyfit.inference.unselected import Inference
from steadyfit.results import tables
from steadyfit.results.effects import averaged_covariates
from steadyfit.results.record import Record
from steadyfit.support.arrays import Flags, Floats, Ints


class Source:
    slots: Ints  # The coefficients that were estimated.
    redundant: Ints  # Those that other columns made needless, which are zero.
    coef: Floats  # NaN where one has no value.
    converged: bool

    def unbounded(self, gradients: Floats) -> Flags:
        """The combinations that rest on an infinite coefficient."""
        raise NotImplementedError

    def errors(self, gradients: Floats, covariance: str) -> tuple[Floats, Floats]:
        """A root of the combinations' covariance, and each one's degrees of freedom."""
        raise NotImplementedError

    def test(self, gradients: Floats, covariance: str) -> tuple[float, float]:
        """Wald's F for "all are zero", and its p-value. The rows must be independent."""
        (root, df), count = self.errors(gradients, covariance), len(gradients)
        lengths = np.linalg.norm(root, axis=1)
        if not (lengths > 0).all() or np.linalg.matrix_rank(root / lengths[:, None]) < count:
            return np.nan, np.nan
        whitened = np.linalg.lstsq(root / lengths[:, None], gradients @ np.nan_to_num(self.coef) / lengths)[0]
        statistic, below = float(whitened @ whitened) / count, float(df.min())
        if np.isinf(below):
            return statistic, float(special.chdtrc(count, count * statistic))
        if covariance == "corrected":  # Hotelling's reference, since the covariance is estimated.
            statistic, below = statistic * (below - count + 1) / below, below - count + 1
        return (statistic, float(special.fdtrc(count, below, statistic))) if below > 0 else (np.nan, np.nan)


class Refitted(Source):
    def __init__(self, joint: JointFit) -> None:
        self._joint, self.coef = joint, joint.coef
        self.redundant, self.converged = np.asarray(joint.estimate.model.design.redundant), joint.fitted.converged
        self.slots = np.setdiff1d(joint.slots, self.redundant)

    def unbounded(self, gradients: Floats) -> Flags:
        return self._joint.unbounded(gradients)

    def errors(self, gradients: Floats, covariance: str) -> tuple[Floats, Floats]:
        root, df = tables.root_and_df(self._joint.uncertainty(gradients), covariance)
        return root, np.broadcast_to(df, len(root))

    def test(self, gradients: Floats, covariance: str) -> tuple[float, float]:
        if covariance != "corrected":
            return super().test(gradients, covariance)
        statistic, _, p_value = self._joint.test(gradients)
        return statistic, p_value


@dataclass(frozen=True, eq=False)
class Averaging:
    """In `table()`, a term that is not labelled varying has its average effect in place of its constant part."""

    record: Record
    centres: Floats

    @cached_property
    def _shares(self) -> Floats:
        """How much of each coefficient its covariate's average holds, besides the constant part."""
        layout = self.record.layout
        return averaged_covariates(self.record)[layout.covariate] * self.centres

    def gradients(self, weights: Floats, sign: float = 1.0) -> Floats:
        """From weights on the table's rows. A sign of -1 goes the other way."""
        return weights + sign * weights[:, self.record.layout.covariate] * self._shares

    def coef(self, tabled: Floats) -> Floats:
        parts = np.where(self._shares == 0, 0.0, self._shares * tabled)
        return tabled - np.bincount(self.record.layout.covariate, parts, minlength=len(tabled))


class Stored(Source):
    """A combination's degrees of freedom are those of its coefficients, weighted by their shares of its variance."""

    def __init__(self, record: Record, inference: Inference) -> None:
        self._record, self._inference, self._averaging = record, inference, Averaging(record, inference.centres)
        self.slots, self.converged = inference.uncertainty.slots, inference.converged
        unknown = np.isnan(inference.coef)
        unknown[self.slots] |= np.isnan(inference.uncertainty.root).any(axis=1)
        self.coef, self._unknown = self._averaging.coef(inference.coef), np.flatnonzero(unknown)
        left_out = np.setdiff1d(np.flatnonzero(~unknown), self.slots)
        self.redundant = left_out[:0] if inference.source == "given" else left_out

    def unbounded(self, gradients: Floats) -> Flags:
        return np.abs(gradients[:, self._unknown]).sum(axis=1) > NEGLIGIBLE * np.abs(gradients).max(axis=1).clip(
            max=0.1
        )

    def errors(self, gradients: Floats, covariance: str) -> tuple[Floats, Floats]:
        weights = self._averaging.gradients(gradients, -1.0)[:, self.slots]
        own, df = tables.root_and_df(self._inference.uncertainty, covariance)
        root = tables.joint_root(self._inference, covariance)
        if root is None:
            # What is stored still serves one coefficient, or under the default covariance one covariate's.
            owners = self._record.layout.covariate[self.slots] if covariance == "corrected" else self.slots
            if any(len(set(owners[row != 0])) > 1 for row in weights):
                raise InputError(tables.no_covariances(covariance) + " Fit it again, and use the default covariance.")
            root = own
        root = np.nan_to_num(root)
        combined = weights @ root
        shares = np.abs(weights * (combined @ root.T))
        with np.errstate(divide="ignore", invalid="ignore"):
            return combined, shares.sum(axis=1) / (shares @ np.nan_to_num(1 / np.broadcast_to(df, len(root))))

    def test(self, gradients: Floats, covariance: str) -> tuple[float, float]:
        if tables.joint_root(self._inference, covariance) is None:
            return np.nan, np.nan
        return super().test(gradients, covariance)
