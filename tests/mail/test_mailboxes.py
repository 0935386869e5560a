import bz2
import gzip
import lzma
import mailbox
import tracemalloc

import pytest

from pusu import PusuError, PusuWarning
from pusu.mail import mailboxes, read_mail

ONE, TWO = b"Subject: one\n\nFrom here on\n", b"Subject: two\n\n\nbye\n"


def messages(path):
    return [message for _, message in read_mail(path)]


@pytest.mark.parametrize("block", [1, 7, 1 << 20])
def test_an_mbox_from_the_standard_library(tmp_path, monkeypatch, block, spam):
    monkeypatch.setattr(mailboxes, "_BLOCK", block)
    box = mailbox.mbox(tmp_path / "box")
    for message in [ONE, *spam, TWO]:
        box.add(message)
    box.close()
    assert list(read_mail(tmp_path / "box")) == [
        (f"{tmp_path / 'box'}:{number}", message) for number, message in enumerate([ONE, *spam, TWO], 1)
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "separator",
    [
        b"From - Sat Mar 01 09:00:00 2025",
        b"From 17@xxx Sat Mar 01 09:00:00 +0000 2025",
        b"From a@b 2025",
        b"From x",
        b"From ",
    ],
)
def test_separators_of_other_programs(tmp_path, separator, newline):
    box = b"".join(separator + b"\n" + message + b"\n" for message in (ONE, TWO))
    (tmp_path / "box").write_bytes(box.replace(b"\n", newline))
    assert messages(tmp_path / "box") == [message.replace(b"\n", newline) for message in (ONE, TWO)]


def test_an_unquoted_from_starts_no_message(tmp_path):
    message = b"Subject: a\n\nFrom 9:30 to 10:30\nRoom: 4\n\nFrom here\nhttp://example.com\n"
    (tmp_path / "box").write_bytes(b"From x\n" + message + b">>From quoted\n")
    assert messages(tmp_path / "box") == [message + b">From quoted\n"]


def test_a_maildir_without_its_sub_folders_or_drafts(tmp_path):
    box = mailbox.Maildir(tmp_path / "Maildir")
    box.add(ONE)
    box.add_folder("Junk").add(b"Subject: junk\n\n")
    (tmp_path / "Maildir/cur/1:2,S").write_bytes(TWO)
    (tmp_path / "Maildir/tmp/2").write_bytes(b"Subject: half")
    assert messages(tmp_path / "Maildir") == [TWO, ONE]
    assert messages(tmp_path / "Maildir/.Junk") == [b"Subject: junk\n\n"]


def test_deleted_messages_are_skipped(tmp_path):
    mailbox.Maildir(tmp_path / "Maildir")
    for name in "1.T,S=9:2,S", "2:2,ST", "3:2,Ta", "4!2,T":
        (tmp_path / "Maildir/cur" / name).write_bytes(ONE if name[0] == "1" else TWO)
    assert messages(tmp_path / "Maildir") == [ONE]
    statuses = [b"From - \nX-Mozilla-Status: %s\n%s" % (status, TWO) for status in (b"0009", b"0001", b"100c")]
    (tmp_path / "box").write_bytes(b"".join(statuses))
    assert [source[-2:] for source, _ in read_mail(tmp_path / "box")] == [":2"]


@pytest.mark.parametrize("block", [1, 1 << 20])
@pytest.mark.parametrize("place", [0, 1])
def test_content_length_is_believed_where_a_message_ends_there(tmp_path, monkeypatch, block, place):
    monkeypatch.setattr(mailboxes, "_BLOCK", block)
    separator = b"From ana@example.com Sat Mar  1 09:00:00 2025\n"
    body = b"Forwarded:\n\n" + separator + TWO + b"." * 5000 + b"\n"
    wanted = [b"Content-Length: %d\n%s" % (length, TWO) for length in (2, 30, 99999)]
    wanted.insert(3 * place, b"Subject: a\nContent-Length: %d\n\n%s" % (len(body), body))
    (tmp_path / "box").write_bytes(b"".join(separator + message + b"\n" for message in wanted))
    assert messages(tmp_path / "box") == wanted


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_mbox_is_read_and_a_cut_one_refused(tmp_path, module):
    packed = module.compress(b"From x\n" + ONE + b"From x\n" + TWO)
    (tmp_path / "box").write_bytes(packed)
    assert messages(tmp_path / "box") == [ONE, TWO]
    (tmp_path / "box").write_bytes(packed[:-9])
    with pytest.raises(PusuError, match=r"can't decompress .*box"):
        messages(tmp_path / "box")


