"""Models that a release saved give the answers that it gave, also after being saved again."""

import json
import lzma
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from results.format_1.questions import answers, typed_rows

import steadyfit as sf

HERE = Path(__file__).parent / "format_1"
MODELS = [
    json.loads(line) | {"format": folder}
    for folder in ("format_1", "format_2")
    for line in lzma.decompress((HERE.with_name(folder) / "models.jsonl.xz").read_bytes()).splitlines()
]
ROWS = typed_rows(pd.read_csv(HERE / "rows.csv"))
CATEGORIES = ("g", "grade", "other_flag")


def leaves(value, place=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{place}/{key}")
    else:
        yield place, value


def assert_answers_as_stored(fit, model):
    stored, found = dict(leaves(model["answers"])), dict(leaves(answers(fit, ROWS, model["index"])))
    # A later release may add columns to a table, but no rows.
    assert not [place for place in found.keys() - stored.keys() if "/columns/" not in place]
    if model["index"] in CATEGORIES:
        # Their levels can be independent, and then each processor turns the band's 4,000 draws another way.
        for place in [place for place in stored if "/band_" in place and isinstance(stored[place], float)]:
            width = stored[place.replace("band_low", "ci_low").replace("band_high", "ci_high")]
            width -= stored[place.replace("band_low", "estimate").replace("band_high", "estimate")]
            assert found[place] == pytest.approx(stored.pop(place), abs=0.05 * abs(width))
    numbers = [place for place, value in stored.items() if isinstance(value, float)]
    assert_allclose([found[place] for place in numbers], [stored.pop(place) for place in numbers], 1e-8, 1e-11)
    assert {place: found[place] for place in stored} == stored


@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model['format']} {model['name']}")
def test_a_released_model_answers_as_it_did(model, tmp_path):
    (tmp_path / "old.json").write_text(model["saved"], "utf-8")
    fit = sf.load(tmp_path / "old.json")
    assert_answers_as_stored(fit, model)
    assert "Intercept" in str(fit.summary())
    fit.save(tmp_path / "new.json")
    assert_answers_as_stored(sf.load(tmp_path / "new.json"), model)


def test_a_released_model_says_that_its_errors_take_the_selection_as_given():
    fit = sf.load(HERE.with_suffix(".json"))
    with pytest.warns(sf.FitWarning, match="conditional on the selection"):
        assert fit.table().equals(fit.table(selection="given"))
    assert "conditional on the selection" in fit.summary()
    with pytest.raises(sf.InputError, match="format 1"):
        fit.sensitivity()
