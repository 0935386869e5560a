"""What `pusu mail imap` learns from the things that an owner does, and from the things that they don't."""

import time
from unittest import mock

import pytest

from pusu import PusuWarning
from pusu.mail.activity import DAY
from pusu.mail.imap import rules

SEEN = [b"\\Seen"]


@pytest.fixture
def started(account):
    account.run()
    return account


def test_spam_that_was_read_and_left_before_the_first_run_is_not_learned(account, invent):
    account.add(account.junk, *invent("spam", 20))
    account.add("INBOX", *invent("ham", 60), *invent("spam", 15, start=100), flags=SEEN, days_ago=9)
    assert (account.run().held_back, account.counts()) == (15, (32, 72))
    account.add("INBOX", *invent("spam", 10, start=200))
    assert len(account.run().filed) == 10


def test_missed_spam_that_is_opened_and_left_teaches_nothing_however_often_it_comes(started, invent):
    for day in range(3):
        started.add("INBOX", b"Message-ID: <%d@x>\n" % day + invent("novel", 1)[0], flags=SEEN, days_ago=3)
        assert [started.run().scored, started.run().held_back, started.counts()] == [1, 1, (12, 12)]


def test_spam_in_the_archive_is_not_learned(account, prize, meeting):
    account.create("Archive")
    account.add("Archive", prize, meeting, flags=SEEN)
    assert (account.run().held_back, account.filter.forget([prize]), account.filter.forget(meeting)) == (1, 0, 1)


def test_an_owner_who_archives_all_read_mail_has_no_unread_mail_learned(new_account, invent):
    account = new_account(flags=())
    account.create("Archive")
    account.add("Archive", *invent("ham", 15), flags=SEEN)
    assert (account.run().scored, account.counts()) == (12, (12, 15))


@pytest.mark.parametrize("flag", [b"\\Answered", b"\\Flagged"])
def test_mail_that_is_answered_or_flagged_is_good_however_it_looks(started, prize, flag):
    started.add("INBOX", prize, flags=SEEN, days_ago=3)
    started.run()
    started.act_on_last("INBOX", "add_flags", [flag])
    assert (started.run().learned_ham, started.filter.score(prize).verdict) == (1, "ham")
    started.act_on_last("INBOX", "delete_messages")
    assert (started.run().forgotten, started.counts()) == (0, (12, 13))


@pytest.mark.parametrize("keyword", [b"NonJunk", b"$NotJunk", b"NotJunk"])
def test_mail_that_a_client_s_own_filter_passed_is_judged(started, prize, keyword):
    started.add("INBOX", prize, flags=[keyword])
    assert len(started.run().filed) == 1


def test_deleting_takes_back_doubtful_mail_but_not_what_is_clearly_good(started, meeting, invent):
    doubtful = b"From: a@b.example\n\nthe notes in the team folder " + invent("novel", 1)[0].partition(b"\n\n")[2]
    started.create("Trash")
    assert -4.6 < started.filter.score(doubtful).log_odds < -1
    for message, forgotten in (doubtful, 1), (meeting, 0):
        started.add("INBOX", message, flags=SEEN, days_ago=3)
        assert [started.run().learned_ham, started.run().learned_ham] == [0, 1]
        started.move_last("INBOX", "Trash")
        assert started.run().forgotten == forgotten
    assert started.counts() == (12, 13)


def learn_as_the_last_release_did(account, sql, read_mail):
    account.add("INBOX", *read_mail, flags=SEEN)
    account.run()
    account.filter.learn(read_mail, spam=False, force=True)
    sql(account.db, "UPDATE imap_messages SET outcome = 1 WHERE outcome != 2")
    sql(account.db, "PRAGMA user_version = 1")
    for table in "origins", "imap_presumed", "imap_gone", "imap_events":
        sql(account.db, f"DROP TABLE {table}")


def test_spam_that_the_last_release_learned_as_good_is_taken_back_when_deleted(started, sql, prize):
    learn_as_the_last_release_did(started, sql, [prize])
    assert (started.run().forgotten, started.counts()) == (0, (12, 13))
    started.act_on_last("INBOX", "delete_messages")
    assert (started.run().forgotten, started.filter.score(prize).verdict) == (1, "spam")


