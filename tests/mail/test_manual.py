"""The commands of docs/mail.md and docs/mail-server.md that need an account or a shell. See also test_recipes.py."""

import os
import subprocess
import sys
from pathlib import Path

from pusu.mail import SpamFilter

from ..manual import BLOCK, ROOT, check_or_update

HERE = "tests/mail/test_manual.py"


def block(page, language):
    blocks = BLOCK.finditer((ROOT / "docs" / page).read_text(encoding="utf-8"))
    (body,) = (each["body"] for each in blocks if each["checker"] == HERE and each["language"] == language)
    return body


def test_the_imap_commands(new_account, tmp_path, monkeypatch, mail, meeting):
    offer = (mail / "offer.eml").read_bytes()
    account = new_account("auth_username_format = %n\n", junk="Junk")  # So ana@example.com logs in as ana.
    account.add("INBOX", offer, meeting)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    server = f"--host 127.0.0.1 --port {account.server.port} --ca-file {account.server.certificate}"
    check_or_update(ROOT / "docs/mail.md", addresses={"--host imap.example.com": server}, checker=HERE)
    assert [account.copies(offer), account.copies(meeting)] == [[("Junk",)], [("INBOX",)]]


def test_typing_the_password():
    script = block("mail.md", "sh") + "printenv PUSU_IMAP_PASSWORD"
    assert subprocess.check_output(["bash", "-c", script], input="a \\ b\n", text=True) == "a \\ b\n"


def test_the_crontab(tmp_path, spam, ham):
    for folder, messages in {"": ham, ".Junk": spam, ".Sent": [b"To: bo@example.com\n\nHello\n"]}.items():
        for part in "cur", "new", "tmp":
            (tmp_path / "Maildir" / folder / part).mkdir(parents=True)
        for number, message in enumerate(messages):
            (tmp_path / "Maildir" / folder / "cur" / str(number)).write_bytes(message)
    environment = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}{os.pathsep}/usr/bin:/bin"}
    for line in block("mail-server.md", "crontab").splitlines():
        subprocess.run(line.split(maxsplit=5)[5], shell=True, env=environment, check=True)
    status = SpamFilter(tmp_path / ".local/share/pusu/mail.db").status()
    assert (status.spam, status.ham) == (12, 12)
    assert "sent: 1 new" in (tmp_path / "pusu-learn.log").read_text()
