import io
import math
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import pusu


def applies(column, text, row):
    """Reads a line as a person would, with no help from pusu."""
    cell = row[column]
    if cell is None or text == "(blank)":
        return cell is None and text == "(blank)"
    if found := re.fullmatch(r"(?:from (\S+) )?(?:to )?(?:under (\S+)|up)", text):
        return float(found[1] or "-inf") <= cell < float(found[2] or "inf")
    return text == "(any value)" or str(cell).lower() in text.lower().split(" | ")


def added_up(card, row):
    total = card["points"][0]
    for column, text, points in card[1:].select("column", "range or value", "points").rows():
        parts = [part.split(": ") for part in text.split(" and ")] if " × " in column else [(column, text)]
        total += points * all(applies(*part, row) for part in parts)
    return total


def card_of(model, *data, **options):
    with pytest.warns(pusu.PusuWarning) as said:
        return model.export(*data, to="points", **options), " ".join(str(each.message) for each in said)


def test_a_card_worked_by_hand():
    """Red multiplies the odds against fraud by (12/16) / (1/4) = 3, and blue by 1/3. The prior odds are 4.

    So the weights of evidence are ±ln 3, and the information value is (3/4 − 1/4) · ln 3, twice.
    """
    rows = [("red", "ok")] * 12 + [("blue", "ok")] * 4 + [("red", "fraud")] + [("blue", "fraud")] * 3
    model = pusu.train(pl.DataFrame(rows * 10, ["colour", "y"], orient="row"), label="y", textbook=True, smoothing=0)
    card, said = card_of(model, base_points=500, base_odds=2, double_odds=40)
    assert card.rows() == [
        ("(base)", "(every row)", 200, 0.2, 540, None, None),
        ("colour", "blue", 70, 0.4286, -63, -1.0986, 1.0986),
        ("colour", "red", 130, 0.0769, 63, 1.0986, 1.0986),
    ]
    assert 'Predict "fraud" at 460 or below' in said
    card, said = card_of(model, positive="ok", prior="balanced", threshold="2/3", base_odds=1)
    assert card["points"].to_list() == [600, 32, -32] and card["rate"][0] == 0.8
    assert re.search('Predict "ok" at (579|580) or below', said)


@pytest.mark.parametrize("textbook", [False, True])
def test_the_lines_add_up_to_the_score_and_the_stated_cost_is_true(table, train, textbook):
    columns = "category", "number", "gaussian", "poisson", "left", "right", "y"
    learned, new = (table(rows, seed, "ab").select(columns) for rows, seed in ((900, 0), (500, 1)))
    model = train(learned, textbook=textbook)
    card, said = card_of(model, new, positive="b")
    assert ("left × right" in card["column"]) != textbook
    assert card.filter(pl.col("column") == "number").height <= 11
    scores = np.array([added_up(card, row) for row in new.to_dicts()])
    p = model.predict_proba(new)
    error = np.sqrt(np.mean((scores - 600 - 20 * np.log2(p[:, 0] / p[:, 1] / 50)) ** 2))
    assert error < (15 if textbook else 8)  # A Gaussian gives hundreds of points to tails that have few rows.
    assert f"by {error:.1f} points" in said
    assert f"log loss is {log_loss(new['y'], 1 / (1 + 50 * 2 ** ((scores - 600) / 20))):.4f}" in said
    assert f"AUC is {roc_auc_score(new['y'] == 'a', scores):.4f}, and the model's" in said
    estimate = float(re.search(r"about ([\d.]+) points", card_of(model, positive="b")[1])[1])
    assert estimate == pytest.approx(error, rel=0.4)


def test_a_card_says_that_it_leaves_out_the_trees_and_what_that_costs(loans):
    model, frame = loans
    card, said = card_of(model, frame, max_lines=500)
    assert "the card is the model without them" in said and card["range or value"].str.ends_with(" days").any()
    own, exact = map(float, re.search(r"AUC is ([\d.]+), and the model's (0\.\d+)", said).groups())
    assert exact == pytest.approx(model.evaluate(frame).auc, abs=1e-4) and 0.6 < own < exact


def test_blanks_combinations_and_the_rules_of_a_released_model_have_lines(loans):
    model, frame = pusu.load(Path(__file__).parents[1] / "released/56973b5/rules.pusu"), loans[1]
    card, said = card_of(model, frame, max_lines=500)
    assert card.filter(pl.col("range or value") == "(blank)", pl.col("column") == "job")["points"].item() < -10
    assert card.filter(pl.col("column").str.starts_with("rule"), pl.col("range or value").str.contains(" and ")).height
    assert card["range or value"].str.ends_with(" days").any()
    own, exact = map(float, re.search(r"AUC is ([\d.]+), and the model's (0\.\d+)", said).groups())
    assert exact - own < 0.01 and float(re.search(r"by ([\d.]+) points", said)[1]) < 10
    assert 12 < card_of(model, max_lines=20)[0].height <= 20


def test_edges_are_round_and_rare_values_share_a_line():
    random = np.random.default_rng(0)
    x, code = random.lognormal(10, 0.5, 4_000), random.zipf(1.3, 4_000) % 200
    y = np.log(x) - 10 + code % 2 + random.normal(size=4_000) > 0.5
    frame = pl.DataFrame({"x": x, "code": [f"c{k}" for k in code], "y": y})
    card, _ = card_of(pusu.train(frame, label="y"))
    ranges, codes = (card.filter(pl.col("column") == name) for name in ("x", "code"))
    assert ranges.height > 3 and all(
        edge.endswith("0") for edge in re.findall(r"[\d.]+", " ".join(ranges["range or value"]))
    )
    assert 10 < codes.height < 100 and codes["range or value"][-1] == "(any other value)"
    assert codes["rows"].sum() == ranges["rows"].sum() == 4_000


