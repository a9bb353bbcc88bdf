import inspect
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steadyfit as sf
from steadyfit.cli import fit as command

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")

FORMULA = "y ~ x + poly(z, 2) + site"


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_every_option_of_the_library_is_there():
    wanted = {*inspect.signature(sf.fit).parameters, *inspect.signature(sf.read_table).parameters}
    assert wanted - set(inspect.signature(command.run).parameters) == {
        "data",
        "unknown",
        "path",
        "columns",
        "only",
    }


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--weights w --weight-type frequency", {"weights": "w", "weight_type": "frequency"}),
        ("--loss quantile:0.9 --penalty none", {"loss": sf.Quantile(0.9), "penalty": None}),
        (
            "--subject id --time t --correlation toeplitz",
            {"subject": "id", "time": "t", "correlation": "toeplitz"},
        ),
        ("--subject id --time t --dropout ipw", {"subject": "id", "time": "t", "dropout": "ipw"}),
        ("--cluster id", {"cluster": "id"}),
        ("--time z", {"time": "z"}),
        (
            "--keep 'poly(z, 2),x' --keep site --weights w",
            {"keep": ["poly(z, 2)", "x", "site"], "weights": "w"},
        ),
        (
            "--index t --screen 0.3 --basis raw_taylor:2",
            {"index": "t", "varying": sf.CorrelationScreen(0.3), "basis": sf.Taylor(2, center=False)},
        ),
        ("--index t --varying x --offset w", {"index": "t", "varying": "x", "offset": "w"}),
        (
            "--lam 0.3,0.1 --lam 0.02 --criterion cv:3 --seed 4 --no-refit --no-leverage --no-grouped",
            {"lam": [0.3, 0.1, 0.02], "criterion": sf.CV(3), "seed": 4}
            | dict.fromkeys(["refit", "leverage", "grouped"], False),
        ),
    ],
)
def test_json_agrees_with_the_library(run, table, flags, options):
    content = strict(run("fit", "data.csv", FORMULA, "--json", *shlex.split(flags)).out)
    expected = sf.fit(FORMULA, table, **options)
    assert content["coef"] == pytest.approx(expected.coef.to_dict())
    for name in ("selected", "structure", "n_obs", "converged"):
        assert content[name] == getattr(expected, name)
    assert content["description"]["held_constant"] == list(expected.description.held_constant)


def test_ids_that_look_like_equal_numbers_stay_apart(run):
    content = strict(run("fit", "data.csv", "y ~ .", "--subject", "id", "--json").out)
    assert content["description"]["n_subjects"] == 30


def test_files_test_errors_and_warnings(run, table):
    table.loc[2, "x"] = -99
    table.assign(unused=["<5"] + ["1"] * 119).to_csv("gap.csv", index=False, sep=";")
    outputs = ["--save", "m.json", "--report", "r.html", "--diagnostics", "d.csv"]
    done = run("fit", "gap.csv", FORMULA, "--na-values", "-99,-98", "--test", "data.csv", "--json", *outputs)
    assert "Warning: Dropped 1 of 120 rows for missing values." in done.err.splitlines()
    original = pd.read_csv("data.csv")
    errors = original.y - sf.load("m.json").predict(original)
    assert strict(done.out)["test"] == pytest.approx(
        {"mse": np.mean(errors**2), "rmse": np.mean(errors**2) ** 0.5, "mae": errors.abs().mean(), "n": 120}
    )
    rows = pd.read_csv("d.csv", index_col="row")
    assert len(rows) == 120 and list(rows.index[rows.fitted.isna()]) == [3]
    assert "<html" in Path("r.html").read_text(encoding="utf-8")


def test_text_stays_text(run, table):
    table.rename(columns={"x": "[bold]x[/red]", "id": "=id, a"}).assign(**{"=id, a": "@" + table.id}).to_csv(
        "odd.csv", index=False
    )
    done = run("fit", "odd.csv", "y ~ `[bold]x[/red]`", "--subject", "`=id, a`", "--diagnostics", "d.csv")
    assert "[bold]x[/red]" in done.out
    rows = pd.read_csv("d.csv")
    assert rows["'=id, a"][0] == "'@1.1" and rows.residual.min() < 0
    assert "[/red]\\x1b.csv" in run("fit", "[/red]\x1b.csv", "y ~ x", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'y ~ sit'", "Did you mean 'site'"),
        ("'y ~ x' --loss hubber", "Did you mean 'huber'"),
        ("'y ~ x' --subject id --correlation ar1", "--correlation ar1 needs --time"),
        ("'y ~ x' --screen 0.8", "without --index"),
        ("'y ~ x' --index t --screen 0.8 --varying x", "Use one of them"),
        ("'y ~ x' --lam big", "--lam takes numbers"),
        ("'y ~ x' --na-values 9,9", "one number or two"),
        # The formula is wrong too, which shows that paths are checked first.
        ("'y ~' --test absent.csv", "no such file"),
        ("'y ~' --save absent/m.json", "there is no folder absent"),
        ("'y ~' --report .", "it is a folder"),
        ("'y ~' --diagnostics ./data.csv", "would overwrite the data file"),
        ("'y ~' --save link.csv", "would overwrite the data file"),
        ("'y ~' --save m --report m", "would overwrite the output of --report"),
    ],
)
def test_bad_input_is_one_line(run, arguments, message):
    Path("link.csv").symlink_to("data.csv")
    done = run("fit", "data.csv", *shlex.split(arguments), status=2)
    assert done.out == "" and len(done.err.splitlines()) == 1
    assert message in done.err


def test_text_makes_numbers_categories(run):
    content = strict(run("fit", "data.csv", "y ~ w", "--index", "t", "--text", "t,w", "--json").out)
    assert "w[T.3]" in content["coef"]
    assert "level" in content["description"]["basis"]


def test_trials_and_a_link_reach_the_fit_and_its_saved_model(run, table):
    table["n"], table["k"] = table.w + 3, (table.y / 2 + 1).round().clip(0, 4)
    table.to_csv("events.csv", index=False)
    flags = shlex.split("--family binomial --trials n --link probit --test events.csv --save model.json --json")
    printed = strict(run("fit", "events.csv", "k ~ x", "--loss", "squared", *flags).out)
    direct = sf.fit("cbind(k, n - k) ~ x", table, family="binomial", link="probit", loss="squared")
    assert printed["coef"] == pytest.approx(direct.coef.to_dict())
    assert printed["test"] == pytest.approx(direct.evaluate(table).to_dict())
    assert sf.load("model.json").predict(table[["x"]]) == pytest.approx(direct.predict(table))
