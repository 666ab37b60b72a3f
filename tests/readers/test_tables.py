import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.readers import Options
from streamnb.readers.labels import LabelCleaner
from streamnb.readers.rows import Rows
from streamnb.readers.tables import read_table
from streamnb.values.errors import InvalidSettings
from tests.readers.samples import contents, origins, rows

CLEAN = 'label,text\nham,"Café, 5 €"\nspam,"Say ""yes""\nnow"\nspam,win\n'
ROWS = [("ham", "Café, 5 €"), ("spam", 'Say "yes"\nnow'), ("spam", "win")]
SAVED_AS = {
    "semicolons": 'label;text\nham;Café, 5 €\nspam;"Say ""yes""\nnow"\nspam;win\n',
    "tabs": 'label\ttext\nham\t"Café, 5 €"\nspam\t"Say ""yes""\nnow"\nspam\twin\n',
    "other order": 'n,text,label\n1,"Café, 5 €",ham\n2,"Say ""yes""\nnow",spam\n3,win,spam',
    "spaces": 'label , text\nham, "Café, 5 €"\nspam, "Say ""yes""\nnow"\n spam , win\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "My messages,\n\nExported by,the help desk\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("spam,win", "\n,\n  \nspam,win") + ",\n\n",
    "capitals": CLEAN.replace("label,text", "Label,TEXT"),
    "label spellings": CLEAN.replace("spam,win", "Spam ,win").replace("ham", "ｈａｍ"),
    "joined files": CLEAN.replace("spam,win", "\ufefflabel,text\nspam,win"),
    "trailing delimiters": CLEAN.replace("text", "text,,").replace("win", "win,,"),
}


@pytest.mark.parametrize("name", ["a.csv", "export"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, form, name):
    documents = read({name: SAVED_AS[form]})
    assert rows(documents) == ROWS
    assert [d.key for d in documents] == [d.key for d in read({"clean.csv": CLEAN})]


def test_a_row_is_named_after_its_first_line(read):
    assert origins(read({"a.csv": CLEAN})) == ["a.csv:2", "a.csv:3", "a.csv:5"]


def test_a_code_page_is_never_guessed(read):
    files = {"a.csv": CLEAN.encode("cp1252")}
    error, *others = rows(read(files))
    assert error.startswith("a.csv:2: ")
    assert "--encoding cp1252" in error
    assert others == ROWS[1:]
    assert rows(read(files, encoding="cp1252")) == ROWS
    with pytest.raises(InvalidSettings, match="Unknown encoding 'hex'"):
        read(files, encoding="hex")


def test_other_column_names_are_asked_for_and_taken(read):
    files = {"a.tsv": "Kind\tBody text\nham\tsee you\nspam\twin now\n"}
    assert "--text-column" in str(*read(files))
    assert "--text-column" in str(*read({"export": files["a.tsv"]}))
    named = read(files, text=("body text",), label="Kind")
    assert rows(named) == [("ham", "see you"), ("spam", "win now")]
    assert "only: Kind, Body text" in str(*read(files, text=("Body text",), id="n"))


def test_a_missing_header_can_be_given(read):
    documents = read({"a.csv": "see you;7;a\nwin;8;b\n"}, header=("text", "x", "label"))
    assert rows(documents) == [("a", "see you"), ("b", "win")]


def test_quotes_in_a_published_corpus_are_text(read):
    texts = ['"Never closed', "text", 'ends in one"', '"Both" ends', '"All of it"', 'a 5" disk']
    data = "".join(f"ham\t{text}\r\n" for text in texts)
    assert contents(read({"SMSSpamCollection": data})) == texts


@pytest.mark.parametrize("last", ["fine", 'fine"'])
def test_an_unclosed_quote_swallows_no_rows(read, last):
    data = f'label,text\nham,a\nspam,b\nham,"open\nspam,c\nham,{last}\n'
    _, _, error, *others = rows(read({"a.csv": data}))
    assert error.startswith("a.csv:4: A quoted cell is not closed")
    assert others == [("spam", "c"), ("ham", last)]


def test_stray_quotes_cannot_make_reading_quadratic(read, monkeypatch):
    monkeypatch.setattr("streamnb.readers.records._MAX_READ_AGAIN", 100_000)
    items = read({"a.tsv": "text\tlabel\n" + 'a"\t"b\n' * 5000})
    assert "Too many stray quotes" in str(items[-1])


def test_a_row_of_the_wrong_width_is_reported(read):
    wide, narrow, good = rows(read({"a.csv": "text,label\nhi, you,ham\nalone\nwin,spam\n"}))
    assert wide.startswith("a.csv:2: Expected 2 cells, found 3")
    assert narrow.startswith("a.csv:3: Expected 2 cells, found 1")
    assert good == ("spam", "win")


def test_one_column_keeps_its_commas(read):
    data = 'text\nhi, you\n"two\nlines"\ntext\n'
    assert contents(read({"a.csv": data})) == ["hi, you", "two\nlines", "text"]


def test_every_field_has_a_column(read):
    data = "id,title,text,labels,metadata\n007,T,x,a; b,m\n8,,y,\"['b', 'c']\",\n9,,z,,\n10,,,,\n"
    assert [(d.id, d.title, d.content, d.labels, d.metadata) for d in read({"a.csv": data})] == [
        ("007", "T", "x", ("a", "b"), "m"),
        ("8", "", "y", ("b", "c"), None),
        ("9", "", "z", (), None),
        ("10", "", None, (), None),
    ]


@pytest.mark.parametrize("name", ["a.csv", "ids"])
def test_a_list_of_ids_is_a_table(read, name):
    assert [(d.id, d.content) for d in read({name: "id\n1\n2\n"})] == [("1", None), ("2", None)]


def test_two_columns_of_one_name_are_refused(read):
    assert "Two columns are named 'Text'" in str(*read({"a.csv": "text,label,Text\na,b,c\n"}))


def test_an_oversized_row_costs_only_itself(read, small_limit):
    error, good = rows(read({"a.csv": f"text,label\n{'x' * 300_000},a\nwin,spam\n"}))
    assert error.startswith("a.csv:2: Larger than the limit")
    assert good == ("spam", "win")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.text('xé"\n,;\t ', max_size=8).map(lambda text: f"x{text}x"), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 40),
)
def test_what_the_csv_module_writes_is_read_back(texts, delimiter, quoting, size):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows([("label", "text"), *(("ham", text) for text in texts)])
    data = file.getvalue().encode()
    blocks = (data[start : start + size] for start in range(0, len(data), size))
    items = read_table(blocks, "a.csv", Rows(LabelCleaner(), Options()), Options())
    assert rows(items) == [("ham", text) for text in texts]


def test_utf_16_with_no_mark_is_named_as_the_cause(read):
    files = {"a.csv": CLEAN.encode("utf-16-le")}
    assert "--encoding utf-16-le" in str(*read(files))
    assert rows(read(files, encoding="utf-16-le")) == ROWS


@pytest.mark.parametrize("title", ["", "March\t\n"])
def test_a_sheet_saved_as_text_with_other_column_names_is_not_taken_for_one_text(read, title):
    sheet = title + SAVED_AS["tabs"].replace("label\ttext", "Category\tMessage")
    files = {"a.txt": sheet.encode("utf-16")}
    assert "--text-column" in str(*read(files))
    assert rows(read(files, text=("Message",), label="Category")) == ROWS
