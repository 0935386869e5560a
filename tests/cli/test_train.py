import re
from pathlib import Path

import pytest

import pusu

CSV = "id,size,colour,w,y\n" + "".join(f"{i},{i * 1.5 % 7 + i % 2},{'rgb'[i % 3]},2,{'ab'[i % 2]}\n" for i in range(18))


@pytest.fixture
def train(command):
    def call(*options, csv=CSV, code=0):
        Path("data.csv").write_text(csv, encoding="utf-8")
        return command("train", "data.csv", "--label", "y", "-o", "model", *options, code=code)

    return call


def test_it_says_what_it_learned(train):
    done = train("--kind", "w=ignore", csv=CSV + "18,1,r,1,\n")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert lines[0] == "y, from 18 rows: a (9), b (9)"
    assert {"id ignore left out: an identifier", "w ignore left out, as asked"} <= set(lines)
    assert "The accuracy to expect is unknown" in done.out
    assert "note: skipped 1 row without a label." in done.err
    assert done.out == f"{pusu.load('model')}\n"


def test_json(train):
    summary = train("--json", "--textbook", "--row-weight", "w", "--kind", "id=ignore").json
    assert (summary["rows"], summary["classes"]) == (36, ["a", "b"])
    kinds = {name: column["kind"] for name, column in summary["columns"].items()}
    assert kinds == {"id": "ignore", "size": "gaussian", "colour": "category"}
    assert 0 <= summary["expected_accuracy"] <= 1
    assert train("--json").json["expected_accuracy"] is None


def test_standard_input_several_files_and_like(train, command):
    train()
    command("train", "-", "--label", " Y", "-o", "piped", stdin=CSV.encode())
    assert Path("piped").read_bytes() == Path("model").read_bytes()
    Path("more.csv").write_text(CSV)
    assert command("train", "data.csv", "more.csv", "--like", "model", "-o", "both", "--json").json["rows"] == 36


@pytest.mark.parametrize(
    ("csv", "options", "warning"),
    [
        ("x,y\np,a\nq,a\n", [], 'every row has the class "a"'),
        ("x,y\np,Yes\nq,yes\nq,no\n", [], 'in "y", values that differ only in letter case are kept apart: "Yes" and'),
        ("x,y\nRed,a\nred,b\n", [], 'in "x", values that differ only in letter case'),
        ("x,w,y\np,70.5,a\nq,1.3,b\n", ["--row-weight", "w"], "looks like survey weights.*--rescale-weights"),
        ("x,y\n这部电影很好看,a\n这部电影很难看,b\n", ["--textbook"], "Chinese that is not cut"),
    ],
)
def test_warnings(train, csv, options, warning):
    assert re.search(f"warning: .*{warning}", train(*options, csv=csv).err)


def test_clean_data_gets_no_warning(train):
    assert "warning" not in train(csv="x,y\n这部 电影 很 好看,a\n这部|电影|很|难看,b\n").err
    assert "warning" not in train("--row-weight", "w", "--rescale-weights", csv="x,w,y\np,0.7,a\nq,1.3,b\n").err


