"""The database: its format, its refusals, its locks, and kills."""

import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pusu import PusuError
from pusu.mail import SpamFilter, store

STORED = Path(__file__).with_name("stored")


def test_version_1_keeps_its_counts_and_forgets_the_tokens_that_it_learned(tmp_path, sql):
    """The files in stored/ are never made again. Their message has other tokens under today's tokeniser."""
    with closing(sqlite3.connect(tmp_path / "1.db")) as connection:
        connection.executescript((STORED / "version-1.sql").read_text(encoding="utf-8"))
    spam_filter, message = SpamFilter(tmp_path / "1.db"), (STORED / "version-1.eml").read_bytes()
    assert (spam_filter.status().spam, spam_filter.status().ham, spam_filter.status().tokens) == (2, 1, 58)
    assert spam_filter.score(message.replace(b"<1@", b"<2@")).p_spam > 0.9
    assert spam_filter.learn(message, spam=True).known == 1
    assert spam_filter.forget(message) == 1
    assert spam_filter.status().tokens == 18
    rest = sql(tmp_path / "1.db", "SELECT key, spam, ham FROM tokens")
    spam_filter.learn(message, spam=True)
    assert spam_filter.score(message.replace(b"<1@", b"<2@")).p_spam > 0.9
    spam_filter.forget(message)
    assert sql(tmp_path / "1.db", "SELECT key, spam, ham FROM tokens") == rest


def test_a_large_batch_is_counted_as_a_small_one_is(tmp_path, monkeypatch, sql, shared_db, spam, ham):
    monkeypatch.setattr(store, "NUMPY_KEYS", 1)
    spam_filter, counts = SpamFilter(tmp_path / "new.db"), "SELECT key, spam, ham FROM tokens"
    spam_filter.learn(spam + ham, spam=True)
    spam_filter.learn(ham, spam=False)
    assert sql(tmp_path / "new.db", counts) == sql(shared_db, counts)


def test_the_default_database_is_private_and_holds_no_text(tmp_path, monkeypatch, meeting):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    SpamFilter().learn(meeting, spam=False)
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "pusu", tmp_path / "pusu/mail.db")] == [0o700, 0o600]
    assert b"meeting" not in (tmp_path / "pusu/mail.db").read_bytes()


def test_any_file_name_will_do(tmp_path):
    SpamFilter(tmp_path / "邮件 ?#%41.db").learn(b"hello")
    assert [path.name for path in tmp_path.iterdir()] == ["邮件 ?#%41.db"]


@pytest.mark.parametrize("call", ["score", "explain", "filter", "forget", "status", "prune"])
def test_only_learning_creates_a_database(tmp_path, call):
    with pytest.raises(PusuError, match="no mail database at"):
        getattr(SpamFilter(tmp_path / "absent.db"), call)(*([] if call in ("status", "prune") else [b"hello"]))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        ("PRAGMA user_version = 3", "format 3.*upgrade"),
        ("UPDATE totals SET tokeniser = 3", "tokeniser 3.*upgrade"),
        ("PRAGMA application_id = 0", "not a pusu mail database"),
        ("DELETE FROM totals", "damaged"),
        ("UPDATE totals SET spam = 'x'", "damaged"),
        ("DROP TABLE messages", "damaged"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-1800], "cut off"),
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:-4096], "damaged"),
        (lambda data: b"From x\n" * 999, "not a pusu mail database"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_and_left_alone(trained, db, sql, prize, change, naming):
    db.write_bytes(change(db.read_bytes())) if callable(change) else sql(db, change)
    before = db.read_bytes()
    for call in trained.score, trained.learn:
        with pytest.raises(PusuError, match=naming):
            call(prize)
    assert db.read_bytes() == before


@pytest.mark.parametrize("value", ["-1", "'x'"])
def test_damaged_counts_are_refused(trained, db, sql, prize, value):
    sql(db, f"UPDATE tokens SET ham = {value}")
    with pytest.raises(PusuError, match="damaged"):
        trained.score(prize)


def test_a_learner_at_work_holds_up_no_delivery(trained, db, prize, monkeypatch):
    monkeypatch.setattr(store, "LOCK_TIMEOUT", 0)
    before = trained.score(prize)
    with store.writing(db) as counts:
        counts.add({b"digest": array("I", range(300_000)).tobytes()}, spam=False)  # More than SQLite's usual cache.
        assert trained.score(prize) == before
        with pytest.raises(PusuError, match="locked"):
            trained.learn(prize)
    assert trained.status().ham == 13


def test_threads_that_create_learn_and_score_at_once(tmp_path, sql, shared_db, spam, ham):
    spam_filter = SpamFilter(tmp_path / "new.db")

    def work(message):
        learned = spam_filter.learn(message, spam=message in spam)
        spam_filter.score(message)
        return learned.new

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, sorted((spam + ham) * 2))) == 24
    counts = "SELECT key, spam, ham FROM tokens"
    assert sql(tmp_path / "new.db", counts) == sql(shared_db, counts)


# With a tiny cache, the transaction reaches the file before the kill, as it would during a commit.
KILLED = """
import array, os, pathlib, signal, sys
from pusu.mail import store
with store.writing(pathlib.Path(sys.argv[1])) as counts:
    counts.sql.execute("COMMIT")
    for statement in "PRAGMA cache_size = 1", "PRAGMA cache_spill = ON", "BEGIN IMMEDIATE":
        counts.sql.execute(statement)
    counts.add({b"digest": array.array("I", range(0, 2**32, 2**18)).tobytes()}, spam=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_kill_in_mid_write_is_undone_by_the_next_delivery(trained, db, prize):
    before, score = db.read_bytes(), trained.score(prize)
    assert subprocess.run([sys.executable, "-c", KILLED, db]).returncode == -signal.SIGKILL
    assert db.read_bytes() != before
    assert trained.score(prize) == score
    assert db.read_bytes() == before


@pytest.mark.parametrize(("file_mode", "journal_mode"), [(0o444, 0o444), (0o666, 0o444), (0o666, 0o666)])
def test_a_reader_that_cannot_undo_a_killed_write_says_why(open_folder, db, file_mode, journal_mode):
    db = Path(shutil.copy(db, open_folder))
    subprocess.run([sys.executable, "-c", KILLED, db])
    for path, mode in (db, file_mode), (Path(f"{db}-journal"), journal_mode), (open_folder, 0o555):
        path.chmod(mode)
    program = "import os, sys, urllib.request; from pusu.mail import SpamFilter; os.getuid() or os.setuid(65534); "
    done = subprocess.run([sys.executable, "-c", program + "SpamFilter(sys.argv[1]).status()", db], capture_output=True)
    assert b"was interrupted" in done.stderr.splitlines()[-1]


def test_no_statement_has_a_numbered_placeholder():
    """Python 3.12.1 takes ?1 for a name, and warns."""
    sources = [path.read_text(encoding="utf-8") for path in Path(store.__file__).parent.rglob("*.py")]
    assert not [source for source in sources if ".sql.execute" in source and re.search(r"\?\d", source)]


def test_a_kill_during_creation_leaves_no_database(tmp_path):
    (tmp_path / "blank.db").touch()
    with pytest.raises(PusuError, match="no mail database"):
        SpamFilter(tmp_path / "blank.db").status()
    assert SpamFilter(tmp_path / "blank.db").learn(b"hello").new == 1
