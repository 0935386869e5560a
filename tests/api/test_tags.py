import csv
import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import f1_score, log_loss

import pusu

WORDS = {"card": "card visa plastic", "late fee": "overdue penalty charge", "travel": "abroad flight hotel"}
TAGS = list(WORDS)


def tickets(n, seed=0):
    """Each tag is a coin's toss. A tag usually brings one of its words, and "travel" also raises the amount."""
    random = np.random.default_rng(seed)
    present = random.random((n, 3)) < [0.5, 0.2, 0.3]
    tags = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in present]
    texts = [
        " ".join(
            [
                *(random.choice(WORDS[tag].split()) for tag in own if random.random() < 0.9),
                f"please w{random.integers(40)}",
            ]
        )
        for own in tags
    ]
    return pl.DataFrame({"text": texts, "amount": random.normal(present[:, 2] * 2).round(2), "tags": tags})


def joined(frame, separator="|"):
    return frame.with_columns(pl.col("tags").list.join(separator))


def truth(frame):
    return np.array([[tag in own for tag in TAGS] for own in frame["tags"].to_list()])


def train(data, **options):
    return pusu.train(data, label="tags", kinds={"text": "text"}, **options)


@pytest.fixture(scope="module")
def model():
    return train(tickets(600))


def test_each_tag_has_its_own_probability(model):
    assert model.classes == TAGS
    asked = [{"text": "visa penalty", "amount": 0}, {"text": "hotel", "amount": 3}, {"text": "please w1", "amount": 0}]
    assert model.predict(asked).tolist() == [["card", "late fee"], ["travel"], []]
    assert model.predict_frame(asked)["prediction"].to_list() == ["card;late fee", "travel", None]
    assert model.predict(asked[2], threshold=0).tolist() == [TAGS]
    assert model.predict_proba({})[0] == pytest.approx(truth(tickets(600)).mean(axis=0))
    assert model.predict_frame(asked, rank="travel", keep=["text"])["text"][0] == "hotel"


def test_evaluation_has_scikit_learns_numbers(model):
    asked = tickets(1_000, 1)
    found, p = model.evaluate(asked), model.predict_proba(asked)
    assert found.micro_f1 == pytest.approx(f1_score(truth(asked), p >= 0.5, average="micro"))
    assert found.macro_f1 == pytest.approx(f1_score(truth(asked), p >= 0.5, average="macro"))
    assert found.log_loss == pytest.approx(log_loss(truth(asked).ravel(), p.ravel()))
    assert found.micro_f1 > 0.93 and found.ece < 0.08
    assert model.summary.expected_f1 == pytest.approx(found.micro_f1, abs=0.03)
    with pytest.warns(pusu.PusuWarning, match="count as missed: loan"):
        assert model.evaluate({"text": "visa", "amount": 0, "tags": ["card", "loan"]}).recall == 0.5


def test_evaluating_on_the_learned_rows_is_warned_of(model):
    with pytest.warns(pusu.PusuWarning, match="too optimistic"):
        model.evaluate(tickets(600))
    with pytest.warns(pusu.PusuWarning, match="only valid for training rows"):
        model.evaluate(tickets(50, 1), leave_one_out=True)


def test_a_tags_counts_are_those_of_a_two_class_model():
    frame = tickets(80).with_columns(v=np.random.default_rng(0).normal(size=(80, 3)))
    options = {"textbook": True, "kinds": {"text": "multinomial"}}
    tagged = pusu.train(frame, label="tags", **options)
    for tag, column in zip(TAGS, truth(frame).T, strict=True):
        plain = pusu.train(frame.with_columns(tags=np.where(column, tag, f"not {tag}")), label="tags", **options)
        for loo in False, True:
            expected = plain.log_joint(frame.with_columns(tags=np.where(column, tag, f"not {tag}")), leave_one_out=loo)
            assert tagged.tag(tag).log_joint(frame, leave_one_out=loo) == pytest.approx(expected)


def test_every_way_to_write_tags_gives_the_same_model(tmp_path):
    frame = tickets(60)
    frame.write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, frame.to_dicts())))
    joined(frame, " | ").write_csv(tmp_path / "t.csv")
    pd.DataFrame(frame.to_dicts()).to_csv(tmp_path / "lists.csv", index=False)
    expected = train(frame).predict_proba(frame)
    sets = [row | {"tags": set(row["tags"])} for row in frame.to_dicts()]
    for data in tmp_path / "t.parquet", tmp_path / "t.jsonl", frame.to_dicts(), pd.DataFrame(frame.to_dicts()), sets:
        assert train(data).predict_proba(frame) == pytest.approx(expected)
    for data in tmp_path / "t.csv", tmp_path / "lists.csv", [frame[:9], joined(frame[9:])]:
        assert train(data, tags="|").predict_proba(frame) == pytest.approx(expected)


def test_learn_forget_merge_and_like_agree(model):
    more, asked = (
        pl.concat([tickets(100, 2), pl.DataFrame({"text": "borrow", "amount": 0.0, "tags": [["a loan"]]})]),
        tickets(30, 1),
    )
    both = pusu.train([tickets(600), more], like=model)
    assert both.classes == ["a loan", *TAGS]
    for same in model.learn(more), pusu.merge([model, pusu.train(more, like=model)]):
        assert same.predict_proba(asked) == pytest.approx(both.predict_proba(asked))
    restored = pickle.loads(pickle.dumps(model.learn(more))).forget(more)
    assert restored.predict_proba(asked) == pytest.approx(model.predict_proba(asked))


