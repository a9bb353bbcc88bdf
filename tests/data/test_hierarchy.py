import numpy as np
import pandas as pd
import pytest

from steadyfit.data import Roles, prepare


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("a + b + log(c)", {}),
        ("a * g + b", {"a:g": ["a", "g"]}),
        ("a + a:b + a:b:c + c", {"a:b": ["a"], "a:b:c": ["a", "c", "a:b"]}),
        ("I(a**3) + a + I(a^2) + b", {"I(a ** 3)": ["a", "I(a ** 2)"], "I(a ** 2)": ["a"]}),
        ("a + b + c + I(a*b)", {"I(a * b)": ["a", "b"]}),
        ("a + I((a - 2)**2 / 10) + I(a**0.5) + I(1 / a)", {"I((a - 2) ** 2 / 10)": ["a"]}),
        ("a + log(a) + I(log(a)**2)", {"I(log(a) ** 2)": ["log(a)"]}),
        ("a + g + square(a):g + a:g", {"square(a):g": ["a", "g", "a:g"], "a:g": ["a", "g"]}),
        ("bs(a, df=4) * C(g)", {"bs(a, df=4):C(g)": ["bs(a, df=4)", "C(g)"]}),
    ],
)
def test_a_term_brings_its_margins_and_lower_powers(terms, expected):
    data = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (30, 4)), columns=list("yabc")).assign(
        g=list("uvw") * 10
    )
    found = prepare(f"y ~ {terms}", data, Roles()).sample.terms
    assert {term.name: [found[place].name for place in term.lower] for term in found if term.lower} == expected
