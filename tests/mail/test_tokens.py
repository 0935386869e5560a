"""From a message's bytes to its tokens: MIME, charsets, HTML, malformations and limits."""

import base64
import quopri
from email.message import EmailMessage
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pusu.mail import mime
from pusu.mail import tokens as tokeniser

SIMPLIFIED = "恭喜您中奖，请立即转账手续费，领取奖金。"
TRADITIONAL = "恭喜您中獎，請立即轉賬手續費，領取獎金。"
CHINESE = [(SIMPLIFIED, "utf-8"), (TRADITIONAL, "utf-8"), (SIMPLIFIED, "gbk"), (TRADITIONAL, "big5")]
TRANSFER = {"8bit": bytes, "base64": base64.encodebytes, "Quoted-Printable ": quopri.encodestring}


def tokens(message):
    return SimpleNamespace(
        **{
            name: {token.decode() for token in field}
            for name, field in zip(["header", "body", "signs"], tokeniser.tokens(message).fields, strict=True)
        }
    )


def letter(body, kind="text/plain", transfer="8bit"):
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: {transfer}\n\n".encode() + body


def multipart(*parts, boundary=b"b"):
    inside = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/mixed; boundary=%s\n\n%s--%s--\n" % (boundary, inside, boundary)


def subject(value, rest=b"\n"):
    return dict(mime.content(b"Subject: " + value + b"\n" + rest).headers)["subject"]


def test_a_small_message_in_full():
    found = tokens(b'From: ana@example.com\nSubject: Hi\nContent-Type: text/html\n\n<a href="http://X.example/1">go!')
    assert found.header == {
        *("from:", "from:ana", "from:example.com", "subject:", "subject:hi"),
        *("content-type:", "content-type:text", "content-type:html", "part:text/html"),
    }
    assert found.body == {"hi", "Hi", "go", "!", "hi go", "go !", "<a>", "//x.example"}


@pytest.mark.parametrize("transfer", TRANSFER)
@pytest.mark.parametrize(("text", "charset"), CHINESE)
def test_chinese_gives_the_same_tokens_however_it_is_sent(text, charset, transfer):
    message = letter(TRANSFER[transfer](text.encode(charset)), f'text/plain; charset="{charset}"', transfer)
    assert tokens(message).body == tokens(letter(SIMPLIFIED.encode())).body >= {"中 奖", "转 账", "奖"}


@pytest.mark.parametrize("label", ["", "us-ascii", "iso-8859-1", "utf-8", "x-unknown", "idna", "hz-gb-2312", "\0"])
@pytest.mark.parametrize(("text", "charset"), CHINESE)
def test_wrong_and_unknown_charsets(text, charset, label):
    assert "中 奖" in tokens(letter(text.encode(charset), f"text/plain; charset={label}")).body


def test_labels_are_believed_where_the_bytes_allow():
    assert "镕" in tokens(letter("镕".encode("gbk"), "text/plain; charset=GB2312")).body
    assert "café" in tokens(letter("café".encode("latin-1"), "text/plain; charset=iso-8859-1")).body
    assert "café" in tokens(letter("Don’t go to the café".encode("cp1252"))).body
    assert "中 奖" in tokens(letter(SIMPLIFIED.encode()[:-1], "text/plain; charset=utf-8")).body


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?GB2312?B?1tC9sQ==?=", "中奖"),
        (b"=?big5?q?=A4=A4=BC=FA_now?=", "中獎 now"),
        (b"=?utf-8?B?5Lit5Q==?=\n =?UTF-8?B?pZY=?=", "中奖"),
        (b"=?utf-8*zh?B?5Lit5aWW?= and =?gbk?B?1tC9sQ?=", "中奖 and 中奖"),
        ("恭喜 =?gbk?B?1tC9sQ==?=".encode(), "恭喜 中奖"),
        (b"=?nonsense?Q?plain?= =?utf-8?B?!?= =?broken", "plain =?broken"),
    ],
)
def test_encoded_headers(value, text):
    assert subject(value) == text


def test_a_raw_header_is_in_the_charset_of_the_body():
    assert subject("中獎".encode("big5"), multipart(letter(b"x", "text/plain; charset=big5"))) == "中獎"


def test_a_charset_is_guessed_once_per_message(monkeypatch):
    guesses = []
    monkeypatch.setattr(mime, "guess_encoding", lambda data: guesses.append(data) or "EUC-TW")
    tokens(b"X: =?a?q?=FF=FF?= =?b?q?=FE=FE?=\n" * 50)
    assert len(guesses) == 1


