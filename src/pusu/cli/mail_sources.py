"""The MAIL arguments of `pusu mail`, read as messages."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from pusu.base.errors import PusuError, listed, note, warn
from pusu.base.formatting import printable
from pusu.base.progress import track
from pusu.base.translation import sentences, tr
from pusu.cli.mail_delivery import standard_input

Kind = Literal["spam", "ham", "sent"]
Mail = Iterator[tuple[str, bytes]]  # Each message's source and bytes.


def check_paths(paths: tuple[str, ...]) -> None:
    """Checks that every path exists before any work starts, so that a typo can't leave the work half done."""
    if paths.count("-") > 1:
        raise PusuError(tr("standard input holds one message, so give - only once."))
    for path in paths:
        if path != "-" and not (path and Path(path).exists()) and not _mbox_of(path):
            message = tr('there is no mail at "{path}". Give an mbox, a Maildir, a folder of messages or a message.')
            raise PusuError(sentences(message.format(path=path), *_maildir_folders(Path(path).parent)))


def _maildir_folders(maildir: Path) -> list[str]:
    """A sentence that names a Maildir's sub-folders, if it has any, since `ls` hides them."""
    names = sorted(printable(each.parent.name) for each in maildir.glob(".*/cur"))
    return [tr("The folders in {maildir} are {names}.", maildir=maildir, names=listed(names, 20))] if names else []


def read_with_sources(paths: Iterable[str], title: str, kind: Kind | None = None) -> Iterator[tuple[str, str, bytes]]:
    """Each message with the argument that named it, and its source. `kind` chooses among a Takeout's messages."""
    with track(title) as advance:
        for path in paths:
            mail = _read(path)
            if first := next(mail, None):
                mail = chain([first], mail)
                for source, message in (
                    _of_kind(mail, path, kind) if kind and not is_one_message(path, first[0]) else mail
                ):
                    yield path, source, message
                    advance(1)
            elif path == "-":
                warn(tr("there are no messages in standard input."))
            else:
                warn(tr("there are no messages in {path}.", path=path))


def read_messages(
    paths: Iterable[str], title: str, kind: Kind | None = None, on_source: Callable[[str], object] = str
) -> Iterator[bytes]:
    for _, source, message in read_with_sources(paths, title, kind):
        on_source(source)
        yield message


def is_one_message(path: str, source: str) -> bool:
    """Whether the argument named this very message, and not a mailbox that holds it."""
    return Path(path) == Path(source)


def single_message(path: str) -> bytes:
    check_paths((path,))
    found = list(islice(_read(path), 2))
    if not found:
        raise _not_a_message(path)
    if len(found) > 1:
        raise PusuError(
            tr(
                "{path} holds more than one message. Name one of them, as in {first}. `pusu mail score` lists "
                "those names.",
                path=path,
                first=printable(found[0][0]),
            )
        )
    return found[0][1]


def _read(path: str) -> Mail:
    from pusu.mail import read_mail
    from pusu.mail.mailboxes import is_mbox_of_several

    if path == "-":
        if is_mbox_of_several(message := standard_input()):
            warn(
                tr(
                    "standard input is taken as one message, but looks like an mbox of several. "
                    "Give /dev/stdin for an mbox."
                )
            )
        if message.strip():
            yield "-", message
    elif mbox := _mbox_of(path):
        if not (found := next((each for each in read_mail(mbox) if is_one_message(path, each[0])), None)):
            raise _not_a_message(path)
        yield found
    else:
        yield from read_mail(path)


def _mbox_of(path: str) -> str | None:
    """The file of a source such as `inbox.mbox:12`."""
    mbox, _, number = path.rpartition(":")
    return mbox if number.isdecimal() and Path(mbox).is_file() and not Path(path).exists() else None


def _not_a_message(path: str) -> PusuError:
    return PusuError(
        tr(
            "{path} is not a message. Give a message file, or a message in an mbox, such as inbox.mbox:12. `pusu mail "
            "score` lists those names.",
            path=path,
        )
    )


def _of_kind(mail: Mail, path: str, kind: Kind) -> Mail:
    """Leaves out the messages whose Gmail labels say that they are of another kind.

    A Takeout that is given as spam and has no label Spam is a collection of missed spam, and is all taken.
    """
    from pusu.mail import takeout

    wanted: Literal["junk", "sent"] = "junk" if kind == "spam" else "sent"
    has_wanted, skipped = None, 0
    for source, message in mail:
        if not takeout.labels(message):
            is_wanted = True
        elif kind == "ham":
            is_own = takeout.is_in(message, "sent", "drafts") and "inbox" not in takeout.labels(message)
            is_wanted = not (is_own or takeout.is_in(message, "junk", "trash"))
        else:
            if has_wanted is None:
                is_pipe = not (Path(path).is_file() or Path(path).is_dir())  # A pipe can't be read twice.
                has_wanted = is_pipe or any(takeout.is_in(each, wanted) for _, each in _read(path))
            is_wanted = not has_wanted or takeout.is_in(message, wanted)
        skipped += not is_wanted
        if is_wanted:
            yield source, message
    if skipped:
        texts = {
            "ham": tr(
                "messages in {path} that are skipped as ham, "
                "since Gmail had them in Spam, Trash, Sent or Drafts: {count:,}"
            ),
            "spam": tr("messages in {path} that are skipped as spam, since Gmail did not have them in Spam: {count:,}"),
            "sent": tr(
                "messages in {path} that are skipped as sent mail, since Gmail did not have them in Sent: {count:,}"
            ),
        }
        note(texts[kind].format(path=path, count=skipped))
