"""Connecting and logging in to an IMAP account, with readable messages for what can go wrong."""

import ast
import os
import re
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from pusu.base.errors import PusuError, option, system_reason
from pusu.base.formatting import printable
from pusu.base.translation import sentences, tr

TIMEOUT_SECONDS = 120

_BYTES_LITERAL = re.compile(r"""(\[)?\b(b'(?:[^'\\]|\\.)*'|b"(?:[^"\\]|\\.)*")(?(1)\])""")
_BUSY_CODES = "[UNAVAILABLE]", "[INUSE]", "[LIMIT]", "[SERVERBUG]"  # RFC 5530.


class ServerError(PusuError):
    """A failure of the connection or of a command, which may be temporary."""


class SetupError(ServerError):
    """A failure that points to a wrong setting, unless the same settings have worked before."""


@dataclass(frozen=True)
class Account:
    host: str
    user: str
    port: int | None = None
    starttls: bool = False
    ca_file: str | os.PathLike[str] | None = None
    oauth: bool = False
    password_command: str | None = None

    def __post_init__(self) -> None:
        if not self.host or "/" in self.host or self.host.count(":") == 1:
            message = tr('{host_option} is a name such as imap.example.com, not "{host}". See also {port_option}.')
            raise PusuError(message.format(host_option=option("host"), host=self.host, port_option=option("port")))

    @property
    def name(self) -> str:
        return f"{self.user}@{self.host}".lower()

    @property
    def _port(self) -> int:
        return self.port or (143 if self.starttls else 993)

    @property
    def _address(self) -> str:
        return f"{self.host}:{self._port}"

    def logged_in_client(self) -> IMAPClient:
        secret, context = self._secret(), self._tls_context()
        with self.translated_errors():
            client = IMAPClient(
                self.host, self._port, ssl=not self.starttls, ssl_context=context, timeout=TIMEOUT_SECONDS
            )
            try:
                if self.starttls:
                    client.starttls(context)
                self._log_in(client, secret)
                # A server may offer more after the login, as Outlook does MOVE, and the client's list is from before.
                client._cached_capabilities = None
                if client.has_capability("ID"):
                    client.id_({"name": "pusu"})  # Gmail asks for it, and NetEase opens no folder without it.
            except BaseException:
                with suppress(OSError):
                    client.shutdown()
                raise
        return client

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            message = tr(
                "can't trust the certificate of {address}: {reason}. "
                "Check the host's name, or give your own authority's certificate with {ca_file}.",
                address=self._address,
                reason=error.verify_message.rstrip("."),
                ca_file=option("ca_file"),
            )
            raise SetupError(message) from None
        except (OSError, UnicodeError, IMAPClientError) as error:
            if getattr(error, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                message = tr("{address} doesn't answer in TLS.", address=self._address)
                advice = tr("This port may need {starttls}.", starttls=option("starttls", True))
                raise SetupError(sentences(message, advice)) from None
            message = tr("IMAP with {address} failed: {reason}.", address=self._address, reason=reason_of(error))
            raise (SetupError if isinstance(error, UnicodeError) else ServerError)(message) from None

    def _tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            message = tr("can't read certificates from {path}: {reason}. Give a PEM file.")
            raise PusuError(message.format(path=self.ca_file, reason=system_reason(error))) from None

    def _secret(self) -> str:
        """The password or token. It is asked for at each connection, since a token expires."""
        command_option = option("password_command")
        if not self.password_command:
            if secret := os.environ.get("PUSU_IMAP_PASSWORD"):
                return secret
            message = tr("there is no password or token. Put it in the environment as {variable}, or give {option}.")
            raise PusuError(message.format(variable="PUSU_IMAP_PASSWORD", option=command_option))
        done = subprocess.run(self.password_command, shell=True, stdout=subprocess.PIPE)
        if done.returncode:
            message = tr("the {option} exited with {code}. It must print the password or token as its first line.")
            raise SetupError(message.format(option=command_option, code=done.returncode))
        lines = done.stdout.decode(errors="replace").splitlines()
        if not (lines and lines[0]):
            message = tr("the {option} printed nothing. It must print the password or token as its first line.")
            raise SetupError(message.format(option=command_option))
        return lines[0]

    def _log_in(self, client: IMAPClient, secret: str) -> None:
        if self.oauth:
            log_in = client.oauth2_login if client.has_capability("AUTH=XOAUTH2") else client.oauthbearer_login
        elif client.has_capability("LOGINDISABLED") or not (self.user + secret).isascii():
            log_in = client.plain_login
        else:
            log_in = client.login
        try:
            log_in(self.user, secret)
        except LoginError as error:
            raise self._refusal(error, reason_of(error).replace(printable(secret), "...")) from None

    def _refusal(self, error: LoginError, reason: str) -> PusuError:
        is_cut_off = isinstance(error.__context__, IMAPClient.AbortError)
        if is_cut_off or any(code in reason for code in _BUSY_CODES):
            return ServerError(tr("IMAP with {address} failed: {reason}.", address=self._address, reason=reason))
        message = tr(
            "{address} refused the login of {user}: {reason}. Check the name and the password. "
            "Many providers want an app password, or a token with {oauth}.",
            address=self._address,
            user=self.user,
            reason=re.sub(r"^\[[A-Z]+\] (?=.)", "", reason),
            oauth=option("oauth", True),
        )
        # Trying a wrong password again and again would get the account locked. A token is renewed each time.
        return PusuError(message) if "AUTHENTICATIONFAILED" in reason and not self.oauth else SetupError(message)


def reason_of(error: Exception) -> str:
    """The error's message as the server or the system gave it, without imaplib's b'…' quoting."""
    text = system_reason(error) if isinstance(error, OSError) else str(error)
    text = _BYTES_LITERAL.sub(lambda found: ast.literal_eval(found[2]).decode(errors="replace"), text)
    return printable(text).rstrip(". ")
