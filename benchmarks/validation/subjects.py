"""Repeated measurements: placebo covariates and decimal slips in dietox, and the coverage of intervals."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

import steadyfit as sf
from benchmarks.validation.findings import NOMINAL_COVERAGE, Finding, Target, mean_of, worst_of
from benchmarks.validation.trials import Runner, fit_replicate, generator, share_covered, true_slopes
from steadyfit.simulation.designs import Errors
from steadyfit.simulation.scenarios import Scenario

PIG_FORMULA = "Weight ~ Time + Cu + Evit + Start"
PLACEBOS = [f"placebo{number}" for number in range(5)]


def placebo_trial(pigs: pd.DataFrame, seed: int, number: int) -> dict[str, float]:
    """Five normal covariates, each with one value for a pig."""
    pig, names = pd.factorize(pigs["Pig"])
    noise = generator(seed, number).standard_normal((len(names), len(PLACEBOS)))
    data = pigs.join(pd.DataFrame(noise[pig], columns=PLACEBOS))
    fit = sf.fit(" + ".join([PIG_FORMULA, *PLACEBOS]), data, subject="Pig")
    return {"selected": len(set(fit.selected) & set(PLACEBOS)) / len(PLACEBOS)}


def check_placebo(runner: Runner) -> Iterator[Finding]:
    trials = runner.repeat(partial(placebo_trial, sf.load_example("dietox")))
    yield mean_of("dietox: pig-level noise covariates selected", trials["selected"], Target(high=0.03))


def slip_trial(pigs: pd.DataFrame, before: sf.Fit, seed: int, number: int) -> dict[str, float]:
    """One random weight is ten times too large or, in every other replicate, too small."""
    row, data = generator(seed, number).integers(len(pigs)), pigs.copy()
    data.loc[row, "Weight"] *= 0.1 if number % 2 else 10
    after = sf.fit(PIG_FORMULA, data, subject="Pig")
    # A term that only the slip brings in has no standard error before it.
    errors = before.table()["std_error"].fillna(after.table()["std_error"])
    return {
        "correlation": abs(after.rho - before.rho),
        "coefficient": ((after.coef - before.coef).abs() / errors).max(),
        "flagged": after.diagnostics().loc[row, "outlier"],
    }


def check_slip(runner: Runner) -> Iterator[Finding]:
    pigs = sf.load_example("dietox")
    trials = runner.repeat(partial(slip_trial, pigs, sf.fit(PIG_FORMULA, pigs, subject="Pig")))
    yield worst_of("dietox, one decimal slip: largest move of the correlation", trials["correlation"], 0.02, "")
    yield worst_of("Largest move of a coefficient, in standard errors", trials["coefficient"], 0.25, "")
    yield mean_of("The slipped row is flagged", trials["flagged"], Target(low=1))


def coverage_trial(subjects: int, errors: Errors, working: str, seed: int, number: int) -> dict[str, float]:
    """The standard design plus a normal covariate z of the subject, the hard case for a sandwich."""
    replicate = Scenario("Clean", errors=errors).draw(seed, number, subjects=subjects)
    z = generator(seed, number).standard_normal(subjects)[replicate.data["subject"]]
    data = replicate.data.assign(z=z, y=replicate.data["y"] + z)
    fit = fit_replicate(replace(replicate, data=data, formula=f"{replicate.formula} + z"), correlation=working)
    return {"visit": share_covered(fit, true_slopes(replicate)), "subject": share_covered(fit, pd.Series({"z": 1.0}))}


def check_coverage(runner: Runner) -> Iterator[Finding]:
    for subjects in (30, 200):
        for label, errors, working in [
            ("right correlation", Errors(), "exchangeable"),
            ("AR(1) fitted as exchangeable", Errors("ar1", 0.7), "exchangeable"),
            ("exchangeable fitted as independent", Errors(), "independence"),
        ]:
            trials = runner.repeat_for_coverage(partial(coverage_trial, subjects, errors, working))
            for level in ("visit", "subject"):
                yield mean_of(f"{subjects} subjects, {label}: {level}-level slopes", trials[level], NOMINAL_COVERAGE)
