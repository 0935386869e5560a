"""`pusu mail imap` against a real Dovecot."""

import imaplib
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from pusu import PusuError, PusuWarning
from pusu.mail import explain_imap, filter_imap, read_mail, store
from pusu.mail.imap import connection, run

SEEN = [b"\\Seen"]
WITHOUT_MOVE = "imap_capability = IMAP4rev1 UIDPLUS\n"


def logged(text):
    """The lines without the time and the account, which each must start with."""
    return "".join(re.fullmatch(r"[-\d]{10} [:\d]{8} ana@127.0.0.1: (.*\n)", line)[1] for line in text.splitlines(True))


def test_a_dry_run_and_then_a_first_run(command, account, prize, meeting):
    account.add("INBOX", prize, meeting)
    account.add("Sent", b"To: ming@example.com\n\nhello\n")
    dry = logged(command(*account.arguments, "--dry-run").out)
    assert dry.startswith("would move to 垃圾箱 (1.0000): 活動中心 <notice@draw.example>: ")
    assert dry.endswith("\nwould learn 12 spam, 12 ham and 1 sent; would move 1 of 2 new messages\n")
    assert (account.copies(prize), list(Path().iterdir())) == ([("INBOX",)], [])
    assert logged(command(*account.arguments).out) == dry.replace("would move", "moved").replace(
        "would learn", "learned"
    )
    assert [account.copies(prize), account.copies(meeting)] == [[(account.junk,)], [("INBOX",)]]
    assert logged(command(*account.arguments).out) == "learned 0 spam, 0 ham and 0 sent; moved 0 of 0 new messages\n"
    before = account.db.read_bytes()
    account.add("INBOX", b"Message-ID: <2@x>\n" + prize)
    assert len(account.run(dry_run=True).filed) == 1
    assert account.db.read_bytes() == before
    assert b"example" not in before


def test_a_correction_in_each_direction(account, prize, meeting):
    account.run()
    account.add("INBOX", meeting, prize)
    account.run()
    assert account.counts() == (12, 12)
    account.move_last("INBOX", account.junk)
    assert (account.run().learned_spam, account.filter.score(meeting).verdict) == (1, "spam")
    account.move_last(account.junk, "INBOX")
    account.move_last(account.junk, "INBOX")
    assert (account.run().learned_ham, account.counts()) == (2, (12, 14))
    assert (account.copies(prize), account.filter.score(prize).verdict) == ([("INBOX",)], "ham")


def test_a_correction_by_copying_waits_until_the_original_is_deleted(account, prize):
    account.add("INBOX", prize)
    account.run()
    with account.server.owner() as owner:
        owner.create_folder("Archive")
        owner.select_folder(account.junk)
        owner.copy(last := owner.search("ALL")[-1:], "Archive")
        assert account.run().learned_ham == 0
        owner.add_flags(last, [b"\\Deleted"])
    assert (account.run().learned_ham, account.counts()) == (1, (12, 13))


def test_a_second_delivery_of_deleted_spam_is_no_correction(account, prize):
    account.add("INBOX", b"Received: by mx id 1\n" + prize)
    account.run()
    account.move_last(account.junk, "Sent")
    account.add("INBOX", b"Received: by mx id 2\n" + prize)
    assert (len(account.run().filed), account.counts()) == (1, (12, 12))


def test_mail_is_learned_as_ham_once_it_has_been_read_and_kept(account, prize, meeting):
    account.run()
    account.add("INBOX", b"Message-ID: <1@x>\n" + meeting, flags=SEEN)
    account.add("INBOX", b"Message-ID: <2@x>\n" + meeting, days_ago=5)
    account.add("INBOX", meeting, prize, flags=SEEN, days_ago=5)
    account.add("INBOX", b"Message-ID: <3@x>\n" + prize, flags=[b"\\Deleted"])
    account.run(), account.run()
    assert (account.counts(), account.filter.forget(meeting)) == ((12, 13), 1)
    assert account.copies(prize) == [("INBOX", *SEEN)]


def test_a_correspondent_s_mail_stays(account, prize):
    account.add("Sent", b"To: notice@draw.example\n\nhello\n")
    account.add("INBOX", prize := b"Authentication-Results: mx; dmarc=pass\n" + prize)
    assert (account.run().scored, account.copies(prize)) == (1, [("INBOX",)])


def test_nothing_is_filed_before_enough_is_learned(command, account, prize):
    account.add("INBOX", prize)
    assert "So far there are 5 and 4" in command(*account.arguments, "--limit", 5).err
    assert account.copies(prize) == [("INBOX",)]


