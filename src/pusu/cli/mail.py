"""`pusu mail`: the spam filter."""

import re
import sys
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from pusu.base.errors import listed, note, warn
from pusu.base.formatting import printable
from pusu.base.translation import tr, trn
from pusu.cli.mail_delivery import Check, Filter, Group, standard_input
from pusu.cli.mail_imap import imap
from pusu.cli.mail_options import db_option, given, open_filter, threshold_options
from pusu.cli.mail_output import described, print_blocks
from pusu.cli.mail_sources import check_paths, is_one_message, read_messages, read_with_sources, single_message
from pusu.cli.output import json_option, print_json, raw_option

if TYPE_CHECKING:
    from pusu.cli.mail_sources import Kind
    from pusu.mail.learning import Learned
    from pusu.mail.spam_filter import SpamFilter

MAX_NAMED = 20
_SENDER_OR_SUBJECT = rb"\n(?i:from|subject):.{0,500}(?:\n[ \t].{0,500}){0,4}"

sent_option = click.option(
    "--sent",
    multiple=True,
    metavar="MAIL",
    help="Mail that you sent. Later mail from the people you wrote to is more likely to be ham. Repeatable.",
)


@click.group(cls=Group)
def mail() -> None:
    """Filter spam, in English and Chinese alike.

    MAIL is an mbox, a Maildir (without its sub-folders), a folder of messages, one message, or - for one message on
    standard input. "Ham" means good mail, as opposed to spam.

    \b
    Example:
      pusu mail imap --host imap.example.com --user ana@example.com --dry-run
      pusu mail learn --ham ~/Maildir --spam ~/Maildir/.Junk
      pusu mail explain message.eml
    """


@mail.command(context_settings={"allow_extra_args": True})
@click.option("--spam", multiple=True, metavar="MAIL", help="Spam to learn. Repeatable.")
@click.option("--ham", multiple=True, metavar="MAIL", help="Good mail to learn. Repeatable.")
@sent_option
@click.option("--force", is_flag=True, help="Learn every --ham message, even those that look like spam.")
@db_option
def learn(spam: tuple[str, ...], ham: tuple[str, ...], sent: tuple[str, ...], force: bool, db: str | None) -> None:
    """Learn spam and good mail.

    A message is counted once, however often you learn it. If you learn it again under the other label, it moves to that
    label. When --ham is a whole mailbox, messages in it that look like spam are listed and not learned.

    \b
    Example:
      pusu mail learn --ham ~/Maildir --spam ~/Maildir/.Junk
      pusu mail learn --spam - < missed.eml
    """
    from pusu.mail.scoring import MIN_MESSAGES
    from pusu.mail.workers import sharing_workers

    if unlabelled := click.get_current_context().args:
        message = tr('put --spam, --ham or --sent before "{path}". Each takes one mailbox, folder or message.')
        raise click.UsageError(message.format(path=unlabelled[0]))
    if not (spam or ham or sent):
        raise click.UsageError(tr("give --spam MAIL, --ham MAIL or --sent MAIL."))
    spam_filter = open_filter(db)
    check_paths(spam + ham + sent)
    # Ham comes last: the others help to judge it, and a message that is both spam and ham is safer as ham.
    learned_sent = spam_filter.learn_sent(read_messages(sent, tr("Learning sent mail"), "sent")) if sent else None
    with sharing_workers():
        learned_spam = _learn(spam_filter, spam, "spam", force) if spam else None
        learned_ham = _learn(spam_filter, ham, "ham", force) if ham else None
    # Printed only now, so that a closed pipe can't stop the learning halfway.
    for label, learned in (tr("spam"), learned_spam), (tr("ham"), learned_ham), (tr("sent"), learned_sent):
        if learned:
            click.echo(_learned_line(label, learned))
    spams, hams = spam_filter._message_counts()
    if min(spams, hams) < MIN_MESSAGES:
        if min(spams, hams):
            text = tr(
                "with {spam:,} spam and {ham:,} ham, most verdicts will be unsure. Learn at least {needed} of each."
            )
        else:
            text = tr("with {spam:,} spam and {ham:,} ham, every verdict is unsure. Learn at least {needed} of each.")
        note(text.format(spam=spams, ham=hams, needed=MIN_MESSAGES))


def _learned_line(label: str, learned: "Learned") -> str:
    if learned.held_back:
        text = tr("{label}: {new:,} new, {moved:,} moved, {known:,} already known, {held_back:,} held back")
    else:
        text = tr("{label}: {new:,} new, {moved:,} moved, {known:,} already known")
    return text.format(label=label, **vars(learned) | {"held_back": len(learned.held_back)})


