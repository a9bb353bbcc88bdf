import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import steadyfit as sf


@pytest.fixture
def cars():
    return sf.load_example("auto_mpg")


def test_auto_mpg_as_in_the_paper(cars):
    found = sf.explore(cars, "mpg", "model_year")
    numbers = cars.drop(columns=["name", "model_year"])
    assert found.held_constant == ("displacement", "weight")
    assert found.left_out == ("name",)
    assert found.group_sizes == {"70 to 73": 124, "74 to 77": 118, "78 to 82": 150}
    assert_frame_equal(found.correlations, numbers.corr())
    assert_frame_equal(found.by_group["74 to 77"], numbers[cars.model_year.between(74, 77)].corr())
    assert found.with_response.loc["weight", "78 to 82"] == pytest.approx(
        found.by_group["78 to 82"].loc["mpg", "weight"]
    )
    assert "-0.832" in str(found) and "hold 'displacement', 'weight' constant" in str(found)
    assert str(sf.explore(pl.from_pandas(cars), "mpg", "model_year")) == str(found)


@pytest.mark.parametrize(
    ("index", "sizes"),
    [
        ([0] * 9 + [1, 2, 3], {"0": 9, "1": 1, "2 to 3": 2}),
        ([0.5, 1.5] * 6, {"0.5": 6, "1.5": 6}),
        (
            1 + 1e-6 * np.arange(12),
            {"1 to 1.000003": 4, "1.000004 to 1.000007": 4, "1.000008 to 1.000011": 4},
        ),
        (
            pd.date_range("2024-01-01", periods=4).repeat([4, 4, 2, 2]),
            {"2024-01-01": 4, "2024-01-02": 4, "2024-01-03 to 2024-01-04": 4},
        ),
        (pd.Categorical(list("abcd") * 3, list("dcbaz")), dict.fromkeys("dcba", 3)),
    ],
)
def test_groups(index, sizes):
    data = pd.DataFrame({"y": np.arange(12.0), "x": np.arange(12) % 5, "u": index})
    assert list(sf.explore(data, "y", "u").group_sizes.items()) == list(sizes.items())


def test_a_column_constant_in_a_group_has_no_correlation_there(cars):
    found = sf.explore(cars.assign(tenth=cars.origin / 10), "mpg", "origin", columns=["tenth", "weight"])
    assert found.with_response.loc["tenth"].isna().tolist() == [False, True, True, True]


def test_named_factors_and_missing_rows_are_treated_as_in_fit():
    pigs = sf.load_example("dietox")
    with pytest.warns(sf.FitWarning, match="Dropped 72 of 861"):
        found = sf.explore(pigs, "Weight", columns=["Feed", "Cu"])
    assert list(found.correlations) == ["Weight", "Feed", "Cu[T.Cu035]", "Cu[T.Cu175]"]
    assert found.held_constant == ("Feed",)


def test_wide_data_shows_the_strongest_columns():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 30))).add_prefix("x")
    found = sf.explore(data.assign(y=data.x29 + 0.1 * data.x0), "y")
    assert found.correlations.shape == (31, 31)
    assert "x29" in str(found).splitlines()[1] and "9 of 30 columns" in str(found)


def test_plots_draw_the_group_and_keep_text_literal(cars):
    odd = r"$\nonsense{$"
    found = sf.explore(cars.rename(columns={"weight": odd}), "mpg", "model_year", columns=odd)
    early = cars.loc[cars.model_year <= 73, ["mpg", "weight"]]
    for group in ("70 to 73", 0):
        points = found.plot(group).axes[2].collections[0].get_offsets()
        assert sorted(points.tolist()) == sorted(early.to_numpy().tolist())
    figure = found.plot()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(found.group_sizes)
    figure.savefig(io.BytesIO(), format="png")
    with pytest.raises(sf.InputError, match="Unknown group"):
        found.plot(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"response": "mgp"}, "Did you mean 'mpg'"),
        ({"response": "name"}, "must be numbers"),
        ({"response": "mpg", "groups": 4}, "only to an index"),
        ({"response": "mpg", "index": "model_year", "groups": 0}, "at least 1"),
        ({"response": "mpg", "columns": []}, "no numeric column"),
    ],
)
def test_bad_input(cars, arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.explore(cars, **arguments)