def test_an_inbox_of_unread_mail_is_learned_too(command, new_account):
    account = new_account(flags=())
    assert "too little read mail" in command(*account.arguments).err
    assert account.counts() == (12, 12)


def test_new_uids_change_nothing(account, prize):
    def validity():
        with account.server.owner() as owner:
            return owner.select_folder("INBOX", readonly=True)[b"UIDVALIDITY"]

    account.add("INBOX", prize)
    account.run()
    before = validity()
    account.renumber()
    assert validity() != before
    account.add("INBOX", prize.replace(b"notice@", b"other@"))
    assert (len(account.run().filed), account.counts()) == (1, (12, 12))
    assert account.copies(prize) == [(account.junk,)]


class Killed(BaseException):
    pass


def run_until_killed(account, monkeypatch, is_last):
    """`is_last` is asked before and after each command on messages. Gives whether the run was killed."""
    send, complete, sent = imaplib.IMAP4._command, imaplib.IMAP4._command_complete, {}

    def send_unless_killed(self, name, *arguments):
        command = arguments[0].upper() if name == "UID" else None
        if command and is_last(f"before {command}"):
            raise Killed
        sent[tag := send(self, name, *arguments)] = command
        return tag

    def complete_unless_killed(self, name, tag):
        reply = complete(self, name, tag)
        if sent.get(tag) and is_last(f"after {sent[tag]}"):
            raise Killed
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(imaplib.IMAP4, "_command", send_unless_killed)
        patch.setattr(imaplib.IMAP4, "_command_complete", complete_unless_killed)
        try:
            account.run()
        except Killed:
            return True
    return False


@pytest.mark.parametrize("settings", ["", WITHOUT_MOVE], ids=["MOVE", "COPY"])
def test_a_kill_at_any_step_loses_nothing_doubles_nothing_and_teaches_nothing(
    new_account, monkeypatch, prize, settings
):
    account = new_account(settings)
    account.run()
    account.add("INBOX", b"Subject: marked by the owner\n\n", flags=[b"\\Deleted"])
    for last in count():
        message, steps = b"Message-ID: <%d@x>\n%s" % (last, prize), count()
        account.add("INBOX", message)
        was_killed = run_until_killed(account, monkeypatch, lambda step: next(steps) == last)  # noqa: B023
        account.run()
        assert (account.copies(message), account.counts()) == ([(account.junk,)], (12, 12))
        if not was_killed:
            break
    assert last > 10
    assert account.copies(b"Subject: marked by the owner\n\n") == [("INBOX", b"\\Deleted")]


@pytest.mark.parametrize("last", ["before MOVE", "after MOVE", "after COPY"])
def test_a_kill_in_mid_move_and_then_new_uids(new_account, monkeypatch, prize, last):
    account = new_account(WITHOUT_MOVE if "COPY" in last else "")
    account.add("INBOX", prize)
    assert run_until_killed(account, monkeypatch, last.__eq__)
    account.renumber()
    account.run(), account.run()
    assert (account.copies(prize), account.counts()) == ([(account.junk,)], (12, 12))


@pytest.mark.filterwarnings("ignore:.*EXPUNGEISSUED")
@pytest.mark.parametrize("settings", ["", WITHOUT_MOVE], ids=["MOVE", "COPY"])
def test_a_message_that_the_owner_deletes_at_any_step_stops_nothing_and_teaches_nothing(
    new_account, monkeypatch, prize, settings
):
    account = new_account(settings)
    account.run()
    send = imaplib.IMAP4._command

    def delete_and_send(self, *arguments):
        if self is not owner._imap and next(steps) == last:
            owner.delete_messages(doomed)
            owner.uid_expunge(doomed)
        return send(self, *arguments)

    with account.server.owner() as owner:
        for last in count():
            deleted, other = (b"Message-ID: <%d@%s>\n%s" % (last, host, prize) for host in (b"a", b"b"))
            account.add("INBOX", deleted, other)
            owner.select_folder("INBOX")
            doomed, steps = owner.search("ALL")[-2:-1], count()
            with monkeypatch.context() as patch:
                patch.setattr(imaplib.IMAP4, "_command", delete_and_send)
                list(filter_imap(account.filter, **account.options))
            assert (account.copies(other), account.counts()) == ([(account.junk,)], (12, 12))
            assert account.copies(deleted) in ([], [(account.junk,)])
            if next(steps) <= last:
                break
    assert last > 10


