"""Running the passes: once or for ever, for real or as a dry run, and again after a lost connection."""

import copy
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pusu.base.errors import PusuError, option, warn
from pusu.base.translation import sentences, tr
from pusu.mail import store
from pusu.mail.activity import TIME_FORMAT
from pusu.mail.imap.account import Account, ServerError, SetupError
from pusu.mail.imap.connection import Failures, connect
from pusu.mail.imap.folders import FolderOptions, find_folders
from pusu.mail.imap.rules import Pass, Rules
from pusu.mail.imap.state import State, hashed
from pusu.mail.spam_filter import SpamFilter

POLL_SECONDS = 120.0  # IDLE watches only the inbox. This is also well inside its limit of 29 minutes.
RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 300.0
RETRIES = 3  # Only for a single run. One that watches never gives up.


def filter_imap(
    spam_filter: SpamFilter,
    *,
    host: str,
    user: str,
    port: int | None = None,
    starttls: bool = False,
    ca_file: str | os.PathLike[str] | None = None,
    oauth: bool = False,
    password_command: str | None = None,
    junk_folder: str | None = None,
    sent_folder: str | None = None,
    trash_folder: str | None = None,
    ham_folder: str | Iterable[str] = (),
    limit: int = 1000,
    watch: bool = False,
    dry_run: bool = False,
) -> Iterator[Pass]:
    """Learns from an account and moves its new spam to Junk. It runs as you iterate, and yields a report per pass.

    The password, or with `oauth` the token, is `PUSU_IMAP_PASSWORD` or the output of `password_command`.
    """
    if limit < 1:
        raise PusuError(tr("{option} must be 1 or more, not {limit}.", option=option("limit"), limit=limit))
    account = Account(host, user, port, starttls, ca_file, oauth, password_command)
    ham_folders = [ham_folder] if isinstance(ham_folder, str) else list(ham_folder)
    folders = FolderOptions(junk_folder, sent_folder, trash_folder, ham_folders)
    unfetchable: Failures = {}
    failures, has_connected = 0, False
    with _on_a_copy(spam_filter) if dry_run else _locked(spam_filter, account) as spam_filter:
        while True:
            unreported = None
            try:
                with connect(account, unfetchable) as server:
                    has_connected = True
                    find_folders(server.folders(), folders)  # Refuses a wrong name before a database is made.
                    state = State(spam_filter._path, account.name)
                    while True:
                        rules = Rules(spam_filter, server, state, folders, limit, dry_run)
                        unreported = rules.done
                        rules.run()
                        unreported, failures = None, 0
                        yield rules.done
                        if not watch:
                            return
                        rules.wait(POLL_SECONDS)
            except (ServerError, store.UnavailableError) as error:
                is_first_attempt_wrong = not has_connected and (isinstance(error, SetupError) or not watch)
                if is_first_attempt_wrong or (not watch and failures == RETRIES):
                    raise
                if unreported and unreported != Pass(unreported.junk, []):
                    yield unreported  # The moves that it reports are finished first thing in the next pass.
                delay = min(RETRY_SECONDS * 2 ** min(failures, 20), MAX_RETRY_SECONDS)
                next_time = time.strftime(TIME_FORMAT, time.localtime(time.time() + delay))
                warn(sentences(str(error), tr("Trying again at {time}.", time=next_time)))
                time.sleep(delay)
                failures += 1


@contextmanager
def _on_a_copy(spam_filter: SpamFilter) -> Iterator[SpamFilter]:
    """A filter that uses a temporary copy of the database, for a dry run."""
    with tempfile.TemporaryDirectory(prefix="pusu-") as folder:
        scratch = copy.copy(spam_filter)
        scratch._path = Path(folder, "mail.db")
        store.copy(spam_filter._path, scratch._path)
        yield scratch


@contextmanager
def _locked(spam_filter: SpamFilter, account: Account) -> Iterator[SpamFilter]:
    """Holds a lock on the account, since two runs at once could each copy the same message."""
    path = spam_filter._path
    store.create_folder(path)
    lock = FileLock(path.with_name(f"{path.name}.{hashed(account.name.encode()).hex()[:8]}.lock"), thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        message = tr(
            "another pusu process is already filtering {account} with the database {path}. Stop it, or wait for it to "
            "finish."
        )
        raise PusuError(message.format(account=account.name, path=path)) from None
    except OSError as error:
        raise store.cannot_create(lock.lock_file, error) from None
    try:
        yield spam_filter
    finally:
        lock.release()
