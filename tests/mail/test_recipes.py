"""The recipes in docs/mail.md and docs/mail-server.md, with the real programs."""

import os
import re
import shlex
import shutil
import signal
import smtplib
import subprocess
import sys
from pathlib import Path

import pytest

PAGES = [Path(__file__).parents[2] / "docs" / name for name in ("mail.md", "mail-server.md")]


def recipe(start):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    (block,) = re.findall(rf"(?ms)^```(?={re.escape(start)})\w+\n(.*?)^```", text)
    return block


def replaced(text, old, new):
    assert old in text
    return text.replace(old, str(new))


def run(*arguments, message=b"", **options):
    return subprocess.run(list(map(str, arguments)), input=message, capture_output=True, timeout=60, **options)


def delivered(maildir):
    return [path.read_bytes() for path in maildir.glob("new/*")]


def test_spamc(program, start_server, db, trained, prize, meeting):
    client = program("spamc")
    host, port = start_server(db, "--allow-tell").address

    def spamc(*flags, message=prize):
        done = run(client, "-x", "-d", host, "-p", port, *flags, message=message)
        return done.returncode, done.stdout

    assert spamc("-K")[0] == 0
    assert [spamc("-c"), spamc("-c", message=meeting)] == [(1, b"11.9/4.6\n"), (0, b"-11.5/4.6\n")]
    assert spamc("-y") == (0, b"PUSU_SPAM")
    assert spamc("-R")[1].startswith(b"11.9/4.6\npusu: spam")
    assert spamc("-r", message=meeting) == (0, b"")
    for message in prize, prize.replace(b"\n", b"\r\n"), b"From x\n" + prize, prize + b"AAAA\n" * 300_000:
        for flags in [], ["--headers"]:
            assert spamc("-s", 9_000_000, *flags, message=message) == (0, trained.filter(message))
    assert b"successfully" in spamc("-L", "ham")[1]
    assert trained.score(prize).verdict == "ham"


