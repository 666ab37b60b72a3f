import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.readers.numbers import Numbers


def column(read, *cells, delimiter=";", **options):
    table = f"label{delimiter}x\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)
    items = read({"a.csv": table}, number=("x",), **options)
    return [str(i) if isinstance(i, Exception) else i.numbers and i.numbers["x"] for i in items]


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (1234.5, ["1234.5", "1234,5", "1,234.50", "1.234,5", "1\u202f234,5", "1'234.5", "'1234.5"]),
        (1234.5, ["$1,234.50", "1.234,50 €", "1,2345E+03", "+1234.5", "１２３４．５"]),
        (-5, ["-5", "−5", "(5)", "5-", "-$5.00", "$-5", "($5.00)"]),
        (0.125, ["0,125", "0.125", ".125", "12.5%", "12,5 %"]),
        (1234567, ["1,234,567", "1.234.567", "12,34,567"]),
        (None, ["", " ", "NA", "#N/A", "NaN", "-"]),
    ],
)
def test_a_number_reads_the_same_however_it_is_written(read, value, spellings):
    assert [column(read, cell)[0] for cell in spellings] == [value] * len(spellings)


@pytest.mark.parametrize("cell", ["5 kg", "1.2.2024", "1,2,3", "1 2", "--5", "(5", "inf", "1-2"])
def test_what_is_no_number_costs_its_row(read, cell):
    error, good = column(read, cell, "7")
    assert error.startswith(f"a.csv:2: 'x' is {cell!r}. Write a number")
    assert good == 7


def test_the_rest_of_the_file_settles_an_ambiguous_number(read):
    assert column(read, "1.234", "7", "2,5") == [1234, 7, 2.5]
    assert column(read, "1.234", "7", "2.5") == [1.234, 7, 2.5]
    assert column(read, "1.234", "2,5", delimiter=",") == [1234, 2.5]
    assert column(read, "1.234", delimiter=",") == [1.234]


def test_a_number_that_nothing_settles_is_never_guessed(read):
    assert "may be 1234 or 1.234. Name the decimal mark" in column(read, "1,234", "7")[0]
    assert "--decimal" in column(read, "1,234", delimiter=",")[0]
    assert "--decimal" in column(read, "1.5", "2,5", "1,234")[2]
    assert column(read, "1,234", decimal=",") == [1.234]
    assert column(read, "1,234", decimal=".") == [1234]


def test_numbers_are_part_of_a_rows_key_in_any_format(read):
    table = read({"a.csv": "x;y\n1,50;2\n3;\n"}, number=("y", "x"))
    lines = read({"a.jsonl": '{"numbers": {"x": 3, "y": null}}\n{"numbers": {"y": 2, "x": 1.5}}'})
    flat = read({"b.jsonl": '{"x": 1.5, "y": "2"}\n{"x": 3}'}, number=("x", "y"))
    assert [(d.content, d.numbers) for d in table] == [("", {"x": 1.5, "y": 2}), ("", {"x": 3})]
    assert [d.key for d in table] == [d.key for d in lines[::-1]] == [d.key for d in flat]


def test_a_missing_number_column_is_named(read):
    assert "No column is named 'z', only: x, y" in str(*read({"a": "x,y\n1,2"}, number=("x", "z")))


@settings(derandomize=True)
@given(st.floats(-1e100, 1e100), st.sampled_from(".,"))
def test_what_python_prints_is_read_back_exactly(value, mark):
    assert Numbers(mark, None).read({"x": repr(value).replace(".", mark)}) == {"x": value}


def test_a_row_of_totals_is_no_document(read):
    table = "label,x\na,1.5\nb,2\nTotal,%s\n"
    assert len(read({"a.csv": table % 3.5}, number=("x",))) == 2
    assert "row of totals" in str(read({"a.csv": table % 9}, number=("x",))[2])
