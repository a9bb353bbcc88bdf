"""Two published longitudinal analyses: the MACS CD4 cohort, and the yeast cell cycle's G1 genes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from manual_page import Page, existing_file, new_parser, read_columns
from scipy import interpolate, stats

import steadyfit as sf

CD4_COVARIATES = ["Smoke", "age", "preCD4"]
LEVEL = 0.05
YEAST_FITS: dict[str, dict[str, Any]] = {
    "Default": {},
    "Independence": {"correlation": "independence"},
    "CV": {"criterion": "cv"},
    "Independence, CV": {"correlation": "independence", "criterion": "cv"},
    "Independence, AIC": {"correlation": "independence", "criterion": "aic"},
    "Squared loss, independence, CV": {"loss": "squared", "correlation": "independence", "criterion": "cv"},
}


def spline_gee(men: pd.DataFrame) -> dict[str, dict[str, object]]:
    """Each term's label by Wald tests in statsmodels' exchangeable GEE, which shares no code with steadyfit."""
    import statsmodels.api as sm

    time = men["Time"].to_numpy()
    knots = np.r_[[time.min()] * 4, np.median(time), [time.max()] * 4]
    splines = interpolate.BSpline.design_matrix(time, knots, 3).toarray()[:, 1:]
    # With centred splines, a term's first coefficient is its average effect and the rest are its variation.
    basis = np.column_stack([np.ones(len(men)), splines - splines.mean(axis=0)])
    terms = men[CD4_COVARIATES].assign(Intercept=1.0)
    design = np.hstack([basis * terms[[term]].to_numpy() for term in terms])
    result = sm.GEE(men["CD4"].to_numpy(), design, men["ID"].to_numpy(), cov_struct=sm.cov_struct.Exchangeable()).fit()

    def p_value(places: np.ndarray) -> float:
        values, covariance = result.params[places], result.cov_params()[np.ix_(places, places)]
        return float(stats.chi2.sf(values @ np.linalg.solve(covariance, values), len(places)))

    cells: dict[str, dict[str, object]] = {}
    for term, places in zip(terms, np.arange(design.shape[1]).reshape(terms.shape[1], -1), strict=True):
        p_zero, p_constant = p_value(places), p_value(places[1:])
        cells[term] = {
            "Label": "varying" if p_constant < LEVEL else "constant" if p_zero < LEVEL else "zero",
            "Average effect": f"{result.params[places[0]]:.3f} ± {result.bse[places[0]]:.3f}",
            "p, zero": f"{p_zero:.2g}",
            "p, constant": f"{p_constant:.2g}",
        }
    return cells


def term_cells(fit: sf.Fit, term: str) -> dict[str, object]:
    label, estimate, tests = fit.structure[term], fit.table().loc[term], fit.tests().loc[term]
    return {
        "Label": label,
        "Average effect": f"{estimate['estimate']:.3f} ± {estimate['std_error']:.3f}",
        "p, zero": f"{tests['p_zero']:.2g}",
        "p, constant": f"{tests['p_constant']:.2g}",
    }


def report_cd4(page: Page, path: Path) -> None:
    men = read_columns(path, ["ID", "Time", "CD4", *CD4_COVARIATES])
    # The intercept's curve is then that of a non-smoker of average age and pre-infection CD4.
    men[["age", "preCD4"]] -= men[["age", "preCD4"]].mean()
    formula = "CD4 ~ " + " + ".join(CD4_COVARIATES)
    default, squared = (sf.fit(formula, men, index="Time", subject="ID", loss=loss) for loss in ("robust", "squared"))
    classical, rows = spline_gee(men), []
    for term in default.structure:
        rows += [
            {"Term": term, "Fit": "steadyfit's default", **term_cells(default, term)},
            {"Term": "", "Fit": "steadyfit, squared loss", **term_cells(squared, term)},
            {"Term": "", "Fit": "Spline GEE", **classical[term]},
        ]
    note = f"{len(men):,} visits of {men['ID'].nunique()} men. The default flags {default.description.n_outliers} rows."
    page.table("cd4", rows, note)
    page.picture("cd4", default.plot())


def report_yeast(page: Page, path: Path, pgee_path: Path) -> None:
    genes = read_columns(path, ["id", "y", "time"])
    pgee = read_columns(pgee_path, ["term", "estimate"]).set_index("term")["estimate"].drop("(Intercept)")
    estimates = {"PGEE": pgee} | {
        name: sf.fit("y ~ .", genes, subject="id", keep="time", **options).coef.drop("Intercept")
        for name, options in YEAST_FITS.items()
    }
    table = pd.DataFrame(estimates).fillna(0.0)
    factors = table.drop("time") != 0
    in_pgee = factors["PGEE"]
    shown = table.loc[pgee.abs().sort_values(ascending=False).index]
    rows = [{"Term": term, **row.map(lambda value: f"{value:.3f}" if value else "")} for term, row in shown.iterrows()]
    rows += [
        {"Term": "**Factors selected**", **factors.sum()},
        {"Term": "**Of those, not PGEE's**", **factors[~in_pgee].sum()},
    ]
    page.table("yeast", rows)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cd4", type=existing_file, help="CSV with ID, Time, Smoke, age, preCD4, CD4")
    parser.add_argument("--yeast", type=existing_file, help="CSV with id, y, time and the transcription factors")
    parser.add_argument("--pgee", type=existing_file, help="CSV with PGEE's non-zero estimates: term, estimate")
    options = parser.parse_args()
    if (options.yeast is None) != (options.pgee is None):
        parser.error("--yeast and --pgee go together")
    if options.cd4 is None and options.yeast is None:
        parser.error("give --cd4, or --yeast and --pgee, or all three")

    page = Page("cohorts", options.write)
    if options.cd4 is not None:
        report_cd4(page, options.cd4)
    if options.yeast is not None:
        report_yeast(page, options.yeast, options.pgee)


if __name__ == "__main__":
    main()
