import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pusu.base.errors import PusuError
from pusu.data import limits
from pusu.data.source import open_source

CLEAN = "size,town,label\n1.5,Köln,a\n2,Bonn,b\n,Köln,a\n1250.25,,b\n"
KINDS = {"size": "number", "town": "category", "label": "label"}
WANTED = {"size": [1.5, 2, None, 1250.25], "town": ["Köln", "Bonn", "Köln", None], "label": ["a", "b", "a", "b"]}


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return packed.getvalue()


SAVED_ANOTHER_WAY = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared": "sep=~\n" + CLEAN.replace(",", "~"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Survey 2009,,\n\n" + CLEAN,
    "bare titles": "Survey\nExported by: Ann, today\n\n" + CLEAN,
    "comments": "# a, b\n# c\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,\n  \n,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("1250.25", '"1,250.25"').replace("Bonn", '"Bonn"'),
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "shouted": CLEAN.replace("size,town,label", " SIZE,Town ,LABEL"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "joined end to end": CLEAN.replace("Bonn,b\n", "Bonn,b\n\ufeffsize,town,label\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", SAVED_ANOTHER_WAY)
def test_a_file_saved_another_way_reads_the_same(way, saved, read, any_batches):
    assert read(saved(SAVED_ANOTHER_WAY[way]), KINDS) == WANTED


def test_a_zip_of_one_file_is_read(saved, read):
    assert read(saved(zipped(CLEAN), "t.csv.zip"), KINDS) == WANTED


def test_a_clean_file_is_read_in_silence(saved, read, said):
    read(saved(CLEAN), KINDS)
    assert not said()


@pytest.mark.parametrize(
    ("way", "flag"),
    [
        ("semicolons", "--separator"),
        ("semicolons", "--decimal"),
        ("utf-16", "--encoding"),
        ("title", "line 3. --header-line"),
    ],
)
def test_an_assumption_is_noted_with_its_flag(way, flag, saved, read, said):
    read(saved(SAVED_ANOTHER_WAY[way]), KINDS)
    assert flag in said()


def test_flags_take_the_place_of_guesses(saved, read, said):
    content = ("a:b:c\n" + CLEAN.replace(",", ":").replace(".", ",")).encode("cp850")
    assert read(saved(content), KINDS, encoding="cp850", separator=":", decimal=",", header_line=2) == WANTED
    assert not said()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "这家酒店的房间很干净，服务员的态度也非常好，下次还会再来"),
        ("big5", "這家飯店的房間很乾淨，服務人員的態度也非常好，下次還會再來"),
        ("cp1252", "Très bon séjour à l’hôtel — le café était délicieux"),
    ],
)
def test_an_encoding_is_found_however_late_it_shows(encoding, text, saved, read):
    content = "text,label\n" + f"{'plain ' * 200},a\n" * 1000 + f"{text},b\n" * 3
    assert read(saved(content.encode(encoding)), {"text": "text"})["text"][-1] == text


def test_damaged_utf8_is_refused_by_line(saved, read):
    content = ("town,label\n" + "Köln,a\n" * 30).encode() + b"K\xf6ln,b\n"
    with pytest.raises(PusuError, match=r"line 32 is not valid utf-8.*--encoding"):
        read(saved(content), {"town": "category"})


def test_an_inch_mark_is_a_character(saved, read, any_batches):
    found = read(saved('item,label\n24" screen,a\n"5"" phone",b\n5" by 7",c\n'), {"item": "category"})
    assert found["item"] == ['24" screen', '5" phone', '5" by 7"']


def test_tabs_without_quoting_keep_their_quotes(saved, read, any_batches):
    found = read(saved('label\ttext\na\t"Hello, he said\nb\tand "bye"\na\t"Yes" or no\n', "t.tsv"), {"text": "text"})
    assert found["text"] == ['"Hello, he said', 'and "bye"', '"Yes" or no']


def test_places_are_lines_of_the_file(saved, read, any_batches):
    found = read(saved('Title\n\na,b\n1,"x\r\ny\nz"\n\n2,w\r3,v\n'), {"a": "place"})
    assert found["a"] == ["t.csv, line 4", "t.csv, line 8", "t.csv, line 9"]


