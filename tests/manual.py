"""Runs a page of the manual, and compares what its commands print with what it shows.

Each page runs from top to bottom in an empty folder that holds a copy of examples/.

- In a `console` block, a command follows `$ `, and its output (errors included) follows the command. A line of `...`
  stands for any lines but an error, and can't be all that a command shows. A file named by `-o` must appear.
- There is no shell: only quotes, a closing backslash, `|`, `<`, `>`, `;` and `$?` have their meaning, and the only
  programs are `pusu` and those in PROGRAMS. A server's command ends in `&`. It really listens on a free port, and the
  clients are sent there.
- A `pycon` block is a doctest. A `python` block must print nothing. All the Python blocks of a page share their names.

A comment on the line above a block changes that. Any other kind of block needs one, except `text`.

- `<!-- saved as NAME -->` writes the block to that file.
- `<!-- checked by PATH -->` leaves the block to that test or script.
- `<!-- not run: REASON -->` is for what no test can run. It says how the block is checked instead.

After a change to what pusu prints, `make docs` rewrites the outputs on every page from a real run. For one page:

    PUSU_UPDATE_DOCS=1 pytest tests/test_docs.py -k lending

It keeps each `...`, and never writes an error where the page showed none. Read the diff, and mend the prose to match.
"""

import doctest
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack, redirect_stdout
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from pusu.cli.main import run

ROOT = Path(__file__).parent.parent
CLIENTS = {"curl", "spamc"}
PROGRAMS = CLIENTS | {"cat", "cp", "cut", "echo", "grep", "head", "mkdir", "printf", "sort", "sqlite3", "tail", "wc"}

BLOCK = re.compile(
    r"(?:<!-- (?:saved as (?P<file>\S+)|checked by (?P<checker>\S+)|not run: (?P<reason>[^>]+)) -->\s*)?"
    r"^(?P<indent> *)```(?P<language>\w*)[^\n]*\n(?P<body>.*?)^(?P=indent)```",
    re.MULTILINE | re.DOTALL,
)
STEP = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)
ERROR = re.compile("^(error: |错误[：:])", re.MULTILINE)


def split(words, separator):
    return [list(group) for is_separator, group in groupby(words, separator.__eq__) if not is_separator]


def as_text(file, mode):
    """Unbuffered when written to, so that output and errors reach the screen in their order."""
    raw = io.FileIO(file.fileno(), mode, closefd=False)
    return io.TextIOWrapper(io.BufferedReader(raw) if mode == "r" else raw, "utf-8", write_through=True)


def run_program(words, stdin, stdout, stderr):
    if words[0] != "pusu":
        assert words[0] in PROGRAMS, f"a console block can't run {words[0]}"
        if not shutil.which(words[0]):
            pytest.skip(f"{words[0]} is not installed")
        environment = os.environ | {"no_proxy": "*"}
        return subprocess.run(words, stdin=stdin, stdout=stdout, stderr=stderr, env=environment).returncode
    with patch.multiple(sys, stdin=as_text(stdin, "r"), stdout=as_text(stdout, "w"), stderr=as_text(stderr, "w")):
        code = run(words[1:])
    for flag, file in pairwise(words):
        if flag in ("-o", "--plot") and code == 0:
            assert Path(file).stat().st_size, f"{shlex.join(words)} wrote nothing"
    return code


class Terminal(ExitStack):
    """Runs command lines, and gives what they would have put on the screen. Closing it stops its servers."""

    def __init__(self, addresses):
        """`addresses` maps each server's address, as the page writes it, to that of a server of the test's own."""
        super().__init__()
        self.addresses, self.code = dict(addresses), 0

    def enter(self, line):
        line = line.replace("\\\n", "")
        if line.endswith("&"):
            return self.start_server(line.removesuffix("&"))
        for written, real in self.addresses.items():
            line = line.replace(written, real)
        words = shlex.shlex(line, posix=True, punctuation_chars="|<>;")
        words.whitespace_split = True
        words = list(words)
        if {*CLIENTS, "serve", "imap", "--scheduler"} & set(words):
            assert any(real in line for real in self.addresses.values()), f"not a server of the test's own: {line}"
        with tempfile.TemporaryFile(buffering=0) as screen:
            for pipeline in split(words, ";"):
                self.pipe([word.replace("$?", str(self.code)) for word in pipeline], screen)
            screen.seek(0)
            return re.sub(r"(?m)^note: .*\bcompiling .*\n", "", screen.read().decode())

    def start_server(self, line):
        port = re.search(r"--listen 127\.0\.0\.1:(\d+)", line)[1]
        arguments = [sys.executable, "-m", *shlex.split(line.replace(f":{port}", ":0"))]
        server = self.enter_context(subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True))
        self.callback(server.kill)
        printed = ""
        for said in server.stderr:
            printed += said
            if real := re.search(r"127\.0\.0\.1:(\d+)", said):
                for form in "127.0.0.1:{}", "-d 127.0.0.1 -p {}":
                    self.addresses[form.format(port)] = form.format(real[1])
                return printed.replace(real[0], f"127.0.0.1:{port}")
        return printed

    def pipe(self, words, screen):
        with ExitStack() as files:
            stages = split(words, "|")
            pipes = [files.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in stages]
            for stage, stdin, stdout in zip(stages, pipes, [*pipes[1:], screen], strict=True):
                stdin.seek(0)
                ends = {"<": stdin, ">": stdout}
                for sign, mode in ("<", "rb"), (">", "wb"):
                    if sign in stage:
                        ends[sign] = files.enter_context(Path(stage.pop(stage.index(sign) + 1)).open(mode))
                        stage.remove(sign)
                self.code = run_program(stage, ends["<"], ends[">"], screen)


def lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


