import os
import random
import re
import shutil
import signal
import socket
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from imapclient import IMAPClient

from pusu.mail import SpamFilter, filter_imap, read_mail
from pusu.mail.imap import run


@pytest.fixture(scope="session")
def mail(examples):
    return examples / "mail"


@pytest.fixture(scope="session")
def spam(mail):
    return [message for _, message in read_mail(mail / "spam.mbox")]


@pytest.fixture(scope="session")
def ham(mail):
    return [message for _, message in read_mail(mail / "ham.mbox")]


@pytest.fixture(scope="session")
def prize(mail):
    return (mail / "prize.eml").read_bytes()


@pytest.fixture(scope="session")
def meeting(mail):
    return (mail / "meeting.eml").read_bytes()


@pytest.fixture(scope="session")
def invent():
    """Makes distinct messages from a class's own words. A "novel" one has words that neither class uses."""

    def messages(kind, count, start=0):
        made = []
        for number in range(start, start + count):
            chance = random.Random(f"{kind}{number}")
            words = " ".join(f"{kind}{chance.randrange(10**9 if kind == 'novel' else 150)}" for _ in range(40))
            sender = f"{kind}{chance.randrange(30)}@{kind}.example"
            made.append(f"From: {sender}\nSubject: {kind} {number}\n\n{words}\n".encode())
        return made

    return messages


@pytest.fixture(scope="session")
def shared_db(tmp_path_factory, spam, ham):
    """For tests that change nothing."""
    path = tmp_path_factory.mktemp("mail") / "mail.db"
    SpamFilter(path).learn(spam, spam=True)
    SpamFilter(path).learn(ham, spam=False)
    return path


@pytest.fixture
def db(tmp_path, shared_db):
    (tmp_path / "mail.db").write_bytes(shared_db.read_bytes())
    return tmp_path / "mail.db"


@pytest.fixture
def trained(db):
    return SpamFilter(db)


@pytest.fixture(scope="session")
def sql():
    def execute(path, statement):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    return execute


@pytest.fixture
def open_folder():
    """Mail servers give up root, and then can't enter pytest's folders."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")

    return find


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@pytest.fixture(scope="session")
def until():
    return wait_until


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@pytest.fixture(scope="session")
def free_port():
    return _free_port


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def is_listening():
    return _is_listening


def make_certificate(openssl, folder):
    """Self-signed for 127.0.0.1, with its key in the same file."""
    path = folder / "server.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext"
    arguments = [openssl, *options.split(), "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path]
    subprocess.run(arguments, check=True, capture_output=True)
    return path


@pytest.fixture(scope="session")
def certificate(tmp_path_factory, program):
    return make_certificate(program("openssl"), tmp_path_factory.mktemp("tls"))


DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{certificate}
ssl_key = <{certificate}
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=65534 gid=65534 home={folder}/%u
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox "{junk}" {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Sent {{
    auto = create
  }}
}}
"""


