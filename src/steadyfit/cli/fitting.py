"""`steadyfit fit`: the work."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from steadyfit.api import fit
from steadyfit.cli.compiling import announcing_compilation
from steadyfit.cli.output import emit, emit_json, write_csv
from steadyfit.cli.reading import Reader
from steadyfit.cli.terminal import quiet_workers
from steadyfit.data import Roles
from steadyfit.data.formulas.formula import parse
from steadyfit.errors import InputError
from steadyfit.results.effects import shown_effects
from steadyfit.results.fit import Fit
from steadyfit.results.tables import RATIOS


def read_training_rows(reader: Reader, file: Path, formula: str, roles: Roles) -> pd.DataFrame:
    parsed = parse(formula)
    # As numbers, the ids 1.1 and 1.10 would be one subject. An id with a second role is read as usual.
    as_values = {*parsed.columns, roles.index, roles.time, roles.weights, roles.offset}
    ids = [name for name in (*roles.subject, roles.cluster) if name is not None and name not in as_values]
    return reader.read(file, [*parsed.columns, *roles.columns], only=not parsed.has_dot, labels=ids)


def fit_rows(formula: str, data: pd.DataFrame, roles: Roles, **options: Any) -> Fit:
    with announcing_compilation(), quiet_workers(options["n_jobs"]):
        return fit(formula, data, **asdict(roles), **options)


def errors_on(reader: Reader, file: Path, result: Fit) -> dict[str, float]:
    encoding = result.encoding
    rows = reader.read_for_model(file, encoding, [*encoding.response_columns, *encoding.input_columns])
    try:
        errors = result.evaluate(rows)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return {**errors.to_dict(), "n": int(errors["n"])}


def write_files(
    result: Fit, data: pd.DataFrame, *, report: Path | None, save: Path | None, diagnostics: Path | None
) -> None:
    if save is not None:
        result.save(save)
    if diagnostics is not None:
        roles = result.encoding.roles
        identifying = [name for name in dict.fromkeys([roles.cluster, *roles.subject, roles.time]) if name is not None]
        verdicts = result.diagnostics()
        rows = data.index.to_frame(name="row").join(data[identifying], rsuffix="_input")
        write_csv(rows.join(verdicts, lsuffix="_input"), diagnostics)
    if report is not None:
        result.report(report)


def print_result(result: Fit, errors: dict[str, float] | None, as_json: bool) -> None:
    if as_json:
        emit_json(_content(result) | ({} if errors is None else {"test": errors}))
        return
    emit(f"{str(result.summary()).rstrip()}\n")
    if errors is not None:
        emit("\nOn {n} test rows: MSE {mse:.6g}, RMSE {rmse:.6g}, MAE {mae:.6g}\n".format(**errors))


def _content(result: Fit) -> dict[str, Any]:
    return {
        "formula": result.encoding.formula,
        "coef": result.coef.to_dict(),
        "selected": result.selected,
        "structure": result.structure,
        "n_obs": result.n_obs,
        "converged": result.converged,
        "kkt": result.kkt,
        "lam": result.lam,
        "scale": result.scale,
        "rho": result.rho,
        "labels": result.encoding.labels,
        "table": result.table().to_dict("index"),
        "table_source": result._inference.source if result.description.penalty else "fit",
        "curves": _curves(result),
        "bent": result._bent,
        "ratios": result.table(exponentiate=True).to_dict("index") if result.description.link in RATIOS else None,
        "sensitivity": result.sensitivity().to_dict("index") if result.description.models_centre else None,
        "description": asdict(result.description),
        "warnings": result.warnings,
    }


def _curves(result: Fit) -> list[dict[Any, Any]] | None:
    """Of the effects that one number cannot describe."""
    if not (names := [effect.name for effect in shown_effects(result._record) if effect.curved]):
        return None
    curves = result.curves()
    curves = curves[curves["term"].isin(names)]
    shown = [value if isinstance(value, int | float | str) else str(value) for value in curves["index"]]
    return curves.assign(index=shown).to_dict("records")
