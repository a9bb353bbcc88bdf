"""Xiao and Zhu's (2021) analysis of Auto MPG, with their published figures beside ours."""

import time
import timeit
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from manual_page import Page, new_parser
from matplotlib.figure import Figure

import steadyfit as sf
from steadyfit.array_api import Path
from steadyfit.support.plotting import BLUE, GREY, VERMILION, finish, panels

COVARIATES = ["cylinders", "displacement", "horsepower", "weight", "acceleration", "origin"]
FORMULA = "mpg ~ " + " + ".join(COVARIATES)
INDEX = "model_year"
TRAINING_SHARE = 0.7
FOLDS = 5
PUBLISHED = {"mse": 104.6279, "rmse": 10.2288, "mae": 7.9949}
ANNEALED, EXACT, DEFAULT = "Annealing, holdout AIC", "Exact, holdout AIC", "steadyfit's default"
EXACT_EBIC = "Exact, EBIC"

Procedures = dict[str, dict[str, Any]]


def procedures(varying: list[str]) -> Procedures:
    """The paper's model under each solver and criterion, then the library's default."""
    paper = {"loss": "lad", "penalty": "scad", "basis": sf.Taylor(2, center=False), "grouped": False}
    paper |= {"varying": varying}
    return {
        ANNEALED: paper | {"solver": "anneal", "criterion": sf.HoldoutAIC()},
        EXACT: paper | {"criterion": sf.HoldoutAIC()},
        "Annealing, EBIC": paper | {"solver": "anneal", "criterion": "ebic"},
        EXACT_EBIC: paper | {"criterion": "ebic"},
        "Exact, EBIC, screen on the training rows": paper | {"varying": sf.CorrelationScreen(0.8), "criterion": "ebic"},
        DEFAULT: {},
    }


def fit_cars(cars: pd.DataFrame, options: dict[str, Any]) -> sf.Fit:
    return sf.fit(FORMULA, cars, index=INDEX, **options)


