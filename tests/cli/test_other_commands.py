import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf


def predict(run, content, *flags):
    Path("new.csv").write_text(content)
    return pd.read_csv(io.StringIO(run("predict", "m.json", "new.csv", *flags).out), dtype={"id": str})


@pytest.mark.parametrize("site", ["1", "001"])
def test_levels_match_when_the_new_file_has_only_numbers(run, site):
    run("fit", "data.csv", "y ~ x + site", "--save", "m.json")
    found = predict(run, f"id,site,x\n1.10,{site},0.5\n007,,1\n=A1,{site},-1\n", "--id", "id")
    expected = sf.load("m.json").predict({"site": [site, None, site], "x": [0.5, 1, -1]})
    assert_allclose(found.prediction, expected)
    assert list(found.id) == ["1.10", "007", "'=A1"]


@pytest.mark.parametrize("gap", ["NA", '""'])
def test_an_incomplete_row_keeps_its_place(run, gap):
    run("fit", "data.csv", "y ~ x", "--save", "m.json")
    assert list(predict(run, f"x\n1\n{gap}\n2\n").prediction.isna()) == [False, True, False]


def test_intervals_on_the_link_scale_go_to_a_file(run, table):
    run("fit", "data.csv", "I(y > 1) ~ x + C(t)", "--family", "binomial", "--save", "m.json")
    flags = ["--interval", "confidence", "--level", "0.8", "--scale", "link", "--output", "p.csv"]
    assert run("predict", "m.json", "data.csv", *flags).out == ""
    found = pd.read_csv("p.csv")
    assert list(found) == ["prediction", "ci_low", "ci_high"]
    assert_allclose(found, sf.load("m.json").predict(table, "confidence", 0.8, "link"))


def test_predict_refuses_bad_input(run):
    run("fit", "data.csv", "y ~ x + site", "--save", "m.json")
    Path("new.csv").write_text("x,site\n1,A\n2,Q\n")
    for arguments, message in [
        (["m.json", "new.csv"], "'Q' in row 2"),
        (["m.json", "data.csv", "-o", "m.json"], "overwrite the model file"),
        (["m.json", "data.csv", "-o", "data.csv"], "overwrite the data file"),
        (["m.json", "data.csv", "--level", "0.9"], "without --interval"),
        (["data.csv", "data.csv"], "not a model"),
    ]:
        assert message in run("predict", *arguments, status=2).err


def test_explore(run, table):
    command = ["explore", "data.csv", "--response", "y", "--index", "t", "--columns", "x,z", "--groups", "2"]
    expected = sf.explore(table, "y", "t", columns=["x", "z"], groups=2)
    assert run(*command, "--plot", "p.svg", "--group", "2").out == f"{expected}\n"
    assert "t 3 to 4: 60 rows" in Path("p.svg").read_text(encoding="utf-8")
    content = json.loads(run(*command, "--json").out)
    early = table[table.t <= 2]
    assert content["groups"]["1 to 2"]["correlations"]["y"]["x"] == pytest.approx(early.y.corr(early.x))
    assert "picture format" in run(*command, "--plot", "p.doc", status=2).err


def test_simulate(run):
    command = ["simulate", "--scenarios", "clean", "--penalties", "scad,none", "--method", "classical"]
    assert "model_error" in run(*command, "--replicates", "2", "--seed", "3", "--output", "s.csv").out
    expected = sf.simulate("clean", ["scad", None], "classical", replicates=2, seed=3)
    assert_allclose(pd.read_csv("s.csv").model_error, expected.model_error)
    first = json.loads(run(*command, "--replicates", "1", "--json").out)["results"][0]
    assert np.isfinite(first["model_error"]) and first["model_error_se"] is None
    assert "Did you mean 'scad'" in run("simulate", "--penalty", "lasso,scat", status=2).err
    assert "No contamination" in run("simulate", "--list").out


def test_levels_of_a_model_from_python_match_in_any_spelling(run, table):
    odd = "Ko\u0308ln\u00a0Ost"
    model = sf.fit("y ~ site", table.replace({"site": {"1": odd}}), penalty=None)
    model.save("m.json")
    Path("new.csv").write_text(f"x,site\n1,{odd}\n2,Köln Ost\n", encoding="utf-8")
    found = pd.read_csv(io.StringIO(run("predict", "m.json", "new.csv").out))
    assert_allclose(found.prediction, model.predict({"site": [odd, odd]}))
