import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from steadyfit.data import Encoding, Roles, formula_columns, prepare, quote
from steadyfit.errors import InputError


def assert_matches_formulaic(formula, frame):
    sample = prepare(formula, frame, Roles()).sample
    response, matrix = formulaic.model_matrix(formula, frame)
    assert sample.column_names == tuple(matrix.columns[1:])
    assert_allclose(sample.x, matrix.to_numpy(float)[:, 1:], atol=1e-12)
    assert_allclose(sample.y, response.to_numpy(float)[:, 0])
    expected = [(str(term), columns) for term, columns in matrix.model_spec.term_indices.items()][1:]
    assert [(term.name, [column + 1 for column in term.columns]) for term in sample.terms] == expected


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ .",
        "y ~ . - a - pig + x:z",
        "y ~ x:z + z + a",
        "y ~ x - 1 + 1",
        "y ~ (x - 1) + 1",
        "y ~ C(a, contr.sum) * C(origin, contr.sum) + C(b, contr.sum):x",
        "y ~ a * b * c",
        "y ~ a / x",
        "y ~ (x + a + b) ** 2 - a:b",
        "y ~ (. - pig - week) ** 2",
        "y ~ x * (a + z) - (z + a)",
        "np.log(x) ~ C(origin) + I(z**2) + scale(z):b",
        "I(y - z) ~ z + log(x) + np.sqrt(x + 1e-3) + np.maximum(z, -0.5) + np.sin(2 * np.pi * x)",
        "scale(y) ~ center(log(x)) + scale(z, center=False) + I(center(z) ** 2)",
        "y ~ poly(x, 3) + poly(z, 2, raw=True) + poly(week, degree=2):b",
        "y ~ bs(z, df=5):a + bs(x, knots=[1.3, 1.6], degree=2) + bs(week)",
        "y ~ C(a, Treatment('q')) + C(origin, contr.treatment(base=2)):x + C(c, levels=['n', 'l', 'm'])",
        "y ~ I(x > 1.5) + I((z > 0) & (x < 1.7)) + I(a == 'q') + I(b != 'u') + C(x // 0.5)",
    ],
)
def test_matrix_names_and_terms_match_formulaic(formula, frame):
    assert_matches_formulaic(formula, frame)


def test_any_set_of_interactions_matches_formulaic(frame):
    random = np.random.default_rng(1)
    for _ in range(25):
        terms = [random.choice(list("abcx"), random.integers(1, 5), replace=False) for _ in range(3)]
        assert_matches_formulaic("y ~ " + " + ".join(map(":".join, terms)), frame)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from("aC_01.`'\"\\ \n\0#~+:(){}=%²面（é"), max_size=6).map("".join))
def test_any_text_can_name_a_column(name):
    data = {"y": [1.0, 3.0, 2.0], name: [1.0, 2.0, 4.0]}
    formula = f"y ~ {quote(name)} * log({quote(name)})"
    prepared = prepare(formula, data, Roles())
    assert formula_columns(formula) == ("y", name)
    assert prepared.sample.column_names[:2] == (name, f"log({name})")
    assert_allclose(prepared.sample.x[:, 1], np.log([1, 2, 4]))
    assert_array_equal(Encoding.from_dict(prepared.encoding.to_dict()).encode(data).x, prepared.sample.x)


@pytest.mark.parametrize("library", [pd, pl])
def test_awkward_names_stay_apart(library):
    names = ["面积m²", "面积m2", "horse power", "horse_power", "class", "C", "scale", "log", "a`b", "True"]
    names += ["Sepal.Length", "^y$", "*", ".", "1", "_0", "np.pi", "__import__('os').getcwd()", "back\\"]
    values = np.random.default_rng(0).uniform(1, 2, (5, len(names)))
    data = library.DataFrame({"y": np.arange(5.0), **dict(zip(names, values.T, strict=True))})
    swept = prepare("y ~ .", data, Roles()).sample
    assert swept.column_names == tuple(names)
    assert_array_equal(swept.x, values)
    logs = prepare("y ~ " + " + ".join(f"log({quote(name)})" for name in names), data, Roles()).sample
    assert_allclose(logs.x, np.log(values))
    bare = prepare("y ~ 面积m² + class + I(C * scale) + log(log) + log(Sepal.Length)", data, Roles()).sample
    assert_allclose(bare.x[:, :3].T, [values[:, 0], values[:, 4], values[:, 5] * values[:, 6]])


def test_integer_labels():
    data = pd.DataFrame(np.arange(12.0).reshape(4, 3) ** 2)
    sample = prepare("`2` ~ .", data, Roles(weights=1)).sample
    assert sample.column_names == ("0",)
    assert_array_equal(sample.y, data[2])
    assert_array_equal(sample.weights, data[1])


def test_caret_inside_a_call_is_a_power(frame):
    sample = prepare("y ~ I(2 * x^3)", frame, Roles()).sample
    assert sample.column_names == ("I(2 * x ** 3)",)
    assert_allclose(sample.x[:, 0], 2 * frame.x**3)


