"""The library as a program uses it: types, refusals, threads and processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import pusu

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning", "error::RuntimeWarning")

ROWS = [
    {
        "size": i * 1.5 % 7,
        "colour": "rgb"[i % 3],
        "note": f"{('so good', 'not good')[i % 2]} item w{i}",
        "y": "ab"[i % 2],
    }
    for i in range(18)
]


@pytest.fixture(scope="module")
def model():
    return pusu.train(ROWS, label="y")


def labelled(labels):
    return [{"x": f"v{index}", "y": label} for index, label in enumerate(labels)] * 2


@pytest.mark.parametrize(
    ("labels", "classes", "dtype"),
    [
        (["b", "a", "B"], ["B", "a", "b"], object),
        ([10, 9, -1], [-1, 9, 10], np.int64),
        (["10", "9", "x"], ["9", "10", "x"], object),
        ([True, False], [False, True], bool),
        ([1.0, 0.0], [0, 1], np.int64),
        (list(np.array([3, 1], np.uint8)), [1, 3], np.int64),
    ],
)
def test_classes_are_sorted_and_keep_their_type(labels, classes, dtype):
    model = pickle.loads(pickle.dumps(pusu.train(rows := labelled(labels), label="y")))
    assert [(type(label), label) for label in model.classes] == [(type(label), label) for label in classes]
    assert (model.predict(rows).tolist(), model.predict(rows).dtype) == (labels * 2, dtype)
    assert model.predict_frame(rows, rank=labels[0]).height == len(rows)
    assert list(model.evaluate(rows, prior={labels[0]: 0.4}).classes) == classes


@pytest.mark.parametrize(
    ("old", "new", "classes"),
    [([1, 2], ["2.0", "3"], [1, 2, 3]), (["1", "x"], [1, 2], ["1", "2", "x"]), ([True], ["FALSE"], [False, True])],
)
def test_new_labels_join_the_old_in_their_type(old, new, classes):
    model = pusu.train(labelled(old), label="y").learn(labelled(new))
    assert [(type(label), label) for label in model.classes] == [(type(label), label) for label in classes]


@pytest.mark.parametrize(("old", "new"), [([True, False], [1, 0]), ([1, 0], [True, False])])
def test_true_and_1_are_two_classes_that_a_dict_keeps_apart(old, new):
    model = pusu.train(labelled(old), label="y").learn(labelled(new))
    assert len(set(model.classes)) == len(model.evaluate(labelled(old)).classes) == 4


def test_two_classes_never_share_a_spelling(tmp_path):
    (tmp_path / "comma.csv").write_text("x;y\na;1,000\nb;2,5\n")
    (tmp_path / "point.csv").write_text('x,y\na,"1,000"\nb,"2,000.5"\n')
    model = pickle.loads(pickle.dumps(pusu.train(tmp_path, label="y")))
    assert model.predict_frame({"x": "a"}).columns[1:] == ["p_1", "p_2.5", "p_1000", "p_2000.5"]


def test_every_frame_gives_the_same_model(model, tmp_path):
    frame = pl.DataFrame(ROWS)
    frame.write_csv(tmp_path / "rows.csv")
    for data in frame, frame.lazy(), frame.to_arrow(), pd.DataFrame(ROWS), iter(ROWS), tmp_path / "rows.csv":
        assert pickle.dumps(pusu.train(data, label="y")) == pickle.dumps(model)


def test_columns_may_be_numbered():
    frame = pd.DataFrame([["a", 1.5], ["b", 7.5]] * 3)
    model = pusu.train(frame, label=0, kinds={1: "gaussian"})
    assert list(model.predict(frame)) == list(frame[0])


def test_no_rows_get_no_answers(model):
    for nothing in [], pl.DataFrame(ROWS).clear():
        assert (model.predict(nothing).shape, model.predict_proba(nothing).shape) == ((0,), (0, 2))
        assert model.predict_frame(nothing).columns == ["prediction", "p_a", "p_b"]


def test_an_unknown_name_in_a_dict_is_warned_about(model):
    with pytest.warns(pusu.PusuWarning, match='no column "color".*Did you mean "colour"') as said:
        model.predict({"color": "r"})
    assert said[-1].filename == __file__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: pusu.train(ROWS), "`label`"),
        (lambda _: pusu.train([], label="y"), "no rows"),
        (lambda _: pusu.train(np.eye(3), label="y"), "can't read data from a ndarray"),
        (lambda _: pusu.train(ROWS, label="y", textbook=True, smoothing="1"), "`smoothing` takes a number"),
        (lambda _: pusu.train(ROWS, label="y", textbook=True, variance="n"), "`variance` takes"),
        (lambda _: pusu.train(ROWS, label="y", kinds=["size"]), "kinds takes a dict"),
        (lambda _: pusu.train(ROWS, label="y", text_book=True), 'no option "text_book"'),
        (lambda model: pusu.train(ROWS, like=model, textbook=True), "leave out `textbook`"),
        (lambda model: pusu.train(ROWS, like=model, label="Colour"), '"Colour" is a feature of the model given with'),
        (lambda model: pusu.train(ROWS, like=model, row_weight="size"), '"size" is a feature of the model given with'),
        (lambda model: pusu.merge(model), "takes a list"),
        (lambda _: pusu.merge([]), "takes a list"),
        (lambda model: pusu.merge([model, None]), "the path of a model's file, not a NoneType"),
        (lambda _: pusu.train(ROWS, label=pd.Series(["a"])), "label takes the name of one of the data's columns"),
        (lambda _: pusu.Model("a.pusu"), "pusu.load"),
        (lambda model: model.save(None), "the path of a model's file, not a NoneType"),
        (lambda model: pusu.update(model, lambda old: old), "the path of a model's file, not a Model"),
        (lambda model: model.report(ROWS, "page.html"), "the HTML file to write, as its first argument, not a list"),
        (lambda model: model.explain(pd.Series(["a", "b"])), "looks like a column"),
        (lambda model: model.learn({"size": 1}), "no rows with a label"),
        (lambda model: model.predict({"size": [1, 2]}), "a dict is one row"),
        (lambda model: model.predict({"size": "large"}), "not a number"),
        (lambda model: model.predict(pl.DataFrame({"size": [1]})), 'no columns "colour", "note"'),
    ],
)
def test_refusals(model, call, message):
    with pytest.raises(pusu.PusuError, match=message):
        call(model)


def test_an_update_that_fails_leaves_the_file_and_frees_it(model, tmp_path):
    model.save(path := tmp_path / "model")
    with pytest.raises(pusu.PusuError, match="must return the new model"):
        pusu.update(path, lambda old: None)
    with pytest.raises(pusu.PusuError, match="never learned"):
        pusu.update(path, lambda old: old.forget({"y": "z"}))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: pusu.update(path, lambda old: old.learn(row)), ROWS[:4]))
    assert pusu.load(path).summary.rows == 22


def test_threads_share_a_model_from_its_first_use(model):
    def ask(model, row):
        return np.vstack([model.predict_proba(row), model.log_joint([row, row], leave_one_out=True)])

    fresh = pusu.merge([model])
    with ThreadPoolExecutor(8) as pool:
        scored = list(pool.map(ask, [fresh] * len(ROWS), ROWS))
    assert_array_equal(scored, [ask(model, row) for row in ROWS])
