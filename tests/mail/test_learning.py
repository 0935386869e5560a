"""Learning mail as people hand it over: an inbox with spam left in it, forwards, reports and Takeout."""

import base64
import mailbox
import warnings
from email.message import EmailMessage
from pathlib import Path

import numpy as np
import pytest

from pusu import PusuWarning
from pusu.mail import SpamFilter, evaluate, store
from pusu.mail.screening import Candidates
from pusu.mail.tokens import tokens

COUNTS = "SELECT key, spam, ham FROM tokens UNION ALL SELECT -1, spam, ham FROM totals"


def write_mbox(name, messages):
    Path(name).write_bytes(b"".join(b"From 1@xxx Mon May 26 20:18:05 +0000 2025\n%s\n" % each for each in messages))
    return name


@pytest.mark.parametrize("version", [1, 2])
def test_screening_gives_the_scores_of_a_filter_that_learned_all_the_others(
    trained, db, sql, invent, prize, meeting, version
):
    sql(db, f"PRAGMA user_version = {version}")
    messages = [prize, meeting, b"", *invent("ham", 12)]
    with store.reading(db) as database:
        candidates = Candidates([tokens(message).keys().packed() for message in messages], database)
    assert candidates.log_odds_without_any() == pytest.approx([trained.score(each).log_odds for each in messages])
    trained.learn(messages, spam=False, force=True)
    wanted = []
    for message in messages:
        trained.forget(message)
        wanted.append(trained.score(message).log_odds)
        trained.learn(message, spam=False)
    assert candidates.log_odds(np.ones(len(messages), bool)) == pytest.approx(wanted)


@pytest.mark.parametrize("is_spam_first", [True, False])
def test_spam_among_good_mail_is_not_learned_in_either_order(tmp_path, sql, invent, is_spam_first):
    tidy, untidy = SpamFilter(tmp_path / "tidy.db"), SpamFilter(tmp_path / "untidy.db")
    spam, ham = invent("spam", 30), invent("ham", 60)
    tidy.learn(spam), tidy.learn(ham, spam=False)
    steps = [(spam, True), (ham + invent("spam", 12, start=100), False)]
    with pytest.warns(PusuWarning, match="^12 messages .* may be spam"):
        for messages, label in steps if is_spam_first else reversed(steps):
            untidy.learn(messages, spam=label)
    assert sql(tmp_path / "untidy.db", COUNTS) == sql(tmp_path / "tidy.db", COUNTS)


def test_a_first_tidy_collection_is_learned_whole_though_some_of_it_is_unusual(tmp_path, invent):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn(invent("spam", 30))
    assert spam_filter.learn(invent("ham", 60) + invent("novel", 1), spam=False).new == 61


@pytest.mark.parametrize(("size", "held_back"), [(150, (150,)), (250, ())])
def test_a_rare_false_alarm_in_a_large_collection_is_learned(tmp_path, invent, size, held_back):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn(invent("spam", 100))
    doubtful = b"\n" + b" ".join(invent("spam", 1, start=100)[0].split()[-14:] + invent("novel", 1)[0].split()[-35:])
    with warnings.catch_warnings(action="ignore"):
        assert spam_filter.learn([*invent("ham", size), doubtful], spam=False).held_back == held_back
    spam_filter.forget(doubtful)
    assert spam_filter.score(doubtful).verdict == "spam"


def test_the_command_names_what_it_holds_back_and_learns_it_when_asked(command, db, prize, meeting, invent):
    learn = "mail", "learn", "--db", db, "--ham"
    done = command(*learn, write_mbox("inbox", [meeting, prize, *invent("novel", 1)]))
    assert done.out == "ham: 1 new, 0 moved, 0 already known, 2 held back\n"
    assert done.err.splitlines()[1:] == [
        "  inbox:2  活動中心 <notice@draw.example>: 恭喜中獎",
        f"  inbox:3  {invent('novel', 1)[0].split()[1].decode()}: novel 0",
    ]
    assert command(*learn, "inbox:3").out == "ham: 1 new, 0 moved, 0 already known\n"
    assert command(*learn, "inbox", "--force").out == "ham: 1 new, 0 moved, 2 already known\n"


def test_the_nightly_recipe_follows_what_the_owner_did(command, trained, db, spam, invent):
    mailbox.Maildir("Maildir")
    left, answered, flagged, corrected, from_friend = invent("novel", 5)
    from_friend = b"Authentication-Results: mx; dmarc=pass\nFrom: ming@example.org\n" + from_friend
    trained.learn(corrected, spam=True)
    trained.learn_sent(b"To: ming@example.org\n\n")
    files = {"1:2,S": b"X-Status: A\n" + left, "2:2,RS": answered, "3:2,F": flagged, "4:2,S": corrected}
    files |= {"5:2,S": from_friend, "6:2,S": spam[0]}  # The last was learned from Junk, and has been rescued.
    for name, message in files.items():
        Path("Maildir/cur", name).write_bytes(message)
    done = command("mail", "learn", "--db", db, "--ham", "Maildir")
    assert done.out == "ham: 3 new, 1 moved, 0 already known, 2 held back\n"
    assert [line.split()[0] for line in done.err.splitlines()[1:]] == ["Maildir/cur/1:2,S", "Maildir/cur/4:2,S"]


@pytest.mark.parametrize("mark", [b"X-Status: A", b"X-Mozilla-Status: 0005", b"X-Gmail-Labels: Inbox,Starred"])
def test_an_mbox_says_what_was_answered_or_flagged(command, db, prize, mark):
    assert command("mail", "learn", "--db", db, "--ham", write_mbox("box", [mark + b"\n" + prize])).out.startswith(
        "ham: 1"
    )