def test_flags_that_another_client_sets_during_a_fetch_are_no_trouble(account, monkeypatch, prize):
    """The server then reports on a message that was not asked for."""
    account.run()
    account.add("INBOX", prize)
    send, keywords = imaplib.IMAP4._command, count()

    def flag_and_send(self, *arguments):
        if self is not owner._imap and arguments[:2] == ("UID", "FETCH"):
            owner.add_flags([1], [b"label%d" % next(keywords)])
        return send(self, *arguments)

    with account.server.owner() as owner, monkeypatch.context() as patch:
        owner.select_folder("INBOX")
        patch.setattr(imaplib.IMAP4, "_command", flag_and_send)
        assert account.run().scored == 1
    assert (account.copies(prize), account.counts()) == ([(account.junk,)], (12, 12))
    assert next(keywords) > 2


def test_a_dropped_connection_is_opened_again(account, monkeypatch, prize):
    send, dropped = imaplib.IMAP4.uid, []

    def uid(self, command, *arguments):
        if command.upper() == "MOVE" and not dropped:
            dropped.append(self.sock.shutdown(2))
        return send(self, command, *arguments)

    account.add("INBOX", prize)
    monkeypatch.setattr(imaplib.IMAP4, "uid", uid)
    assert sum(len(done.filed) for done in filter_imap(account.filter, **account.options)) == 1
    assert (dropped, account.copies(prize)) == ([None], [(account.junk,)])


def test_watching_outlives_a_restart_of_either_side(account, until, prize):
    def files_new_spam(number):
        account.add("INBOX", message := b"Message-ID: <%d@x>\n%s" % (number, prize))
        until(lambda: account.copies(message) == [(account.junk,)])

    arguments = [sys.executable, "-m", "pusu", *account.arguments, "--watch"]
    for number in 0, 2:
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
            try:
                assert logged(watcher.stdout.readline().decode()).startswith("learned")
                files_new_spam(number)
                if not number:
                    with pytest.raises(PusuError, match="another pusu"):
                        account.run()
                    account.server.stop()
                    assert b"Trying again" in watcher.stderr.readline()
                    account.server.start()
                    files_new_spam(1)
            finally:
                watcher.kill()
    assert account.counts() == (12, 12)


def test_watching_waits_for_a_server_that_is_down_at_the_start(account, monkeypatch):
    account.server.stop()
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 6:
            account.server.start()

    monkeypatch.setattr(run, "RETRY_SECONDS", 20)
    monkeypatch.setattr(run, "time", SimpleNamespace(**vars(time) | {"sleep": sleep}))
    with pytest.warns(PusuWarning, match="Connection refused. Trying again at"):
        assert next(filter_imap(account.filter, watch=True, **account.options)).learned_spam == 12
    assert waits == [20, 40, 80, 160, 300, 300]


@pytest.mark.parametrize("wrong", [["--password-command", "echo wrong"], ["--host", "localhost"]])
def test_watching_ends_at_once_on_a_wrong_setting(command, account, wrong):
    refused = command(*account.arguments, "--watch", *wrong, code=2).err
    assert "error: " in refused
    assert "b'" not in refused