def test_the_command_writes_a_table_in_which_text_stays_text(command):
    rows = [{"=x": value, "y": n % 4 < k} for k, value in ((1, "=1+1"), (3, "plain")) for n in range(40)]
    pusu.train(rows, label="y").save("m.pusu")
    done = command("export", "m.pusu", "--to", "points")
    card = pl.read_csv(io.BytesIO(done.stdout))
    assert card.columns == ["column", "range or value", "rows", "rate", "points", "woe", "iv"]
    assert card.row(1)[:4] == ("'=x", "'=1+1", 40, 0.25) and card["points"][1] == pytest.approx(
        20 * math.log2(3), abs=6
    )
    assert "off by about" in done.err
    command("export", "m.pusu", "--to", "points", "-o", "card.xlsx")
    assert pl.read_excel("card.xlsx", engine="openpyxl")["points"].to_list() == card["points"].to_list()


def test_refusals(table, train):
    two = train(table(100, classes="ab").select("category", "y"))
    for model, options, words in [
        (train(table(100).select("category", "y")), {}, "has 3"),
        (train(table(100, classes="ab").select("text", "y")), {}, r'"text" \(text\) can\'t be exported as points'),
        (train(table(100, classes="ab").select("category", "y"), textbook=True, smoothing=0), {}, "count of 0"),
        (two, {"cost": {("a", "b"): 2}}, "one cut-off"),
        (two, {"prior": {"a": 1}}, "infinitely"),
        (two, {"double_odds": 0}, "double_odds"),
        (two, {"max_lines": 1}, "max_lines"),
        (two, {"table": "t"}, "to='sql'"),
    ]:
        with pytest.raises(pusu.PusuError, match=words):
            model.export(to="points", **options)


def lines_of(card, column):
    return card.filter(pl.col("column") == column, pl.col("range or value") != "(blank)")


def test_rows_rates_and_weights_of_evidence_are_those_of_the_data(loans):
    frame = loans[1].select("loan", "value", "age", "job", "y")
    card, _ = card_of(pusu.train(frame, label="y", no_interactions=True), positive="bad")
    bad, rows, values = (frame["y"] == "bad").to_numpy(), frame.to_dicts(), {}
    for column, text, size, rate, _, woe, _ in card[1:].rows():
        inside = np.array([applies(column, text, row) for row in rows])
        good_share, bad_share = inside[~bad].mean(), inside[bad].mean()
        wanted = inside.sum(), bad[inside].mean(), math.log(good_share / bad_share)
        assert (size, rate, woe) == pytest.approx(wanted, abs=1e-4)
        values[column] = values.get(column, 0) + (good_share - bad_share) * wanted[2]
    assert lines_of(card, "job")["iv"].to_list() == pytest.approx([values["job"]] * 4, abs=1e-4)


def test_a_value_with_a_handful_of_rows_gets_no_points():
    random = np.random.default_rng(0)
    state = np.append(random.choice(["CA", "NY", "TX"], 2_000), ["IN"] * 9)
    y = random.random(2_009) < np.select([state == "CA", state == "IN"], [0.6, 0], 0.3)
    card, _ = card_of(pusu.train(pl.DataFrame({"state": state, "y": y}), label="y"))
    assert card.select("range or value", "rows", "points").row(-1) == ("(any other value)", 9, 0)


@pytest.mark.parametrize("codes", [[-9, -8, -7], [997, 998, 999]])
def test_each_special_code_has_a_line(codes):
    random = np.random.default_rng(0)
    x = np.append(random.integers(80, size=5_000), np.repeat(codes, 200))
    risk = np.select([x == code for code in codes], [0.9, 0.5, 0.1], 0.55 - x / 200)
    frame = pl.DataFrame({"x": x, "y": random.random(len(x)) < risk})
    card, said = card_of(pusu.train(frame, label="y"), frame, max_lines=20)
    own = card.filter(pl.col("range or value").is_in(list(map(str, codes))))
    assert own["rows"].to_list() == [200] * 3 and own["points"].diff().min() > 30
    assert card.height > 8 and card["rows"][1:].sum() == len(x)
    assert float(re.search(r"by ([\d.]+) points", said)[1]) < 6


def turns(points):
    return np.count_nonzero(np.diff(np.sign(np.diff(points))))


@pytest.mark.parametrize("seed", range(4))
def test_points_turn_only_where_the_rows_do(seed):
    """One number with a rate of its own makes the model's kernel narrow, and so its table noisy everywhere."""
    random = np.random.default_rng(seed)
    rising, bowl, records = random.integers(1, 200, 6_000), random.uniform(-2, 2, 6_000), random.poisson(0.15, 6_000)
    rising[:600] = 0
    log_odds = rising / 100 - 4 * (rising == 0) + bowl**2 / 2 + 0.5 * records.clip(max=1) - 2
    frame = pl.DataFrame(
        {"rising": rising, "bowl": bowl, "records": records, "y": random.logistic(size=6_000) < log_odds}
    )
    card, _ = card_of(pusu.train(frame, label="y", no_interactions=True))
    assert [turns(lines_of(card, name)["points"]) for name in ("rising", "bowl", "records")] == [0, 1, 0]
    assert card["rows"].min() >= 30


def test_the_note_names_only_columns_that_have_no_line(loans):
    for max_lines in 8, 15, 30:
        card, said = card_of(loans[0], max_lines=max_lines)
        named = re.search(r"Columns with no line: (.*?)( and \d+ more)?\.", said)
        on_card = set(re.findall(r"\w+", " ".join(card["column"])))
        assert (named or max_lines == 30) and not on_card & set(named[1].split(", ") if named else [])
