"""Text files as rows."""

from pathlib import Path

import pytest

import pusu
from pusu.base.errors import PusuError
from pusu.data import limits

TEXTS = {"ham": "see you at lunch, Ann", "spam": 'win a "free prize'}


@pytest.fixture
def model(saved):
    for label, text in TEXTS.items():
        for number in range(3):
            saved(f"{text}\n{number}" + "\b\0" * (number == 1), f"news/{label}/{10_000 + number}")
    return pusu.train("news", label="label", textbook=True)


def test_documents_need_no_suffix_and_their_file_is_no_feature(model):
    assert (model.summary.rows, list(model.summary.columns)) == (6, ["text"])
    assert model.predict_frame("news").columns[0] == "prediction"
    assert model.predict_frame("news", keep_all=True).columns[:3] == ["label", "text", "prediction"]
    assert Path(model.predict_frame("news", keep=["file"])["file"][0]) == Path("news/ham/10000")
    assert model.evaluate("news/*/*").accuracy == 1


@pytest.mark.parametrize("data", ["new", "new/*.txt", ["new/a.txt", "new/b.txt"], "new/a.txt"])
def test_loose_documents_are_answered_by_name(data, model, saved):
    saved('"free, prize\nwin\n', "new/a.txt")
    saved("lunch", "new/b.txt")
    found = [(Path(file).name, label) for file, label, *_ in model.predict_frame(data).rows()]
    assert found == [("a.txt", "spam"), ("b.txt", "ham")][: 1 if data == "new/a.txt" else 2]


def test_a_text_file_with_the_models_column_is_still_a_table(model, saved):
    assert model.predict(saved("id\ttext\n1\tlunch\n2\tprize\n", "q.txt")).tolist() == ["ham", "spam"]
    assert model.predict(saved("lunch, then\nprize\n", "q.txt"), names="text").tolist() == ["ham", "spam"]


def test_any_model_of_one_text_column_reads_documents(model):
    other = pusu.train([{"message": text, "kind": label} for label, text in TEXTS.items()], label="kind")
    assert other.evaluate("news").accuracy == 1


def test_one_file_for_each_class_gets_a_way_out(saved):
    for label, text in TEXTS.items():
        saved(f"{text}\n" * 3, f"flat/{label}.txt")
    with pytest.raises(PusuError, match=r"flat has documents but no classes.*__label__"):
        pusu.train("flat", label="label")


def test_short_documents_that_are_not_utf8_share_one_guess(saved, read, said):
    texts = ["Don’t", "It’s “fine”", "Café — that’s it", "We can’t go, and they won’t come", "naïve", "Köln"]
    for number, text in enumerate(texts):
        saved(text.encode("utf-8" if text == "Köln" else "cp1252"), f"d/a/{number}.txt")
    assert read("d", {"text": "text"})["text"] == texts
    assert "documents that aren't Unicode are read as cp1252" in said()


def test_a_document_that_is_too_long_or_is_no_text_is_refused(saved, read, monkeypatch):
    saved(bytes(range(256)), "d/a/1.txt")
    with pytest.raises(PusuError, match=r"1\.txt is not text"):
        read("d", {"text": "text"})
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 100)
    with pytest.raises(PusuError, match="which is the limit"):
        read("d", {"text": "text"})
