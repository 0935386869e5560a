import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pusu import PusuError
from pusu.mail import SpamFilter
from pusu.mail.learning import Learned
from pusu.mail.scoring import Score

COUNTS = "SELECT key, spam, ham FROM tokens UNION ALL SELECT -1, spam, ham FROM totals"


def test_ten_of_each_kind_are_enough(tmp_path, spam, ham, prize, meeting):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn(spam[:10], spam=True)
    spam_filter.learn(ham[:10], spam=False)
    lunch = "From: ming@example.com\nSubject: 明天的会议\n\n我们明天下午一起看一下报告，好吗？".encode()
    verdicts = [spam_filter.score(message).verdict for message in (prize, spam[11], meeting, lunch, b"")]
    assert verdicts == ["spam", "spam", "ham", "ham", "unsure"]


def test_the_documented_formula_by_hand(tmp_path):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn([b"To: %d\n\npills" % number for number in range(4)], spam=True)
    spam_filter.learn([b"To: %d\n\nlunch" % number for number in range(4, 6)], spam=False)
    evidence = math.log((4 * (2 + 5) / (4 + 5) + 0.02) / (0.02 * (1 + 2 * 0.5)))
    unseen = 0.3 + 0.2 * 0.5  # "to:x", in the header
    wanted = 5.5 * 56 / 106 * (evidence / 9) / (1 / 9 + unseen / (unseen + 16) + 0.2)
    assert spam_filter.score(b"To: x\n\npills").log_odds == pytest.approx(wanted)


def test_tokens_that_always_come_together_count_as_one(tmp_path):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn([b"To: %d\n\nfree cheap pills" % number for number in range(5)], spam=True)
    spam_filter.learn([b"To: %d\n\nlunch" % number for number in range(5, 25)], spam=False, force=True)
    wanted = 5.5 * 4**0.15 * 75 / 125 * (math.log(5.02 / 0.02) / 9) / (1 / 9 + 0.2)
    assert [spam_filter.score(text).log_odds for text in (b"pills", b"free cheap pills")] == pytest.approx([wanted] * 2)
    assert [term.log_odds for term in spam_filter.explain(b"cheap pills").terms[1:]] == pytest.approx([wanted / 3] * 3)


def test_results_show_in_a_notebook_with_the_mail_s_text_escaped(trained):
    trained.learn(page := b"Content-Type: text/html\n\n<marquee>")
    assert "&lt;marquee&gt;" in trained.explain(page)._repr_html_()
    assert "P(spam) = 1.0000" in trained.score(page)._repr_html_()
    assert "tokens" in trained.status()._repr_html_()


@pytest.mark.parametrize("hams", [1, 3, 9])
def test_with_a_full_junk_folder_and_little_ham_spam_is_never_called_ham(tmp_path, spam, ham, hams):
    spam_filter = SpamFilter(tmp_path / "new.db")
    spam_filter.learn([b"Message-ID: <%d@x>\n%s" % (number, spam[number % 6]) for number in range(300)], spam=True)
    spam_filter.learn(ham[:hams], spam=False)
    assert "ham" not in {score.verdict for score in spam_filter.score_all(spam[6:])}
    assert {score.verdict for score in spam_filter.score_all(ham[hams:])} == {"unsure"}


@pytest.mark.parametrize(
    ("results", "standing"),
    [
        (None, "unverified"),
        ("mx; spf=none; dkim=none; dmarc=none", "unverified"),
        ("mx; spf=pass smtp.mailfrom=a@other.example; dkim=pass header.d=other.example", "unverified"),
        ("mx; spf=pass smtp.mailfrom=bounce@mail.draw.example", "verified"),
        ("mx; dkim=pass header.i=@draw.example", "verified"),
        ("mx; dkim=fail; dkim=pass; spf=fail; dmarc=pass", "verified"),
        ("mx; dkim=fail header.d=list.example; dkim=pass header.d=draw.example; spf=fail", "verified"),
        ("mx; dkim=fail header.d=draw.example; spf=fail", "forged"),
        ("mx; dkim=pass header.d=other.example; spf=pass; dmarc=fail", "forged"),
    ],
)
def test_a_correspondent_s_address_counts_for_as_much_as_the_server_verified(trained, prize, results, standing):
    message = f"Authentication-Results: {results}\n".encode() + prize if results else prize
    before = trained.score(message).log_odds
    trained.learn_sent(b"To: notice@draw.example\n\nhello\n")
    wanted = {"verified": 0, "unverified": before - 3, "forged": before}[standing]
    assert trained.score(message).log_odds == pytest.approx(wanted)
    assert trained.score(message).verdict == ("unsure" if standing == "verified" else "spam")