class Dovecot:
    """A server of the test's own, on loopback. Any user logs in with the same password."""

    def __init__(self, executable, folder, certificate, until, settings, junk, password):
        self.password = password
        self.executable, self.folder, self.certificate, self.until, self.junk = (
            executable,
            folder,
            certificate,
            until,
            junk,
        )
        self.port, self.starttls_port = _free_port(), _free_port()
        (folder / "dovecot.conf").write_text(DOVECOT.format(**vars(self)) + settings, encoding="utf-8")

    def start(self):
        self.process = subprocess.Popen([self.executable, "-F", "-c", self.folder / "dovecot.conf"], process_group=0)
        self.until(lambda: self.process.poll() is not None or _is_listening(self.port))
        assert self.process.poll() is None

    def stop(self):
        """With its connections, as a crash would. Dovecot can wait two minutes for a lock that a killed one held."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.until(lambda: not _is_listening(self.port))
        for path in [self.folder / "run/master.pid", *self.folder.rglob("*.lock")]:
            path.unlink(missing_ok=True)

    @contextmanager
    def owner(self):
        """The mail client of the user ana."""
        context = ssl.create_default_context(cafile=self.certificate)
        with IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=60) as client:
            client.plain_login("ana", self.password)
            yield client


@pytest.fixture
def start_dovecot(program, open_folder, certificate, until):
    if os.getuid() or not Path("/usr/lib/dovecot/imap").exists():
        pytest.skip("needs root and Dovecot's IMAP server")
    with ExitStack() as stack:

        def start(settings="", junk="Junk", password="sécret"):
            server = Dovecot(program("dovecot"), open_folder, certificate, until, settings, junk, password)
            server.start()
            stack.callback(server.stop)
            return server

        yield start


class Account:
    def __init__(self, server, db):
        self.server, self.db, self.junk, self.filter = server, db, server.junk, SpamFilter(db)
        self.options = {"host": "127.0.0.1", "port": server.port, "user": "ana", "ca_file": server.certificate}
        self.arguments = [
            "mail",
            "imap",
            "--db",
            db,
            *(f"--{k.replace('_', '-')}={v}" for k, v in self.options.items()),
        ]

    def run(self, **options):
        (done,) = filter_imap(self.filter, **self.options | options)
        return done

    def add(self, folder, *messages, flags=(), days_ago=0):
        with self.server.owner() as owner:
            for message in messages:
                owner.append(folder, message, flags, datetime.now() - timedelta(days_ago))

    def copies(self, message):
        """The folder and the flags of each copy. One that is moved between SEARCH and FETCH has no body."""
        found = []
        with self.server.owner() as owner:
            for folder in "INBOX", self.junk:
                owner.select_folder(folder, readonly=True)
                for item in owner.fetch(owner.search("ALL"), ["FLAGS", "BODY.PEEK[]"]).values():
                    if (item.get(b"BODY[]") or b"").replace(b"\r\n", b"\n") == message:
                        found.append((folder, *sorted(set(item[b"FLAGS"]) - {b"\\Recent"})))
        return found

    def move_last(self, source, target):
        self.act_on_last(source, "move", target)

    def act_on_last(self, folder, action, *arguments):
        """Calls a method of the owner's client, such as `add_flags`, for the folder's last message."""
        with self.server.owner() as owner:
            owner.select_folder(folder)
            getattr(owner, action)(owner.search("ALL")[-1:], *arguments)

    def create(self, *folders):
        with self.server.owner() as owner:
            for folder in folders:
                owner.create_folder(folder)

    def renumber(self):
        """Without its indexes, Dovecot gives every folder a new UIDVALIDITY."""
        self.server.stop()
        for path in (self.server.folder / "ana").rglob("dovecot*"):
            if "uidvalidity" not in path.name:
                path.unlink()
        self.server.start()

    def counts(self):
        return self.filter.status().spam, self.filter.status().ham


@pytest.fixture
def new_account(start_dovecot, tmp_path, monkeypatch, spam, ham):
    def create(settings="", junk="垃圾箱", flags=(b"\\Seen",), **more):
        account = Account(start_dovecot(settings, junk, **more), tmp_path / "imap.db")
        monkeypatch.setenv("PUSU_IMAP_PASSWORD", account.server.password)
        monkeypatch.setattr(run, "RETRY_SECONDS", 0)
        account.add(junk, *spam)
        account.add("INBOX", *ham, flags=flags)
        return account

    return create


@pytest.fixture
def account(new_account):
    return new_account()


@contextmanager
def _server(db, *options, **limits):
    """`pusu mail serve` in a process of its own, which has the `address` that it listens at."""
    settings = "".join(f"server.{name} = {value}; " for name, value in limits.items())
    program = f"from pusu.mail import server; {settings}from pusu.cli.main import main; main()"
    place = () if "--socket" in options else ("--listen", "127.0.0.1:0")
    arguments = [sys.executable, "-c", program, "mail", "serve", "--db", db, *place, *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            found = re.fullmatch(r"note: listening on (?:127.0.0.1:(\d+)|(.+))\n", said)
            assert found, said
            process.address = found[2] or ("127.0.0.1", int(found[1]))
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="session")
def address(shared_db):
    with _server(shared_db) as process:
        yield process.address


@pytest.fixture
def start_server():
    with ExitStack() as stack:
        yield lambda *arguments, **limits: stack.enter_context(_server(*arguments, **limits))
