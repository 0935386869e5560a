"""The spamd protocol, byte for byte, and the server's limits."""

import re
import socket
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pusu.mail import SpamFilter, spamd, store

OK, PING, PONG = b"SPAMD/1.1 0 EX_OK\r\n", b"PING SPAMC/1.5\r\n\r\n", b"SPAMD/1.5 0 PONG\r\n"
SPAM, HAM = b"Spam: True ; 11.9 / 4.6\r\n\r\n", b"Spam: False ; -11.5 / 4.6\r\n\r\n"


def connect(address):
    client = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
    client.settimeout(20)
    client.connect(address)
    return client


def reply_to(client):
    with client.makefile("rb") as file:
        return file.read()


def ask(address, data, half_close=True):
    with connect(address) as client:
        client.sendall(data)
        if half_close:
            client.shutdown(socket.SHUT_WR)
        return reply_to(client)


def request(command, message, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", "User: anyone", *headers, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(lines).encode() + message


def with_body(body, verdict=SPAM):
    return OK + b"Content-length: %d\r\n" % len(body) + verdict + body


def test_each_command(address, shared_db, prize, meeting):
    filtered = SpamFilter(shared_db).filter(prize)
    assert ask(address, PING, half_close=False) == ask(address, b"PING SPAMC/1.2\r\n", half_close=False) == PONG
    assert ask(address, b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert ask(address, request("CHECK", prize), half_close=False) == OK + SPAM
    assert ask(address, request("CHECK", meeting)) == OK + HAM
    assert ask(address, request("SYMBOLS", prize)) == with_body(b"PUSU_SPAM")
    assert ask(address, request("PROCESS", prize)) == with_body(filtered)
    assert ask(address, request("HEADERS", prize)) == with_body(filtered[: filtered.index(b"\n\n") + 2])
    assert ask(address, request("REPORT_IFSPAM", meeting)) == with_body(b"", HAM)
    assert ask(address, request("REPORT_IFSPAM", prize)) == ask(address, request("REPORT", prize))


def test_older_and_optional_forms(address, prize):
    assert ask(address, b"CHECK SPAMC/1.2\n\n" + prize) == OK + SPAM
    assert ask(address, request("CHECK", zlib.compress(prize), "Compress: zlib")) == OK + SPAM
    assert ask(address, request("SYMBOLS", prize, version="1.2")) == OK + SPAM + b"PUSU_SPAM\r\n"
    assert ask(address, request("PROCESS", prize, version="1.1")).startswith(b"SPAMD/1.0 0 EX_OK\r\nX-Spam-Flag: YES")
    report = ask(address, request("REPORT", prize, version="1.2"))
    assert report.startswith(OK + SPAM + b"pusu: spam")
    assert report.isascii()


def test_the_reply_has_what_rspamd_looks_for(address, prize, meeting):
    for message, sign in (prize, 1), (meeting, -1):
        reply = ask(address, request("HEADERS", message)).decode()
        score, symbols = re.search(r"(?m)^X-Spam-Status: \S+, score=([-\d.]+) .* tests=(\S+,\S+)$", reply).groups()
        assert (float(score) * sign > 5, symbols) == (True, "PUSU,PUSU_SPAM" if sign > 0 else "PUSU,PUSU_HAM")


def test_the_report_s_rows_add_up_as_postal_adds_them(address, shared_db, prize, meeting):
    for message in prize, meeting, b"":
        table = re.split(r"(?m)^---.*\n", ask(address, request("REPORT", message, version="1.2")).decode())[-1]
        points = [float(re.match(r"([- ]?[\d.]+)\s+\w+\s+", row)[1]) for row in table.splitlines()]
        assert sum(points) == pytest.approx(SpamFilter(shared_db).score(message).log_odds, abs=0.01)


def test_rounding_never_carries_a_score_over_the_threshold(shared_db, prize):
    just_above = SpamFilter(shared_db).score(prize).p_spam + 1e-7
    check = spamd.first_line(b"CHECK SPAMC/1.5")
    reply = spamd.reply_to(SpamFilter(shared_db, spam_above=just_above), check, prize, allow_tell=False)
    assert reply == OK + b"Spam: False ; 11.8 / 11.9\r\n\r\n"


BAD = {
    "HTTP": (b"GET / HTTP/1.1\r\n\r\n", 76),
    "unknown command": (request("RUN", b""), 76),
    "long line": (b"A" * 200_000, 76),
    "no colon": (request("CHECK", b"", "nonsense"), 76),
    "many headers": (request("CHECK", b"", *["A: b"] * 99), 76),
    "negative length": (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
    "cut in the headers": (b"CHECK SPAMC/1.5\r\nUser: a\r\n", 76),
    "cut in the message": (request("PROCESS", b"hello")[:-1], 76),
    "too large": (b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n" + b"x" * 500_000, 65),
    "not zlib": (request("CHECK", b"hello", "Compress: zlib"), 76),
    "TELL": (request("TELL", b"hello", "Set: local", "Message-class: spam"), 77),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_request_gets_one_line(address, name):
    data, code = BAD[name]
    (line,) = ask(address, data).splitlines()
    assert line.startswith(b"SPAMD/1.0 %d EX_" % code)


def test_compression_does_not_lift_the_limit(trained, monkeypatch):
    monkeypatch.setattr(spamd, "MAX_MESSAGE", 1000)
    with pytest.raises(spamd.RequestError, match="is over"):
        check = spamd.Request("CHECK", (1, 5), {"compress": "zlib"})
        spamd.reply_to(trained, check, zlib.compress(bytes(1001)), allow_tell=False)


PIECES = [b"Content-length: ", b"3", b"\r\n", b"Compress: zlib", b"Set: local", b":"]


@given(rest=st.lists(st.sampled_from(PIECES) | st.binary(max_size=5)).map(b"".join))
def test_any_request_gets_an_answer_or_a_reason(address, rest):
    assert ask(address, b"PROCESS SPAMC/1.5\r\n" + rest).startswith((OK, b"SPAMD/1.0 76 ", b"SPAMD/1.0 65 "))


def test_tell(start_server, db, prize):
    address = start_server(db, "--allow-tell").address
    learn, forget = request("TELL", prize, "Message-class: ham", "Set: local"), request("TELL", prize, "Remove: local")
    assert [ask(address, learn) for _ in range(2)] == [OK + b"DidSet: local\r\n\r\n", OK + b"\r\n"]
    assert b"Spam: False" in ask(address, request("CHECK", prize))
    assert [ask(address, forget) for _ in range(2)] == [OK + b"DidRemove: local\r\n\r\n", OK + b"\r\n"]
    assert b" 76 " in ask(address, request("TELL", prize, "Set: local"))
    with ThreadPoolExecutor(3) as pool, store.writing(db):
        waiting = [pool.submit(ask, address, forget) for _ in range(3)]
        assert ask(address, request("CHECK", prize)) == OK + SPAM
    assert [future.result() for future in waiting] == [OK + b"\r\n"] * 3


def test_a_lost_database_is_a_temporary_failure(start_server, db, prize):
    server = start_server(db, "--allow-tell")
    away = db.rename(db.with_name("away.db"))
    assert b" 75 " in ask(server.address, request("CHECK", prize))
    assert "no mail database" in server.stderr.readline()
    assert b" 75 " in ask(server.address, request("TELL", prize, "Message-class: ham", "Set: local"))
    away.rename(db)
    assert ask(server.address, request("CHECK", prize)) == OK + SPAM


def is_dropped(client):
    with suppress(ConnectionResetError):
        return client.recv(1) == b""
    return True


@pytest.mark.parametrize("limit", [{"MAX_CONNECTIONS": 3}, {"MAX_BUFFERED": 3000}])
def test_stalled_clients_make_room(start_server, db, prize, limit):
    address = start_server(db, **limit).address
    with ExitStack() as stack:
        first = stack.enter_context(connect(address))
        first.sendall(request("CHECK", bytes(1001))[:-1])
        for _ in range(5):
            assert ask(address, request("CHECK", prize)) == OK + SPAM
            stack.enter_context(connect(address)).sendall(request("CHECK", bytes(1001))[:-1])
        assert is_dropped(first)


def test_a_silent_client_is_dropped(start_server, db):
    with connect(start_server(db, IDLE_SECONDS=0.05).address) as client:
        assert is_dropped(client)


def test_many_clients_beside_a_learner(start_server, db, trained, prize):
    address = start_server(db).address
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(ask, [address] * 100, [request("CHECK", prize)] * 100)
        for number in range(10):
            trained.learn(b"note %d" % number, spam=False)
        assert all(reply.startswith(OK + b"Spam: True") for reply in replies)


def test_a_unix_socket_from_start_to_stop(start_server, command, db, prize):
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        path = f"{folder}/spamd"
        killed = start_server(db, "--socket", path)
        assert "already in use" in command("mail", "serve", "--db", db, "--socket", path, code=2).err
        killed.kill()
        killed.wait()
        server = start_server(db, "--socket", path)
        with connect(path) as client:
            client.sendall(request("CHECK", prize)[:-1])
            assert ask(path, PING) == PONG
            server.terminate()
            client.sendall(prize[-1:])
            assert reply_to(client) == OK + SPAM
        assert (server.wait(), server.stderr.read(), Path(path).exists()) == (0, "", False)


def test_a_bad_place_is_refused(command, db, address):
    for options, naming in [
        (["--listen", "7830x"], "HOST:PORT"),
        (["--listen", "{}:{}".format(*address)], "already in use"),
        (["--socket", db], "can't listen"),
        (["--socket", "s", "--listen", "127.0.0.1:0"], "not both"),
    ]:
        assert naming in command("mail", "serve", "--db", db, *options, code=2).err
    assert db.exists()
