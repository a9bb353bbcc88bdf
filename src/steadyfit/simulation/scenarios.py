"""Named designs with a known truth, and the seeded data sets drawn from them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import require_count
from steadyfit.simulation.contaminations import (
    Contamination,
    FewOutliers,
    ShiftedCovariates,
    ShiftedResponses,
    ShiftedSubjects,
    TightCluster,
    WrongUnit,
)
from steadyfit.simulation.designs import Errors, MixedCovariates, NormalCovariates, draw_visits
from steadyfit.support.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Replicate:
    """One simulated data set. Fit it with `fit(replicate.formula, replicate.data, **replicate.arguments)`."""

    data: pd.DataFrame  # y, x1, x2, ..., subject, time
    clean: pd.DataFrame  # The same rows before contamination.
    contaminated: Flags
    columns: list[str]
    beta: Floats  # The slopes. The intercept is 0.
    second_moment: Floats  # E[xx'] of the clean covariates about their means, which the intercept absorbs.
    formula: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Scenario:
    """A data-generating process. The defaults stand in for Fan and Xu's (2013), whose design is lost."""

    description: str
    contamination: Contamination | None = None
    beta: tuple[float, ...] = (3, 1.5, 0, 0, 2, 0, 0, 0)
    covariates: NormalCovariates = field(default_factory=NormalCovariates)
    errors: Errors = field(default_factory=Errors)
    balanced: bool = True
    subject_share: float = 1.0  # Of the subjects asked for, to keep a design's n small beside its p.

    def draw(self, seed: int = 0, replicate: int = 0, *, subjects: int = 50, visits: int = 4) -> Replicate:
        """Scenarios that differ only in contamination share their clean data, so they compare closely."""
        require_count("seed", seed, 0)
        require_count("replicate", replicate, 0)
        require_count("subjects", subjects, 2)
        require_count("visits", visits, 1)
        rng = np.random.default_rng([seed, replicate])
        beta = np.array(self.beta, dtype=float)
        columns = [f"x{number}" for number in range(1, len(beta) + 1)]
        subjects = max(2, round(self.subject_share * subjects))
        subject, time = draw_visits(rng, subjects, visits, self.balanced)
        x = self.covariates.draw(rng, len(subject), len(beta))
        y = (x * beta).sum(axis=1) + self.errors.draw(rng, subjects, time.max() + 1)[subject, time]

        def snapshot() -> pd.DataFrame:
            values = pd.DataFrame(np.column_stack([y, x]), columns=["y", *columns])
            return values.assign(subject=subject, time=time)

        clean = snapshot()
        contaminated = np.zeros(len(y), dtype=bool)
        if self.contamination is not None:
            contaminated[self.contamination(rng, x, y, subject)] = True
        return Replicate(
            data=snapshot(),
            clean=clean,
            contaminated=contaminated,
            columns=columns,
            beta=beta,
            second_moment=self.covariates.covariance(len(beta)),
            formula="y ~ " + " + ".join(columns),
            arguments=self._fit_arguments() if visits > 1 else {},
        )

    def _fit_arguments(self) -> dict[str, Any]:
        if self.errors.correlation == "independence":
            return {}
        timing = {"time": "time"} if self.errors.correlation == "ar1" else {}
        return {"subject": "subject", "correlation": self.errors.correlation, **timing}


_BAD_LEVERAGE = ShiftedCovariates(0.1)

SCENARIOS = {
    "clean": Scenario("No contamination"),
    "contamination1": Scenario("One row's every x +5", FewOutliers(1, 0)),
    "contamination2": Scenario("One row's every x +5, another's y +10", FewOutliers(1, 1)),
    "contamination3": Scenario("Three rows' every x +5, three others' y +10", FewOutliers(3, 3)),
    "y_outliers": Scenario("10% of y +10", ShiftedResponses(0.1)),
    "bad_leverage": Scenario("10% of rows, every x +5", _BAD_LEVERAGE),
    "x1_shift": Scenario("10% of rows, x1 +3", ShiftedCovariates(0.1, 3.0, (0,))),
    "t2": Scenario("Multivariate t errors, 2 degrees of freedom", errors=Errors(df=2)),
    "y_outliers_20": Scenario("20% of y +10", ShiftedResponses(0.2)),
    "bad_leverage_20": Scenario("20% of rows, every x +5", ShiftedCovariates(0.2)),
    "tight_cluster": Scenario("10% of rows in a tight cluster at x = 3, y = 0", TightCluster(0.1)),
    "shifted_subjects": Scenario("10% of subjects, every y +10", ShiftedSubjects(0.1)),
    "noise_outliers": Scenario("10% of rows, every irrelevant x +5", ShiftedCovariates(0.1, columns=(2, 3, 5, 6, 7))),
    "wrong_unit": Scenario("20% of rows, x1 times 10", WrongUnit(0.2, 10)),
    "skewed": Scenario("Log-normal and binary covariates, no contamination", covariates=MixedCovariates()),
    "skewed_outliers": Scenario(
        "Log-normal and binary covariates, 10% of y +10", ShiftedResponses(0.1), covariates=MixedCovariates()
    ),
    "unbalanced_ar1": Scenario(
        "Unbalanced AR(1) subjects with gaps, 10% bad leverage rows",
        _BAD_LEVERAGE,
        errors=Errors("ar1", 0.7),
        balanced=False,
    ),
    "independent": Scenario("Independent rows, 10% bad leverage rows", _BAD_LEVERAGE, errors=Errors("independence")),
    "weak": Scenario(
        "Slopes of 0.45, 0.225 and 0.3, 10% bad leverage rows",
        _BAD_LEVERAGE,
        beta=(0.45, 0.225, 0, 0, 0.3, 0, 0, 0),
    ),
    "weak_clean": Scenario("Slopes of 0.45, 0.225 and 0.3, no contamination", beta=(0.45, 0.225, 0, 0, 0.3, 0, 0, 0)),
    "dense_weak": Scenario("All eight slopes 0.3, no contamination", beta=(0.3,) * 8),
    "dense": Scenario("All eight slopes 0.85, 10% bad leverage rows", _BAD_LEVERAGE, beta=(0.85,) * 8),
    "wide": Scenario(
        "Half the subjects (100 rows) and 500 columns, 10% bad leverage rows",
        _BAD_LEVERAGE,
        beta=(3, 1.5, 0, 0, 2) + (0,) * 495,
        subject_share=0.5,
    ),
}
PAPER_SCENARIOS = ("clean", "contamination1", "contamination2", "contamination3")