@given(st.text(st.characters(categories=["L", "N"]), min_size=1), st.sampled_from(["base64", "quoted-printable"]))
def test_what_the_standard_library_writes_is_read_back(text, transfer):
    message = EmailMessage()
    message["Subject"] = text
    message.set_content(text, cte=transfer)
    message.add_attachment(b"\0", maintype="application", subtype="zip", filename=f"{text}.zip")
    seen = mime.content(message.as_bytes())
    assert dict(seen.headers)["subject"].strip() == text
    assert [part.text for part in seen.parts] == ["", text + "\n", ""]
    assert "file:zip" in tokens(message.as_bytes()).header


@pytest.mark.parametrize(
    "markup",
    [
        "cheap pi<!-- <x> -->lls",
        "<p>cheap</p><p>p<b>ill</b>s",
        "&#99;heap&nbsp;p&#x69;lls",
        "cheap <style>p {color: red}</style><SCRIPT>x</SCRIPT>pills",
        "ｃｈｅａｐ pi\u200bl&shy;ls",
        f"&#{'0' * 5000}99;heap pills &#{'9' * 5000};",
    ],
    ids=range(6),
)
def test_html_is_read_as_it_is_shown(markup):
    assert "cheap pills" in tokens(letter(markup.encode(), "text/html")).body


def test_a_link_counts_for_its_real_host():
    assert "//evil.example" in tokens(letter(b"http://bank.example@evil.example/login")).body


MALFORMED = {
    "no header": b"cheap pills",
    "no body": b"Subject: cheap pills",
    "no blank line": b"To: a@example.com\ncheap pills\n",
    "indented first line": b" x\nTo: a@example.com\n\ncheap pills",
    "CR line ends": b"To: a@example.com\r\rcheap pills\r",
    "NUL and 8-bit bytes": b"T\xf6: \0\n\n\0 cheap pills \xff",
    "nonsense type": letter(b"cheap pills", "\xff;;;="),
    "unknown transfer encoding": letter(b"cheap pills", transfer="rot13"),
    "base64 without padding": letter(b"Y2hlYXAgcGlsbHM", transfer="base64"),
    "base64 cut short": letter(b"Y2hlYXAgcGlsbHMgY", transfer="base64"),
    "base64 with junk": letter(b"Y2hl*Y!XAg\ncGlsbHMg", transfer="base64"),
    "base64 padded in the middle": letter(b"Y2hlYXA=\nIHBpbGxz", transfer="base64"),
    "bad quoted-printable": letter(b"=ZZ che=\nap pills =", transfer="quoted-printable"),
    "no boundary": letter(b"cheap pills", "multipart/mixed"),
    "boundary never comes": letter(b"cheap pills", "multipart/mixed; boundary=b"),
    "boundary never closes": multipart(letter(b"cheap pills"))[:-6],
    "boundary reused": multipart(multipart(letter(b"cheap pills"))),
    "boundary that can't be decoded": letter(b"cheap pills", "multipart/mixed; boundary*=a; boundary*0=b"),
    "forwarded": multipart(letter(b"Subject: x\n\ncheap pills", "message/rfc822")),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_message_is_read_as_far_as_it_can_be(name):
    assert "cheap pills" in tokens(MALFORMED[name]).body


def test_an_attachment_gives_only_its_type_and_extension():
    found = tokens(multipart(letter(b"secret", 'application/pdf; name="=?gbk?B?1tC9sS5QREY=?="')))
    assert found.body == set()
    assert found.header >= {"part:application/pdf", "file:pdf"}


def nested(depth):
    message = letter(b"last")
    for level in range(depth - 1):
        message = multipart(message, boundary=b"n%d" % level)
    return multipart(letter(b"first"), message)


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (nested, mime.MAX_DEPTH),
        (lambda parts: multipart(letter(b"first"), *[letter(b"")] * (parts - 2), letter(b"last")), mime.MAX_PARTS),
        (lambda kib: multipart(letter(b"first"), letter(b"x" * 1024 * kib, "image/png"), letter(b"last")), 511),
        (lambda length: letter(b"first " + b"." * (length - 11) + b" last"), 3000),
    ],
    ids=["depth", "parts", "size", "text"],
)
def test_a_message_past_a_limit_is_read_up_to_it(build, limit):
    assert tokens(build(limit)).body & {"first", "last"} == {"first", "last"}
    assert tokens(build(limit + 1)).body & {"first", "last"} == {"first"}


