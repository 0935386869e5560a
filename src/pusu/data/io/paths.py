"""Chooses a reader for each file in a path, a folder, a glob or `-`."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO

from pusu.base.errors import PusuError, did_you_mean, note, system_reason
from pusu.base.files import PathLike, file_signature
from pusu.base.translation import tr
from pusu.data.io.delimited import Delimited
from pusu.data.io.derived import with_partitions
from pusu.data.io.documents import Document, Documents
from pusu.data.io.stream import TextFile
from pusu.data.io.suffixes import OTHER_TABLES, named_as_table, suffix_of
from pusu.data.io.unsupported import refuse_known_binary
from pusu.data.options import ReadOptions
from pusu.data.table import TableReader

# What Spark and Hadoop leave beside a table. A glob may match other names that start with _ on purpose.
_JOB_FILE = re.compile(
    r"(?:^|/)_(?:SUCCESS|temporary|(?:common_|spark_)?metadata|(?:started|committed)_[^/]*)(?:/|$)|\._COPYING_$"
)


def tables_at(place: PathLike, options: ReadOptions) -> list[TableReader]:
    name = os.fspath(place)
    if name == "-":
        return [_spooled(sys.stdin.buffer, tr("standard input"), options)]
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user.)
    try:
        if name and path.is_dir():
            return _folder(path, options, path)
        if path.is_file():
            return [_file(path, name, options)]
        if name and path.exists():  # A pipe can be read only once.
            with path.open("rb") as pipe:
                return [_spooled(pipe, name, options)]
        found = glob.glob(str(path), recursive=True) if name else []  # noqa: PTH207
        if matches := sorted(filter(os.path.exists, found)):  # A link may lead nowhere.
            return _matched(list(map(Path, matches)), Path(re.split(r"[*?[]", str(path))[0] + "x").parent, options)
        siblings = [each.name for each in path.parent.iterdir() if each.exists()] if path.parent.is_dir() else []
    except OSError as error:
        message = tr("can't read {file}: {cause}.")
        raise PusuError(message.format(file=error.filename or name, cause=system_reason(error))) from None
    if re.match(r"[a-z][a-z0-9+]+://", name):
        message = tr(
            "{name} is a URL, and pusu reads local files. Download it, pipe it in (curl -L URL | pusu ... -), "
            "or in Python read it into a pandas or Polars frame."
        )
        raise PusuError(message.format(name=re.sub(r"//[^/]*@|(\?).*", lambda found: found[1] or "//", name)))
    raise PusuError(tr("there is no file {name}.", name=name) + did_you_mean(path.name, siblings))


def includes(place: str, file: Path) -> bool:
    """Whether a file is the place itself, a match of it as a glob, or a table in it as a folder."""
    name = os.path.expanduser(place)  # noqa: PTH111
    matches = map(Path, [name] if os.path.exists(name) else glob.glob(name, recursive=True))  # noqa: PTH110, PTH207
    folders = file.resolve().parents if named_as_table(file) else ()
    return any(match.resolve() in folders or (match.is_file() and match.samefile(file)) for match in matches)


def _file(path: Path, name: str, options: ReadOptions) -> TableReader:
    path = path.absolute()  # A worker on a cluster has a working folder of its own.
    # SQLite keeps its latest changes in the second file.
    stamps = {each: file_signature(each) for each in (str(path), f"{path}-wal")}
    table = _reader(path, name, options)
    table.stamps = stamps
    return table


def _reader(path: Path, name: str, options: ReadOptions) -> TableReader:
    """Chooses a reader. The first bytes identify a format more reliably than the suffix does."""
    with path.open("rb") as file:
        start, suffix = file.read(16), suffix_of(path)
    if start.startswith(b"PAR1") and (suffix not in (".csv", ".tsv", ".txt") or start[4:5] == b"\x15"):
        from pusu.data.io.parquet import Parquet

        return Parquet(path, name, options)
    if start.startswith(b"\xd0\xcf\x11\xe0") or (start.startswith(b"PK\x03\x04") and path.suffix.lower() != ".zip"):
        from pusu.data.io.workbook.reader import Workbook

        return Workbook(path, name, options)
    if start == b"SQLite format 3\0":
        from pusu.data.io.sqlite import Sqlite

        return Sqlite(path, name, options)
    text = TextFile(path, name, options.get("encoding"))
    start = text.raw_head(2**16)
    refuse_known_binary(name, start)
    start = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")  # ASCII, from any Unicode encoding.
    if suffix == ".arff" or re.match(rb"(?i)(?:%[^\r\n]*+\s*+)*+@relation\s", start):
        from pusu.data.io.arff import Arff

        return Arff(text, options)
    if re.match(rb"\[\s*\{|\{\s*[\r\n]\s*\"", start) or (
        suffix == ".json" and not re.search(rb"\}\s*[\r\n]\s*\{", start)
    ):
        from pusu.data.io.json_array import JsonArray

        return JsonArray(text, options)
    if suffix in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"'):
        from pusu.data.io.json_lines import JsonLines

        return JsonLines(text, options)
    if re.match(rb"(?i)(?:[^\r\n]*[ \t])?__label__\S", start):
        from pusu.data.io.fasttext import FastText

        return FastText(text, options)
    return Delimited(text, options)


def _matched(matches: list[Path], root: Path, options: ReadOptions) -> list[TableReader]:
    """The files that a glob matches, or else its folders. `root` is the folder before the first wildcard."""
    matches = [match for match in matches if not _JOB_FILE.search(match.relative_to(root).as_posix())] or matches
    if files := [match for match in matches if match.is_file()]:
        return _files(files, root, options)
    found = (_folder(match, options, root) if match.is_dir() else tables_at(match, options) for match in matches)
    return [table for tables in found for table in tables]


def _files(paths: list[Path], root: Path, options: ReadOptions) -> list[TableReader]:
    """A reader for each file, except for the empty files that Spark writes for empty partitions."""
    from pusu.data.io.lakehouse import current_files

    paths = current_files(root, paths)
    paths = [path for path in paths if path.stat().st_size or not path.name.startswith("part-")] or paths
    tables = [_file(path, str(path), options) for path in paths]
    return with_partitions(tables, [path.relative_to(root) for path in paths])


def _folder(folder: Path, options: ReadOptions, root: Path) -> list[TableReader]:
    """The folder's tables at any depth, or else its documents. Names that start with . or ~ are skipped."""
    found = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    files = [path for path in found if not any(part[0] in ".~" for part in path.parts)]
    # As in Spark, a name that starts with _ is a job's own, such as _temporary, unless it names a partition.
    finished = [path for path in files if not any(part[0] == "_" and "=" not in part for part in path.parts)]
    tables = [path for path in finished if named_as_table(path)]
    nested = [path for path in files if len(path.parts) > 1 and "=" not in path.parts[0]]
    documents = [path for path in nested if suffix_of(path) == ".txt"]
    if not tables:
        tables = [path for path in finished if suffix_of(path) in OTHER_TABLES]
        others = [path for path in nested if path.parts[0][0] != "_" and suffix_of(path) not in OTHER_TABLES]
        documents = others if len(others) > 2 * len(documents) else documents
    if len(documents) > len(tables):
        if skipped := len(nested) - len(documents):
            message = tr(
                "{folder}: {count:,} of the files have a different extension from the documents, and are left out."
            )
            note(message.format(folder=folder, count=skipped))
        labelled = [
            Document(TextFile((folder / path).absolute(), str(folder / path), None), path.parts[0])
            for path in documents
        ]
        return [Documents(str(folder), labelled, options)]
    if not (chosen := tables or finished):
        raise PusuError(tr("{folder} holds no tables and no documents.", folder=folder))
    return _files([folder / path for path in chosen], root, options)


def _spooled(stream: IO[bytes], name: str, options: ReadOptions) -> TableReader:
    """Copies a stream to a temporary file, since training reads its data twice.

    The file lasts as long as the reader.
    """
    descriptor, copy = tempfile.mkstemp(prefix="pusu-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(stream, file)
        table = _file(Path(copy), name, options)
    except BaseException:
        Path(copy).unlink()
        raise
    weakref.finalize(table, Path(copy).unlink, missing_ok=True)
    return table
