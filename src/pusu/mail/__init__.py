"""A spam filter for real mail. It is started once per message, so scoring imports nothing as heavy as NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pusu.mail.mailboxes import read_mail
from pusu.mail.spam_filter import SpamFilter

if TYPE_CHECKING:
    from pusu.mail.imap.run import filter_imap
    from pusu.mail.imap.why import explain_imap
    from pusu.mail.replay import evaluate
    from pusu.mail.server import serve

__all__ = ["SpamFilter", "evaluate", "explain_imap", "filter_imap", "read_mail", "serve"]

# These take longer to import than a message takes to score.
_IMPORTED_LATE = {"evaluate": "replay", "explain_imap": "imap.why", "filter_imap": "imap.run", "serve": "server"}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_LATE:
        raise AttributeError(f"module 'pusu.mail' has no attribute {name!r}")
    return getattr(import_module(f"pusu.mail.{_IMPORTED_LATE[name]}"), name)
