import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pusu.mail import SpamFilter


def test_learn_status_forget_and_prune(command, mail, prize):
    first = command("mail", "learn", "--db", "new.db", "--spam", mail / "spam.mbox", "--spam", "-", stdin=prize)
    assert first.out == "spam: 13 new, 0 moved, 0 already known\n"
    assert "every verdict is unsure" in first.err
    assert command("mail", "learn", "--db", "new.db", "--ham", mail / "ham.mbox").err == ""
    assert command("mail", "forget", "--db", "new.db", mail / "prize.eml").out == "forgotten: 1\n"
    status = command("mail", "status", "--db", "new.db", "--json").json
    assert (status["path"], status["spam"], status["ham"]) == (str(Path("new.db").absolute()), 12, 12)
    pruned = command("mail", "prune", "--db", "new.db", "--older-than", 0, "--max-count", 99)
    assert pruned.out == f"tokens dropped: {status['tokens']:,}\n"


def test_sent_mail_is_learned_from_its_own_option(command, db, prize):
    learned = command("mail", "learn", "--db", db, "--sent", "-", stdin=b"To: notice@draw.example\n\nhello\n")
    assert learned.out == "sent: 1 new, 0 moved, 0 already known\n"
    verified = b"Authentication-Results: mx; dmarc=pass\n" + prize
    command("mail", "check", "--db", db, stdin=verified, code=2)


def test_a_message_in_both_folders_ends_as_ham(command, db, mail, prize):
    both = command("mail", "learn", "--db", db, "--ham", mail / "prize.eml", "--spam", mail / "prize.eml")
    assert "ham: 0 new, 1 moved" in both.out
    command("mail", "check", "--db", db, stdin=prize, code=1)


def test_a_wrong_path_is_refused_before_anything_is_learned(command, mail):
    refused = command("mail", "learn", "--db", "new.db", "--spam", mail / "spam.mbox", "--ham", "absent", code=2)
    assert "absent" in refused.err
    assert not Path("new.db").exists()


def test_everything_is_learned_though_nobody_reads_the_output(tmp_path, mail):
    reader, writer = os.pipe()
    os.close(reader)
    sources = "--spam", mail / "spam.mbox", "--ham", mail / "ham.mbox"
    subprocess.run(
        [sys.executable, "-m", "pusu", "mail", "learn", "--db", tmp_path / "new.db", *sources], stdout=writer
    )
    os.close(writer)
    status = SpamFilter(tmp_path / "new.db").status()
    assert (status.spam, status.ham) == (12, 12)


def test_worker_processes_change_no_count_and_no_score(tmp_path, sql, spam, ham):
    for name, messages in ("spam", spam), ("ham", ham):
        copies = (b"From x\nMessage-ID: <%d@x>\n%s\n" % (number, messages[number % 12]) for number in range(460))
        (tmp_path / name).write_bytes(b"".join(copies))

    def run(cores, *arguments):
        line = [sys.executable, "-m", "pusu", "mail", *arguments, "--db", f"{cores}.db"]
        return subprocess.check_output(line, cwd=tmp_path, env=os.environ | {"PUSU_THREADS": cores})

    assert {run(cores, "learn", "--spam", "spam") for cores in "12"} == {b"spam: 460 new, 0 moved, 0 already known\n"}
    assert sql(tmp_path / "1.db", "SELECT * FROM tokens") == sql(tmp_path / "2.db", "SELECT * FROM tokens")
    for cores in "12":
        SpamFilter(tmp_path / f"{cores}.db").learn(ham[:10], spam=False)
    assert run("1", "score", "ham") == run("2", "score", "ham")


def test_doubtful_standard_input_is_warned_about(command, db, mail):
    assert "no messages" in command("mail", "learn", "--db", db, "--ham", "-").err
    assert "mbox of several" in command("mail", "score", "--db", db, "-", stdin=(mail / "ham.mbox").read_bytes()).err


def test_score_gives_a_row_per_message_and_no_formula(command, db, mail, prize, meeting):
    Path("=1,2.eml").write_bytes(prize)
    scored = command("mail", "score", "--db", db, "=1,2.eml", "-", mail / "ham.mbox", stdin=meeting)
    rows = list(csv.DictReader(scored.out.splitlines()))
    assert [row["source"] for row in rows[:3]] == ["'=1,2.eml", "-", f"{mail / 'ham.mbox'}:1"]
    assert [row["verdict"] for row in rows] == ["spam"] + ["ham"] * 13
    assert float(rows[0]["log_odds"]) == pytest.approx(SpamFilter(db).score(prize).log_odds, rel=1e-7)
    assert '\n"=1,2.eml"' in command("mail", "score", "--db", db, "--raw", "=1,2.eml").out


