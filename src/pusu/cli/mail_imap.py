"""`pusu mail imap`, and the log that it writes."""

import time
import warnings
from typing import TYPE_CHECKING, Any

import click

from pusu.base.errors import Note, PusuError, PusuWarning
from pusu.base.formatting import printable
from pusu.base.translation import tr, trn
from pusu.cli.mail_options import db_option, given, open_filter, threshold_options
from pusu.cli.mail_output import described, print_blocks

if TYPE_CHECKING:
    from pusu.mail import SpamFilter
    from pusu.mail.imap.rules import Pass

REPEAT_NOTE_SECONDS = 86400


@click.command()
@click.option("--host", required=True, metavar="HOST", help="The IMAP server.")
@click.option("--user", required=True, metavar="NAME", help="The login name, which is often the address.")
@click.option(
    "--password-command",
    metavar="COMMAND",
    help="A command that prints the password. It is used instead of PUSU_IMAP_PASSWORD.",
)
@click.option("--oauth", is_flag=True, help="The password is an OAuth access token.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="The server's port.  [default: 993, or 143 with --starttls]",
)
@click.option("--starttls", is_flag=True, help="Start TLS after connecting.")
@click.option("--ca-file", metavar="FILE", help="A PEM file of certificates to trust instead of the system's.")
@click.option("--junk-folder", metavar="NAME", help="The folder for spam, if pusu doesn't find it by itself.")
@click.option("--sent-folder", metavar="NAME", help="The folder of sent mail, if pusu doesn't find it by itself.")
@click.option("--trash-folder", metavar="NAME", help="The folder of deleted mail, if it has an unusual name.")
@click.option("--ham-folder", multiple=True, metavar="NAME", help="A folder that holds only good mail. Repeatable.")
@click.option(
    "--limit",
    type=int,
    metavar="N",
    help="On the first run, read only the newest N messages of each folder.  [default: 1000]",
)
@click.option("--watch", is_flag=True, help="Stay connected, and move spam to Junk as it arrives.")
@click.option("--dry-run", is_flag=True, help="Say what would be done. Neither the account nor the database changes.")
@click.option("--quiet", is_flag=True, help="Print only warnings and errors.")
@click.option(
    "--why",
    metavar="TEXT",
    help="Instead of filtering, explain the verdict on the newest message whose sender or subject contains TEXT.",
)
@db_option
@threshold_options
def imap(
    db: str | None, spam_above: float | None, ham_below: float | None, quiet: bool, why: str | None, **options: Any
) -> None:
    """Learn from an IMAP account, and move its new spam to Junk.

    To correct a mistake, move the message into Junk or out of it. No mail is deleted or marked as read. The password
    is taken from PUSU_IMAP_PASSWORD in the environment.

    \b
    Example:
      pusu mail imap --host imap.example.com --user ana@example.com --dry-run
      pusu mail imap --host imap.example.com --user ana@example.com --why "Your invoice"
    """
    from pusu.mail import filter_imap

    spam_filter = open_filter(db, spam_above=spam_above, ham_below=ham_below)
    if why is not None:
        _print_why(spam_filter, why, options)
        return
    log = _Log(options["user"] if "@" in options["user"] else f"{options['user']}@{options['host']}", quiet)
    with warnings.catch_warnings():
        warnings.showwarning = log.show_warning
        try:
            for number, done in enumerate(filter_imap(spam_filter, **given(options))):
                for line in _pass_lines(done, options["dry_run"], is_first=not number) if not quiet else ():
                    log.write(line)
        except PusuError as error:
            log.write(tr("error: {message}", message=error), err=True)
            raise click.exceptions.Exit(2) from None


class _Log:
    """Starts each line with the time and the account. A note that still holds is repeated once a day."""

    def __init__(self, account: str, quiet: bool) -> None:
        self.account, self.quiet = printable(account), quiet
        self.noted: dict[str, float] = {}

    def write(self, line: str, *, err: bool = False) -> None:
        from pusu.mail.activity import TIME_FORMAT

        click.echo(f"{time.strftime(TIME_FORMAT)} {self.account}: {line}", err=err)

    def show_warning(self, message: Warning | str, category: type[Warning], *place: object, **more: object) -> None:
        if issubclass(category, Note):
            if not self.quiet and time.time() - self.noted.get(str(message), 0) > REPEAT_NOTE_SECONDS:
                self.noted[str(message)] = time.time()
                self.write(tr("note: {message}", message=message), err=True)
        elif issubclass(category, PusuWarning):
            self.write(tr("warning: {message}", message=message), err=True)


def _pass_lines(done: "Pass", dry_run: bool, *, is_first: bool) -> list[str]:
    if dry_run:
        moved = tr("would move to {junk} ({p:.4f}): {message}")
        summary = tr(
            "would learn {learned_spam:,} spam, {learned_ham:,} ham and {learned_sent:,} sent; "
            "would move {moved:,} of {scored:,} new messages"
        )
        forgotten = tr("deleted messages that would no longer count as ham: {count:,}")
    else:
        moved = tr("moved to {junk} ({p:.4f}): {message}")
        summary = tr(
            "learned {learned_spam:,} spam, {learned_ham:,} ham and {learned_sent:,} sent; "
            "moved {moved:,} of {scored:,} new messages"
        )
        forgotten = tr("deleted messages that no longer count as ham: {count:,}")
    junk = printable(done.junk)
    lines = [moved.format(junk=junk, p=one.p_spam, message=described(one.sender, one.subject)) for one in done.filed]
    if done.held_back:
        held_back = trn(
            "held back {count:,} message that you kept: it may be spam, so it is not learned as ham",
            "held back {count:,} messages that you kept: they may be spam, so they are not learned as ham",
            done.held_back,
        )
        lines.append(held_back)
    if done.forgotten:
        lines.append(forgotten.format(count=done.forgotten))
    if is_first or done.learned_spam or done.learned_ham or done.learned_sent or done.scored:
        lines.append(summary.format(**vars(done), moved=len(done.filed)))
    return lines


def _print_why(spam_filter: "SpamFilter", text: str, options: dict[str, Any]) -> None:
    from pusu.mail import explain_imap

    if options["watch"]:
        raise click.UsageError(tr("--why explains one message and ends, so it can't be given with --watch."))
    names = "host", "user", "port", "starttls", "ca_file", "oauth", "password_command", "junk_folder", "limit"
    found = explain_imap(spam_filter, text, **given({name: options[name] for name in names}))
    if found.filed:
        history = tr("It is in {folder}. pusu moved it to Junk at {time}, for these reasons:")
    else:
        history = tr("It is in {folder}, and pusu has no record of moving it. Today it scores as follows:")
    click.echo(described(found.sender, found.subject))
    click.echo(history.format(folder=printable(found.folder), time=found.filed) + "\n")
    print_blocks(found.explanation._blocks())
