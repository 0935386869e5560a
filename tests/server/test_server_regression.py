"""Serving a model whose label is a number."""

import warnings

import pytest

import pusu

ROW = {"km": 12, "items": 2, "vehicle": "bike", "weather": "rain", "period": "morning"}


@pytest.fixture(scope="module")
def timer(examples):
    with warnings.catch_warnings(action="ignore"):
        return pusu.train(examples / "deliveries/train.csv", label="minutes")


@pytest.fixture(scope="module")
def server(start, timer):
    return start(timer, "--coverage", "80%", "--novelty")


def test_the_answers_are_the_librarys_and_the_schemas(server, timer):
    full, empty = server.ask("/predict", [ROW, {}])
    assert full == pytest.approx(timer.predict_frame(ROW, coverage=0.8, novelty=True).row(0, named=True))
    assert empty["prediction"] == pytest.approx(timer.summary.mean) and "only the average" in empty["warnings"][0]
    assert server.ask("/openapi.json")["components"]["schemas"]["Answer"]["required"] == list(full)


def test_the_explanation_adds_up_and_has_the_servers_range(server):
    found, answer = server.ask("/explain", ROW), server.ask("/predict", ROW)
    assert found["average"] + sum(term["effect"] for term in found["terms"]) == pytest.approx(answer["prediction"])
    assert (found["low"], found["high"], found["coverage"]) == (answer["low"], answer["high"], 0.8)


def test_the_page(server):
    connection = server.connect()
    connection.request("POST", "/", b"km=12&vehicle=bike")
    page = connection.getresponse().read().decode()
    connection.close()
    assert "The answer is a number" in page and "km is 12" in page and "with a probability of 80%" in page


def test_options_for_classes_are_refused(timer):
    with pytest.raises(pusu.PusuError, match="needs classes"):
        timer.serve(listen="127.0.0.1:0", prior="balanced")