def test_headers_that_give_the_label_or_the_date_away_are_not_evidence(meeting):
    added = b"X-Spam-Flag: YES\nX-Spam-Level: ***\nX-Bogosity: Ham\nStatus: RO\nX-Keywords: Junk\nList-Id: <a>\n"
    assert tokens(added + meeting) == tokens(meeting)
    assert tokens(b"Received: by mx; 1 May 2024\n") == tokens(b"Received: by mx; 2 Jun 2025\n")


PIECES = [*MALFORMED.values(), b"\n", b"\r\n", b"--b\n", b"=?utf-7?b?", b"?=", b"<!--", b"&#", b"; charset=utf-16"]
PIECES += [
    b"<html>",
    b"<a href=http://",
    b"<p style=",
    b"font-size:",
    b"</p>",
    b">",
    b"<style>",
    b"{",
    b"}",
    b"From: <",
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8)).map(b"".join))
def test_any_bytes_give_tokens_that_can_be_stored(message):
    found = tokens(message)
    assert any(token.startswith("part:") for token in found.header)
    assert all(0 <= key < 2**32 for key in tokeniser.tokens(message).keys().all())


@pytest.mark.parametrize(
    "name",
    [
        "X-MS-Exchange-Organization-SCL",
        "X-Forefront-Antispam-Report",
        "X-Forefront-PRVS",
        "X-Microsoft-Antispam-Message-Info",
        "X-Gm-Spam",
        "X-Gm-Phishy",
        "X-QQ-SPAM",
        "X-Coremail-Antispam",
        "X-YahooFilteredBulk",
        "X-Rspamd-Action",
        "X-ICL-Score",
    ],
)
def test_a_provider_s_verdict_is_no_evidence(meeting, name):
    assert tokens(f"{name}: 9\n".encode() + meeting) == tokens(meeting)


@pytest.mark.parametrize("tag", ["[SPAM]", "***SPAM***", "{Spam?}", "[Suspected Spam]"])
def test_a_provider_s_verdict_in_the_subject_is_no_evidence(tag):
    assert tokens(f"Subject: {tag} Re: spam\n\n".encode()) == tokens(b"Subject: Re: spam\n\n")


@pytest.mark.parametrize("charset", ["gb2312", "iso-8859-1", "big5", "us-ascii"])
def test_a_subject_in_raw_utf_8(charset):
    assert subject("中奖 café".encode(), letter(b"x", f"text/plain; charset={charset}")) == "中奖 café"


PADDING = "as you said in the meeting " * 200


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="display:none"><div>{}</div><p style="display:block">{}</div>',
        "<DIV STYLE='COLOR: red; DISPLAY : NONE !important'>{}</DIV>",
        '<div title="a>b<c" style="display&#58;none">{}</div>',
        "<p hidden>{}",
        pytest.param("<b>" * 5000 + "<div hidden>{}</div>", id="deep"),
        "<title>{}</title>",
        '<span style="visibility:hidden">{}</span>',
        '<span style="opacity:0.0">{}</span>',
        '<span style="font-size:1px">{}</span>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<font color="white">{}</font>',
        '<table bgcolor="#123456"><tr><td style="color:rgb(18, 52, 86)">{}</table>',
        '<style>b, .a {{display: none}}</style><div class="z A">{}</div>',
        "<style>#a {{font-size: 0}}</style><div id=a>{}</div>",
        "<!--[if mso]>{}<![endif]-->",
    ],
)
def test_hidden_text_is_not_read(hidden):
    found = tokens(letter((hidden.format(PADDING, PADDING) + "<p>cheap pills").encode(), "text/html"))
    assert {token for token in found.body if not token.startswith("<")} == {"cheap", "pills", "cheap pills"}


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0px"><div style="font-size:13px">cheap pills',
        '<div style="visibility:hidden"><p style="visibility:visible">cheap pills',
        '<td style="background-color:#000"><font color=white>cheap pills',
        '<td background="night.png"><font color=white>cheap pills',
        "<font color=white><a href=x>cheap pills",
        "<style>@media (max-width: 600px) { .a {display:none} }</style><p class=a>cheap pills",
        '<style>.a {display:none}</style><p class=a style="display:block">cheap pills',
        '<img style="display:none">cheap pills',
        "<script>p {display:none}</script><p>cheap pills",
        '<div style="height:0;opacity:0.9">cheap pills',
        'cheap pi<div style="display:none">x</div>lls',
        "<div>" * 2000 + "</b>" * 2000 + "cheap pills",
    ],
    ids=range(12),
)
def test_text_that_only_seems_hidden_is_read(markup):
    assert "cheap pills" in tokens(letter(markup.encode(), "text/html")).body