def _learn(spam_filter: "SpamFilter", paths: tuple[str, ...], kind: "Kind", force: bool) -> "Learned":
    from pusu.mail.learning import Basis, learn
    from pusu.mail.mailboxes import is_answered_or_flagged
    from pusu.mail.mime import sender_and_subject
    from pusu.mail.raw import header_length

    sources: list[str] = []
    bases: list[Basis] = []
    headers: list[bytes] = []

    def messages() -> Iterator[bytes]:
        title = tr("Learning spam") if kind == "spam" else tr("Learning ham")
        for path, source, message in read_with_sources(paths, title, kind):
            sources.append(source)
            if is_one_message(path, source):
                bases.append(Basis.CORRECTION)
            else:
                bases.append(Basis.STATED if force or is_answered_or_flagged(source, message) else Basis.COLLECTION)
            headers.append(b"".join(re.findall(_SENDER_OR_SUBJECT, b"\n" + message[: header_length(message)])[:2]))
            yield message

    learned = learn(spam_filter._path, messages(), kind == "spam", bases.__getitem__)
    if count := len(learned.held_back):
        names = [f"{sources[place]}  {described(*sender_and_subject(headers[place]))}" for place in learned.held_back]
        lines = [f"  {printable(name)}" for name in names[:MAX_NAMED]]
        lines += [tr("  and {count:,} more", count=count - MAX_NAMED)] * (count > MAX_NAMED)
        text = trn(
            "{count:,} message may be spam, and was not learned as ham. If it is good mail, give that message by "
            "itself to --ham, or add --force.",
            "{count:,} messages may be spam, and were not learned as ham. If some are good mail, give each of those "
            "by itself to --ham. If all are, add --force.",
            count,
        )
        warn("\n".join([text, *lines]))
    return learned


@mail.command()
@click.argument("paths", metavar="MAIL...", nargs=-1, required=True)
@db_option
def forget(paths: tuple[str, ...], db: str | None) -> None:
    """Remove learned messages from the database.

    \b
    Example:
      pusu mail forget mistake.eml
    """
    check_paths(paths)
    forgotten = open_filter(db).forget(read_messages(paths, tr("Forgetting")))
    click.echo(tr("forgotten: {count:,}", count=forgotten))


@mail.command()
@click.argument("paths", metavar="MAIL...", nargs=-1, required=True)
@db_option
@threshold_options
@raw_option
def score(paths: tuple[str, ...], raw: bool, **options: Any) -> None:
    """Score messages, and print a CSV row for each.

    \b
    Example:
      pusu mail score inbox.mbox > scores.csv
    """
    import csv

    spam_filter = open_filter(**options)
    check_paths(paths)
    spam_filter._message_counts()  # Refuses a missing database before anything is printed.
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["source", "verdict", "p_spam", "log_odds"])
    sources = deque[str]()
    for scored in spam_filter.score_all(read_messages(paths, tr("Scoring"), on_source=sources.append)):
        source = sources.popleft()
        guard = "'" if not raw and source != "-" and source.lstrip().startswith(tuple("=+-@＝＋－＠")) else ""
        rows.writerow([guard + printable(source), scored.verdict, f"{scored.p_spam:.9g}", f"{scored.log_odds:.9g}"])


@mail.command(cls=Check)
@db_option
@threshold_options
def check(**options: Any) -> int:
    """Classify one message, and give the verdict as the exit code.

    The message is read from standard input. The exit codes are the same as bogofilter's: 0 for spam, 1 for ham, 2 for
    unsure and 3 for any error.

    \b
    Example:
      pusu mail check < message.eml && echo spam
    """
    return ["spam", "ham", "unsure"].index(open_filter(**options).score(standard_input()).verdict)


@mail.command("filter", cls=Filter)
@db_option
@threshold_options
def filter_(message: bytes, **options: Any) -> bytes:
    """Add spam headers to a message, for use in mail delivery.

    This copies the message from standard input to standard output, and adds X-Spam-Flag and X-Spam-Status. If anything
    fails, it copies the message unchanged and exits with 75 (temporary failure).

    \b
    Example:
      pusu mail filter < message.eml > judged.eml
    """
    return open_filter(**options).filter(message)