def test_the_systemd_unit(program, account, tmp_path, prize):
    """systemd checks the file. Its command is then run as systemd would, since a test has no service manager."""
    for name in ".local/bin", ".config/pusu":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / ".local/bin/pusu").symlink_to(Path(sys.executable).with_name("pusu"))
    server = f"127.0.0.1 --port {account.server.port} --ca-file {account.server.certificate} --user ana"
    unit = replaced(replaced(recipe("ini"), "imap.example.com --user ana@example.com", server), "%h", tmp_path)
    (tmp_path / "pusu-mail.service").write_text(unit)
    verified = run(program("systemd-analyze"), "verify", "--man=no", tmp_path / "pusu-mail.service")
    assert (verified.returncode, b"pusu-mail" in verified.stderr) == (0, False), verified.stderr

    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit.replace("\\\n", " ")))
    start, environment = shlex.split(settings["ExecStart"]), {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    (tmp_path / ".config/pusu/password").write_text("wrong\n")
    assert run(*start, env=environment).returncode == int(settings["RestartPreventExitStatus"])
    (tmp_path / ".config/pusu/password").write_text(account.server.password, encoding="utf-8")
    account.add("INBOX", prize)
    with subprocess.Popen(start, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as service:
        try:
            assert b" ana@127.0.0.1: moved to " in service.stdout.readline()
        finally:
            service.terminate()
    assert (service.returncode, account.copies(prize)) == (int(settings["SuccessExitStatus"]), [(account.junk,)])


def test_procmail(program, tmp_path, db, trained, prize, meeting):
    procmail = program("procmail")
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/pusu").symlink_to(Path(sys.executable).with_name("pusu"))
    (tmp_path / ".local/share/pusu").mkdir(parents=True)
    shutil.copy(db, tmp_path / ".local/share/pusu/mail.db")
    (tmp_path / "Maildir").mkdir()
    (tmp_path / "rc").write_text(recipe("procmail"))

    def deliver(message):
        done = run(procmail, "-m", f"HOME={tmp_path}", tmp_path / "rc", message=message, cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    deliver(b"X-Spam-Flag: NO\n" + prize)
    deliver(b"X-Spam-Flag: YES\n" + meeting)
    assert [message.strip() for message in delivered(tmp_path / "Maildir/.Junk")] == [trained.filter(prize).strip()]
    (tmp_path / ".local/share/pusu/mail.db").write_bytes(b"broken" * 999)
    deliver(prize)
    assert {m.strip() for m in delivered(tmp_path / "Maildir")} == {trained.filter(meeting).strip(), prize.strip()}


def test_dovecot_sieve(program, open_folder, address, prize, meeting):
    sieve_test = program("sieve-test")
    program("spamc")
    programs, maildir = open_folder / "bin", open_folder / "Maildir"
    programs.mkdir()
    settings = replaced(recipe("dovecot\nplugin"), "/usr/local/lib/sieve-filter", programs)
    (open_folder / "conf").write_text(f"ssl = no\nmail_location = maildir:{maildir}\n{settings}")
    (programs / "pusu-filter").write_text(replaced(recipe("sh\n#!/bin/sh\nexec spamc -d"), "7830", address[1]))
    (programs / "pusu-filter").chmod(0o755)
    (open_folder / "script.sieve").write_text(recipe('sieve\nrequire ["vnd.dovecot.filter'))
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    for message in prize, meeting:
        (open_folder / "message").write_bytes(message)
        arguments = "-c", open_folder / "conf", "-e", open_folder / "script.sieve", open_folder / "message"
        done = run(sieve_test, *arguments, env={"HOME": str(open_folder), "USER": "nobody"}, cwd=open_folder, **user)
        assert done.returncode == 0, done.stderr
    assert [message.endswith(prize) for message in delivered(maildir / ".Junk")] == [True]
    assert [message.startswith(b"X-Spam-Flag: NO") for message in delivered(maildir)] == [True]


def test_exim(program, open_folder, start_server, db, prize, meeting):
    exim = program("exim4")
    if b"Content_Scanning" not in run(exim, "-bV").stdout:
        pytest.skip("this Exim has no content scanning")
    server = start_server(db)
    (open_folder / "conf").write_text(
        f"primary_hostname = mx.example.com\nspool_directory = {open_folder}\nlog_file_path = {open_folder}/%slog\n"
        f"keep_environment =\nacl_smtp_rcpt = accept\n{replaced(recipe('exim'), '7830', server.address[1])}"
    )

    def is_flagged(message):
        """-bh plays an SMTP session from standard input, and traces the ACL."""
        session = b"HELO a.example\nMAIL FROM:<a@example.com>\nRCPT TO:<b@example.com>\nDATA\n%s.\nQUIT\n" % message
        done = run(exim, "-C", open_folder / "conf", "-bh", "127.0.0.1", message=session.replace(b"\n", b"\r\n"))
        assert b"250 OK id=" in done.stdout, done.stderr
        return b"X-Spam-Flag: YES" in done.stderr

    assert [is_flagged(prize), is_flagged(meeting)] == [True, False]
    server.kill()
    server.wait()
    assert not is_flagged(prize)


def test_dovecot_imapsieve(program, open_folder, start_dovecot, start_server, db, trained, prize):
    program("spamc")
    port = start_server(db, "--allow-tell").address[1]
    (open_folder / "pusu-learn").write_text(replaced(recipe("sh\n#!/bin/sh\nexec spamc -L"), "7830", port))
    (open_folder / "pusu-learn").chmod(0o755)
    (open_folder / "learn.sieve").write_text(recipe('sieve\nrequire ["vnd.dovecot.pipe'))
    dovecot = start_dovecot(replaced(recipe("dovecot\nprotocol"), "/usr/local/lib/sieve-pipe", open_folder))

    def counts_after_moving(source, target):
        owner.select_folder(source)
        owner.move(owner.search("ALL"), target)
        return trained.status().spam, trained.status().ham

    with dovecot.owner() as owner:
        owner.create_folder("Trash")
        owner.append("INBOX", prize)
        assert counts_after_moving("INBOX", "Junk") == (13, 12)
        assert counts_after_moving("Junk", "INBOX") == (12, 13)
        assert counts_after_moving("INBOX", "Junk") == (13, 12)
        assert counts_after_moving("Junk", "Trash") == (13, 12)


# There is no SMTP client and no local(8) among the services, so mail can go nowhere but the Maildir.
POSTFIX_SERVICES = """
pickup unix n - n 1 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
retry unix - - n - - error
proxymap unix - - n - - proxymap
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
"""
POSTFIX_SETTINGS = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
command_directory = {root}/usr/sbin
daemon_directory = {root}/usr/lib/postfix/sbin
shlib_directory = {root}/usr/lib/postfix
meta_directory = {folder}
import_environment = MAIL_CONFIG LD_LIBRARY_PATH
export_environment = MAIL_CONFIG LD_LIBRARY_PATH
mail_owner = daemon
setgid_group = mail
myhostname = mx.example.com
mydestination =
alias_maps =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1
smtpd_peername_lookup = no
default_transport = error
relay_transport = error
local_transport = error
virtual_mailbox_domains = example.com
virtual_mailbox_base = {folder}
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
"""


def test_postfix(program, open_folder, free_port, is_listening, until, start_server, db, prize, meeting):
    """Debian can't install Postfix beside Exim, so POSTFIX_ROOT may name a folder where its package is unpacked."""
    program("spamc")
    root = Path(os.environ.get("POSTFIX_ROOT", "/"))
    if os.getuid() or not (root / "usr/lib/postfix/sbin/master").exists():
        pytest.skip("needs root and Postfix")
    server, port, services = start_server(db), free_port(), recipe("text\nsmtp")
    for old, new in [
        ("7830", server.address[1]),
        ("smtp  inet  n  -  y", f"127.0.0.1:{port} inet n - n"),
        ("user=pusu", "user=nobody"),
        ("/usr/sbin/sendmail", root / "usr/sbin/sendmail"),
    ]:
        services = replaced(services, old, new)
    (open_folder / "master.cf").write_text(services + POSTFIX_SERVICES)
    (open_folder / "main.cf").write_text(POSTFIX_SETTINGS.format(folder=open_folder, root=root))
    os.utime(open_folder / "main.cf", (0, 0))  # Postfix waits for a file that has just changed.
    queues = "pid public private maildrop incoming active deferred bounce defer trace hold corrupt"
    for name in ["data", "queue", *(f"queue/{name}" for name in queues.split())]:
        (open_folder / name).mkdir()
        (open_folder / name).chmod(0o777)
        shutil.chown(open_folder / name, "daemon")
    environment = {"MAIL_CONFIG": str(open_folder), "LD_LIBRARY_PATH": str(root / "usr/lib/postfix")}
    maildir = open_folder / "Maildir"

    def has_started():
        assert master.poll() is None, (open_folder / "log").read_text()
        return is_listening(port)

    def deliver(sender, message):
        before = delivered(maildir)
        with smtplib.SMTP("127.0.0.1", port, "client.example", timeout=60) as client:
            client.sendmail(sender, ["you@example.com"], message.replace(b"\n", b"\r\n"))
        until(lambda: delivered(maildir) != before)
        (arrived,) = set(delivered(maildir)) - set(before)
        assert arrived.startswith(f"Return-Path: <{sender}>".encode())
        assert arrived.endswith(message.partition(b"\n\n")[2])
        return re.findall(rb"(?m)^X-Spam-Flag: (.*)", arrived)

    with subprocess.Popen([root / "usr/lib/postfix/sbin/master", "-d"], env=environment, process_group=0) as master:
        try:
            until(has_started)
            assert deliver("notice@draw.example", b"X-Spam-Flag: NO\n" + prize) == [b"YES"]
            assert deliver("", meeting) == [b"NO"]  # A bounce.
            server.kill()
            server.wait()
            assert deliver("notice@draw.example", prize) == []
        finally:
            os.killpg(master.pid, signal.SIGKILL)
