"""The README and the pages under docs/ say what is true.

Each page runs from top to bottom in an empty folder that holds a copy of examples/.

- In a `console` block, a command follows `$ `, and its output (errors included) follows the command. A line of `...`
  stands for any lines but an error, and can't be all that a command shows. There is no shell: only quotes, a closing
  backslash, `|`, `<`, `>`, `;` and `$?` have their meaning, and the only programs are `pusu` and those in PROGRAMS.
- A `pycon` block is a doctest. A `python` block only has to run, and is left out just after `<!-- not run -->`. All the
  Python blocks of a page share their names.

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
from contextlib import ExitStack
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import unquote

import pytest

from pusu.cli.main import run

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = {"cat", "cp", "cut", "echo", "grep", "head", "mkdir", "printf", "sort", "tail", "wc"}

BLOCK = re.compile(
    r"(?P<left_out><!-- not run -->\s*)?^(?P<indent> *)```(?P<language>\w*)[^\n]*\n(?P<body>.*?)^(?P=indent)```",
    re.MULTILINE | re.DOTALL,
)
STEP = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)
ERROR = re.compile("^(error: |错误[：:])", re.MULTILINE)
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|^\[[^]]+\]: +(\S+)""", re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


def split(words, separator):
    return [list(group) for is_separator, group in groupby(words, separator.__eq__) if not is_separator]


def as_text(file, mode):
    """Unbuffered when written to, so that output and errors reach the screen in their order."""
    raw = io.FileIO(file.fileno(), mode, closefd=False)
    return io.TextIOWrapper(io.BufferedReader(raw) if mode == "r" else raw, "utf-8", write_through=True)


def run_program(words, stdin, stdout, stderr):
    if words[0] != "pusu":
        assert words[0] in PROGRAMS, f"a console block can't run {words[0]}: mark the block sh"
        return subprocess.run(words, stdin=stdin, stdout=stdout, stderr=stderr).returncode
    with patch.multiple(sys, stdin=as_text(stdin, "r"), stdout=as_text(stdout, "w"), stderr=as_text(stderr, "w")):
        return run(words[1:])


class Terminal:
    """Runs command lines, and gives what they would have put on the screen."""

    code = 0

    def enter(self, line):
        words = shlex.shlex(line.replace("\\\n", ""), posix=True, punctuation_chars="|<>;")
        words.whitespace_split = True
        with tempfile.TemporaryFile(buffering=0) as screen:
            for pipeline in split(words, ";"):
                self.pipe([word.replace("$?", str(self.code)) for word in pipeline], screen)
            screen.seek(0)
            return re.sub(r"(?m)^note: compiling .*\n", "", screen.read().decode())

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


def shows(written, printed):
    if set(written.split()) == {"..."}:
        return False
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


def differences(text, title):
    """Runs a page in the current folder, and finds each command whose output is not what the page shows."""
    terminal, names, found = Terminal(), {"__name__": "__main__"}, []
    for block in BLOCK.finditer(text):
        body, above = textwrap.dedent(block["body"]), text.count("\n", 0, block.start("body"))
        if block["language"] == "python" and not block["left_out"]:
            exec(compile("\n" * above + body, title, "exec"), names)
        elif block["language"] == "pycon":
            assert body.startswith(">>> "), f"{title}:{above + 1}: a pycon block starts with >>>"
            examples, runner = doctest.DocTestParser().get_doctest(body, names, title, title, above), Doctests()
            runner.run(examples, clear_globs=False)
            names = examples.globs
            for example, printed in runner.failed:
                line = above + example.lineno + example.source.count("\n")
                found.append(Difference(line, block["indent"], example.source.strip(), example.want, printed))
        elif block["language"] == "console":
            assert body.startswith("$ "), f"{title}:{above + 1}: a console block starts with a command"
            for step in STEP.finditer(body):
                printed = terminal.enter(step["command"])
                if not shows(step["output"], printed):
                    line = above + body.count("\n", 0, step.start("output"))
                    found.append(Difference(line, block["indent"], step["command"], step["output"], printed))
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


@pytest.fixture
def reader(tmp_path, monkeypatch, examples):
    """A new user, in a folder like the repository's root, with no mail database of their own."""
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_page_shows_what_its_commands_print(page, request):
    if re.search(r"^\$ pusu .*--meaning", page.read_text(encoding="utf-8"), re.MULTILINE):
        request.getfixturevalue("encoder")  # From the real home folder's cache, or else the page is skipped.
    request.getfixturevalue("reader")
    text = page.read_text(encoding="utf-8")
    found = differences(text, str(page))
    if found and os.environ.get("PUSU_UPDATE_DOCS") and not any(map(is_new_error, found)):
        page.write_text(updated(text, found), encoding="utf-8")
    elif found:
        advice = "If the new output is right, `make docs` writes it into the page."
        pytest.fail("\n".join([name(page), *map(str, found), advice]), pytrace=False)


def anchors(page):
    """The fragments that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ +(.+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub("`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for link in map("".join, LINK.findall(prose)):
        path, _, fragment = unquote(link).partition("#")
        target = page.parent / path if path else page
        if re.match("[a-z]+:", link):
            continue
        if not target.exists() or (fragment and target.suffix == ".md" and fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", [*PAGES, *sorted((ROOT / "examples").rglob("*.md"))], ids=name)
def test_relative_links_resolve(page):
    assert list(broken_links(page)) == []


SAMPLE = """
```python
from pathlib import Path
```
<!-- not run -->
```python
raise SystemExit
```
1. In a list:
   ```python
   Path("word.txt").write_text("朴素\\nnaive\\n", encoding="utf-8")
   ```
```pycon
>>> words = Path("word.txt").read_text(encoding="utf-8").split()
```
```pycon
>>> words[1]
'naive'
```
```console
$ head -n 1 < word.txt
朴素
$ pusu rate --hits 1 \\
    --trials 3 | head -n 1 > first.txt
$ cat first.txt  # a comment
1 hit in 3 draws, with the flat prior Beta(1, 1).
$ pusu bayes --prior "a|b=1" --likelihood 'a|b=1/2'
...
evidence                         1/2
...
$ pusu rate --hits 4 --trials 3; echo $?
error: hits is 4 but trials is only 3. Trials counts every draw, hit or miss.
2
```
"""


def test_the_runner_passes_a_true_page(reader):
    assert differences(SAMPLE, "sample") == []


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("朴素\n", "naive\n"),
        ("   1/2\n", "   1/3\n"),
        ("\n2\n", "\n"),
        ("error: .*", "..."),
        ("evidence +1/2", ""),
        ("'naive'", "'native'"),
    ],
)
def test_the_runner_fails_a_false_page(reader, true, false):
    assert len(differences(re.sub(true, false, SAMPLE), "sample")) == 1


def test_an_outdated_page_is_rewritten(reader):
    outdated = SAMPLE.replace("朴素\n", "two\nlines\n").replace("   1/2\n", "   1/3\n").replace("'naive'", "'native'")
    assert updated(outdated, differences(outdated, "sample")) == SAMPLE


def test_a_new_error_is_not_written_into_a_page(reader):
    (difference,) = differences(SAMPLE.replace("--prior", "--prier"), "sample")
    assert is_new_error(difference)


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    good = "[a](page.md#the-joint-联合) [b](https://example.com) `x[0](y)`"
    page.write_text(f"# The `joint`, 联合\n{good} ![c](gone.png) [d](#gone)", encoding="utf-8")
    assert list(broken_links(page)) == ["gone.png", "#gone"]
