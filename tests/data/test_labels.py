"""What the classes are."""

import pandas as pd
import polars as pl
import pytest

import pusu
from pusu.base.errors import PusuError


@pytest.fixture
def trained(saved):
    def train(labels, **options):
        name = saved("x,y\n" + "".join(f"v{label},{label}\n" for label in labels))
        pusu.train(name, label="y", textbook=True, **options).save("m.pusu")
        return pusu.load("m.pusu")

    return train


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1 2 -3 10", [-3, 1, 2, 10]),
        ("1 1.0 2", [1, 2]),
        ("007 7", ["007", "7"]),
        ("1 2 other", ["1", "2", "other"]),
        ("3.1 3.10 3.2", ["3.1", "3.10", "3.2"]),
        ("3.10 3.9", ["3.10", "3.9"]),
        ("REPAID ｒｅｐａｉｄ" + " repaid lost" * 4, ["lost", "repaid"]),
        ("Yes yes", ["Yes", "yes"]),
        ("A" + " a" * 9, ["A", "a"]),
    ],
)
def test_classes_from_a_csv_file(labels, classes, trained, any_batches):
    model = trained(labels.split())
    assert [(type(each), each) for each in model.classes] == [(type(each), each) for each in classes]
    assert model.learn("t.csv").classes == classes
    assert model.learn("t.csv").forget("t.csv").summary.class_rows == model.summary.class_rows


def test_versions_are_told_apart_in_later_files(trained):
    assert trained(["3.1", "3.10"] * 5).evaluate("t.csv").accuracy == 1


def test_strings_in_a_frame_stay_strings():
    assert pusu.train(pl.DataFrame({"x": ["a", "b"], "y": ["1", "2"]}), label="y", textbook=True).classes == ["1", "2"]


def test_a_rare_spelling_is_noted_and_stays_a_class_if_the_user_insists(trained, said):
    labels = ["repaid"] * 9 + ["REPAID"]
    assert trained(labels).summary.class_rows == [10]
    assert '"REPAID" as "repaid"' in said()
    assert trained(labels, kinds={"y": "category"}).classes == ["REPAID", "repaid"]


def test_a_label_in_another_case_is_learned_as_the_class_that_the_model_has(trained):
    more = trained(["repaid", "lost"]).learn([{"x": "v", "y": "Repaid"}])
    assert more.summary.class_rows == [1, 2]


@pytest.mark.parametrize("as_text", [False, True])
def test_one_hot_labels_are_refused(as_text):
    frame = pd.DataFrame({"x": list("abab"), "y": [[0, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 0]]})
    with pytest.raises(PusuError, match=r"lists such as \[0, 1, 0\]"):
        pusu.train(frame.astype(str) if as_text else frame, label="y", tags=";")


@pytest.mark.parametrize("between", [", ", ",", " , ", " "])
def test_fasttext_labels_lose_the_commas_between_them(between, saved):
    name = saved(f"__label__red{between}__label__blue a flag\n__label__red a rose\n", "t.txt")
    assert pusu.train(name, label="label", tags=" ").classes == ["blue", "red"]


@pytest.mark.parametrize("files", [["first.csv", "sheet.csv"], ["sheet.csv", "first.csv"]])
def test_a_filled_review_sheet_trains_beside_the_first_file(files, saved):
    saved("id,colour,queue\nk1,red,a\nk2,blue,b\n", "first.csv")
    saved(
        "colour,queue,Row,Label,prediction,probability,why\nred,,4,a,b,0.5,\nred,b,5,,b,0.5,\nred,,6,,b,0.5,\n",
        "sheet.csv",
    )
    summary = pusu.train(files, label="queue", textbook=True).summary
    assert summary.class_rows == [2, 2]
    assert [name for name, column in summary.columns.items() if not column.left_out] == ["colour"]
