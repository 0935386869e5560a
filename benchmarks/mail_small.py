"""The spam filter beside bogofilter with little mail to learn from, and with mail that is hard to learn from.

Usage: python benchmarks/mail_small.py DATA_FOLDER

DATA_FOLDER/mail holds a folder per corpus, each with {train,test}-{ham,spam}.mbox.gz. Needs bogofilter.

Each case learns a random sample of the training mail, and scores test mail. The figures are means over the samples.
"""

import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from sklearn.metrics import roc_auc_score

from pusu.mail import SpamFilter, read_mail, store
from pusu.mail.mime import content
from pusu.mail.replay import arrival_time

SIZES, SAMPLES, MAX_TESTED = (50, 300), 3, 600
HTML_SHARE = 0.8


class Message(NamedTuple):
    time: float
    is_html: bool
    data: bytes


def read(path):
    return [
        Message(arrival_time(data), any(part.type == "text/html" for part in content(data).parts), data)
        for _, data in read_mail(path)
    ]


def sample(chance, messages, count):
    return chance.sample(messages, min(count, len(messages)))


def mostly_html(chance, ham, count):
    """Where HTML runs short, the rest is plain text."""
    html = sample(chance, [message for message in ham if message.is_html], int(count * HTML_SHARE))
    return html + sample(chance, [message for message in ham if not message.is_html], count - len(html))


def cases(chance, size, train_ham, train_spam, test_ham, test_spam):
    """Each case's name, the ham and spam to learn from, and the ham and spam to score."""
    yield "at random", train_ham, train_spam, test_ham, test_spam
    tested = round(sum(message.is_html for message in test_ham) / HTML_SHARE)
    html = mostly_html(chance, train_ham, size), mostly_html(chance, test_ham, tested)
    yield "HTML good mail", html[0], train_spam, html[1], test_spam

    # One class is learned from its oldest mail, the other from the weeks before a day, and what follows is scored.
    day = statistics.quantiles([message.time for message in train_spam], n=5)[-1]
    ham, spam = (sorted(message for message in part if message.time < day) for part in (train_ham, train_spam))
    later = [[message for message in part if message.time >= day] for part in (test_ham, test_spam)]
    yield "old ham, recent spam", ham[: len(ham) // 3], spam[-len(spam) // 3 :], *later
    yield "recent ham, old spam", ham[-len(ham) // 3 :], spam[: len(spam) // 3], *later


def pusu_scores(folder, ham, spam, tested):
    """P(spam) with today's constants, and with those that a database of format 1 keeps."""
    spam_filter = SpamFilter(folder / "mail.db")
    spam_filter.learn([message.data for message in spam], spam=True)
    spam_filter.learn([message.data for message in ham], spam=False, force=True)
    yield [score.p_spam for score in spam_filter.score_all(message.data for message in tested)]
    with store.writing(folder / "mail.db") as database:
        database.sql.execute("PRAGMA user_version = 1")
    yield [score.p_spam for score in spam_filter.score_all(message.data for message in tested)]


def bogofilter_scores(folder, ham, spam, tested):
    def run(flag, messages):
        quoted = (re.sub(rb"(?m)^From ", b">From ", message.data) for message in messages)
        mbox = b"".join(b"From x Thu Jan  1 00:00:00 1970\n%s\n\n" % data for data in quoted)
        return subprocess.run(["bogofilter", "-C", "-d", folder, "-M", flag], input=mbox, capture_output=True).stdout

    run("-n", ham), run("-s", spam)
    return list(map(float, run("-TT", tested).split()))


def figures(p_spam, hams):
    """1 − AUC, the share of ham called spam, and the share of spam not called spam."""
    auc = roc_auc_score([place >= hams for place in range(len(p_spam))], p_spam)
    return 1 - auc, statistics.mean(p >= 0.99 for p in p_spam[:hams]), statistics.mean(p < 0.99 for p in p_spam[hams:])


def main(data):
    for corpus in sorted((data / "mail").iterdir()):
        parts = [read(corpus / f"{part}-{kind}.mbox.gz") for part in ("train", "test") for kind in ("ham", "spam")]
        print(f"### Little mail: {corpus.name}\n\nEach cell: 1 − AUC / good mail lost / spam missed, in percent.\n")
        print("| Learned, of each class | pusu | pusu, format 1 | bogofilter |\n|---|--:|--:|--:|")
        for size in SIZES:
            results = {}
            for chance in map(random.Random, range(SAMPLES)):
                for name, *pools in cases(chance, size, *parts):
                    counts = size, size, MAX_TESTED, MAX_TESTED
                    ham, spam, test_ham, test_spam = map(sample, [chance] * 4, pools, counts)
                    with tempfile.TemporaryDirectory() as folder:
                        arguments = Path(folder), ham, spam, test_ham + test_spam
                        scores = [*pusu_scores(*arguments), bogofilter_scores(*arguments)]
                    results.setdefault(name, []).append([figures(each, len(test_ham)) for each in scores])
            for name, samples in results.items():
                means = [
                    [100 * statistics.mean(x) for x in zip(*runs, strict=True)] for runs in zip(*samples, strict=True)
                ]
                print(
                    f"| {size}, {name} |", *("{:.2f} / {:.2f} / {:.0f} |".format(*mean) for mean in means), flush=True
                )


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
