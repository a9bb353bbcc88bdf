"""Values below the opening rows, which hint at the type of a column, are read by the same rules."""

import pytest

import steadyfit as sf


def file_ending_in(last, usual="2", n_rows=200, separator=","):
    return f"x{separator}g\n" + f"{usual}{separator}a\n" * n_rows + f"{last}{separator}b\n"


@pytest.mark.parametrize(
    ("usual", "last", "separator", "expected"),
    [
        ("2", "007", ",", ["2", "007"]),
        ("2E-2", "007", ",", ["2E-2", "007"]),
        ("2", "18446744073709551615", ",", ["2", "18446744073709551615"]),
        ("2", "1,5", ";", [2, 1.5]),
        ("2.500", "1,25", ";", [2500, 1.25]),
        ("2.500", "1.25", ";", [2.5, 1.25]),
        ("0,5", "1.234,5", ";", [0.5, 1234.5]),
    ],
)
def test_the_last_value_settles_its_column(read, usual, last, separator, expected):
    column = read(file_ending_in(last, usual, separator=separator))["x"]
    assert column.iloc[[0, -1]].tolist() == expected


@pytest.mark.parametrize("last", ["TRUE", "<5", "Nan", "0x1F"])
def test_stray_text_far_down(read, last):
    with pytest.raises(sf.InputError, match=f"'{last}' on line 202, among numbers"):
        read(file_ending_in(last))


def test_a_decimal_comma_far_down_unsettles_another_column(read):
    with pytest.raises(sf.InputError, match=r"'x' has '2\.500' on line 2"):
        read("x,z\n" + "2.500,1\n" * 200 + '2.500,"0,5"\n')


def test_quoted_text_keeps_its_separators_quotes_and_line_breaks(read):
    table = read("x,g\n" + "1,a\n" * 200 + '2,"b, ""c""\n\n d"\n3,5" nail\n')
    assert table["g"].tolist()[-2:] == ['b, "c"\n\n d', '5" nail']


@pytest.mark.parametrize("opening", ["x,y\n1,2" + "," * 10, "x,y" + "," * 1000 + "\n1,2"], ids=["row", "header"])
def test_many_trailing_separators_above_many_rows(read, opening):
    assert read(opening + "\n1,2" * 600).to_dict("list") == {"x": [1] * 601, "y": [2] * 601}