def test_in_one_column_an_empty_line_is_a_row(saved, read, any_batches):
    assert read(saved("x\n1\n\n3\n"), {"x": "number"})["x"] == [1, None, 3]


def test_one_column_may_have_commas(saved, read, said):
    assert read(saved("x\n1,5\n2,25\n"), {"x": "number"})["x"] == [1.5, 2.25]
    assert read(saved("text\nwell, yes\nno\nmaybe\n"), {"text": "text"})["text"] == ["well, yes", "no", "maybe"]
    assert "one column" in said()


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",a,b\n0,1,2\n", ["column 1", "a", "b"]),
        (",a\n0,x\n1,y\n", ["column 1", "a"]),
        ("a,,b\nx,y,z\nx,y,z\n", ["a", "column 2", "b"]),
        ("a,a,a 2\n1,2,3\n", ["a", "a 3", "a 2"]),
        ("a,b\n", ["a", "b"]),
        ("a,b,c\n1,,\n2,,\n", ["a", "b", "c"]),
        ("2019,2020,label\n1,2,a\n", ["2019", "2020", "label"]),
        ("Exported:,2024-01-02,\na,b,c\n1,2,3\n", ["a", "b", "c"]),
        ("height, cm;weight, kg;label\n1,5;2,5;a\n1;2;b\n", ["height, cm", "weight, kg", "label"]),
    ],
)
def test_the_header_is_found(content, names, saved):
    assert open_source(saved(content)).columns == names


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("", "t.csv is empty"),
        ("a,b\0\n" + "1,2\n" * 50, "--encoding"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells, but the table has 2"),
        ("a,b\n1,2\n3,4\n5", "line 4 has 1 cell, but"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote opens"),
        ('a,b\n1,2\n3,"4', "line 3: a quote opens"),
        ('a,b\n1,"so\n2,x\n3,"well" no\n', "line 2: a quote opens"),
        ('a,"b\n1,2\n', "line 1: a quote opens"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0 and so on", "has a password"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(content, fault, saved, read, any_batches):
    with pytest.raises(PusuError, match=fault):
        read(saved(content), {"a": "category"})


@pytest.mark.parametrize("row", ["1," + "x" * 300, '1,"' + "x\n" * 150])
def test_a_row_past_the_limit_is_refused(row, saved, read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 200)
    monkeypatch.setattr(limits, "BATCH_BYTES", 64)
    with pytest.raises(PusuError, match="line 3 starts a row of more than"):
        read(saved(f"a,b\n1,2\n{row}\n"), {"a": "number"})


def test_columns_past_the_limit_are_refused(saved):
    with pytest.raises(PusuError, match="20,001 columns, and the limit is 20,000"):
        _ = open_source(saved(",".join(f"c{i}" for i in range(20_001)))).columns


def outcome(name, **options):
    try:
        blocks = list(open_source(name, **options).tables[0].blocks([]))
    except PusuError:
        return "refused"
    return [
        (int(line), row) for each in blocks for line, row in zip(each.places.numbers, each.cells.rows(), strict=True)
    ]


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.text('ab,"\r\n中', min_size=1, max_size=5).filter(str.strip)] * 2), max_size=8),
    size=st.integers(1, 40),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_what_python_writes_is_read_back_wherever_chunks_end(rows, size, ending, saved, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", size)
    csv.writer(text := io.StringIO(), lineterminator=ending, quoting=csv.QUOTE_ALL).writerows([("x", "y"), *rows])
    assert [row for _, row in outcome(saved(text.getvalue()))] == rows


@settings(max_examples=150)
@given(
    pieces=st.lists(st.sampled_from(["a,b\n", '"a",', '"b\n"\n', *'a,"\r\n \ufeff']), max_size=12),
    size=st.integers(1, 30),
)
def test_anything_reads_the_same_wherever_chunks_end(pieces, size, saved, monkeypatch):
    name = saved("x,y\n" + "".join(pieces) + "\na,b\n")  # A footer would have to be in the last chunk.
    wanted = outcome(name, separator=",", header_line=1)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "BATCH_BYTES", size)
        assert outcome(name, separator=",", header_line=1) == wanted
