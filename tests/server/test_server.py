import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest

import pusu
from pusu.base.network import tcp_listener
from pusu.server.run import MAX_CONNECTIONS
from pusu.server.service import MAX_BODY_BYTES, MAX_ROWS


@pytest.fixture(scope="module")
def server(start, tuned):
    return start(tuned)


@pytest.fixture(scope="module")
def rows(table):
    return json.loads(table(40, seed=5).write_json())


def small(*classes):
    return pusu.train([{"colour": f"c{k}", "y": label} for k, label in enumerate(classes)] * 10, label="y")


def test_answers_are_those_of_the_library(server, tuned, rows):
    answers = server.ask("/predict", rows)
    assert [answer["prediction"] for answer in answers] == tuned.predict(rows).tolist()
    assert np.allclose([list(answer["posterior"].values()) for answer in answers], tuned.predict_proba(rows))
    for row, answer in zip(rows[:10], answers, strict=False):
        alone = server.ask("/predict", row)
        assert alone["posterior"] == pytest.approx(answer["posterior"], abs=1e-5)
        assert "warnings" not in alone
    assert server.ask("/predict", []) == []


def test_an_explanation_is_that_of_the_command(server, command):
    printed = command("explain", server.model, "category=v1", "text=cheap pills", "--json").json
    assert server.ask("/explain", {"category": "v1", "text": "cheap pills"}) == printed


def test_a_misspelled_column_is_reported_in_the_answer(server):
    for route in "/predict", "/explain":
        warning = server.ask(route, {"numbr": 3, "Category ": "v1", "y": {"the label": "is not read"}})["warnings"][0]
        assert '"numbr"' in warning and 'Did you mean "number"' in warning
    assert '"numbr"' in server.ask("/predict", [{"number": 3}, {"numbr": 3}])[0]["warnings"][0]


def test_null_is_an_empty_cell_and_a_row_without_evidence_is_marked(server, tuned):
    blank, absent, unseen = server.ask("/predict", [{"category": None}, {}, {"category": "never seen"}])
    assert list(blank["posterior"].values()) == pytest.approx(tuned.predict_proba({"category": None})[0])
    assert "only the prior" in absent["warnings"][0] and unseen == absent


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"number": "abc"}, 422, '"number"'),
        ([{"number": 1}] * 99 + [{"number": "abc"}], 422, 'row 100: "number"'),
        ({"number": 10**400}, 422, '"number"'),
        ({"date": "the day after"}, 422, '"date"'),
        ({"poisson": -1}, 422, '"poisson"'),
        ({"category": ["v1", "v2"]}, 422, '"category" is a list'),
        ([{}, {"text": {"a": 1}}], 422, 'row 2: "text" is an object'),
        ([{}, 3], 422, "row 2 is not an object"),
        (b"null", 422, "not an object"),
        (b"", 400, "not JSON"),
        (b"number=3", 400, "not JSON"),
        (b'{"category": "caf\xe9"}', 400, "UTF-8"),
        (b'{"category": "\\ud800"}', 400, "UTF-8"),
        pytest.param(b"[" * 100_000, 400, "not JSON", id="nested"),
        ([{}] * (MAX_ROWS + 1), 413, f"{MAX_ROWS:,}"),
    ],
)
def test_bad_input_is_refused_with_its_cause(server, body, status, words):
    assert words in server.ask("/predict", body, status)["error"]


def test_a_string_is_never_a_path(server, table, tmp_path):
    table(1).write_csv(path := tmp_path / "rows.csv")
    for route in "/predict", "/explain":
        for body in str(path), [str(path)]:
            assert "object" in server.ask(route, body, 422)["error"]


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused(server, declared):
    connection = server.connect()
    if declared:
        connection.request("POST", "/predict", headers={"Content-Length": MAX_BODY_BYTES + 1})
    else:
        connection.request("POST", "/predict", iter([b" " * MAX_BODY_BYTES, b"{}"]))
    reply = connection.getresponse()
    assert reply.status == 413 and f"{MAX_BODY_BYTES:,}" in reply.read().decode()
    connection.close()
    assert server.ask("/health")["limits"] == {"body_bytes": MAX_BODY_BYTES, "rows": MAX_ROWS}


def test_a_wrong_route_names_the_right_ones(server):
    assert "POST to /predict" in server.ask("/predict", status=405)["error"]
    assert "POST to /predict" in server.ask("/docs", status=404)["error"]


def test_the_schema_is_valid_and_describes_requests_and_answers(server, tuned, rows):
    document = server.ask("/openapi.json")
    openapi_spec_validator.validate(document)
    schemas = document["components"]["schemas"]
    assert list(schemas["Row"]["properties"]) == list(tuned.summary.columns)
    for row in rows[0], *schemas["Row"]["examples"]:
        jsonschema.validate(row, schemas["Row"])
        jsonschema.validate(server.ask("/predict", row), schemas["Answer"])
        jsonschema.validate(server.ask("/explain", row), schemas["Explanation"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"number": "abc"}, schemas["Row"])


def test_requests_leave_nothing_in_the_log(server):
    server.ask("/predict", [{"unknown": 1, "category": "never seen"}] * 200)
    server.ask("/predict", {"number": "abc"}, 422)
    assert server.log.empty()


