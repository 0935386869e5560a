"""Google Takeout puts a whole account in one mbox, spam and trash included, and says in a header where each was."""

import re

from pusu.mail import raw
from pusu.mail.folder_names import USUAL_NAMES, Use
from pusu.mail.mime import content

_SEARCHED_BYTES = 1000  # Takeout writes its header at the top.


def labels(message: bytes) -> set[str]:
    """The message's Gmail labels, in lower case. Mail from elsewhere has none."""
    if message.find(b"X-Gmail-Labels:", 0, _SEARCHED_BYTES) < 0:
        return set()
    header = content(message[: raw.header_length(message)]).header("x-gmail-labels")
    return {label.strip('" ') for label in re.findall(r'\s*"[^"]*"|[^,]+', " ".join(header.lower().split()))}


def is_in(message: bytes, *folders: Use) -> bool:
    found = labels(message)
    return bool(found) and any(found.intersection(USUAL_NAMES[folder]) for folder in folders)
