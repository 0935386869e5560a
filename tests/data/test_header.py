"""Files with no header, and the rows that stand above and below a table."""

from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pusu
from pusu.base.errors import PusuError
from pusu.data import limits
from pusu.data.io.output import write_table
from pusu.data.source import open_source

ROWS = [(("red", "green", "blue")[i % 3], str(i % 7 + i % 2 * 9.5), "ab"[i % 2]) for i in range(30)]
NAMES = ["colour", "size", "label"]
KINDS = {"colour": "category", "size": "number", "label": "label"}
WANTED = {name: [float(row[at]) if at == 1 else row[at] for row in ROWS] for at, name in enumerate(NAMES)}
BODY = "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = "colour,size,label\n" + BODY
MESSAGES = "".join(f"{('ham', 'spam')[i % 2]}\t{('see you, at lunch', 'win a prize')[i % 2]} {i}\n" for i in range(20))
ALIPAY = (
    "支付宝交易记录明细查询\n账号:[a@example.com]\n起始日期:[2024-01-01 00:00:00]    终止日期:[2024-02-01 00:00:00]\n"
    + "".join(f"{number}.本回单仅供参考,不作为凭证\n" for number in range(20))
    + "-----------交易记录明细列表-----------\n"
    + CLEAN.replace(",", "  ,").replace("\n", "\t,\n")
    + "------------------------------\n共30笔记录\n已收入:0笔,0.00元\n导出时间:[2024-02-01 10:00:00]    用户:某某\n"
)
FOUND = {
    "a bank's preamble": "Account,12345\nPeriod,2024-01-01,2024-02-01\n" + "Key,value\n" * 22 + "\n" + CLEAN,
    "a padded preamble": "Statement,,\nAccount:,12345,\nFrom,2024-01-01,2024-02-01\n,,\n" + CLEAN,
    "Alipay": ALIPAY.encode("gbk"),
    "totals": CLEAN + "Total,227.5,\n",
    "totals in the label": CLEAN + "\n,227.5,TOTAL\nExported by Ann\n",
    "Chinese totals": CLEAN + "合计,227.5,\n",
    "a remark": CLEAN + ",,\nSource: our survey,,\n",
    "a count of rows": CLEAN + "(30 rows)\n",
    "units": "colour,size,label\n,cm,\n" + BODY,
    "units in brackets": "colour,size,label\n(-),[m/s],(-)\n" + BODY,
    "Orange": ("colour,size,label\nred green blue,continuous,d\n,,class\n" + BODY).replace(",", "\t"),
    "R": '"colour" "size" "label"\n' + "".join(f'"{i}" "{c}" {s} "{y}"\n' for i, (c, s, y) in enumerate(ROWS)),
    "R, unquoted": "colour\tsize\tlabel\n" + "".join(f"r{i}\t{c}\t{s}\t{y}\n" for i, (c, s, y) in enumerate(ROWS)),
    "R, commas": '"colour","size","label"\n' + "".join(f'"{i}","{c}",{s},"{y}"\n' for i, (c, s, y) in enumerate(ROWS)),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join(f" {c:8} {s:>6}   {y:3}\n" for c, s, y in [NAMES, *ROWS]),
    "unnamed columns": CLEAN.replace("\n", ",,,\n").replace(",,,\nblue", ",and,more,words\nblue", 1),
}


@pytest.mark.parametrize("way", FOUND)
def test_the_table_is_found_among_the_other_rows_with_a_note(way, saved, read, said):
    name = saved(FOUND[way])
    assert read(name, KINDS) == WANTED
    assert said()
    assert open_source(name).expecting({"label": "label"}).columns == NAMES


def test_a_footer_is_found_wherever_a_large_files_last_chunk_starts(saved, read, monkeypatch):
    content = CLEAN + BODY * 100 + "\nTotal,99999,\n-----\nExported today\n"
    for size in len(content) - 40, len(content) - 30, len(content) - 18, 9000:
        monkeypatch.setattr(limits, "BATCH_BYTES", size)
        assert len(read(saved(content), KINDS)["size"]) == 3030


@pytest.mark.parametrize("row", ["Total,3,a", "Total,300,a", "pink,,", ",,b"])
def test_a_last_row_that_may_be_data_stays(row, saved, read):
    assert len(read(saved(f"{CLEAN}{row}\n"), KINDS)["size"]) == 31


@pytest.mark.parametrize("row", ["pink,,c", "red,NA,a", ",,c"])
def test_a_first_row_that_may_be_data_stays(row, saved, read):
    assert len(read(saved(f"colour,size,label\n{row}\n{BODY}"), KINDS)["size"]) == 31


def test_stray_cells_under_unnamed_columns_get_a_warning_however_late(saved, read, said):
    name = saved("v1,v2,,\n" + "ham,hello there,,\n" * 20_000 + "spam,win, now,\n")
    assert read(name, {"v2": "text"})["v2"][-1] == "win"
    assert "line 20002 has cells to the right of the last named column" in said()
    assert read(name, {"column 3": "text"})["column 3"][-1].strip() == "now"


