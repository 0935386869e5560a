"""A model reads later data as it read its training data."""

import numpy as np
import polars as pl
import pytest

import pusu
from pusu.data.schema import Schema
from pusu.data.source import open_source

AGES = "age,label\n" + "".join(
    f"{20 + i % 20},young\n{60 + i % 20},old\n-999,{'old' if i else 'young'}\n" for i in range(40)
)


def same(one, other):
    np.testing.assert_allclose(one, other, atol=1e-12)


def reloaded(model):
    model.save("m.pusu")
    return pusu.load("m.pusu")


@pytest.mark.parametrize("missing", [["-999"], ["AGE=-999"], {"age": -999}])
def test_a_model_keeps_its_markers(missing, saved):
    model = reloaded(pusu.train(saved(AGES), label="label", missing=missing, textbook=True))
    blank = model.predict_proba({"age": None})
    for data in {"age": -999}, {"age": "-999.0"}, pl.DataFrame({"age": [-999]}), saved("age\n-999\n", "q.csv"):
        same(model.predict_proba(data), blank)
    twice = pusu.train(["t.csv", "t.csv"], label="label", missing=missing, textbook=True)
    for other in model.learn("t.csv"), pusu.train(["t.csv", "t.csv"], like=model):
        same(other.predict_proba({"age": 45}), twice.predict_proba({"age": 45}))
    same(twice.forget("t.csv").predict_proba({"age": 45}), model.predict_proba({"age": 45}))


def test_options_given_now_override_the_kept_ones_for_the_same_columns(saved):
    model = pusu.train(saved(AGES), label="label", missing={"age": -999}, textbook=True)
    blank = model.predict_proba({"age": None})
    same(model.predict_proba({"age": -999}, missing=["?"]), blank)
    same(model.predict_proba({"age": 25}, missing={"age": 25}), blank)
    assert model.predict_proba({"age": -999}, missing={"age": ""}).max() > 0.99


def test_a_marker_for_every_column_spares_the_label_and_the_weight(saved, said):
    name = saved("x,w,y\n" + "0,1,0\n5,2,0\n9,1,1\n7,0,1\n" * 5)
    assert pusu.train(name, label="y", row_weight="w", missing=["0"], textbook=True).classes == [0, 1]
    assert "To skip the rows that have it, give --missing y=0" in said()
    assert pusu.train(name, label="y", missing=["y=0"], textbook=True).classes == [1]


def test_a_marker_for_a_column_that_is_not_there_gets_a_warning(saved, said):
    pusu.train(saved(AGES), label="label", missing=["agee=-999"], textbook=True)
    assert 'the whole of "agee=-999" is used as a missing-value marker. Did you mean "age"?' in said()


@pytest.mark.parametrize("number", ["1", "NA"])
def test_a_marker_means_what_it_meant_in_training_whatever_the_other_rows(number, saved):
    name = saved("country,x,y\n" + f"NA,{number},south\nNA,2.5,south\nNO,2.5,north\nNO,1,north\n" * 5)
    model = reloaded(pusu.train(name, label="y", textbook=True))
    row = {"country": "NA", "x": "2"}
    alone = model.predict_proba(row)[0]
    assert np.allclose(alone, model.predict_proba(row | {"country": None})[0]) == (number == "NA")
    for other in {"country": "NO", "x": "NA"}, {"country": "NO", "x": "1"}:
        same(model.predict_proba([row, other])[0], alone)
        same(model.predict_proba(pl.DataFrame([row, other]))[0], alone)


def test_blanks_may_later_be_written_as_a_marker(saved):
    model = pusu.train(saved("c,y\n" + "r,a\n,b\ng,b\n" * 5), label="y", textbook=True)
    assert model.learn([{"c": "N/A", "y": "a"}]).predict_proba({"c": "N/A"})[0, 0] == pytest.approx(6 / 16)


