"""The README and the pages under docs/ say what is true. tests/manual.py says how a page is run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import click
import pytest

from pusu.cli.main import pusu as top_command

from .manual import BLOCK, ROOT, check_or_update, differences, is_new_error, updated

PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|^\[[^]]+\]: +(\S+)""", re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def reader(tmp_path, monkeypatch, examples):
    """A new user, in a folder like the repository's root, with no mail database of their own."""
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)


@pytest.fixture
def scheduler():
    """The address of a Dask cluster in this process."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False, "n_workers": 1}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_page_shows_what_its_commands_print(page, request):
    text, addresses = page.read_text(encoding="utf-8"), {}
    if re.search(r"^\$ pusu .*--meaning", text, re.MULTILINE):
        request.getfixturevalue("encoder")  # From the real home folder's cache, or else the page is skipped.
    if "tcp://scheduler:8786" in text:
        addresses["tcp://scheduler:8786"] = request.getfixturevalue("scheduler")
    request.getfixturevalue("reader")
    check_or_update(page, addresses=addresses)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_test_file_that_a_skipped_block_names_exists(page):
    checkers = {block["checker"] for block in BLOCK.finditer(page.read_text(encoding="utf-8"))} - {None}
    assert [checker for checker in checkers if not (ROOT / checker).is_file()] == []


def every_flag(command):
    flags = {flag for option in command.params for flag in option.opts}
    if isinstance(command, click.Group):
        context = click.Context(command)
        flags = flags.union(
            *(every_flag(command.get_command(context, each)) for each in command.list_commands(context))
        )
    return flags | {"--help", "--lang"}


def unknown_words(text):
    """The commands and flags that pusu lacks, in those code spans of the prose that start with `pusu` or a flag."""
    for span in re.findall(r"`((?:pusu |--\w)[^`]*)`", BLOCK.sub("", text)):
        command, words = top_command, shlex.split(span.removeprefix("pusu "))
        while isinstance(command, click.Group) and words and words[0].isalpha():
            command = command.get_command(click.Context(command, resilient_parsing=True), words.pop(0))
        flags = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
        if command is None or flags - every_flag(command):
            yield span


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_prose_names_only_real_commands_and_flags(page):
    assert list(unknown_words(page.read_text(encoding="utf-8"))) == []


def test_unknown_commands_and_flags_are_found():
    true, false = ["pusu mail imap --watch", "--missing=-9"], ["pusu mail send", "pusu train --watch", "--wotch"]
    assert list(unknown_words(" ".join(f"`{span}`" for span in true + false))) == false


def test_the_demo(reader):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["sh", "examples/tour.sh"], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    answers = "Y = -1, with probability 75%", "fish = blackfish, with probability 75%", "9000/9007", "species = Adelie"
    assert [answer for answer in answers if answer not in done.stdout] == []
    assert "<svg" in Path("build/penguins.html").read_text(encoding="utf-8")


def test_the_readmes_picture_is_what_its_command_draws(reader):
    """Only the words and figures are compared, as the layout depends on Matplotlib's version and on the fonts."""
    differences((ROOT / "README.md").read_text(encoding="utf-8"), "README.md")
    drawn, shown = (
        re.findall(r">([^<]+)</text>", path.read_text("utf-8")) for path in (Path("why.svg"), ROOT / "docs/why.svg")
    )
    assert len(drawn) > 10
    assert drawn == shown, "`make docs` draws it again"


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
<!-- not run: it would end the test -->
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


@pytest.mark.parametrize(
    "block",
    [
        "```sh\npusu --help\n```",
        "```python\nprint(1)\n```",
        "```console\n$ pusu serve model.pusu\n```",
    ],
)
def test_the_runner_refuses_a_block_that_it_cannot_check(reader, block):
    with pytest.raises(AssertionError):
        differences(block, "sample")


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