@pytest.mark.parametrize("title", ["", "|1x3 Cross validator\n"])
def test_a_file_with_no_header_keeps_its_first_row(title, saved, read, said, any_batches):
    name = saved(title + BODY, "iris.data")
    assert read(name, KINDS, names=NAMES) == read(name, KINDS, names="colour, size,label") == WANTED
    assert read(name, {"column 2": "number"}, no_header=True)["column 2"] == WANTED["size"]
    assert "no header" not in said()
    assert read(name, {"column 2": "number"})["column 2"] == WANTED["size"]
    assert "seems to have no header" in said()


def test_names_replace_a_header_that_is_pointed_out_or_the_same(saved, read):
    assert read(saved("a,b,c\n" + BODY), KINDS, names=NAMES, header_line=1) == WANTED
    assert read(saved(CLEAN), KINDS, names=NAMES) == WANTED
    with pytest.raises(PusuError, match=r"--names has 2 names, but t.csv has 3 columns"):
        read(saved(BODY), KINDS, names=NAMES[:2])
    with pytest.raises(PusuError, match=r"Columns: column 1, column 2, column 3. --names"):
        read(saved(BODY), KINDS)


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_a_label_named_after_one_of_its_values_points_to_the_flag(label, saved, said):
    try:
        pusu.train(saved(MESSAGES, "messages"), label=label, textbook=True)
    except PusuError as error:
        assert "--names" in str(error)
    else:
        assert "--no-header" in said()


def test_a_model_keeps_the_names_for_files_with_or_without_a_header_or_label(saved):
    model = pusu.train(saved(BODY), label="label", names=NAMES, textbook=True)
    model.save("m.pusu")
    unlabelled = "".join(f"{colour},{size}\n" for colour, size, _ in ROWS)
    for content in BODY, CLEAN, unlabelled:
        assert pusu.load("m.pusu").predict(saved(content, "q.csv")).tolist() == WANTED["label"]
    assert model.learn(saved(BODY)).summary.rows == 60
    texts = pusu.train(saved(MESSAGES, "messages"), label="column 1", textbook=True)
    assert texts.summary.rows == 20
    assert texts.predict(saved('"lunch, then\nwin, a prize\n', "new.txt")).tolist() == ["ham", "spam"]


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_the_index_that_pandas_writes_is_no_feature(index, saved):
    rows = "".join(f"{7 * i},{','.join(row)}\n" for i, row in enumerate(ROWS))
    columns = pusu.train(saved(f"{index},colour,size,label\n{rows}"), label="label", textbook=True).summary.columns
    assert columns[index or "column 1"].kind == "ignore"


def test_a_name_that_looks_like_a_pattern_is_a_name(saved, any_batches):
    name = saved("^a$,*,^y.*$\n" + "r,1.5,a\n\nb,7,b\n" * 9)
    model = pusu.train(name, label="^y.*$")
    frame = model.predict_frame(name, keep_all=True, rank="b")
    write_table([frame], "out.csv")
    assert Path("out.csv").read_text().startswith("^a$,*,^y.*$,prediction")
    assert model.predict({"^a$": "r"})[0] == model.predict(pl.read_csv(name).tail(2))[0] == "a"
    assert "^a$" in str(model.explain({"^a$": "r"}))
    assert "^a$" in str(model.inspect())
    assert "^a$" in model.sample(2).columns
    assert frame.columns[:3] == ["^a$", "*", "^y.*$"]
    assert frame.row(0)[:4] == ("b", "7", "b", "b")


@settings(max_examples=40)
@given(st.lists(st.text('ab," ', min_size=1, max_size=6).map(lambda text: f"a{text}b"), min_size=1, max_size=5))
def test_quotes_escaped_with_a_backslash_read_back(saved, read, texts):
    """As Spark and R's `write.table` write them."""
    rows = "".join('"{}",1\n'.format(text.replace('"', '\\"')) for text in texts)
    assert read(saved("t,n\n" + rows), {"t": "text"})["t"] == texts


def test_oranges_flags_leave_columns_out_and_its_weights_are_pointed_out(saved, said):
    header = "x,notes,code,w,y\nc,s,d,c,d\nunit=per\\ m,ignore,m,weight,c\n"
    body = "".join(f"{i / 4},it was {i % 2} then,k{i % 3},{1 + i % 2},{'ab'[i % 2]}\n" for i in range(8))
    name = saved((header + body).replace(",", "\t"), "t.tab")
    summary = pusu.train(name, label="y", textbook=True).summary
    assert (summary.rows, [name for name, each in summary.columns.items() if not each.left_out]) == (8, ["x"])
    assert 'Orange weights the rows by "w"' in said()
    assert pusu.train(name, label="y", row_weight="w", textbook=True).summary.rows == 12


def test_a_units_row_of_dashes_is_no_class(saved):
    model = pusu.train(saved("x,y\n-,-\n2.5,a\n3.5,b\n1.5,a\n4,b\n"), label="y", textbook=True)
    assert (model.summary.rows, model.classes) == (4, ["a", "b"])
