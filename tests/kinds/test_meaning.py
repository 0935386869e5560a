"""These run the real encoder."""

import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import pusu
from pusu.encoder.encoder import Encoder

EXAMPLES = {
    "animals": [
        "My dog barks at night",
        "The cat is asleep",
        "Horses eat hay",
        "A rabbit dug a hole",
        "Cows graze",
        "The parrot talks",
    ],
    "money": [
        "Pay the invoice",
        "My salary is late",
        "Interest rates rose",
        "I need a loan",
        "Taxes are due",
        "The bank closed",
    ],
}
ROWS = [{"text": text, "topic": topic} for topic, texts in EXAMPLES.items() for text in texts]
ASKED = [{"text": "puppies kittens"}, {"text": "mortgage repayments"}]


def train(rows=ROWS, **options):
    return pusu.train(rows, label="topic", kinds={"text": "text"}, **options)


@pytest.fixture(scope="module")
def model(encoder):
    return train(meaning=True)


@pytest.fixture
def folder(encoder, tmp_path):
    return shutil.copytree(encoder.files.folder, tmp_path / "encoder", copy_function=os.symlink)


def test_words_that_were_never_seen_are_understood(model):
    assert model.predict(ASKED).tolist() == ["animals", "money"]
    assert model.predict_proba(ASKED).max(axis=1).min() > train().predict_proba(ASKED).max() + 0.1
    assert model.summary.meaning["text"] > 0 and "meaning" in str(model)


def test_meaning_can_be_learned_forgotten_and_merged(model):
    more = [{"text": "Rain is forecast", "topic": "weather"}, {"text": "Wolves howl", "topic": "animals"}]
    both = pusu.train(ROWS + more, like=model).predict_proba(ASKED)
    assert model.learn(more).predict_proba(ASKED) == pytest.approx(both)
    assert pusu.merge([model, pusu.train(more, like=model)]).predict_proba(ASKED) == pytest.approx(both)
    assert model.learn(more).forget(more[1]).forget(more[0]).predict_proba(ASKED) == pytest.approx(
        model.predict_proba(ASKED)
    )
    alone, left_out = model.forget(ROWS[0]).explain(ROWS[0]), model.explain(ROWS, row=1, leave_one_out=True)
    assert left_out.terms[-1].log_score == pytest.approx(alone.terms[-1].log_score)
    assert (left_out.terms[-1].kind, left_out.terms[-1].value) == ("meaning", alone.terms[-1].value)
    with pytest.raises(
        pusu.PusuError, match=r'"text" has the encoder [0-9a-f]+ in the first and no meaning in the second'
    ):
        pusu.merge([model, train()])


def test_an_explanation_shows_what_carries_the_meaning(model):
    why = model.explain({"text": "Yesterday I saw two hippopotamuses there"})
    (term,) = (term for term in why.terms if term.kind == "meaning")
    assert term.name == "text (meaning)" and term.value.startswith("hippopotamuses")
    total = np.sum([list(term.log_score.values()) for term in why.terms], axis=0)
    assert softmax(total) == pytest.approx(list(why.posterior.values()))
    assert "[+hippopotamuses]" in str(why)
    assert model.predict_frame(ASKED, reasons=1)["reason_1"].to_list() == ["text (meaning)"] * 2


def test_an_empty_text_has_no_meaning(model):
    assert model.predict_proba([{"text": " "}, {}]) == pytest.approx(np.full((2, 2), 0.5))
    assert [term.kind for term in model.explain({}).terms] == ["prior", "bias"]


def test_each_text_is_encoded_once(encoder, monkeypatch):
    encoded, vectors = [], Encoder._vectors
    monkeypatch.setattr(Encoder, "_vectors", lambda self, ids: encoded.append(len(ids)) or vectors(self, ids))
    rows = [row | {"text": f"{row['text']} on day {day}"} for row in ROWS for day in (1, 2, 3, 3)]
    train(rows, meaning=True).predict_frame(rows, reasons=2)
    assert sum(encoded) == 36


def test_chinese_gets_the_multilingual_encoder(encoder):
    texts = {
        "动物": ["小狗在叫", "猫睡着了", "马吃草", "兔子挖洞"],
        "钱": ["请付账单", "工资发晚了", "利率上涨", "我要贷款"],
    }
    with pytest.warns(pusu.PusuWarning, match="not all English"):
        model = train([{"text": text, "topic": topic} for topic in texts for text in texts[topic]], meaning=True)
    assert model.predict([{"text": "老虎和狮子"}, {"text": "银行存储"}, ASKED[1]]).tolist() == ["动物", "钱", "钱"]
    assert "虎" in model.explain({"text": "老虎和狮子"}).terms[-1].value


def test_a_folder_that_moves_and_one_that_differs(model, folder, command, monkeypatch):
    pl.DataFrame(ROWS).write_csv("t.csv")
    command("train", "t.csv", "--label", "topic", "--encoder", "encoder", "-o", "m.pusu")
    expected = command("predict", "m.pusu", "t.csv").out
    assert pusu.merge(["m.pusu", model]).summary.rows == 24

    moved = folder.rename("moved")
    gone = subprocess.run([sys.executable, "-m", "pusu", "predict", "m.pusu", "t.csv"], capture_output=True, text=True)
    assert gone.returncode == 2 and "Set PUSU_ENCODER to a folder" in gone.stderr
    monkeypatch.setenv("PUSU_ENCODER", str(moved))
    assert command("predict", "m.pusu", "t.csv").out == expected

    other = shutil.copytree(moved, "other", symlinks=True)
    (moved.with_name(other) / "sentence_bert_config.json").unlink()
    monkeypatch.setenv("PUSU_ENCODER", other)
    assert "is not the one this model was trained with" in command("predict", "m.pusu", "t.csv", code=2).err


def test_nothing_is_imported_until_a_text_is_encoded(model, tmp_path):
    model.save(tmp_path / "m.pusu")
    program = f"""
import sys, pusu
pusu.train({ROWS}, label="topic").predict({ASKED})
str(pusu.load("m.pusu").inspect())
assert not {{"onnx", "onnxruntime", "tokenizers", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], cwd=tmp_path, check=True)


def test_refusals(tmp_path):
    for options, message in [
        ({"meaning": True, "textbook": True}, "can't be used with"),
        ({"encoder": tmp_path}, "It needs tokenizer.json"),
        ({"encoder": "./no/such/folder"}, "is not a folder here"),
    ]:
        with pytest.raises(pusu.PusuError, match=message):
            train(**options)
    with pytest.raises(pusu.PusuError, match="no column is of the kind text"):
        pusu.train([{"x": n % 3, "y": n % 2} for n in range(9)], label="y", meaning=True)
