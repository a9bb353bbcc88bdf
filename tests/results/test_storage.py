import json
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steadyfit as sf

FORMAT_1 = Path(__file__).with_name("format_1.json")
DELETE = object()


def document():
    return json.loads(FORMAT_1.read_text(encoding="utf-8"))


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def saved_text(request, tmp_path):
    sf.load(FORMAT_1).save(tmp_path / "today.json")
    return (FORMAT_1 if request.param == 1 else tmp_path / "today.json").read_text(encoding="utf-8")


def load_document(saved, tmp_path):
    (tmp_path / "changed.json").write_text(json.dumps(saved))
    return sf.load(tmp_path / "changed.json")


def test_a_loaded_model_is_identical(any_fit, table, tmp_path):
    file = tmp_path / "model.json"
    any_fit.save(file)
    loaded = sf.load(file)
    views = [
        lambda fit: fit.predict(table, interval="confidence"),
        lambda fit: fit.table(),
        lambda fit: fit.table("sandwich"),
        lambda fit: fit.tests(),
        *([lambda fit: fit.curves()] if any_fit.encoding.index_kind else []),
    ]
    for view in views:
        pd.testing.assert_frame_equal(view(loaded), view(any_fit), check_exact=True)
    for field in fields(loaded.path):
        np.testing.assert_array_equal(getattr(loaded.path, field.name), getattr(any_fit.path, field.name))
    np.testing.assert_array_equal(loaded.rho, any_fit.rho)
    assert loaded.description == any_fit.description
    assert str(loaded.summary()) == str(any_fit.summary())

    text = file.read_text(encoding="utf-8")
    json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
    assert "row100" not in text and '"s25"' not in text
    assert not any(repr(value) in text for value in table["y"])


def test_format_1_still_predicts_the_same():
    rows = pd.read_csv(FORMAT_1.with_name("format_1_predictions.csv"))
    with pytest.warns(sf.FitWarning, match="one scale for all"):
        limits = sf.load(FORMAT_1).predict(rows, interval="prediction")
    np.testing.assert_allclose(limits, rows[limits.columns], rtol=1e-10)


def test_the_order_of_keys_does_not_matter(tmp_path):
    reordered = load_document(json.loads(json.dumps(document(), sort_keys=True)), tmp_path)
    assert str(reordered.summary()) == str(sf.load(FORMAT_1).summary())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\x80\x04\x95", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"format": "steadyfit-model", "format_', "damaged"),
        (b'{"coef": [1, 2]}', "not a model"),
        (b"[1]", "not a model"),
        (b'{"format": "steadyfit-model", "format_version": 3}', "newer steadyfit"),
        (None, "Cannot read"),
    ],
    ids=["empty", "binary", "deep", "cut", "foreign", "list", "newer", "absent"],
)
def test_other_files_are_refused_by_name(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(sf.InputError, match=cause) as caught:
        sf.load(tmp_path / "other.json")
    assert "other.json" in str(caught.value)


def places(node, route=()):
    """The route to every entry of an object, and to the first item of every list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 1)):
        yield (*route, key)
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*route, key))


@pytest.mark.parametrize("replacement", [DELETE, None, "text", True, 0, 10**12, 0.5, [], {}])
def test_damage_is_refused_on_loading_or_is_harmless(tmp_path, saved_text, replacement):
    # Renaming the reference level gives another valid model, which would not know those rows.
    rows = pd.read_csv(FORMAT_1.with_name("format_1_predictions.csv")).query("Cu != 'Cu000'")
    derived = {"written_by", "n_covariates", "type"}  # Other entries say the same.
    for *route, last in places(json.loads(saved_text)):
        parent = saved = json.loads(saved_text)
        for key in route:
            parent = parent[key]
        if replacement is DELETE:
            del parent[last]
        else:
            parent[last] = replacement
        try:
            fit = load_document(saved, tmp_path)
        except sf.InputError as error:
            assert "changed.json" in str(error)
            continue
        optional = isinstance(last, int) or last in derived or "encoding" in route
        optional |= last == "shape" and route[-1] in ("coef", "slots", "path_slots", "path_terms")
        assert replacement is not DELETE or optional, (route, last)
        with warnings.catch_warnings(action="ignore"):
            assert len(fit.predict(rows)) == len(rows)
            assert len(fit.path) and "Estimates" in fit.summary()