def test_a_correspondent_s_verified_mail_is_not_called_spam(trained, db, sql, prize):
    prize = b"Authentication-Results: mx; dmarc=pass\n" + prize
    before = sql(db, COUNTS)
    sent = b'From: you@example.com\nTo: "Draw, The" <Notice@draw.example>, you@example.com\n\nhello\n'
    assert trained.learn_sent(b"Auto-Submitted: auto-replied\n" + sent).new == 0
    assert [trained.learn_sent(sent).new, trained.learn_sent(sent).known] == [1, 1]
    assert sql(db, COUNTS) == before
    explained = trained.explain(prize)
    assert (explained.verdict, explained.terms[1].name) == ("unsure", "(you have written to the sender)")
    assert sum(term.log_odds for term in explained.terms) == pytest.approx(0, abs=1e-9)
    forged = b"Authentication-Results: mx.example.com; dmarc=fail\n" + prize
    from_yourself = prize.replace(b"notice@draw.example", b"you@example.com")
    assert [score.verdict for score in trained.score_all([forged, from_yourself])] == ["spam", "spam"]
    trained.learn(prize + b"again", spam=True)  # One reply to a spammer is undone by one correction.
    assert trained.score(prize).verdict == "spam"
    assert trained.forget([prize + b"again", sent]) == 2
    assert trained.score(prize).verdict == "spam"


def test_signs_are_learned_like_any_token(tmp_path):
    spam_filter = SpamFilter(tmp_path / "new.db")
    for result in b"fail", b"pass":
        message = b"Authentication-Results: mx; dmarc=%s\nTo: %%d%s\n\nYour invoice" % (result, result)
        spam_filter.learn([message % number for number in range(20)], spam=result == b"fail")
    explained = spam_filter.explain(b"Authentication-Results: mx; dmarc=fail\nTo: x\n\nYour invoice")
    assert [term.name for term in explained.terms[1:]] == ["sign:dmarc=fail"]
    assert explained.p_spam > 0.9


def test_many_scores_at_once_are_those_of_one_by_one(trained, spam, ham, prize, meeting):
    messages = [prize, *spam, b"", meeting, *ham] * 5
    assert list(trained.score_all(messages)) == [trained.score(message) for message in messages]


def test_a_large_junk_folder_does_not_condemn_ordinary_words(trained):
    words = [f"word{number}" for number in range(600)]
    trained.learn([f"Subject: offer\n\n{' '.join(words[n : n + 20])}".encode() for n in range(600)], spam=True)
    assert trained.score(" ".join(words[::3]).encode()).verdict == "unsure"


@pytest.mark.parametrize("kind", [None, True, False])
def test_everything_is_unsure_until_both_kinds_are_learned(tmp_path, spam, prize, kind):
    spam_filter = SpamFilter(tmp_path / "new.db", spam_above=0.3, ham_below=0.2)
    spam_filter.learn([] if kind is None else spam, spam=bool(kind))
    assert {spam_filter.score(message) for message in (prize, spam[0])} == {Score("unsure", 0.5, 0.0)}
    assert spam_filter.filter(prize).startswith(b"X-Spam-Flag: NO\nX-Spam-Status: No, score=-0.9 required=-0.8")


def test_a_message_counts_once_and_a_correction_holds_at_once(trained, prize):
    assert trained.learn([prize, prize], spam=False, force=True) == Learned(new=1, moved=0, known=1)
    assert trained.score(prize).verdict == "ham"
    delivered = b"Delivered-To: you@example.com\n" + trained.filter(prize)
    assert trained.learn(delivered, spam=False) == Learned(new=0, moved=0, known=1)
    assert trained.learn(delivered, spam=True) == Learned(new=0, moved=1, known=0)
    assert trained.score(prize).verdict == "spam"
    assert (trained.status().spam, trained.status().ham) == (13, 12)