@pytest.mark.parametrize(
    ("csv", "options", "message"),
    [
        ("x,y\n", [], "data.csv has no rows"),
        ("x,y\np,\n", [], 'no rows with a label in "y"'),
        ("y\na\nb\n", [], 'no column to learn "y" from'),
        ("x,y\n" + "".join(f"p,{i}.5\n" for i in range(30)), ["--textbook"], "is a quantity"),
        ("x;y\n" + "".join(f"p;{i},50 €\n" for i in range(30)), ["--textbook"], "is a quantity"),
        ("x,y\n01/02/2020,a\n03/04/2020,b\n", [], "--date-order"),
        (CSV, ["--label", "color"], 'Did you mean "colour"'),
        (CSV, ["--kind", "size"], "--kind takes COLUMN=KIND"),
        (CSV, ["--kind", "size=gausian"], 'Did you mean "gaussian"'),
        (CSV, ["--kind", "size=number", "--kind", "size=text"], 'names "size" twice'),
        (CSV, ["--kind", "colour=number"], "data.csv, line 2: \"colour\" is 'r', which is not a number"),
        (CSV, ["--kind", "size=poisson"], '"size" has the kind poisson, which is for counts'),
        (CSV, ["--smoothing", "0"], "can only be used with --textbook"),
        (CSV, ["--textbook", "--smoothing", "-1"], "from 0"),
        (CSV, ["--textbook", "--smoothing", "nan"], "from 0"),
        (CSV, ["--textbook", "--smoothing", "1e308"], "from 0"),
        (CSV, ["--rescale-weights"], "needs --row-weight"),
        (CSV, ["--row-weight", "colour"], "a row's weight must be a number"),
        (CSV, ["--like", "data.csv"], "data.csv is not a pusu model"),
        (CSV, ["-o", "data.csv"], "also an input"),
        (CSV, ["-o", "test.CSV.gz"], "looks like the name of a data file"),
        (CSV, ["-o", "."], "it is a folder"),
        (CSV, ["-o", "absent/model"], "there is no folder absent"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(train, csv, options, message):
    Path("model").write_text("the old model")
    done = train(*options, csv=csv, code=2)
    assert (done.out, message in done.err.splitlines()[-1]) == ("", True), done.err
    assert (Path("model").read_text(), Path("data.csv").read_text()) == ("the old model", csv)


@pytest.mark.parametrize("data", ["*.csv", "."])
def test_an_input_behind_a_glob_or_a_folder_is_not_overwritten(command, data):
    Path("data.csv").write_text(CSV)
    assert "also an input" in command("train", data, "--label", "y", "-o", "data.csv", code=2).err
    assert Path("data.csv").read_text() == CSV


@pytest.mark.parametrize("line", ["train data.csv --label y", "learn model data.csv", "merge model model"])
def test_a_model_never_replaces_a_table(train, command, line):
    train()
    Path("test.csv").write_text(CSV)
    assert "looks like the name of a data file" in command(*line.split(), "-o", "test.csv", code=2).err
    assert Path("test.csv").read_text() == CSV


def test_a_label_that_names_each_row_is_warned_about(train):
    done = train(csv="x,y\n" + "".join(f"{'pq'[i % 2]},HD-{i}\n" for i in range(60)))
    assert '"y" has 60 classes in 60 rows' in done.err


def test_a_kind_may_be_named_as_the_chinese_summary_names_it(command):
    Path("t.csv").write_text("甲,乙,类\n1,a,是\n2,b,是\n1,a,否\n3,a,否\n", "utf-8")
    train = "train", "t.csv", "--label", "类", "--textbook", "--lang", "zh", "-o"
    english = command(*train, "a", "--kind", "甲=gaussian", "--kind", "乙=ignore").out
    assert "正态分布" in english
    assert command(*train, "b", "--kind", "甲=正态分布", "--kind", "乙=忽略").out == english


def test_full_width_commas_are_named_as_the_cause_of_a_missing_column(command):
    Path("t.csv").write_text("文本，类别\n很好看，好\n不错，好\n很差，差\n", "utf-8")
    assert "full-width commas" in command("train", "t.csv", "--label", "类别", "-o", "m", code=2).err


@pytest.mark.parametrize(
    ("usual", "rare", "is_slip"),
    [("graphics", "grpahics", True), ("graphics", "science", False), ("building 12", "building 13", False)],
)
def test_a_misspelled_label_is_told_from_a_rare_class(command, usual, rare, is_slip):
    Path("rows.csv").write_text("x,y\n" + f"a,{usual}\nb,sound\n" * 12 + f"a,{rare}\n")
    said = command("train", "rows.csv", "--label", "y", "-o", "model").err
    assert (f'misspelled: "{rare}" for "{usual}"' in said) == is_slip
    assert ("a rare class" in said) != is_slip
