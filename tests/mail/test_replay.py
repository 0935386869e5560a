import random
from email.utils import formatdate
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from pusu import PusuError, PusuWarning
from pusu.mail import SpamFilter, evaluate


def received(message, day):
    return f"Received: by mx; {formatdate(1.7e9 + day * 86400)}\n".encode() + message


def test_it_equals_scoring_and_learning_one_by_one(tmp_path, spam, ham):
    mail = [(message, message in spam) for message in spam + ham]
    random.Random(0).shuffle(mail)
    mail = [(received(message, day), is_spam) for day, (message, is_spam) in enumerate(mail)]
    spam_filter, scores = SpamFilter(tmp_path / "new.db", spam_above=0.9), []
    spam_filter.learn([])
    for message, is_spam in mail:
        scores.append((spam_filter.score(message), is_spam))
        spam_filter.learn(message, spam=is_spam)
    spams, hams = ([message for message, is_spam in reversed(mail) if is_spam == label] for label in (True, False))
    replay = evaluate(spam=spams, ham=hams, spam_above=0.9)
    assert replay.auc == pytest.approx(roc_auc_score([y for _, y in scores], [score.log_odds for score, _ in scores]))
    assert 0 < replay.spam_missed == sum(y and score.verdict != "spam" for score, y in scores) < 12
    assert replay.unsure == sum(score.verdict == "unsure" for score, _ in scores)
    for row in replay.thresholds:
        assert row.ham_lost == sum(not y and score.p_spam >= row.spam_above for score, y in scores)
        assert row.spam_missed == sum(y and score.p_spam < row.spam_above for score, y in scores)


def test_sent_mail_protects_only_what_comes_after_it(spam, ham, prize):
    prize = b"Authentication-Results: mx; dmarc=pass\n" + prize
    mail = {"spam": [received(one, 0) for one in spam], "ham": [*(received(one, 0) for one in ham), received(prize, 2)]}
    lost = [evaluate(**mail, sent=[received(b"To: notice@draw.example\n\n", day)]).lost for day in (1, 3)]
    assert lost == [(), (12,)]


def test_copies_count_once_and_missing_dates_are_warned_about():
    with pytest.warns(PusuWarning) as caught:
        replay = evaluate(spam=[b"a", b"a", b"b"], ham=[b"b"])
    assert (replay.spam, replay.ham) == (1, 1)
    copies, undated = (str(warning.message) for warning in caught)
    assert copies.endswith("left out: 2") and undated.endswith("replayed last: 2")
    with pytest.raises(PusuError, match="no ham"):
        evaluate(spam=[b"a"], ham=[])


def test_the_command_names_lost_mail_and_touches_no_database(command, mail, prize, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    Path("late.eml").write_bytes(received(prize, 9999))
    sources = "--spam", mail / "spam.mbox", "--ham", mail / "ham.mbox", "--ham", "late.eml"
    assert command("mail", "evaluate", *sources).out.endswith("Ham called spam: late.eml\n")
    assert command("mail", "evaluate", *sources, "--db", "new.db", "--json").json["ham_lost"] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["late.eml"]