def test_formula_columns_skips_functions_options_and_the_dot():
    formula = "log(y) ~ . + C(`a b`, Treatment('x')) * bs(z, df=4) + np.sin(np.pi * z) - id"
    assert formula_columns(formula) == ("y", "a b", "z", "id")


def test_a_sum_of_thousands_of_columns():
    names = [f"x{number}" for number in range(3000)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 3001)), columns=["y", *names])
    assert_array_equal(prepare("y ~ " + " + ".join(names), data, Roles()).sample.x, data[names])
    with pytest.raises(InputError, match="too many terms"):
        prepare("y ~ . ** 3", data, Roles())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x - 1", "intercept"),
        ("y ~ 0 + x", "intercept"),
        ("y ~ x - (z + 1)", "intercept"),
        ("", "response ~"),
        ("x + z", "response ~"),
        ("~ x", "response ~"),
        ("y ~", "response ~"),
        (None, "must be text"),
        ("y + z ~ x", "one column"),
        ("poly(y, 2) ~ x", "one column"),
        ("y ~ x + log(y)", "both sides"),
        ("y ~ x +", "ends in a sign"),
        ("y ~ x *", "Cannot read"),
        ("y ~ (x + z", "brackets"),
        ("y ~ log(x", "never closes"),
        ("y ~ `x", "two backticks"),
        ("y ~ x z", "Nothing joins"),
        ("y ~ x + 2", "not a term"),
        ("y ~ 2 * x", r"I\(2 \* x\)"),
        ("y ~ x ^ 2", r"I\(x \^ 2\)"),
        ("y ~ (x + z) ** a", "Cannot read"),
        ("y ~ (x + z) ** 99999999", "too many terms"),
        ("y ~ x + (1 | pig)", "subject"),
        ("y ~ factor(a)", r"C\(column\)"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ log(x, 10)", "one value"),
        ("y ~ log(2)", "names no column"),
        ("y ~ log(a)", "needs numbers"),
        ("y ~ log(poly(x, 2))", "inside another call"),
        ("y ~ poly(x, degre=2)", "degree, raw"),
        ("y ~ poly(x, 10000000)", "degree"),
        ("y ~ poly(origin, 3)", "distinct values, 3"),
        ("y ~ bs(x, df=2)", "at least 3"),
        ("y ~ bs(x, knots=[7])", "knots must lie"),
        ("y ~ C(a, contr.helmert)", "treatment coding"),
        ("y ~ (x + z - 1)", "always has an intercept"),
        ("y ~ a * (x - 1)", "always has an intercept"),
        ("y ~ (x - (z + 1)) ** 2", "always has an intercept"),
        ("y ~ (-1 + x) + z", "always has an intercept"),
        ("y ~ C(a, Treatment('s'))", "reference level"),
        ("y ~ C(a, levels=['p', 'q'])", "'r'"),
        ("y ~ I(a == 'Q')", "Did you mean 'q'"),
        ("y ~ weeks", "Did you mean 'week'"),
        ("y ~ . - pigs", "Did you mean 'pig'"),
        ("y ~ log(week - 1)", r"log\(week - 1\) is undefined or infinite in row 0 and 14 more"),
        ("y ~ I(log(2 - week) > 0)", "row 1"),
        ("y ~ I(x * 9 ** 9 ** 9)", "infinite"),
        ("y ~ I(x * 1e200):I(z * 1e200)", "infinite"),
    ],
)
def test_bad_formulas_name_their_cause(formula, message, frame):
    with pytest.raises(InputError, match=message):
        prepare(formula, frame, Roles())


@pytest.mark.parametrize(
    "call",
    ["open('f')", "np.load(x)", "I(x.sum())", "I(x[0])", "I((lambda: 1)())", "I([v for v in x])", "I(*x)"],
)
def test_python_outside_the_allow_list_is_refused(call):
    with pytest.raises(InputError):
        formula_columns(f"y ~ {call}")


def test_random_token_soup_is_a_model_or_an_input_error(frame):
    tokens = "x z a . + - * : / ** ( ) 1 2 log( C( I( bs( poly( , = df 'p' [ ] ` > True".split()  # noqa: SIM905
    random = np.random.default_rng(0)
    n_models = 0
    for _ in range(1500):
        try:
            prepare("y ~ " + " ".join(random.choice(tokens, random.integers(1, 6))), frame, Roles())
            n_models += 1
        except InputError:
            pass
    assert n_models > 20


def test_measured_marks_each_numeric_variable_once(frame):
    frame["flag"] = frame.z > 0
    formula = "y ~ I(x**2) + x + poly(z, 2) + log(week) + a + flag + C(origin) + x:z + I(x * pig) + I(pig > 4605)"
    sample = prepare(formula, frame, Roles()).sample
    assert list(np.array(sample.column_names)[sample.measured]) == ["x", "poly(z, 2)[1]", "log(week)"]
