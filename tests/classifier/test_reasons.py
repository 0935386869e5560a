import numpy as np
import polars as pl
import pytest

import pusu
from pusu.classifier import reasons
from pusu.classifier.classifier import Classifier
from pusu.classifier.reasons import similar_rows
from pusu.data.source import open_source

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")

KINDS = {"n": "number", "g": "gaussian", "c": "category", "d": "date", "t": "text", "m": "multinomial"}


@pytest.fixture(scope="module")
def rows():
    random, size = np.random.default_rng(1), 120
    y = random.integers(0, 3, size)
    frame = pl.DataFrame(
        {
            "n": random.normal(y, 1).round(2),
            "g": random.normal(y, 2).round(2),
            "c": [f"v{value}" for value in y + random.integers(0, 3, size)],
            "d": (np.datetime64("2024-01-01") + y * 40 + random.integers(0, 90, size)).astype(str),
            **{name: [" ".join(f"word{w}" for w in random.integers(k * 2, 12, 4)) for k in y] for name in "tm"},
        }
    )
    gaps = (pl.when(pl.Series(random.random(size) > 0.2)).then(name) for name in frame.columns)
    return frame.select(*gaps, y=pl.Series(y))


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("options", [{}, {"leave_one_out": True}, {"cost": {(0, 1): 30, (0, 2): 30}}])
def test_reasons_are_the_explanations_strongest_terms(rows, textbook, options, monkeypatch):
    monkeypatch.setattr(reasons, "PHRASE_SCORES", 300)  # A few rows to a piece.
    model = pusu.train(rows, label="y", kinds=KINDS, textbook=textbook)
    given = model.predict_frame(rows, reasons=4, **options).select("^reason_.$").rows()
    for row in range(0, len(rows), 12):
        explanation = model.explain(rows, row=row + 1, **options)
        chosen, posterior = explanation.prediction, explanation.posterior
        rival = max((label for label in posterior if label != chosen), key=posterior.get)
        log_odds_between = {
            term.name if term.kind == "phrase" else f"{term.name}={term.value}": lean
            for term in explanation.terms
            if term.value and (lean := term.log_score[chosen] - term.log_score[rival]) > 1e-9
        }
        wanted = sorted(log_odds_between.values(), reverse=True)[:4]
        assert [log_odds_between[reason] for reason in given[row] if reason] == pytest.approx(wanted, abs=1e-5)


def test_a_text_gives_its_strongest_words(command, tmp_path):
    rows = [{"text": "the the the prize", "y": "s"}, {"text": "the the the agenda", "y": "h"}]
    pusu.train(rows, label="y", kinds={"text": "multinomial"}, textbook=True).save("m.pusu")
    (tmp_path / "ask.csv").write_text("text\nThe PRIZE\nthe agenda\nnothing known\n")
    lines = [line.split(",") for line in command("predict", "m.pusu", "ask.csv", "--reasons", 2).out.splitlines()]
    assert [line[-2:] for line in lines] == [["reason_1", "reason_2"], ["prize", ""], ["agenda", ""], ["", ""]]
    assert "from 0 to 100" in command("predict", "m.pusu", "ask.csv", "--reasons", -1, code=2).err


def test_a_pair_of_columns_can_be_a_reason():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 400))
    model = pusu.train(pl.DataFrame({"a": a, "b": b, "y": a ^ b}), label="y", kinds={"a": "category", "b": "category"})
    assert model.predict_frame({"a": 1, "b": 0}, reasons=1)["reason_1"][0] == "a × b=1, 0"


def test_ruling_a_rival_out_is_a_reason_and_no_answer_has_none():
    rows = [{"u": u, "y": y} for u, y in ["aa", "ba", "bb"]]
    model = pusu.train(rows, label="y", textbook=True, smoothing=0)
    frame = model.predict_frame([{"u": "a"}, {"u": "b"}], reasons=1, min_probability=0.9)
    assert frame["reason_1"].to_list() == ["u=a", None]
    assert model.predict_frame(pl.DataFrame(schema={"u": pl.String}), reasons=2).columns[-1] == "reason_2"


def test_similar_rows_are_counted_in_the_range_that_is_named(table, train):
    frame = table(1_100).select("number", "category", "left", "right", "gaussian", "y")
    classifier = train(frame)._classifier
    features = {feature.name: feature for feature in classifier.features}

    def similar(name, row):
        (batch,) = classifier.spec.batches(open_source([row]), "", labelled=False)
        return similar_rows(features[name], batch)

    def counts(condition):
        return [frame.filter(condition, y=label).height for label in classifier.classes.labels]

    group = similar("number", {"number": 12.3})
    low, high = map(float, group.name.split(" to <"))
    assert low <= 12.3 < high and group.counts.tolist() == counts(pl.col("number").is_between(low, high, "left"))
    assert 30 <= group.counts.sum() < 200 and group.totals.tolist() == counts(True) and not group.expected
    assert similar("category", {"category": "V2"}).counts.tolist() == counts(pl.col("category") == "v2")
    assert similar("number (blank)", {"number": None}).counts.tolist() == counts(pl.col("number").is_null())
    pair = similar("left × right", {"left": "l0", "right": "r1"})
    assert pair.name == "left l0 and right r1"
    assert pair.counts.tolist() == counts((pl.col("left") == "l0") & (pl.col("right") == "r1"))
    assert similar("gaussian", {"gaussian": 1}).expected and similar("category", {"category": "new"}) is None


def test_rows_are_scored_once_for_their_reasons_and_the_drift_warning(monkeypatch):
    rows = [{"text": f"word{i % 2} word{i % 5}", "label": i % 2} for i in range(40)]
    model, sizes, scores = pusu.train(rows, label="label"), [], Classifier.scores
    monkeypatch.setattr(Classifier, "scores", lambda *given: sizes.append(given[1].rows) or scores(*given))
    model.predict_frame(rows, reasons=2)
    assert sizes.count(len(rows)) == 1
