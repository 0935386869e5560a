from math import log
from pathlib import Path

import polars as pl
import pytest

from pusu.data import limits

LEARNED = "x,y\nred,<=50K\nred,<=50K\nblue,<=50K\nblue,>50K\n"
ASKED = "id,X,prediction\n007,red,=1+1\n008,blue,-1\n009,green,\n"


@pytest.fixture
def predict(command):
    Path("learned.csv").write_text(LEARNED)
    Path("asked.csv").write_text(ASKED)
    command("train", "learned.csv", "--label", "y", "--textbook", "-o", "model")
    return lambda *options, **more: command("predict", "model", "asked.csv", *options, **more)


def read(done):
    return pl.read_csv(done.stdout, infer_schema=False)


def numbers(done, column):
    return pytest.approx(read(done)[column].cast(float).to_list(), rel=1e-6)


def test_a_row_for_each_row(predict, command):
    done = predict()
    assert read(done).columns == ["prediction", "p_<=50K", "p_>50K"]
    assert numbers(done, "p_<=50K") == [27 / 32, 9 / 14, 3 / 4]
    assert command("predict", "model", "-", stdin=ASKED.encode()).out == done.out


def test_kept_columns_are_as_written_and_stay_text(predict):
    assert read(predict("--keep", "x", "--keep", "ID")).row(0)[:3] == ("red", "007", "<=50K")
    everything = read(predict("--keep-all"))
    assert everything.columns[:4] == ["id", "X", "prediction (input)", "prediction"]
    assert everything["prediction (input)"].to_list() == ["'=1+1", "-1", None]
    assert read(predict("--keep-all", "--raw"))["prediction (input)"][0] == "=1+1"


def test_its_own_output_can_be_predicted_again_and_again(predict, command):
    output = ASKED.encode()
    for _ in range(3):
        output = command("predict", "model", "-", "--keep-all", stdin=output).stdout
    assert pl.read_csv(output).width == 12


def test_the_joint_and_the_evidence(predict):
    done = predict("--joint")
    assert numbers(done, "log_joint_>50K") == [log(1 / 12), log(1 / 6), log(1 / 4)]
    assert numbers(done, "log_evidence") == [log(9 / 20 + 1 / 12), log(3 / 10 + 1 / 6), 0]


def test_ranking_spans_batches(predict, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 1)
    assert read(predict("--rank", ">50K", "--keep", "id"))["id"].to_list() == ["008", "009", "007"]


@pytest.mark.parametrize(
    ("options", "predictions"),
    [
        (["--prior", "balanced"], ["<=50K", ">50K", "<=50K"]),
        (["--prior", "<=50K=1%"], [">50K"] * 3),
        (["--cost", ">50K", "<=50K", "4"], ["<=50K", ">50K", ">50K"]),
        (["--min-probability", "0.75"], ["<=50K", None, "<=50K"]),
    ],
)
def test_deciding(predict, options, predictions):
    assert read(predict(*options))["prediction"].to_list() == predictions


@pytest.mark.parametrize(
    ("name", "reader"),
    [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet), ("out.tsv", lambda p: pl.read_csv(p, separator="\t"))],
)
def test_output_to_a_file(predict, name, reader):
    assert predict("-o", name).out == ""
    assert reader(name)["p_>50K"].to_list() == pytest.approx([5 / 32, 5 / 14, 1 / 4])


def test_a_header_alone_gives_a_header_alone(predict):
    options = "--keep-all", "--joint", "--reasons", "1", "--rank", ">50K"
    header = predict(*options).out.splitlines()[0]
    Path("asked.csv").write_text(ASKED.splitlines()[0])
    assert predict(*options).out.splitlines() == [header]