def test_explain_takes_one_message(command, db, mail):
    explained = command("mail", "explain", "--db", db, f"{mail / 'spam.mbox'}:2", "--json").json
    assert sum(term["log_odds"] for term in explained["terms"]) == pytest.approx(explained["log_odds"])
    assert "from:claim" in [term["name"] for term in explained["terms"]]
    assert "more than one" in command("mail", "explain", "--db", db, mail / "spam.mbox", code=2).err
    assert "not a message" in command("mail", "explain", "--db", db, f"{mail / 'spam.mbox'}:13", code=2).err


def test_control_characters_in_a_message_do_not_reach_the_terminal(command, db, trained):
    trained.learn(b"\x1b[2J")
    shown = command("mail", "explain", "--db", db, "-", stdin=b"\x1b[2J").out
    assert "\\x1b" in shown
    assert "\x1b" not in shown


def test_check_has_bogofilter_s_exit_codes(command, db, prize, meeting):
    for code, message in enumerate([prize, meeting, b"Subject: zzz\n\n"]):
        assert command("mail", "check", "--db", db, stdin=message, code=code).out == ""
    command("mail", "check", "--db", db, "--spam-above", 0.999999, stdin=prize, code=2)


def test_filter_delivers_a_large_message_whole(command, db, prize):
    message = prize.replace(b"\n", b"\r\n") + b"AAAA\r\n" * 200_000
    flag, status, rest = command("mail", "filter", "--db", db, stdin=message).stdout.split(b"\r\n", 2)
    assert (flag, status[:19], rest) == (b"X-Spam-Flag: YES", b"X-Spam-Status: Yes,", message)


@pytest.mark.parametrize(("name", "code"), [("check", 3), ("filter", 75)])
@pytest.mark.parametrize(
    "line",
    [
        "{} --db absent.db",
        "{} --db .",
        "{} --db mail.db --no-such-flag",
        "{} --db mail.db extra",
        "{} --db",
        "{} --db mail.db --spam-above high",
        "{} --db mail.db --spam-above 2",
        "--db mail.db {}",
    ],
)
def test_no_usage_error_reads_as_a_verdict_or_loses_mail(command, db, prize, name, code, line):
    failed = command("mail", *line.format(name).split(), stdin=prize, code=code)
    assert failed.stdout == (prize if name == "filter" else b"")
    assert failed.err.startswith("error: ")


@pytest.mark.parametrize("error", [RuntimeError, MemoryError, KeyboardInterrupt])
def test_no_crash_reads_as_a_verdict_or_loses_mail(command, db, prize, monkeypatch, error):
    def crash(*arguments):
        raise error

    monkeypatch.setattr(SpamFilter, "score", crash)
    command("mail", "check", "--db", db, stdin=prize, code=3)
    assert command("mail", "filter", "--db", db, stdin=prize, code=75).stdout == prize


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_filter_fails_if_its_reader_leaves(db, prize, tmp_path, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    (tmp_path / "large.eml").write_bytes(prize + b"AAAA\n" * 400_000)
    arguments = [sys.executable, "-m", "pusu", "mail", "filter", "--db", db]
    with (
        (tmp_path / "large.eml").open() as file,
        subprocess.Popen(arguments, stdin=file, stdout=subprocess.PIPE) as process,
    ):
        process.stdout.read(10)
        process.stdout.close()
    assert process.returncode == 75


def test_a_delivery_loads_nothing_heavy(db, prize):
    program = "import sys; from pusu.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program, "mail", "check", "--db", db], input=prize, stdout=subprocess.PIPE
    )
    assert set(done.stdout.split()) & {b"sqlite3", b"numpy", b"asyncio", b"chardet", b"rich", b"ssl", b"xopen"} == {
        b"sqlite3"
    }


def test_a_mailbox_that_is_given_wrongly_gets_the_way_out(command, examples):
    for folder in "box/cur", "box/new", "box/.Spam/cur":
        Path(folder).mkdir(parents=True)
    for name in "offer.eml", "meeting.eml":
        Path("box/cur", name).write_bytes((examples / "mail" / name).read_bytes())
    learn = "mail", "learn", "--db", "new.db"
    assert 'put --spam, --ham or --sent before "box"' in command(*learn, "box", code=2).err
    assert 'before "box/.Spam"' in command(*learn, "--ham", "box", "box/.Spam", code=2).err
    assert "The folders in box are .Spam." in command(*learn, "--spam", "box/.Junk", code=2).err
    assert not Path("new.db").exists()
    command(*learn, "--ham", "box")
    assert "as in box/cur/meeting.eml." in command("mail", "explain", "--db", "new.db", "box", code=2).err