def wrapper(*parts, subject="Fwd: look", sender="you@example.com", note="See the attachment.", kind="multipart/mixed"):
    header = f'From: {sender}\nSubject: {subject}\nContent-Type: {kind}; boundary="cover"\n\n--cover\n\n{note}'.encode()
    return header + b"".join(b"\n--cover\nContent-Type: %s\n\n%s" % part for part in parts) + b"\n--cover--\n"


RFC822, LONG_NOTE = b"message/rfc822", "A long signature. " * 50
WRAPPERS = {
    "forward": lambda inner: wrapper((RFC822, inner), note=LONG_NOTE),
    "forward in Chinese": lambda inner: wrapper((RFC822, inner), subject="转发：看看", note=LONG_NOTE),
    "short note": lambda inner: wrapper((RFC822, inner), subject="more spam"),
    "CRLF": lambda inner: wrapper((RFC822, inner)).replace(b"\n", b"\r\n"),
    "file": lambda inner: wrapper(
        (b'application/octet-stream; name="a.EML"\nContent-Transfer-Encoding: base64', base64.encodebytes(inner))
    ),
    "abuse report": lambda inner: wrapper((RFC822, inner), kind="multipart/report; report-type=feedback-report"),
    "SpamAssassin": lambda inner: wrapper((RFC822 + b"; x-spam-type=original", inner), subject="x", note=LONG_NOTE),
    "SpamAssassin as text": lambda inner: wrapper((b"text/plain; x-spam-type=original", inner), subject="x"),
    "a forwarded report": lambda inner: wrapper((RFC822, WRAPPERS["SpamAssassin"](inner).replace(b"cover", b"b"))),
}


@pytest.mark.parametrize("is_spam", [True, False])
@pytest.mark.parametrize("name", WRAPPERS)
def test_the_message_inside_a_wrapper_is_learned_and_forgotten(trained, db, sql, prize, name, is_spam):
    before = sql(db, COUNTS)
    trained.learn(prize, spam=is_spam)
    wanted = sql(db, COUNTS)
    trained.forget(prize)
    assert trained.learn(WRAPPERS[name](prize), spam=is_spam).new == 1
    assert sql(db, COUNTS) == wanted
    assert trained.score(WRAPPERS[name](prize)).verdict == ("spam" if is_spam else "ham")
    assert (trained.forget(WRAPPERS[name](prize)), sql(db, COUNTS)) == (1, before)


def test_each_message_of_a_forward_that_the_standard_library_wrote_is_learned(tmp_path, spam, ham):
    cover = EmailMessage()
    cover["Subject"] = "FW: this week's"
    for message in spam:
        cover.add_attachment(message, "application", "octet-stream", filename="中奖.eml")
    spam_filter = SpamFilter(tmp_path / "new.db")
    assert [spam_filter.learn(cover.as_bytes()).new, spam_filter.learn(spam).known] == [12, 12]
    assert evaluate(spam=[cover.as_bytes()], ham=ham).spam == 12


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "multipart/report; report-type=delivery-status"},
        {"kind": "multipart/digest"},
        {"sender": "MAILER-DAEMON@example.com", "subject": "failure notice"},
        {"subject": "An offer", "note": LONG_NOTE},
    ],
)
def test_other_mail_that_holds_a_message_is_learned_as_itself(trained, meeting, options):
    trained.learn(wrapper((RFC822, meeting), **options), spam=True)
    assert trained.forget(meeting) == 0


def test_a_report_is_scored_as_the_worse_of_itself_and_its_message(trained, prize, meeting):
    assert trained.score(WRAPPERS["SpamAssassin"](prize)) == trained.score(prize)
    faked = wrapper((RFC822 + b"; x-spam-type=original", meeting), note=prize.decode())
    assert trained.explain(faked).log_odds == trained.score(faked).log_odds > trained.score(meeting).log_odds + 1


@pytest.mark.parametrize(
    "labels",
    [
        ["Spam,Unread", "Trash,Opened", "Sent", "Drafts"],
        ["=?UTF-8?B?5Z6D5Zy+6YKu5Lu2LOacquivuw==?=", "Geöffnet,\n Papierkorb", "Gesendet", "Entwürfe"],
    ],
)
def test_one_takeout_gives_each_kind_its_own_messages(command, labels):
    labels = [*labels, "Inbox,Important", 'Archived,"Spam, and what to do about it"', "Sent,Inbox"]
    messages = [f"X-Gmail-Labels: {each}\nTo: {n}@example.org\n\nhello\n".encode() for n, each in enumerate(labels)]
    box = write_mbox("All mail.mbox", messages)
    done = command("mail", "learn", "--db", "new.db", "--ham", box, "--spam", box, "--sent", box, "--force")
    assert [line.partition(",")[0] for line in done.out.splitlines()] == ["spam: 1 new", "ham: 3 new", "sent: 2 new"]
    assert "Spam, Trash, Sent or Drafts: 4" in done.err
    missed = write_mbox("Missed.mbox", messages[4:])
    assert command("mail", "learn", "--db", "other.db", "--spam", missed).out.startswith("spam: 3 new")
    with pytest.warns(PusuWarning, match="may be spam"):
        assert SpamFilter("third.db").learn(messages, spam=False).held_back == (0, 1)


def test_an_earlier_database_is_upgraded_only_when_asked(command, trained, db, sql, prize):
    today = trained.score(prize)
    sql(db, "PRAGMA user_version = 1")
    trained.learn(b"hello"), trained.forget(b"hello")
    assert trained.score(prize).log_odds == pytest.approx(11.2, abs=0.05)
    assert "pusu mail upgrade" in command("mail", "status", "--db", db).err
    assert [command("mail", "upgrade", "--db", db).out for _ in range(2)] == ["upgraded\n", "already up to date\n"]
    assert trained.score(prize) == today