@pytest.mark.parametrize("is_upgrade_first", [True, False])
def test_an_upgrade_forgets_spam_that_the_last_release_learned_as_good(started, sql, invent, is_upgrade_first):
    started.add(started.junk, *invent("spam", 20))
    learn_as_the_last_release_did(started, sql, invent("ham", 30) + invent("spam", 6, start=100))
    steps = [started.filter.upgrade, started.run]
    with pytest.warns(PusuWarning, match="^6 messages that were learned as ham earlier"):
        for step in steps if is_upgrade_first else reversed(steps):
            step()
    assert started.counts() == (32, 42)


def test_emptying_the_inbox_does_not_empty_the_filter(started):
    with started.server.owner() as owner:
        owner.select_folder("INBOX")
        owner.delete_messages(owner.search("ALL"))
    assert (started.run().forgotten, started.counts()) == (0, (12, 12))


@pytest.mark.parametrize("is_new_folder", [False, True])
def test_mail_that_is_rescued_to_the_owner_s_own_folder_is_learned(account, prize, is_new_folder):
    account.add("INBOX", prize)
    if not is_new_folder:
        account.create("Receipts")
    account.run()
    if is_new_folder:
        account.create("Receipts")
    account.move_last(account.junk, "Receipts")
    assert (account.run().learned_ham, account.counts()) == (1, (12, 13))
    account.add("INBOX", b"Message-ID: <2@x>\n" + prize)
    assert account.run().filed == []


@pytest.mark.parametrize("folder", ["Trash", "Papierkorb", "已删除", "Trash.2025", "Old spam", "Oddments"])
def test_moving_spam_to_the_trash_is_no_rescue(started, folder):
    started.create(*{folder.partition(".")[0]: None, folder: None})
    started.move_last(started.junk, folder)
    options = {"trash_folder": folder} if folder == "Oddments" else {}
    assert (started.run(**options).learned_ham, started.counts()) == (0, (12, 12))


def test_emptying_junk_into_a_folder_is_no_rescue(started, monkeypatch):
    monkeypatch.setattr(rules, "MAX_RESCUES", 11)
    started.create("Oddments")
    with started.server.owner() as owner:
        owner.select_folder(started.junk)
        owner.move(owner.search("ALL"), "Oddments")
    with pytest.warns(PusuWarning, match="12 messages were moved at once"):
        assert (started.run().learned_ham, started.counts()) == (0, (12, 12))


def test_filed_spam_that_stays_in_junk_is_learned_and_can_still_be_rescued(started, prize):
    started.add("INBOX", prize, days_ago=1)
    assert [len(started.run().filed), started.run().learned_spam] == [1, 0]
    with mock.patch("time.time", return_value=time.time() + 5 * DAY):
        assert (started.run().learned_spam, started.counts()) == (1, (13, 12))
    started.move_last(started.junk, "INBOX")
    assert (started.run().learned_ham, started.counts()) == (1, (12, 13))


def test_status_shows_the_last_week_and_old_records_expire(command, started, sql, prize, meeting):
    started.add("INBOX", prize, b"Message-ID: <2@x>\n" + prize, meeting)
    started.run()
    started.move_last(started.junk, "INBOX")
    started.run()
    with started.server.owner() as owner:
        owner.select_folder("INBOX")
        owner.move(owner.search("ALL")[-2:-1], started.junk)
    started.run(), started.run()
    week = command("mail", "status", "--db", started.db, "--json").json["last_week"]
    assert [week[name] for name in ("filed", "rescued", "missed", "held_back")] == [2, 1, 1, 0]
    assert "rescued    1" in command("mail", "status", "--db", started.db).out
    started.act_on_last(started.junk, "delete_messages")
    started.run()
    with mock.patch("time.time", return_value=time.time() + 8 * DAY):
        assert started.filter.status().last_week.filed == 0
    with mock.patch("time.time", return_value=time.time() + 91 * DAY):
        started.run()
    sizes = [sql(started.db, f"SELECT count(*) FROM imap_{name}")[0][0] for name in ("messages", "gone", "events")]
    assert sizes == [26, 0, 1]