@pytest.mark.parametrize("others", [0, 1, 30])
def test_an_invalid_number_in_dicts_is_refused_among_any_number_of_rows(others):
    rows = [{"x": "<5" if i == 7 else i / 3, "y": "ab"[i > 30]} for i in range(60)]
    model = pusu.train(rows, label="y", textbook=True)
    with pytest.raises(pusu.PusuError, match=f"row {others + 1}: \"x\" is 'abc'"):
        model.predict([{"x": 1}] * others + [{"x": "abc"}])
    same(model.predict_proba([{"x": 1}] * others + [{"x": "<5"}])[-1], model.predict_proba({"x": None})[0])


def test_a_kept_date_order_or_decimal_mark_is_never_overruled_by_other_rows(saved):
    name = saved("d;x;y\n" + "01/02/2024;1,500;a\n02/01/2024;7,250;b\n" * 5)
    model = reloaded(pusu.train(name, label="y", date_order="dmy", decimal=",", textbook=True))
    assert model.predict([{"d": "01/02/2024"}, {"d": "13/02/2024"}])[0] == "a"
    assert model.predict([{"x": "1,500"}, {"x": "2.5"}]).tolist() == ["a", "a"]
    american = saved("d,x\n02/01/2024,\n02/13/2024,\n", "q.csv")
    with pytest.raises(pusu.PusuError, match="seems to need --date-order mdy, but the model was trained with"):
        model.predict(american)
    assert model.predict(american, date_order="mdy")[0] == "a"


def test_a_unit_that_a_column_shares_is_kept(saved, said):
    name = saved("area,y\n" + "".join(f"{size}㎡,{'ab'[size > 80]}\n" for size in range(40, 130, 3)))
    model = reloaded(pusu.train(name, label="y", textbook=True))
    assert 'read in these units: "㎡" in "area"' in said()
    assert model.predict([{"area": "41.5 ㎡"}, {"area": 125}]).tolist() == ["a", "b"]
    with pytest.raises(pusu.PusuError, match="not a number"):
        model.predict({"area": "41 ft"})


def test_a_dict_with_a_list_of_words_is_one_row():
    model = pusu.train(
        [{"w": ["red", "rose"], "n": 1, "y": "a"}, {"w": ["blue"], "n": 5, "y": "b"}], label="y", textbook=True
    )
    for words in ["red"], ("rose", "red"), np.array(["red"]):
        assert model.predict({"w": words}).tolist() == ["a"]
    with pytest.raises(pusu.PusuError, match="a dict is one row"):
        model.predict({"n": [1, 2]})
    with pytest.raises(pusu.PusuError, match="a dict is one row"):
        pusu.train({"n": [1, 2], "y": ["a", "b"]}, label="y")


def test_evaluating_on_labels_in_another_spelling_is_refused_showing_both(saved):
    model = pusu.train(saved("x,y\nr,>50K\nb,<=50K\n"), label="y", textbook=True)
    with pytest.raises(pusu.PusuError, match=r'The data has "<=50K\.", ">50K\.", and the model has "<=50K", ">50K"'):
        model.evaluate(saved("x,y\nr,>50K.\nb,<=50K.\n", "q.csv"))


def test_models_that_read_a_column_in_different_units_do_not_merge():
    def weighed(unit, **options):
        return pusu.train([{"x": f"{at} {unit}", "y": "ab"[at > 5]} for at in range(1, 12)], label="y", **options)

    kilograms = weighed("kg", textbook=True)
    with pytest.raises(pusu.PusuError, match='"x" is kg in the first and g in the second'):
        pusu.merge([kilograms, weighed("g", textbook=True)])
    assert pusu.merge([kilograms, weighed("g", like=kilograms)]).summary.rows == 22


def test_a_model_of_format_2_reads_cells_as_it_did(saved):
    reading = {"options": {}, "na_values": [], "literal_values": {}, "units": {}, "invalid_cells": {"x": ["RM900"]}}
    recipe = {"label": "y", "kinds": {"x": "gaussian", "c": "category"}, "date_orders": {}, "decimal_comma": False}
    schema = Schema.from_json(Schema.from_json(recipe | {"reading": reading}).to_json())
    (batch,) = open_source(saved('x,c\nRM900,="07"\n52%,a\n')).batches(recipe["kinds"], schema=schema)
    np.testing.assert_equal(batch.numbers("x"), [np.nan, 0.52])
    assert batch.categories("c").values == ['="07"', "a"]
