"""Encodings, separators, headers and rows of text files."""

import pytest
from pandas.testing import assert_frame_equal

import steadyfit as sf

CLEAN = "id,name,dose,y\n001,张伟,2.5,7\n002,李娜,0.125,8\n010,王芳,10,-3\n"
# Longer than the opening rows that are examined cell by cell.
LONG = "x,g,y\n" + "1.5,a,2\n" * 200

SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("0.125", '"0,125"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned spaces": "  " + CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gbk": CLEAN.encode("gbk"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Trial 7, spring\n\n" + CLEAN,
    "padded title": "y,,,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "row labels": ",id,name,dose,y\n0,001,张伟,2.5,7\n1,002,李娜,0.125,8\n2,010,王芳,10,-3\n",
}


@pytest.mark.parametrize("columns", [(), ["y"]])
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS.keys())
def test_every_way_of_saving_gives_the_same_table(read, content, columns):
    table = read(content, columns=columns)
    assert table.to_dict("list") == {
        "id": ["001", "002", "010"],
        "name": ["张伟", "李娜", "王芳"],
        "dose": [2.5, 0.125, 10.0],
        "y": [7, 8, -3],
    }
    assert table["y"].dtype == "int64"


def test_windows_1252(read):
    assert read("city,y\nSão Paulo,1\nMálaga,2\nCafé,3\n".encode("cp1252"))["city"][0] == "São Paulo"


@pytest.mark.parametrize("repeats", [1, 150])
@pytest.mark.parametrize(
    ("labels", "legacy"),
    [("男 女", "gbk"), ("阳性 阴性", "gbk"), ("°C °F", "cp1252"), ("µg é", "cp1252"), ("✅ ≥65", "utf-16")],
)
def test_a_few_foreign_letters_among_many_digits(read, labels, legacy, repeats):
    expected = labels.split() * repeats
    text = "g,y\n" + "".join(f"{label},0.12345\n" for label in expected)
    for encoding in ("utf-8", legacy):
        assert list(read(text.encode(encoding))["g"]) == expected


def test_the_encoding_can_be_named(read):
    assert list(read("доза,y\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["доза", "y"]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_write_table_of_r(read, separator):
    content = '"y"|"g"|"x"\n"1"|2.5|"a b"|NA\n"7"|3.5|NA|2\n'.replace("|", separator)
    assert read(content).fillna({"g": "-", "x": 0}).to_dict("list") == {"y": [2.5, 3.5], "g": ["a b", "-"], "x": [0, 2]}


def test_write_table_of_r_with_a_quotation_mark(read):
    assert list(read('"g" "y"\n"1" "5\\" nail" 1\n"2" "b" 2\n')["g"]) == ['5" nail', "b"]


@pytest.mark.parametrize("content", ["y\n1,5\n2,5\n", '"g" "y"\n"a" 1 2\n"a" 3 4\n'])
def test_an_extra_cell_is_not_always_a_row_label(read, content):
    with pytest.raises(sf.InputError, match="ine 2"):
        read(content)


def test_one_column(read):
    assert read("y\n1.5\n2\n  \n").to_dict("list") == {"y": [1.5, 2]}


def test_names_take_the_requested_spelling(read):
    assert list(read(" Body  Weight ,AGE\n1,2\n", columns=["body weight", "age"])) == ["body weight", "age"]
    assert read("Y,y\n1,2\n", columns=["y"]).to_dict("list") == {"Y": [1], "y": [2]}


def test_only_excuses_the_other_columns(read):
    content = "y;x;x;day\n1;2.500;a;01/02/2023\n2;3.500;b;03/04/2023\n"
    table = read(content, columns=["y"], only=True)
    assert list(table["y"]) == [1, 2]
    assert list(table["day"]) == ["01/02/2023", "03/04/2023"]


def test_a_recurring_total_is_a_level(read):
    assert list(read("kind,y\ntotal,1\npartial,2\ntotal,5\n")["y"]) == [1, 2, 5]


def test_an_empty_row_far_down_changes_nothing(read):
    assert_frame_equal(read(LONG + ",,\n\n3.5,b,4\n"), read(LONG + "3.5,b,4\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        (bytes(range(256)) * 4, {}, "name the encoding"),
        ("1,2.5\n3,4.5\n", {}, "Line 1 holds numbers"),
        ('18.0   8   307.0\t"a b"\n15.0   8   350.0\t"c d"\n', {}, "Line 1 holds numbers"),
        ("x,x\n1,2\n", {}, "2 columns are named 'x'"),
        ("AGE,Age\n1,2\n", {"columns": ["age"]}, "'AGE', 'Age'"),
        (CLEAN, {"columns": ["does"]}, "Did you mean 'dose'"),
        ("x,,y\n1,2,3\n", {}, "Column 2 has no name"),
        (LONG + "1.5,a\n1.5,a,2\n", {}, "Line 202.* 2 value"),
        (LONG + "1,5,a,2\n", {}, "Line 202.* 4 value"),
        (LONG + '1.5,"a,b"\n', {}, "Line 202.* 2 value"),
        (LONG + '1.5,"a,2\n1.5,"a,2\n', {}, "line 202 has a quotation mark"),
        (LONG + '1.5,"a\nb",2\nabout 2,a,2\n', {}, "'about 2' on line 204"),
        (LONG + "Source: our lab\n", {}, "Line 202.*Source"),
        (LONG + "300,,400\n", {}, "Line 202 holds the sums"),
        (LONG + ",Total,400\n", {}, "Line 202 is a summary"),
        (LONG + "1.5,Mean,2\n", {}, "Line 202 is a summary"),
        ("w, kg;h, cm\n1,5;2,5\n3,5;4,5\n", {}, 'separator=";" / --separator'),
        (CLEAN, {"encoding": "ascii"}, "Line 2 is not ascii"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        (CLEAN, {"sheet": "a"}, "sheet does not apply"),
        (CLEAN, {"separator": ";;"}, "one character"),
        (CLEAN, {"date_order": "dym"}, "Unknown date_order"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(sf.InputError, match=message):
        read(content, **options)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(sf.InputError, match="folder"):
        sf.read_table(tmp_path)
    with pytest.raises(sf.InputError, match="no such file"):
        sf.read_table(tmp_path / "absent.csv")


def test_control_characters_in_a_label_are_text(read):
    assert list(read("code,y\na\x1db,1\nc\x1ed,2\n")["code"]) == ["a\x1db", "c\x1ed"]
