import copy
import json
import pickle

import formulaic
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadyfit.data import Encoding, Roles, prepare
from steadyfit.errors import InputError

FORMULA = "scale(y) ~ a * scale(x) + C(origin) + poly(z, 2) + bs(x, df=4, extrapolation='extend') + log(x):b"
ROLES = Roles(index="c", subject=("pig",), time="week", offset="z")


@pytest.fixture
def encoding(frame):
    return prepare(FORMULA, frame, ROLES).encoding


def test_new_rows_are_encoded_as_formulaic_encodes_them(frame, encoding):
    new = frame[:7].assign(x=frame.x + 0.5, z=frame.z * 2)
    response, matrix = formulaic.model_matrix(FORMULA, frame).model_spec.get_model_matrix(new)
    encoded = encoding.encode(new[["z", "origin", "c", "b", "x", "a"]])
    assert_allclose(encoded.x, matrix.to_numpy(float)[:, 1:], atol=1e-12)
    assert_array_equal(encoded.offset, new.z)
    assert_array_equal(encoded.index, ["lmn".index(level) for level in new.c])
    assert_allclose(encoding.encode_response(new[["y"]]), response.to_numpy()[:, 0])


def test_incomplete_rows_stay_in_place(frame, encoding):
    whole = encoding.encode(frame).x
    frame.loc[2, "origin"] = None
    frame.loc[5, "a"] = None
    encoded = encoding.encode(frame)
    assert_array_equal(np.flatnonzero(~encoded.complete), [2, 5])
    assert np.isnan(encoded.x[[2, 5]]).all()
    assert_array_equal(encoded.x[encoded.complete], whole[encoded.complete])
    assert not encoding.encode(frame.assign(a=None)).complete.any()
    assert encoding.encode(frame[:0]).x.shape == (0, whole.shape[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.rename(columns={"origin": "Origin"}), "no column 'origin'"),
        (lambda data: data.assign(a="s"), "'a' has the value 's' in row 0"),
        (lambda data: data.assign(origin=4), "'origin' has the value 4"),
        (lambda data: data.assign(c="k"), "'c' has the value 'k'"),
        (lambda data: data.assign(x="high"), "'x' holds text"),
        (lambda data: data.assign(x=np.datetime64("2020-01-01")), "'x' holds dates"),
        (lambda data: data.assign(x=np.inf), "infinite"),
        (lambda data: data.assign(x=0), r"log\(x\) is undefined"),
    ],
)
def test_new_rows_that_do_not_fit_the_model(change, message, frame, encoding):
    with pytest.raises(InputError, match=message):
        encoding.encode(change(frame))


def test_a_spline_does_not_extrapolate_unasked(frame):
    with pytest.raises(InputError, match="extrapolation='extend'"):
        prepare("y ~ bs(x, df=4)", frame, Roles()).encoding.encode({"x": [9.0]})


def test_round_trips_keep_every_bit(frame):
    prepared = prepare(FORMULA, frame, ROLES)
    loaded = Encoding.from_dict(json.loads(json.dumps(prepared.encoding.to_dict(), allow_nan=False)))
    for encoding in (loaded, pickle.loads(pickle.dumps(prepared.encoding))):
        assert encoding == prepared.encoding
        assert encoding.formula == FORMULA
        assert_array_equal(encoding.encode(pl.from_pandas(frame)).x, prepared.sample.x)
        assert_array_equal(encoding.encode_response(frame), prepared.sample.y)


def test_a_saved_dot_keeps_its_columns(frame):
    prepared = prepare("y ~ .", frame, ROLES)
    loaded = Encoding.from_dict(prepared.encoding.to_dict())
    assert_array_equal(loaded.encode(frame.assign(extra=1).iloc[:, ::-1]).x, prepared.sample.x)


def paths(value, prefix=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*prefix, key)
            yield from paths(value[key], (*prefix, key))


def test_damage_anywhere_is_refused_or_harmless(frame, encoding):
    saved, expected = encoding.to_dict(), encoding.encode(frame).x
    for *parents, last in paths(saved):
        for damage in ("delete", {"a": []}, float("nan")):
            damaged = holder = copy.deepcopy(saved)
            for key in parents:
                holder = holder[key]
            if damage == "delete":
                del holder[last]
            else:
                holder[last] = damage
            try:
                x = Encoding.from_dict(damaged).encode(frame).x
            except InputError:
                continue
            assert_array_equal(x, expected)


@pytest.mark.parametrize("saved", [None, [], {}, "text"])
def test_something_else_is_not_an_encoding(saved):
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_dict(saved)


def test_a_saved_formula_is_never_run(encoding, tmp_path):
    marker = tmp_path / "marker"
    with pytest.raises(InputError, match="not an allowed function"):
        Encoding.from_dict({**encoding.to_dict(), "formula": f"y ~ I(open({str(marker)!r}, 'w'))"})
    assert not marker.exists()


def test_term_names_accepts_the_usual_spellings(frame):
    data = frame.rename(columns={"z": "horse power"})
    formula = "y ~ C(origin) * `horse power` + a:b + I(x**2) + log(week) + log(`horse power` + 9)"
    encoding = prepare(formula, data, Roles()).encoding
    for written, term in {
        "origin": "C(origin)",
        "b:a": "a:b",
        "horse power": "horse power",
        "`horse power`": "horse power",
        "horse power:origin": "C(origin):horse power",
        "`horse power` : C(origin)": "C(origin):horse power",
        "I(x**2)": "I(x ** 2)",
        "log(`horse power`+9)": "log(horse power + 9)",
    }.items():
        assert encoding.term_names(written, "keep") == (term,)
    assert encoding.term_names(["a:b", "origin", "b:a"], "keep") == ("a:b", "C(origin)")
    with pytest.raises(InputError, match=r"varying names 'horsepower'.*Did you mean 'horse power'"):
        encoding.term_names(["horsepower"], "varying")
    with pytest.raises(InputError, match=r"is in 'log\(week\)'"):
        encoding.term_names(["week"], "keep")