def test_a_row_is_forgotten_only_with_all_its_tags(model):
    row = {"text": "zebra", "amount": 0, "tags": ["card", "travel"]}
    with pytest.raises(pusu.PusuError, match="never learned"):
        model.learn(row).forget(row | {"tags": ["card"]})


def test_a_tag_on_every_row_and_a_tag_on_one():
    frame = tickets(40).with_columns(pl.col("tags").list.concat(pl.lit(["all"])))
    model = train([*frame.to_dicts(), {"text": "rare", "amount": 0, "tags": ["all", "once"]}])
    p = dict(zip(model.classes, model.predict_proba({"text": "visa"})[0], strict=True))
    assert p["all"] == 1 and p["once"] < 0.2


def test_groups_are_held_out():
    frame = tickets(300).with_columns(customer=np.arange(300) // 5)
    assert "customer" in train(frame, group="customer").summary.estimated_by


def test_refusals(model):
    asked, classes = tickets(5, 1), train(joined(tickets(30), "+").with_columns(pl.col("tags") + "x"))
    for call, message in [
        (lambda: model.predict(asked, prior="balanced"), "`prior` works on one tag at a time"),
        (lambda: model.predict_frame(asked, reasons=2), "`reasons` works on one tag at a time"),
        (lambda: model.log_joint(asked), "log_joint works on one tag"),
        (lambda: model.review(asked), "review works on one tag"),
        (lambda: model.inspect(), "inspect works on one tag"),
        (lambda: model.sample(3), "sample works on one tag"),
        (lambda: model.tag("crad"), 'Did you mean "card"'),
        (lambda: classes.tag("card"), "has classes, not tags"),
        (lambda: pusu.merge([model, classes]), "only one has tags"),
        (lambda: train(joined(asked), tags=""), "takes the text between"),
        (lambda: train(asked.with_columns(tags=pl.lit("")), tags=";"), "0 tags"),
        (lambda: train(tickets(1_001).with_columns(tags=pl.int_range(1_001)), tags=";"), "1,001 tags"),
    ]:
        with pytest.raises(pusu.PusuError, match=message):
            call()


def test_the_commands(command):
    joined(tickets(200)).write_csv("t.csv")
    trained = command(
        "train", "t.csv", "--label", "tags", "--tags", "|", "--kind", "text=text", "-o", "m.pusu", "--json"
    )
    assert (trained.json["rows"], trained.json["classes"]) == (200, TAGS)
    (row,) = csv.DictReader(io.StringIO(command("predict", "m.pusu", "-", stdin=b"text,amount\nvisa overdue,0\n").out))
    assert row["prediction"] == "card|late fee" and float(row["p_travel"]) < 0.5
    assert command("predict", "m.pusu", "-", stdin=b"text,amount\n").out == "prediction,p_card,p_late fee,p_travel\n"
    assert command("evaluate", "m.pusu", "t.csv", "--leave-one-out", "--json").json["micro_f1"] > 0.9
    assert "Macro F1" in command("evaluate", "m.pusu", "t.csv").out

    why = command("explain", "m.pusu", "text=visa overdue", "amount=0", "--tag", "late fee", "--json").json
    assert why["posterior"]["late fee"] == pytest.approx(float(row["p_late fee"]))
    likeliest = command("explain", "m.pusu", "text=visa")
    assert likeliest.out.startswith("tags = card,") and "Choose another with --tag" in likeliest.err
    assert "penalty" in command("inspect", "m.pusu", "--tag", "late fee").out
    assert "not card" in command("review", "m.pusu", "t.csv", "--tag", "card", "--leave-one-out").out
    assert "--tag" in command("report", "m.pusu", "-o", "page.html", code=2).err
    command("report", "m.pusu", "t.csv", "--tag", "card", "-o", "page.html")
    command("drift", "m.pusu", "t.csv")
    assert "from 400 rows" in command("learn", "m.pusu", "t.csv").out


@pytest.mark.parametrize("columns", [["text"], ["text", "amount"], ["text", "title", "amount"]])
def test_all_tags_at_once_give_each_tags_own_probabilities(columns):
    def rows(n, seed):
        text = pl.when(pl.int_range(n) % 7 > 0 if "title" in columns else True).then("text")
        frame = tickets(n, seed).with_columns(pl.col("tags").list.concat(pl.lit(["#all"])), text=text, title="text")
        return frame.select(*columns, "tags", w=0.3 + pl.int_range(n) % 3)

    kinds = {name: "text" for name in columns if name != "amount"}
    later = rows(5, 2).with_columns(tags=pl.lit(["#all", "later"]))
    model = pusu.train(rows(200, 0), label="tags", row_weight="w", kinds=kinds).learn(later)
    for asked in rows(50, 1), {"text": "鹦鹉"}, {}:
        own = [model.tag(tag).predict_proba(asked)[:, model.tag(tag).classes.index(tag)] for tag in model.classes]
        assert model.predict_proba(asked) == pytest.approx(np.transpose(own), abs=1e-12)