def test_watching_outlives_a_locked_database(account, monkeypatch):
    account.run()
    monkeypatch.setattr(store, "LOCK_TIMEOUT", 0)
    with closing(sqlite3.connect(account.db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(run, "time", SimpleNamespace(**vars(time) | {"sleep": lambda seconds: other.rollback()}))
        with pytest.warns(PusuWarning, match="locked"):
            assert next(filter_imap(account.filter, watch=True, **account.options)).scored == 0


@pytest.mark.parametrize("failure", ["disconnect-immediately", "no-after"])
def test_a_message_that_cannot_be_fetched_is_skipped_with_a_warning(new_account, monkeypatch, prize, failure):
    account = new_account(f"imap_fetch_failure = {failure}\n")
    account.run()
    messages = [b"Message-ID: <%d@x>\n%s" % (number, prize) for number in range(3)]
    account.add("INBOX", *messages)
    (damaged,) = [
        path
        for path in account.server.folder.glob("ana/Maildir/*/*")
        if path.is_file() and b"<1@x>" in path.read_bytes()
    ]
    damaged.chmod(0)
    monkeypatch.setattr(run, "POLL_SECONDS", 0)
    passes = filter_imap(account.filter, watch=True, **account.options)
    with pytest.warns(PusuWarning) as said:
        assert [len(next(passes).filed), len(next(passes).filed)] == [2, 0]
    assert [str(warning.message).partition(",")[0] for warning in said] == ["skipped the message with UID 14 in INBOX"]
    for path in account.server.folder.glob(f"ana/Maildir/*/{damaged.name}*"):
        path.chmod(0o600)
    monkeypatch.setattr(connection, "SKIP_SECONDS", 0)
    assert len(next(passes).filed) == 1
    passes.close()


def test_a_quiet_run_prints_only_what_is_wrong(command, account, prize):
    account.add("INBOX", prize)
    for options in ["--limit", 5, "--dry-run"], []:  # The first has a note.
        done = command(*account.arguments, "--quiet", *options)
        assert (done.out, done.err) == ("", "")
    assert account.copies(prize) == [(account.junk,)]
    assert logged(command(*account.arguments, "--quiet", "--junk-folder", "x", code=2).err).startswith("error: ")


def test_why_gives_the_reasons_of_the_time_when_a_message_was_filed(command, account, prize, meeting):
    account.add("INBOX", prize, meeting)
    account.run()
    then = account.filter.explain(prize)
    account.filter.learn(prize, spam=False)
    found = explain_imap(account.filter, "恭喜中奖", **account.options)  # The subject is in traditional characters.
    assert (found.folder, found.explanation.log_odds) == (account.junk, then.log_odds)
    assert found.explanation.terms == then.terms[:31]
    assert "pusu moved it to Junk at 20" in command(*account.arguments, "--why", "NOTICE@draw").out
    assert "It is in INBOX, and pusu has no record" in command(*account.arguments, "--why", "ana@example.com").out
    assert '"zzz"' in command(*account.arguments, "--why", "zzz", code=2).err


def test_starttls_a_token_and_a_password_command(account, monkeypatch):
    monkeypatch.delenv("PUSU_IMAP_PASSWORD")
    options = {"starttls": True, "port": account.server.starttls_port, "password_command": "echo sécret; echo notes"}
    assert account.run(oauth=True, **options).learned_spam == 12
    assert "method=XOAUTH2" in (account.server.folder / "log").read_text()


def test_a_server_with_no_special_use_flags_and_a_password_that_needs_quoting(new_account, prize):
    unflagged = 'namespace inbox {\n  mailbox "Junk Email" {\n    special_use =\n  }\n}\n'
    account = new_account(unflagged, "Junk Email", password="a(b)*")
    with account.server.owner() as owner:
        assert not [flags for flags, _, _ in owner.list_folders() if b"\\Junk" in flags]
    account.add("INBOX", prize)
    assert (account.run().junk, account.copies(prize)) == ("Junk Email", [("Junk Email",)])


def test_refusals_name_the_cause(command, account, monkeypatch, free_port):
    trusting_the_system = [word for word in account.arguments if "--ca-file" not in str(word)]
    assert "can't trust the certificate" in command(*trusting_the_system, code=2).err
    for options, naming in [
        (["--port", free_port()], "Connection refused"),
        (["--port", account.server.starttls_port], "doesn't answer in TLS. This port may need --starttls"),
        (["--host", "localhost"], "can't trust the certificate"),
        (["--host", "127.0.0.1:993"], "--port"),
        (["--ca-file", "absent.pem"], "absent.pem"),
        (["--password-command", "exit 3"], "exited with 3"),
        (["--password-command", "echo wrong"], "refused the login of ana: Authentication failed. Check"),
        (["--junk-folder", "Sennt"], 'Did you mean "Sent"'),
        (["--junk-folder", "inbox"], "must all be different"),
    ]:
        assert naming in command(*account.arguments, *options, code=2).err
    monkeypatch.delenv("PUSU_IMAP_PASSWORD")
    assert "PUSU_IMAP_PASSWORD" in command(*account.arguments, code=2).err
    assert not account.db.exists()


@pytest.mark.parametrize(
    ("compression", "magic"), [("gz", b"\x1f"), ("bz2", b"BZ"), ("zstd", b"("), ("lz4", b"Dovecot")]
)
def test_a_maildir_that_dovecot_compressed(start_dovecot, prize, compression, magic):
    server = start_dovecot(f"mail_plugins = zlib\nplugin {{\n  zlib_save = {compression}\n}}\n")
    message = prize + b"A line that fills more than one chunk.\n" * 5000
    with server.owner() as owner:
        owner.append("INBOX", message, SEEN)
    ((source, found),) = read_mail(server.folder / "ana/Maildir")
    assert (Path(source).read_bytes().startswith(magic), found) == (True, message)
