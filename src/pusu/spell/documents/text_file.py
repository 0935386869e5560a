"""Users' files, read so that they can be written back byte for byte."""

import codecs
import csv
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pusu.base.encoding import guess_encoding
from pusu.base.errors import PusuError, note, option
from pusu.base.files import atomic_write
from pusu.base.translation import tr

# These codecs would drop the byte order mark, and write it back in this machine's order. The ones below keep it.
_WITH_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_SEPARATOR = re.compile(r"->|[\t;,|]")
_HEADINGS = {"typed", "typo", "wrong", "misspelling"}, {"intended", "correction", "correct", "right"}


class NotText(PusuError):
    """The bytes can't be decoded."""


class ChangedMeanwhile(PusuError):
    """Another program saved the file after it was read."""


@dataclass(frozen=True)
class TextFile:
    name: str
    data: bytes
    text: str
    encoding: str

    @classmethod
    def read(cls, name: str, encoding: str | None = None) -> "TextFile":
        """Reads a file, or standard input if the name is `-`."""
        return cls.decode(name, sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes(), encoding)

    @classmethod
    def decode(cls, name: str, data: bytes, encoding: str | None = None) -> "TextFile":
        guess, override = encoding or guess_encoding(data), option("encoding")
        if guess is None:
            raise NotText(
                tr(
                    "{name} is not a text file. Save it as plain text, or name its encoding with {option}.",
                    name=name,
                    option=override,
                )
            )
        try:
            codec = codecs.lookup(guess).name
            codec = _WITH_MARK.get(codec, codec)
            if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
                codec = codec.replace("-le", "-be")
            text = data.decode(codec, "surrogateescape")
        except LookupError:
            raise PusuError(
                tr('there is no encoding "{name}". Some are utf-8, utf-16, cp1252 and gb18030.', name=guess)
            ) from None
        except UnicodeError:
            raise NotText(
                tr(
                    "{name} is not valid {encoding}. Name its encoding with {option}.",
                    name=name,
                    encoding=guess,
                    option=override,
                )
            ) from None
        if not encoding and not codec.startswith("utf"):
            note(
                tr(
                    "reading {name} as {encoding}. If that is wrong, name its encoding with {option}.",
                    name=name,
                    encoding=guess,
                    option=override,
                )
            )
        return cls(name, data, text, codec)

    def encode(self, text: str) -> bytes:
        """Encodes a corrected text in the file's encoding.

        Raises an error if that would change other bytes too, as it can where an encoding has two ways to write a
        character.
        """
        if text == self.text:
            return self.data
        with suppress(UnicodeError):
            if self.text.encode(self.encoding, "surrogateescape") == self.data:
                return text.encode(self.encoding, "surrogateescape")
        raise PusuError(
            tr(
                "{name} can't be corrected in {encoding} without other changes. Save it as UTF-8.",
                name=self.name,
                encoding=self.encoding,
            )
        )

    def replace(self, text: str) -> None:
        """Overwrites the file. Raises `ChangedMeanwhile` if it has changed since it was read."""
        path = Path(self.name)
        with atomic_write(path) as output:
            output.write(self.encode(text))
            output.flush()
            os.fsync(output.fileno())  # The slow step comes first, so that the file is replaced just after the check.
            if (path.read_bytes() if path.exists() else b"") != self.data:
                raise ChangedMeanwhile(
                    tr(
                        "{file} changed while pusu was working, so it was left as it is. Run the command again.",
                        file=path,
                    )
                )

    def with_line(self, line: str) -> str:
        """The text with one more line at its end."""
        end = "\r\n" if "\r\n" in self.text else "\n"
        return self.text + end * (self.text[-1:] not in "\r\n") + line + end

    def diff(self, fixed: str) -> bytes:
        """A unified diff that `patch` accepts, in the file's own encoding, or in UTF-8 if that is a wide one."""
        if fixed == self.text:
            return b""
        from difflib import unified_diff

        before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (self.text, fixed))
        lines = list(unified_diff(before, after))[2:]
        body = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
        wide = self.encoding.startswith(("utf-16", "utf-32"))
        heading = os.fsencode(f"--- {self.name}\n+++ {self.name}\n")
        return heading + (body.encode(errors="replace") if wide else self.encode(body))

    def lines(self) -> list[str]:
        """The file's lines, stripped of whitespace."""
        return [line.strip() for line in self.text.lstrip("\ufeff").splitlines()]

    def words(self) -> list[str]:
        return [line for line in self.lines() if line and not line.startswith("#")]

    def typos(self) -> list[tuple[str, str]]:
        """The file's (typed, intended) pairs, one on each line. A header may pick the two out from other columns."""
        lines = ["" if line.lstrip().startswith("#") else line for line in self.text.lstrip("\ufeff").splitlines()]
        rows = [(number, _cells(line)) for number, line in enumerate(lines, 1)]
        for number, cells in rows[:20]:
            columns = [[i for i, cell in enumerate(cells) if cell.lower() in names] for names in _HEADINGS]
            if all(columns):
                if separator := re.search(r"[\t;,|]", lines[number - 1]):  # A table, whose cells may be quoted.
                    rows = [(n, _cells(line, separator[0])) for n, line in enumerate(lines, 1)]
                rows = [(n, [row[i] for i, *_ in columns if i < len(row)]) for n, row in rows[number:]]
                break
        pairs = []
        for number, cells in rows:
            match list(filter(None, cells)):
                case [typed, intended]:
                    pairs.append((typed, intended))
                case [_, *_]:
                    raise PusuError(
                        tr(
                            '{name}, line {number}: expected a typo and its correction, as in "teh,the". If there are '
                            'other columns, add a header that names these two "typed" and "intended".',
                            name=self.name,
                            number=number,
                        )
                    )
        if not pairs:
            raise PusuError(
                tr('{name} has no typos. Put a typo and its correction on each line, as in "teh,the".', name=self.name)
            )
        return pairs


def _cells(line: str, delimiter: str = "") -> list[str]:
    if delimiter:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
    else:
        cells = _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()
    return [cell.strip(' "') for cell in cells]