@pytest.mark.parametrize("envelope", [b"", b"From x\n"])
def test_only_the_start_of_a_huge_message_is_held_in_memory(tmp_path, monkeypatch, envelope):
    monkeypatch.setattr(mailboxes, "MAX_MESSAGE", 1 << 20)
    huge = gzip.compress(envelope + ONE) + gzip.compress(b"A" * (1 << 20)) * 60
    (tmp_path / "huge.gz").write_bytes(huge + gzip.compress(b"\nFrom x\n" + TWO))
    (tmp_path / "small.gz").write_bytes(gzip.compress(ONE))
    messages(tmp_path / "small.gz")  # Imports the codec.
    tracemalloc.start()
    try:
        with pytest.warns(PusuWarning, match="only the first 1 MiB of .*huge.gz"):
            first, *rest = messages(tmp_path / "huge.gz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (first, rest) == (ONE.ljust(1 << 20, b"A"), [TWO] if envelope else [])
    assert peak < 15 << 20


def test_apple_mail_s_messages_and_mailboxes(tmp_path):
    def write(name, message, flags):
        path = tmp_path / "INBOX.mbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        plist = b'<?xml version="1.0"?>\n<plist><dict><key>flags</key>\n\t<integer>%d</integer></dict></plist>\n'
        path.write_bytes(b"%-10d\n" % len(message) + message + plist % flags)
        return path

    assert messages(write("UUID/Data/1/Messages/1001.emlx", ONE, 8590195713)) == [ONE]
    write("UUID/Data/Messages/2.partial.emlx", TWO, 0)
    write("UUID/Data/Messages/3.emlx", b"Subject: deleted\n\n", 3)
    write("Junk.mbox/UUID/Data/Messages/4.emlx", b"Subject: in a sub-folder\n\n", 0)
    assert messages(tmp_path / "INBOX.mbox") == [ONE, TWO]


def test_binary_files_in_a_maildir_are_not_learned(tmp_path):
    mailbox.Maildir(tmp_path / "Maildir")
    (tmp_path / "Maildir/cur/1:2,S").write_bytes(b"CRYPTED\x03\x07\x02\0\0\0")
    with pytest.warns(PusuWarning, match="not messages"):
        assert messages(tmp_path / "Maildir") == []


def test_a_folder_says_what_it_skipped(tmp_path):
    for name, data in {"1.eml": ONE, "2.eml": TWO, "3.eml": ONE, "photo.png": b"\x89PNG", ".index": b"\0"}.items():
        (tmp_path / name).write_bytes(data)
    found = read_mail(tmp_path)
    assert next(found) == (str(tmp_path / "1.eml"), ONE)
    (tmp_path / "3.eml").unlink()
    with pytest.warns(PusuWarning, match=r": 3\.eml, photo\.png$"):
        assert [message for _, message in found] == [TWO]


def test_what_is_not_mail_is_refused(tmp_path):
    (tmp_path / "box.gz").write_bytes(gzip.compress(b"\x89PNG"))
    with pytest.raises(PusuError, match=r"box\.gz is not mail"):
        messages(tmp_path / "box.gz")
    (tmp_path / "mac").write_bytes(b"From x\rSubject: one\r\r")
    with pytest.raises(PusuError, match="CR line ends"):
        messages(tmp_path / "mac")
    with pytest.raises(PusuError, match=r"can't read .*absent"):
        messages(tmp_path / "absent")