@mail.command()
@click.argument("path", metavar="MAIL")
@db_option
@threshold_options
@click.option(
    "--top", type=click.IntRange(0), default=15, show_default=True, metavar="N", help="How many terms to list."
)
@json_option
def explain(path: str, top: int, as_json: bool, **options: Any) -> None:
    """Explain a message's verdict.

    This lists the words and other terms whose log odds add up to the message's score. For a message in an mbox, add its
    number to the file's name, as `pusu mail score` prints it.

    \b
    Example:
      pusu mail explain message.eml
      pusu mail explain inbox.mbox:12
    """
    explained = open_filter(**options).explain(single_message(path))
    if as_json:
        print_json(explained)
    else:
        print_blocks(explained._blocks(top))


@mail.command()
@click.option("--spam", multiple=True, required=True, metavar="MAIL", help="Your spam. Repeatable.")
@click.option("--ham", multiple=True, required=True, metavar="MAIL", help="Your good mail. Repeatable.")
@sent_option
@click.option("--db", hidden=True, expose_value=False)  # Every command takes it, though this one has no use for it.
@threshold_options
@json_option
def evaluate(spam: tuple[str, ...], ham: tuple[str, ...], sent: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure how well the filter would have done on your mail.

    This starts with an empty filter and goes through the messages in date order. Each one is first classified and then
    learned. No database is read or changed.

    \b
    Example:
      pusu mail evaluate --ham ~/Maildir --spam ~/Maildir/.Junk
    """
    from pusu.mail import evaluate

    check_paths(spam + ham + sent)
    sources: list[str] = []
    replay = evaluate(
        spam=read_messages(spam, tr("Reading spam"), "spam"),
        ham=read_messages(ham, tr("Reading ham"), "ham", sources.append),
        sent=read_messages(sent, tr("Reading sent mail"), "sent"),
        **given(options),
    )
    if as_json:
        print_json(replay)
        return
    lost = tr("Ham called spam: {sources}", sources=listed(printable(sources[place]) for place in replay.lost))
    print_blocks([*replay._blocks(), *([lost] if replay.lost else [])])


mail.add_command(imap)


@mail.command()
@click.option("--listen", metavar="HOST:PORT", help="The address and port to listen on.  [default: 127.0.0.1:783]")
@click.option("--socket", metavar="PATH", help="Listen on a Unix socket instead.")
@click.option("--allow-tell", is_flag=True, help="Let any client teach the filter, as spamc -L does.")
@db_option
@threshold_options
def serve(listen: str | None, socket: str | None, allow_tell: bool, **options: Any) -> None:
    """Run a spamd server for SpamAssassin clients, such as spamc.

    \b
    Example:
      pusu mail serve --listen 127.0.0.1:7830 &
      spamc -p 7830 -R < message.eml
    """
    from pusu.mail import serve

    serve(open_filter(**options), listen=listen, socket=socket, allow_tell=allow_tell)


@mail.command()
@db_option
@json_option
def status(db: str | None, as_json: bool) -> None:
    """Show the database's counts, and the last week's IMAP activity.

    \b
    Example:
      pusu mail status
    """
    from pusu.mail.scoring import FORMAT

    now = open_filter(db).status()
    if as_json:
        print_json(now)
        return
    print_blocks(now._blocks())
    if now.format < FORMAT:
        note(
            tr(
                "this database still uses the scoring of pusu 0.1. To have less good mail marked as spam, run: pusu "
                "mail upgrade"
            )
        )


@mail.command()
@db_option
def upgrade(db: str | None) -> None:
    """Upgrade a database from pusu 0.1 to the current scoring.

    Afterwards less good mail is marked as spam, and more spam is marked as unsure. The upgrade also forgets spam that
    `pusu mail imap` learned as ham because it was left in the inbox. pusu 0.1 can't open an upgraded database.

    \b
    Example:
      pusu mail upgrade
    """
    click.echo(tr("upgraded") if open_filter(db).upgrade() else tr("already up to date"))


@mail.command()
@click.option(
    "--older-than",
    type=int,
    default=180,
    show_default=True,
    metavar="DAYS",
    help="Delete only tokens that have not been seen in learned mail for this many days.",
)
@click.option(
    "--max-count",
    type=int,
    default=1,
    show_default=True,
    metavar="N",
    help="Delete only tokens that occur in at most N messages.",
)
@db_option
def prune(older_than: int, max_count: int, db: str | None) -> None:
    """Shrink the database by deleting old, rare tokens.

    \b
    Example:
      pusu mail prune --older-than 90
    """
    dropped = open_filter(db).prune(older_than=older_than, max_count=max_count)
    click.echo(tr("tokens dropped: {count:,}", count=dropped))