def comparable(text):
    """Without what differs from run to run: the time in a log, and the last digits of a float."""
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?", "(time)", text)
    return re.sub(r"\d+\.\d{9,}", lambda number: str(float(f"{float(number[0]):.4g}")), text)


def shows(written, printed):
    if set(written.split()) == {"..."}:
        return False
    written, printed = comparable(written), comparable(printed)
    any_lines = r"(?:(?!error: ).*\n)*"
    pattern = "".join(any_lines if line.strip() == "..." else re.escape(line) + "\n" for line in lines(written))
    return re.fullmatch(pattern, "".join(line + "\n" for line in lines(printed))) is not None


class Difference(NamedTuple):
    """A command whose output is not what the page shows."""

    line: int  # Where the output starts on the page, counting from 0.
    indent: str
    command: str
    written: str
    printed: str

    def __str__(self):
        return f"line {self.line}: {self.command}\n--- shown\n{self.written}--- got\n{self.printed}"


class Doctests(doctest.DocTestRunner):
    """Collects the examples that fail, each with what it printed."""

    def __init__(self):
        super().__init__(verbose=False)
        self.failed = []

    def report_failure(self, out, test, example, got):
        self.failed.append((example, re.sub(r"(?m)^ *\n", "<BLANKLINE>\n", got)))

    def report_unexpected_exception(self, out, test, example, exc_info):
        self.failed.append((example, f"error: {exc_info[1]!r}\n"))


def doctest_differences(block, body, above, names):
    examples, runner = doctest.DocTestParser().get_doctest(body, names, "page", "page", above), Doctests()
    runner.run(examples, clear_globs=False)
    names.update(examples.globs)
    for example, printed in runner.failed:
        line = above + example.lineno + example.source.count("\n")
        yield Difference(line, block["indent"], example.source.strip(), example.want, printed)


def console_differences(block, body, above, terminal):
    for step in STEP.finditer(body):
        printed = terminal.enter(step["command"])
        if not shows(step["output"], printed):
            line = above + body.count("\n", 0, step.start("output"))
            yield Difference(line, block["indent"], step["command"], step["output"], printed)


def differences(text, title, addresses=(), checker=None):
    """Runs a page in the current folder, and finds each command whose output is not what the page shows.

    With `checker`, it runs only the blocks that the page leaves to that test.
    """
    names, found = {"__name__": "__main__"}, []
    with Terminal(addresses) as terminal:
        for block in BLOCK.finditer(text):
            body, above = textwrap.dedent(block["body"]), text.count("\n", 0, block.start("body"))
            place = f"{title}:{above + 1}"
            if block["reason"] or block["checker"] != checker:
                continue
            if block["file"]:
                Path(block["file"]).write_text(body, encoding="utf-8")
            elif block["language"] == "python":
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile("\n" * above + body, title, "exec"), names)
                assert not printed.getvalue(), f"{place}: to show what Python prints, write a pycon block"
            elif block["language"] == "pycon":
                assert body.startswith(">>> "), f"{place}: a pycon block starts with >>>"
                found += doctest_differences(block, body, above, names)
            elif block["language"] == "console":
                assert body.startswith("$ "), f"{place}: a console block starts with a command"
                found += console_differences(block, body, above, terminal)
            elif not checker:
                assert block["language"] == "text", f"{place}: nothing checks this block. See {__file__}"
    return found


def likeness(these, those):
    """How alike two runs of lines are, from 0 to 1. Their words count for more than their numbers."""
    words = [re.findall(r"[a-zA-Z_]+|\d+|\S", "\n".join(each)) for each in (these, those)]
    shapes = [["0" if word.isdigit() else word for word in each] for each in words]
    return 0.8 * SequenceMatcher(None, *shapes, False).ratio() + 0.2 * SequenceMatcher(None, *words, False).ratio()


def excerpt(written, printed):
    """The printed lines, cut down with `...` to those most like the lines that the page showed."""
    written, printed = [line if line.strip() != "..." else "..." for line in lines(written)], lines(printed)
    passages, kept, done = split(written, "..."), [], 0
    if "..." not in written or not passages:
        return printed
    for passage in passages:
        starts = [0] if passage is passages[0] and written[0] != "..." else range(done, len(printed))
        is_last = passage is passages[-1] and written[-1] != "..."
        sizes = range(max(1, len(passage) - 3), len(passage) + 4)
        spans = [(start, min(start + size, len(printed))) for start in starts for size in sizes]
        spans = [(start, end) for start, end in spans if end == len(printed) or not is_last]
        spans = [(start, end) for start, end in spans if printed[start] and printed[end - 1]] or spans
        if spans:
            start, end = max(spans, key=lambda span: likeness(passage, printed[slice(*span)]))
            kept += ["..."] * (start > done) + printed[start:end]
            done = end
    return kept + ["..."] * (done < len(printed))


def is_new_error(difference):
    return ERROR.search(difference.printed) and not ERROR.search(difference.written)


def updated(text, found):
    """The page with what was printed in place of what it showed."""
    page = text.splitlines(keepends=True)
    for difference in reversed(found):
        output = excerpt(difference.written, difference.printed)
        old = slice(difference.line, difference.line + difference.written.count("\n"))
        page[old] = [(difference.indent + line).rstrip() + "\n" for line in output]
    return "".join(page)


def check_or_update(page, **options):
    text = page.read_text(encoding="utf-8")
    found = differences(text, str(page), **options)
    if found and os.environ.get("PUSU_UPDATE_DOCS") and not any(map(is_new_error, found)):
        page.write_text(updated(text, found), encoding="utf-8")
    elif found:
        advice = "If the new output is right, `make docs` writes it into the page."
        pytest.fail("\n".join([page.name, *map(str, found), advice]), pytrace=False)
