"""`steadyfit fit`: its options."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from steadyfit.cli import reading
from steadyfit.cli.lists import split_names, split_numbers, split_terms
from steadyfit.cli.paths import check_paths
from steadyfit.errors import InputError

EXAMPLES = (
    'fit cars.csv "mpg ~ weight + horsepower" --save model.json',
    'fit cars.csv "mpg ~ . - name" --index model_year --report cars.html',
    'fit pigs.csv "Weight ~ Time + Cu" --subject Pig --time Time --correlation ar1',
    'fit cars.csv "mpg ~ weight + C(origin)" --loss quantile:0.9 --penalty none --json',
)


def _option(panel: str, metavar: str | None, description: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=description, rich_help_panel=panel)


_results = partial(_option, "Results")
_model = partial(_option, "Model")
_curves = partial(_option, "Curves")
_subjects = partial(_option, "Repeated measurements")
_selection = partial(_option, "Selection")
_running = partial(_option, "Running")


def run(
    file: reading.DataFile,
    formula: Annotated[
        str,
        typer.Argument(metavar="FORMULA", help='Such as `"y ~ x + C(group)"`. A `.` means all other columns.'),
    ],
    as_json: Annotated[bool, _results(None, "Print one JSON object in place of the summary.", "--json")] = False,
    report: Annotated[Path | None, _results("FILE", "Write a self-contained HTML report.")] = None,
    save: Annotated[Path | None, _results("FILE", "Write the model as JSON, for `predict`.")] = None,
    diagnostics: Annotated[
        Path | None, _results("FILE", "Write each row's fitted value, weights and outlier flag as CSV.")
    ] = None,
    test: Annotated[Path | None, _results("FILE", "Give the MSE, RMSE and MAE on this other file.")] = None,
    family: Annotated[
        str, _model("NAME", "`gaussian`, `binomial`, `poisson`, `negative_binomial` or `gamma`.")
    ] = "gaussian",
    link: Annotated[str | None, _model("NAME", "`identity`, `log`, `logit`, `probit` or `cloglog`.")] = None,
    trials: Annotated[str | None, _model("COLUMN", "The trials, when a binomial response counts events.")] = None,
    loss: Annotated[
        str,
        _model("NAME", "`robust`, `squared` (classical), `huber`, `tukey:4.685`, `lad` or `quantile:0.9`."),
    ] = "robust",
    leverage: Annotated[
        bool | None, _model(None, "Downweight rows with outlying covariates. On for the robust loss.")
    ] = None,
    weights: Annotated[str | None, _model("COLUMN", "Row weights.")] = None,
    weight_type: Annotated[str | None, _model("NAME", "`sampling` (the default), `frequency` or `precision`.")] = None,
    offset: Annotated[str | None, _model("COLUMN", "Added to the predictor, such as log exposure.")] = None,
    missing: Annotated[str, _model("RULE", "`drop` incomplete rows, or `raise` an error.")] = "drop",
    index: Annotated[str | None, _curves("COLUMN", "Coefficients may vary with this column.")] = None,
    varying: Annotated[list[str] | None, _curves("TERMS", "The terms that may vary. By default, all.")] = None,
    screen: Annotated[
        float | None,
        _curves("R", "Hold constant the terms whose absolute correlation with the response is above R."),
    ] = None,
    basis: Annotated[
        str, _curves("NAME", "`spline`, `spline:6`, `periodic:24`, `taylor:2` or `raw_taylor:2`.")
    ] = "spline",
    smooth: Annotated[
        bool, _curves(None, "Let every number with ten or more values bend, as `s(x)` does for one.")
    ] = False,
    subject: Annotated[list[str] | None, _subjects("COLUMNS", "What identifies a subject.")] = None,
    time: Annotated[str | None, _subjects("COLUMN", "The time of each visit. Without subjects, of one series.")] = None,
    correlation: Annotated[
        str | None,
        _subjects(
            "NAME",
            "`auto` (the default with a time), `exchangeable` (without), `independence`, `ar1`, `ar1_noise`, "
            "`random_slope`, `toeplitz` or `unstructured`.",
        ),
    ] = None,
    cluster: Annotated[str | None, _subjects("COLUMN", "A unit that holds whole subjects, such as a school.")] = None,
    dropout: Annotated[str | None, _subjects("NAME", "`ipw` weights rows by their inverse chance of staying.")] = None,
    penalty: Annotated[
        str,
        _selection("NAME", "`scad`, `lasso`, `elastic_net:0.5`, `adaptive_lasso`, `mcp`, `hard` or `none`."),
    ] = "scad",
    keep: Annotated[list[str] | None, _selection("TERMS", "Terms that are never penalized.")] = None,
    criterion: Annotated[
        str, _selection("NAME", "`auto`, `ebic`, `bic`, `aic`, `gcv`, `paper_gcv`, `cv:10`, `cv_1se` or `holdout_aic`.")
    ] = "auto",
    lam: Annotated[list[str] | None, _selection("NUMBERS", "One number fixes lambda; several are the grid.")] = None,
    grouped: Annotated[bool, _selection(None, "Select a factor, or a curve, as a whole.")] = True,
    refit: Annotated[
        bool | None,
        _selection(None, "Estimate the selected terms again without penalty. On for the default fit."),
    ] = None,
    solver: Annotated[str, _running("NAME", "`auto`, `mm` or `anneal`.")] = "auto",
    seed: Annotated[int, _running("N", "For folds and annealing.")] = 0,
    n_jobs: Annotated[int, _running("N", "Workers for the folds; -1 is every core.")] = 1,
    progress: Annotated[bool | None, _running(None, "Show a progress bar. On for a terminal.")] = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.TextEncoding = None,
    date_order: reading.DateOrder = None,
    sheet: reading.Sheet = None,
    na_values: reading.NaValues = None,
    text: reading.Text = None,
) -> None:
    """Fit a model to a data file, and print what it found.

    For several values, repeat an option or separate them with commas.
    """
    check_paths(
        {"the data file": file, "the test file": test},
        {"--report": report, "--save": save, "--diagnostics": diagnostics},
    )
    if screen is not None and varying:
        raise InputError("--screen and --varying both choose the terms that may vary. Use one of them.")
    if screen is not None and index is None:
        raise InputError("The option --screen does not apply without --index.")
    lambdas = split_numbers("--lam", lam)

    from steadyfit.cli import fitting
    from steadyfit.papers.screen import CorrelationScreen

    reader = reading.Reader(separator, decimal, encoding, date_order, sheet, na_values, text)
    roles = fitting.Roles(index, tuple(split_names(subject)), time, weights, offset, trials, cluster)
    data = fitting.read_training_rows(reader, file, formula, roles)
    result = fitting.fit_rows(
        formula,
        data,
        roles,
        varying=(split_terms(varying) or None) if screen is None else CorrelationScreen(screen),
        basis=basis,
        smooth=smooth,
        correlation=correlation,
        dropout=dropout,
        family=family,
        link=link,
        weight_type=weight_type,
        loss=loss,
        leverage=leverage,
        penalty=None if penalty.lower() == "none" else penalty,
        refit=refit,
        keep=split_terms(keep),
        grouped=grouped,
        criterion=criterion,
        lam=lambdas or None,
        solver=solver,
        missing=missing,
        seed=seed,
        n_jobs=n_jobs,
        progress=progress,
    )
    errors = None if test is None else fitting.errors_on(reader, test, result)
    fitting.write_files(result, data, report=report, save=save, diagnostics=diagnostics)
    fitting.print_result(result, errors, as_json)