def test_reloading_deciding_and_stopping(start):
    server = start(small(1, 2), "--positive", "2", "--threshold", "0")
    done = threading.Event()

    def keep_asking():
        seen, deadline = set(), time.monotonic() + 60
        for _ in range(5_000):
            last = done.is_set() or time.monotonic() > deadline
            answer = server.ask("/predict", {"colour": "c0"})
            seen.add((answer["prediction"], *answer["posterior"]))
            if last:
                break
            time.sleep(0.01)
        return seen

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            server.model.write_bytes(server.model.read_bytes()[:-100])
            server.says("previous model stays in use")
            assert server.ask("/health")["reload_failed"]
            small("a", "b").save(server.model)  # It lacks the positive class.
            server.says("not a class of this model")
            small(1, 2, 3).save(server.model)
            server.says("reloaded")
        finally:
            done.set()
    assert asking.result() == {(2, "1", "2"), (2, "1", "2", "3")}
    health = server.ask("/health")
    assert not health["reload_failed"] and health["model"]["classes"] == [1, 2, 3]

    # A request that has begun is answered before the server ends.
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as client:
        client.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
        )
        assert b" 100 " in client.recv(1000)
        server.process.terminate()
        time.sleep(0.5)
        client.sendall(b"{}")
        assert b" 200 " in client.recv(1000)
    assert server.process.wait(30) == 0


def test_refusals_at_the_start(command):
    (model := small("a", "b")).save("m.pusu")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in command("serve", "m.pusu", "--listen", address, code=2).err
        assert "can't open the model" in command("serve", "absent.pusu", "--listen", address, code=2).err
        assert "--threshold" in command("serve", "m.pusu", "--listen", address, "--positive", "a", code=2).err
        for options, words in ({"leave_one_out": True}, "leave_one_out"), ({"priors": {}}, 'mean "prior"'):
            with pytest.raises(pusu.PusuError, match=words):
                model.serve(listen=address, **options)
    assert "HOST:PORT" in command("serve", "m.pusu", "--listen", "localhost", code=2).err


def test_listening_beyond_loopback_warns(monkeypatch):
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("192.0.2.1", 80))  # The socket itself is on loopback.
    with pytest.warns(pusu.PusuWarning, match="no passwords"), tcp_listener("127.0.0.1:0", "this server", ""):
        pass


def test_tags_and_vectors(start):
    random = np.random.default_rng(0)
    present = random.random((200, 2)) < 0.5
    rows = [
        {"v": (random.normal(size=2) + 3 * has).tolist(), "y": [tag for tag, on in zip("ab", has, strict=True) if on]}
        for has in present
    ]
    model = pusu.train(rows, label="y")
    server, asked = start(model, "--threshold", "0.4"), [{"v": [3, 3]}, {"v": [0, 3.0]}, {"v": [0, 0]}]
    answers, document = server.ask("/predict", asked), server.ask("/openapi.json")
    assert [answer["prediction"] for answer in answers] == [["a", "b"], ["b"], []]
    assert np.allclose([list(answer["posterior"].values()) for answer in answers], model.predict_proba(asked))
    assert server.ask("/predict", asked[1])["prediction"] == ["b"]
    assert [server.ask(f"/explain{query}", asked[1])["prediction"] for query in ("", "?tag=a")] == ["b", "not a"]
    between = next(
        {"v": [x / 100, 3]} for x in range(300) if 0.4 < model.predict_proba({"v": [x / 100, 3]})[0, 0] < 0.5
    )
    assert (
        server.ask("/explain?tag=a", between)["prediction"] == "a"
        and "a" in server.ask("/predict", between)["prediction"]
    )
    for vector in [1, 2, 3], ["a", "b"]:
        assert '"v"' in server.ask("/predict", {"v": vector}, 422)["error"]
    openapi_spec_validator.validate(document)
    jsonschema.validate(asked[0], document["components"]["schemas"]["Row"])
    jsonschema.validate(answers[0], document["components"]["schemas"]["Answer"])
    connection = server.connect()
    connection.request("POST", "/", b"v=[3,3]")
    assert "Tags: " in connection.getresponse().read().decode()
    connection.close()


def test_another_sites_name_in_host_is_refused(start):
    server = start(small("a", "b"), "--allow-host", "Scores.example")

    def status(host):
        with closing(server.connect()) as connection:
            connection.request("GET", "/health", headers={"Host": host})
            return connection.getresponse().status

    own = ["localhost", f"LOCALHOST:{server.port}", "127.0.0.1", f"[::1]:{server.port}", "scores.example:443"]
    assert {status(host) for host in own} == {200}
    others = ["other.example", f"other.example:{server.port}", "localhost.other.example", "127.0.0.1.other.example"]
    assert {status(host) for host in others} == {403}


def test_silent_connections_time_out_and_a_slow_body_does_not(server):
    with ExitStack() as stack:
        address = "127.0.0.1", server.port
        slow = stack.enter_context(socket.create_connection(address, timeout=30))
        slow.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{")
        assert server.ask("/health")["status"] == "ok"  # By now the slow request has been let in.
        unfinished, *silent = (
            stack.enter_context(socket.create_connection(address, timeout=30)) for _ in range(MAX_CONNECTIONS - 1)
        )
        unfinished.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n")
        assert {connection.recv(1) for connection in [unfinished, *silent]} == {b""}
        assert server.ask("/health")["status"] == "ok"
        slow.sendall(b"}")
        assert b" 200 " in slow.recv(1000)
