"""Finds an account's Junk, Sent and Archive folders, and the owner's own folders."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.formatting import printable
from pusu.base.translation import sentences, tr
from pusu.mail.folder_names import USUAL_NAMES, Use

INBOX = "INBOX"

_SPECIAL_FLAGS = {"\\all", "\\drafts", "\\flagged", "\\important", "\\junk", "\\sent", "\\trash"}
_SPECIAL_NAMES = {name for use, names in USUAL_NAMES.items() if use != "archive" for name in names}
_UNWANTED_MAIL = re.compile("spam|junk|phish|scam|quarantin|virus|trash|deleted|expunged|垃圾")


class Folder(NamedTuple):
    name: str
    flags: set[str]  # In lower case.
    delimiter: str


class FolderOptions(NamedTuple):
    """The names that the user gave."""

    junk: str | None = None
    sent: str | None = None
    trash: str | None = None
    ham: Sequence[str] = ()


class Folders(NamedTuple):
    junk: str
    sent: str | None
    archive: str | None
    ham: list[str]  # Those that the user says hold only good mail.
    own: list[str]  # The owner's other folders. A message that is moved to one of them is good.


def find_folders(listing: list[Folder], given: FolderOptions) -> Folders:
    junk = _named(listing, given.junk) if given.junk else _special(listing, "junk")
    if not junk:
        message = tr("the account has no Junk folder. Name one with {option}.", option=option("junk_folder"))
        raise PusuError(sentences(message, _folder_list(listing)))
    sent = _named(listing, given.sent) if given.sent else _special(listing, "sent")
    trash = _named(listing, given.trash) if given.trash else None
    ham = [_named(listing, name) for name in given.ham]
    if junk in (INBOX, sent, *ham) or sent in (INBOX, *ham) or trash in (INBOX, junk, *ham):
        raise PusuError(
            tr("the Junk, Sent and Trash folders and the folders of good mail must all be different folders.")
        )
    archive = _special(listing, "archive")
    if archive in (INBOX, junk, sent, trash, *ham):
        archive = None
    special = {junk, sent, trash, *(folder.name for folder in listing if _is_special(folder))}
    own = [
        folder.name
        for folder in listing
        if folder.name.upper() != INBOX
        and folder.name not in (archive, *ham)
        and not any(
            f"{folder.name}{folder.delimiter}".startswith(f"{name}{folder.delimiter}") for name in special if name
        )
    ]
    return Folders(junk, sent, archive, [name for name in dict.fromkeys(ham) if name != INBOX], own)


def _is_special(folder: Folder) -> bool:
    name = folder.name.lower().rpartition(folder.delimiter)[2]
    return bool(folder.flags & _SPECIAL_FLAGS or name in _SPECIAL_NAMES or _UNWANTED_MAIL.search(name))


def _special(listing: list[Folder], use: Use) -> str | None:
    """The folder with that special-use flag, or else with a usual name, since Exchange may set no flags."""
    flagged = [folder.name for folder in listing if f"\\{use}" in folder.flags]
    named = [
        folder.name
        for usual in USUAL_NAMES[use]
        for folder in listing
        if folder.name.lower() in (usual, f"inbox{folder.delimiter}{usual}")
    ]
    return next(iter(flagged + named), None)


def _named(listing: list[Folder], name: str) -> str:
    """Checks that a folder which the user named exists, and returns its name."""
    names = [folder.name for folder in listing]
    if name.upper() == INBOX:
        return INBOX
    if name not in names:
        message = tr('there is no folder "{name}".', name=name) + printable(did_you_mean(name, names))
        raise PusuError(sentences(message, _folder_list(listing)))
    return name


def _folder_list(listing: list[Folder]) -> str:
    return printable(tr("Folders: {names}", names=listed(sorted(folder.name for folder in listing), 30)))
