import csv
import io

import numpy as np
import polars as pl
import pytest

import pusu
from pusu.classifier import classifier

TOPICS = {
    "billing": "invoice charge refund payment",
    "login": "password account locked reset",
    "post": "parcel late courier box",
}


def tickets(n, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(list(TOPICS), n).tolist()
    texts = [" ".join([*random.choice(TOPICS[label].split(), 3), f"w{random.integers(50)}"]) for label in labels]
    return pl.DataFrame({"text": texts, "topic": labels})


@pytest.fixture(scope="module")
def spoiled():
    """Rows 8, 151 and 300 have the wrong label."""
    frame, wrong = tickets(300), dict(zip(TOPICS, [*TOPICS][1:] + [*TOPICS][:1], strict=True))
    for row in 7, 150, 299:
        frame[row, "topic"] = wrong[frame[row, "topic"]]
    return frame, pusu.train(frame, label="topic", kinds={"text": "text"})


def test_planted_mistakes_are_listed_with_their_evidence(spoiled, monkeypatch):
    frame, model = spoiled
    found = model.review(frame, leave_one_out=True, keep=["text"])
    assert found.columns == ["text", "row", "label", "prediction", "probability", "why"]
    assert sorted(found["row"]) == [8, 151, 300]
    for text, row, label, prediction, probability, why in found.rows():
        assert (text, label) == frame.row(row - 1) and prediction == tickets(300)[row - 1, "topic"]
        assert probability == pytest.approx(model.predict_proba(frame, leave_one_out=True)[row - 1].max())
        assert any(word in why for word in TOPICS[prediction].split())
    monkeypatch.setattr(classifier, "SCORES_AT_ONCE", 100)
    assert model.review(frame, leave_one_out=True, n=2)["row"].to_list() == found["row"].to_list()[:2]


def test_learned_rows_need_leave_one_out(spoiled):
    with pytest.warns(pusu.PusuWarning, match="has learned their wrong labels too"):
        spoiled[1].review(spoiled[0])


def test_a_label_that_is_no_class_comes_first(spoiled):
    data = [
        {"text": "parcel late", "topic": "login"},
        {"text": "refund", "topic": "biling"},
        {"text": "box", "topic": None},
    ]
    found = spoiled[1].review(data)
    assert found["row"].to_list() == [2, 1] and found["why"][0].startswith("the label is not a class of the model")
    assert spoiled[1].review(data, unlabelled=True)["row"].to_list() == [3]


def test_rows_to_label_are_uncertain_and_varied(spoiled):
    """The four least certain rows are copies of one another."""
    texts = [*tickets(40, 1)["text"], *["zebra xylophone"] * 4, "invoice password"]
    for data in pl.DataFrame({"text": texts}), pl.DataFrame({"text": texts, "topic": None}):
        found = spoiled[1].review(data, n=2, keep_all=True)
        assert found["text"].to_list() == ["zebra xylophone", "invoice password"]
        assert found["label"].is_null().all()


def test_rows_of_every_kind_can_be_compared(tuned, table):
    found = tuned.review(table(200, 1).drop("y"), n=10)
    assert found["row"].n_unique() == 10
    assert found["probability"].max() < np.quantile(tuned.predict_proba(table(200, 1)).max(axis=1), 0.2)


def test_the_command(spoiled, command):
    frame, model = spoiled
    model.save("m.pusu")
    frame.write_csv("t.csv")
    listed = csv.DictReader(io.StringIO(command("review", "m.pusu", "t.csv", "--leave-one-out", "-n", 3).out))
    assert sorted(int(row["row"]) for row in listed) == [8, 151, 300]
    right = command("review", "m.pusu", "-", "--keep", "text", stdin=tickets(5, 1).write_csv().encode())
    assert right.out == "text,row,label,prediction,probability,why\n" and "agrees with every label" in right.err
    assert "-n takes a whole number" in command("review", "m.pusu", "t.csv", "-n", 0, code=2).err


def test_a_misfiled_document_is_named(tmp_path):
    texts = {"pets": ["a cat purrs"] * 4, "weather": ["rain and snow"] * 4 + ["a cat purrs"]}
    for label, own in texts.items():
        (tmp_path / label).mkdir()
        for number, text in enumerate(own):
            (tmp_path / label / f"{number}.txt").write_text(text)
    found = pusu.train(tmp_path, label="label", textbook=True).review(tmp_path, n=1, leave_one_out=True)
    assert found["file"][0].endswith("4.txt")


def test_a_file_that_is_mostly_blank_gets_rows_to_label(examples):
    every = pl.read_csv(examples / "queue/answers.csv")
    rows = every.with_columns(pl.when(pl.int_range(pl.len()) < 50).then("queue"))
    model = pusu.train(rows, label="queue")
    with pytest.warns(pusu.PusuWarning, match="most rows have no label"):
        sheet = model.review(rows, n=20)
    assert len(sheet) == 20 and sheet["row"].min() > 50
    assert sheet["text"].to_list() == every["text"].gather(sheet["row"] - 1).to_list()
    assert model.review(rows, leave_one_out=True)["row"].max() <= 50


def test_the_accuracy_estimate_holds_after_six_rounds_of_review(examples, command):
    import pandas as pd

    folder, sheets = examples / "queue", []
    answers = dict(pl.read_csv(folder / "answers.csv").rows())
    for number, suffix in enumerate(["csv", "xlsx"] * 3):
        command("train", folder / "first.csv", *sheets, "--label", "queue", "-o", "m.pusu")
        skip, path = [f"--skip={sheet}" for sheet in sheets], f"sheet{number}.{suffix}"
        command("review", "m.pusu", folder / "inbox.csv", "-n", 20, *skip, "-o", path)
        sheet = pd.read_csv(path) if suffix == "csv" else pd.read_excel(path, engine="openpyxl")
        sheet["label"] = [answers.pop(text) for text in sheet["text"]]  # No ticket comes twice.
        (sheet.to_csv if suffix == "csv" else sheet.to_excel)(path, index=False)
        sheets.append(path)
    summary = command("train", folder / "first.csv", *sheets, "--label", "queue", "-o", "m.pusu", "--json").json
    assert (summary["rows"], list(summary["columns"])) == (170, ["text"])
    low, high = summary["accuracy_interval"]
    assert low < command("evaluate", "m.pusu", folder / "check.csv", "--json").json["accuracy"] < high < 1
    assert "The true accuracy is probably higher" in command("train", *sheets, "--label", "label", "-o", "m.pusu").out