def test_only_the_alternative_that_is_shown_is_read():
    def alternatives(markup):
        both = multipart(letter(PADDING.encode()), letter(markup, "text/html"), letter(b"BEGIN", "text/calendar"))
        return tokens(both.replace(b"mixed", b"alternative")).body

    assert alternatives(b"cheap pills") & {"cheap", "meeting"} == {"cheap"}
    assert "meeting" in alternatives(b"")


def test_long_links_and_invisible_padding_use_up_no_text():
    links = (
        "".join(f"https://t.example.co.uk/c?id={'a1.' * 300}\n" for _ in range(20)) + "\u200c\xa0\u034f\u2800" * 2000
    )
    assert tokens(letter(f"{links}cheap pills".encode())).body >= {
        "cheap pills",
        "//t.example.co.uk",
        "//example.co.uk",
    }


@pytest.mark.parametrize("text", ["сhеар рillѕ", "𝐜𝐡𝐞𝐚𝐩 𝐩𝐢𝐥𝐥𝐬", "ᴄʜᴇᴀᴘ ᴘɪʟʟꜱ", "c̶h̶e̶a̶p̶ pills", "cheαp pills да"])
def test_look_alike_letters_are_read_as_latin(text):
    assert "cheap pills" in tokens(letter(text.encode())).body


def test_other_scripts_stay_as_they_are():
    found = tokens(letter("Ваша оса уже здесь, και café".encode()))
    assert (found.body >= {"оса", "ваша оса", "και", "café"}, found.signs) == (True, set())


@pytest.mark.parametrize(
    ("message", "signs"),
    [
        ('<a href="https://evil.example/x">https://www.bank.example/login</a>', {"link text differs"}),
        ('<a href="https://bank.example@evil.example"><b>bank</b>.example', {"link text differs"}),
        ('<a href="https://mail.bank.example/x">www.bank.example</a>', {"link text is its target"}),
        ('<a href="https://evil.example/x">Read more.</a>', set()),
        (f"<p hidden>{PADDING}", {"hidden text"}),
        ("Your Рaypal account", {"look-alike letters"}),
        ("From: Ana Silva <ana@example.com>", {"ana silva at example.com"}),
        ("From: Bank <x@evil.example>", {"bank at evil.example", "display name is not in the address"}),
        ('From: "<a@b.example>" <x@c.example>', {"<a@b.example> at c.example", "display name has another domain"}),
        ("From: a@example.com\nReply-To: b@example.org", {"reply goes to another domain"}),
        ("From: a@example.com\nReply-To: b@lists.example.com", set()),
        (
            "Authentication-Results: mx.example; spf=fail (x; dkim=pass) smtp.mailfrom=a\n"
            "Authentication-Results: mx.example;\n dmarc=fail\n"
            "Authentication-Results: forged.example; dkim=pass; dmarc=pass",
            {"spf=fail", "dmarc=fail"},
        ),
        (
            "Authentication-Results: spf=pass (sender IP is 192.0.2.1); dkim=none; compauth=fail",
            {"spf=pass", "dkim=none"},
        ),
        (
            'Authentication-Results: bimi.icloud.com; bimi=skipped reason="insufficient dmarc"\n'
            "X-ARC-Info: policy=fail\n"
            "Authentication-Results: dmarc.icloud.com; dmarc=pass header.from=example.com\n"
            "Authentication-Results: dkim-verifier.icloud.com; dkim=fail\n"
            "Authentication-Results: dkim-verifier.icloud.com;\n\tdkim=pass (2048-bit key) header.d=example.com\n"
            "Authentication-Results: spf.icloud.com; spf=pass (spf.icloud.com: designates it)",
            {"dmarc=pass", "dkim=pass", "spf=pass"},
        ),
        (
            "Authentication-Results: spf.icloud.com; spf=fail\n"
            "Received: from the sender\n"
            "Authentication-Results: dmarc.icloud.com; dmarc=pass",
            {"spf=fail"},
        ),
        (
            "Authentication-Results: mx.example (amavisd-new);\n dkim=pass (1024-bit (rsa) key; unprotected)\n"
            "Received: by mx.example\n"
            "Authentication-Results: mx.example 1; spf=pass\n"
            "Authentication-Results: MX.example; dmarc=pass",
            {"dmarc=pass", "dkim=pass", "spf=pass"},
        ),
        ("Authentication-Results: spf=fail\nAuthentication-Results: dmarc=pass", {"spf=fail"}),
    ],
    ids=range(17),
)
def test_signs(message, signs):
    found = tokens(b"Content-Type: text/html\n" + message.encode()).signs
    assert {token.removeprefix("sign:") for token in found if token.startswith("sign:")} == signs