def test_evaluating(predict, command):
    done = command("evaluate", "model", "learned.csv")
    assert "warning: the model learned learned.csv" in done.err
    assert "Accuracy 75.0% the largest class is 75.0%" in " ".join(done.out.split())
    done = command("evaluate", "model", "-", "--leave-one-out", "--json", stdin=LEARNED.encode())
    assert "warning" not in done.err
    assert done.json.keys() >= {"rows", "accuracy", "log_loss", "auc", "ece"}
    assert done.json["confusion"] == {"<=50K": {"<=50K": 2, ">50K": 1}, ">50K": {"<=50K": 1, ">50K": 0}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict asked.csv model", "asked.csv is not a pusu model"),
        ("predict absent asked.csv", "can't open the model absent"),
        ("predict model absent.csv", "absent.csv"),
        ("predict model other.csv", 'other.csv has no column "x"'),
        ("predict model asked.csv other.csv", 'other.csv has no column "x"'),
        ("predict model asked.csv --keep idd", 'Did you mean "id"'),
        ("predict model asked.csv --rank 50K", '--rank names "50K"'),
        ("predict model asked.csv --reasons -1", "--reasons takes a whole number"),
        ("predict model asked.csv --prior even", "--prior takes CLASS=P"),
        ("predict model asked.csv --cost >50K <=50K dear", "--cost takes a number"),
        ("predict model asked.csv --min-probability 2", "from 0 to 1"),
        ("predict model asked.csv --leave-one-out", 'no column "y"'),
        ("predict model asked.csv -o asked.csv", "also an input"),
        ("predict model ask*.csv -o asked.csv", "also an input"),
        ("predict model asked.csv -o model", "also an input"),
        ("predict model other.csv -o learned.csv", 'no column "x"'),
        ("evaluate model asked.csv", 'no column "y"'),
    ],
)
def test_refusals(predict, command, arguments, message):
    Path("other.csv").write_text("z,w\n1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = command(*arguments.split(), code=2)
    assert (done.out, message in done.err) == ("", True), done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_file_that_shows_no_decimal_mark_is_read_as_the_learned_one_was(command, tmp_path):
    rows = "".join(f"{n},50;low\n1.{n}00,25;high\n" for n in range(1, 10))
    (tmp_path / "prices.csv").write_text(f"price;y\n{rows}")
    command("train", "prices.csv", "--label", "y", "-o", "prices.pusu")
    assert command("predict", "prices.pusu", "-", stdin=b"price\n1.250\n").out.splitlines()[1].startswith("high,")
    assert command("predict", "prices.pusu", "-", stdin=b"price\n1.250\n2.5\n").out.splitlines()[1].startswith("low,")


@pytest.mark.parametrize("title", ["", "Questions\n\n"])
@pytest.mark.parametrize("mark", "|,;\t")
def test_one_column_whose_cells_all_have_a_separator_is_not_taken_for_a_table_under_a_title(command, mark, title):
    texts = [mark.join(words) for words in (["我", "喜欢", "狗"], ["狗", "喜欢", "我"])]
    pl.DataFrame({"text": texts * 5, "y": ["me", "dog"] * 5}).write_parquet("t.parquet")
    command("train", "t.parquet", "--label", "y", "--kind", "text=text", "-o", "m")
    answers = command("predict", "m", "-", "--keep-all", stdin="\n".join([title + "Text", *texts]).encode()).out
    assert pl.read_csv(answers.encode()).select("Text", "prediction").rows() == [(texts[0], "me"), (texts[1], "dog")]


def test_a_title_may_be_the_name_of_the_one_column_in_use(command):
    command("train", "-", "--label", "y", "-o", "m", stdin=b"colour,y\nred,a\nblue,b\nred,a\nblue,b\n")
    answers = command("predict", "m", "-", stdin=b"Colour\nsize,colour\n1,blue\n2,red\n").out
    assert pl.read_csv(answers.encode())["prediction"].to_list() == ["b", "a"]


def test_one_row_may_be_given_as_arguments(command, examples):
    command("train", examples / "classic/fifteen.csv", "--label", "Y", "--textbook", "-o", "m.pusu")
    from_file = command("predict", "m.pusu", "-", "--keep-all", stdin=b"X1,X2\n2,S\n").out
    assert command("predict", "m.pusu", "X1=2", "X2=S", "--keep-all").out == from_file
    assert "year=2024" in command("predict", "m.pusu", "year=2024/*.csv", code=2).err


def test_a_row_may_be_written_with_commas(command):
    Path("t.csv").write_text('sky,wind,note,y\n"a,b",weak,fine day,yes\nrain,strong,bad wind,no\nrain,weak,day,no\n')
    command("train", "t.csv", "--label", "y", "--textbook", "--kind", "note=multinomial", "-o", "m")
    spaced = command("predict", "m", "sky=a,b", "wind=weak").out
    assert spaced != command("predict", "m", "sky=a,b").out
    for row in ["sky=a,b,wind=weak"], ["sky=a,b,", "wind=weak"], ["sky＝a,b，Wind＝weak"], ["wind=weak; sky=a,b"]:
        assert command("predict", "m", *row).out == spaced
    assert command("predict", "m", "note=day,wind=weak").out == command("predict", "m", "note=day wind weak").out
    assert "COLUMN=VALUE. The columns are sky, wind" in command("predict", "m", "rain", "weak", code=2).err
    assert "COLUMN=VALUE" not in command("predict", "m", "a.csv", "b.csv", code=2).err


def test_empty_predictions_in_a_file_are_counted(predict):
    assert "empty for 1 of 3 rows" in predict("--min-probability", "0.7", "-o", "out.csv").err
    assert pl.read_csv("out.csv")["prediction"].null_count() == 1
    assert "empty" not in predict("--min-probability", "0.6", "-o", "out.csv").err


def test_a_second_segment_column_is_refused(predict, command):
    assert "--by takes one column" in command("evaluate", "model", "learned.csv", "--by", "x", "--by", "y", code=2).err