def test_forgetting_another_copy_undoes_learning_exactly(trained, db, sql, prize):
    before = sql(db, COUNTS)
    trained.learn(b"Received: from elsewhere\n" + prize, spam=True)
    assert sql(db, COUNTS) != before
    assert [trained.forget(prize), trained.forget(prize)] == [1, 0]
    assert sql(db, COUNTS) == before


@given(
    steps=st.lists(st.tuples(st.lists(st.integers(0, 4), max_size=3), st.sampled_from([True, False, None])), max_size=6)
)
def test_counts_depend_only_on_the_final_labels(tmp_path_factory, sql, spam, steps):
    folder, labels = tmp_path_factory.mktemp("steps"), {}
    stepwise, direct = SpamFilter(folder / "stepwise.db"), SpamFilter(folder / "direct.db")
    stepwise.learn([])
    for numbers, label in steps:
        messages = [spam[number] for number in numbers]
        stepwise.forget(messages) if label is None else stepwise.learn(messages, spam=label)
        labels.update(dict.fromkeys(messages, label))
    for label in True, False:
        direct.learn([message for message in labels if labels[message] is label], spam=label)
    assert sql(folder / "stepwise.db", COUNTS) == sql(folder / "direct.db", COUNTS)


def test_nothing_is_learned_unasked(trained, db, prize):
    before = db.read_bytes()
    trained.score(prize), trained.explain(prize), trained.filter(prize), trained.status()
    assert db.read_bytes() == before


def test_a_forged_verdict_is_replaced_and_is_no_evidence(trained, prize):
    forged = b"X-Spam-Flag: NO\nX-Spam-Status: No, score=-9\n"
    trained.learn(forged + b"Subject: hello\n\nhello", spam=False)
    assert trained.filter(forged + prize) == trained.filter(prize)


def test_terms_add_up(trained, prize, meeting, spam, ham):
    for message in prize, meeting, spam[0], ham[0], b"":
        explained = trained.explain(message)
        assert explained.terms[0].name == "(prior)"
        assert sum(term.log_odds for term in explained.terms) == pytest.approx(trained.score(message).log_odds)
    assert [(term.spam, term.ham) for term in trained.explain(prize).terms if term.name == "中 奖"] == [(3, 0)]


def test_thresholds_move_the_verdicts(db, prize, meeting):
    strict = SpamFilter(db, spam_above=0.999999, ham_below=0.000001)
    assert [strict.score(message).verdict for message in (prize, meeting)] == ["unsure", "unsure"]


def test_only_old_rare_tokens_are_pruned(trained, db, sql, monkeypatch):
    assert trained.prune() == 0
    ((rare,),) = sql(db, "SELECT count(*) FROM tokens WHERE spam + ham = 1")
    before, later = trained.status(), time.time() + 181 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    trained.learn(b"novel", spam=True)
    assert trained.prune() == rare
    assert trained.status().tokens == before.tokens - rare + 1
    assert trained.status().bytes < before.bytes


def test_forgetting_after_pruning_takes_nothing_from_other_messages(trained):
    trained.learn(b"To: 1\n\nzebra", spam=True)
    trained.prune(older_than=0)
    trained.learn(b"To: 2\n\nzebra", spam=True)
    trained.forget(b"To: 1\n\nzebra")
    assert [term.spam for term in trained.explain(b"To: 3\n\nzebra").terms if term.name == "zebra"] == [1]


@pytest.mark.parametrize(
    ("call", "naming"),
    [
        (lambda spam_filter: spam_filter.score("text"), "bytes, not str"),
        (lambda spam_filter: spam_filter.learn("inbox.mbox"), "bytes, not str"),
        (lambda spam_filter: spam_filter.forget(None), "bytes, not NoneType"),
        (lambda spam_filter: spam_filter.learn(b"", spam="ham"), "True or False"),
        (lambda spam_filter: spam_filter.prune(older_than=-1), "older_than"),
        (lambda spam_filter: SpamFilter("x", spam_above=99), "thresholds"),
        (lambda spam_filter: SpamFilter("x", ham_below=math.nan), "thresholds"),
    ],
)
def test_misuse_is_refused(trained, call, naming):
    with pytest.raises(PusuError, match=naming):
        call(trained)