def split(cars: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    cut = round(TRAINING_SHARE * len(cars))
    return cars.iloc[:cut], cars.iloc[cut:]


def published_equation(cars: pd.DataFrame) -> pd.Series:
    """The predictions of the paper's equation (9)."""
    year = cars[INDEX]
    return (
        23.12263
        + 0.00118 * cars["displacement"]
        - 0.00097 * year * cars["horsepower"]
        - 0.00127 * cars["weight"]
        + (-0.00060 + 0.00156 * year) * cars["acceleration"]
        + (-0.00059 * year + 0.00050 * year**2) * cars["origin"]
    )


def scores(errors: pd.Series) -> dict[str, float]:
    mse = (errors**2).mean()
    return {"mse": mse, "rmse": mse**0.5, "mae": errors.abs().mean()}


def score_cells(values: Any) -> dict[str, object]:
    return {name.upper(): f"{values[name]:.2f}" for name in PUBLISHED}


def report_screen(page: Page, cars: pd.DataFrame) -> list[str]:
    """Returns the terms that may vary. The paper screens on all rows, its test rows included."""
    everything, training = (sf.explore(rows, "mpg", INDEX, columns=COVARIATES) for rows in (cars, split(cars)[0]))
    table = everything.with_response.assign(**{"first 70%": training.with_response["all rows"]})
    rows = [{"Correlation with mpg": name, **row.map("{:.3f}".format)} for name, row in table.iterrows()]
    note = (
        f"Held constant on all rows: {', '.join(everything.held_constant)}. "
        f"On the first 70%: {', '.join(training.held_constant)}."
    )
    page.table("screen", rows, note)
    page.picture("scatter", everything.plot())
    return [name for name in COVARIATES if name not in everything.held_constant]


def kept_columns(fit: sf.Fit) -> str:
    columns = fit.coef.iloc[1:].loc[lambda coef: coef != 0].index
    if len(columns) > 5:  # Too many to name in a table.
        return f"{len(columns)} of {len(fit.coef) - 1}"
    return ", ".join(f"`{name}`" for name in columns) or "none"


def report_chronological(page: Page, fits: dict[str, sf.Fit], training: pd.DataFrame, test: pd.DataFrame) -> None:
    rows = [
        {"Fit": "Published", **score_cells(PUBLISHED)},
        {"Fit": "The published equation, on our test rows"}
        | score_cells(scores(test["mpg"] - published_equation(test))),
        {"Fit": "The training rows' mean", **score_cells(scores(test["mpg"] - training["mpg"].mean()))},
    ]
    for name, fit in fits.items():
        rows.append({"Fit": name, **score_cells(fit.evaluate(test)), "Columns kept": kept_columns(fit)})
    years = [f"{len(part)} cars of 19{part[INDEX].min()}–{part[INDEX].max()}" for part in (training, test)]
    page.table("chronological", rows, f"Trained on {years[0]}, tested on {years[1]}.")

    predictions = {"Published equation": published_equation(test)}
    predictions |= {name: fits[name].predict(test) for name in (EXACT, EXACT_EBIC, DEFAULT)}
    page.picture("predictions", plot_predictions(test["mpg"], predictions))


def plot_predictions(observed: pd.Series, predictions: dict[str, Any]) -> Figure:
    all_axes = panels(len(predictions), size=(3.8, 3.0))
    for axes, (name, predicted) in zip(all_axes, predictions.items(), strict=True):
        axes.axline((20, 20), slope=1, color=GREY, linewidth=1)
        axes.scatter(observed, predicted, s=10, color=BLUE)
        axes.set(title=name, xlabel="Observed mpg", ylabel="Predicted mpg", xlim=(8, 48), ylim=(8, 48))
    return finish(all_axes)


def report_random_splits(page: Page, cars: pd.DataFrame, methods: Procedures, count: int) -> None:
    splits = [split(cars.sample(frac=1, random_state=number)) for number in range(count)]
    rows = []
    for name, options in methods.items():
        results = pd.DataFrame([fit_cars(training, options).evaluate(test) for training, test in splits])
        cells = {key.upper(): f"{results[key].mean():.2f} ± {results[key].sem():.2f}" for key in PUBLISHED}
        rows.append({"Fit": name, **cells})
    page.table("random", rows, f"Means over {count} random 70/30 splits, ± their standard errors.")


def report_folds(page: Page, cars: pd.DataFrame, methods: Procedures, names: Iterable[str]) -> None:
    fold, rows = np.arange(len(cars)) % FOLDS, []
    for name in names:
        errors = [
            test["mpg"] - fit_cars(cars.drop(test.index), methods[name]).predict(test) for _, test in cars.groupby(fold)
        ]
        rows.append({"Fit": name, **score_cells(scores(pd.concat(errors)))})
    page.table("folds", rows)


def taylor_columns(cars: pd.DataFrame, varying: list[str]) -> np.ndarray:
    """Scaled by standard deviations, as `fit` scales them. `sf.path` would choose robust scales."""
    factors = [1.0, *(cars[name] for name in varying)]
    columns = np.column_stack([cars[COVARIATES], *(x * cars[INDEX] ** power for x in factors for power in (1, 2))])
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def report_solvers(page: Page, training: pd.DataFrame, varying: list[str], fit: sf.Fit) -> None:
    """Both solvers on the path behind `fit`, without the rest of a fit's work."""
    problem = {"loss": "lad", "penalty": "scad", "lambdas": fit.path.lambdas, "scale": fit.scale, "standardize": False}
    paths: dict[str, Path] = {}
    seconds = {}
    for name, solver, repeats in [("Annealing", "anneal", 3), ("Exact", "auto", 30)]:
        solve = partial(sf.path, taylor_columns(training, varying), training["mpg"], solver=solver, **problem)
        paths[name] = solve()  # Also compiles, which the timing must leave out.
        seconds[name] = np.median(timeit.repeat(solve, timer=time.process_time, number=1, repeat=repeats))
    np.testing.assert_allclose(paths["Exact"].objective, fit.path.objective, rtol=1e-6, err_msg="Not the fit's path")
    rows: list[dict[str, object]] = [
        {
            "Solver": name,
            "CPU time of the path": f"{1000 * seconds[name]:,.1f} ms",
            "Mean objective": f"{path.objective.mean():.4f}",
            "Largest `kkt`": f"{path.kkt.max():.1e}",
        }
        for name, path in paths.items()
    ]
    gap = paths["Annealing"].objective - paths["Exact"].objective
    note = (
        f"The exact solver is {seconds['Annealing'] / seconds['Exact']:.0f} times as fast. Its objective is no worse "
        f"at {(gap >= -1e-9).sum()} of {len(gap)} lambdas: annealing's minus the exact one runs from "
        f"{gap.min():.4f} to {gap.max():.4f}."
    )
    page.table("solvers", rows, note)

    (axes,) = panels(size=(6.0, 3.4))
    for (name, path), colour, line in zip(paths.items(), (VERMILION, BLUE), ("o", "-"), strict=True):
        axes.plot(path.lambdas, path.objective, line, color=colour, markersize=3, label=name)
    axes.set(xlabel="Lambda", ylabel="LAD + SCAD objective")
    axes.legend(frameon=False)
    page.picture("objectives", finish([axes]))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--splits", type=int, default=10, help="the number of random splits")
    options = parser.parse_args()
    if options.splits < 2:
        parser.error("--splits must be at least 2")
    # Both are expected, and the page shows them: annealing misses the tolerance, and test years are out of range.
    warnings.simplefilter("ignore", sf.FitWarning)

    page, cars = Page("xiao-zhu", options.write), sf.load_example("auto_mpg")
    varying = report_screen(page, cars)
    methods, (training, test) = procedures(varying), split(cars)
    fits = {name: fit_cars(training, method) for name, method in methods.items()}
    report_chronological(page, fits, training, test)
    report_solvers(page, training, varying, fits[EXACT])
    report_random_splits(page, cars, methods, options.splits)
    report_folds(page, cars, methods, (EXACT, EXACT_EBIC, DEFAULT))
    default = fit_cars(cars, methods[DEFAULT])
    page.table("structure", [{"Term": term, "Label": label} for term, label in default.structure.items()])
    page.picture("curves", default.plot())


if __name__ == "__main__":
    main()
