import math
import os
import pty
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace

import click
import pytest

import pusu
from pusu.base.errors import note, warn
from pusu.cli.main import COMMANDS
from pusu.cli.output import print_json

PROGRAM = """
import signal, sys, time, types, click
from pusu.base.files import atomic_write
from pusu.base.progress import track
from pusu.cli import main, progress_bar

signal.signal(signal.SIGINT, signal.default_int_handler)  # A test run in the background inherits it ignored.

@click.command()
def trial():
{body}

main.COMMANDS["trial"] = "trial"
sys.modules["pusu.cli.trial"] = types.SimpleNamespace(trial=trial)
main.main()
"""
WORK = """
progress_bar.DELAY = {delay}
with track("Counting [red]", 4) as advance:
    for _ in range(4):
        time.sleep(0.01)
        advance(1)
print("done", "rich" in sys.modules)
"""


def start(body, **options):
    """A real process that runs `pusu trial`, a command with this body."""
    program = PROGRAM.format(body=textwrap.indent(body, "    "))
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "80", "PYTHONIOENCODING": "ascii"}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "-c", program, "trial"], **pipes | {"env": environment} | options)


@pytest.fixture
def trial(command, monkeypatch):
    """Runs a function as a command, in this process."""

    def call(function, code=0):
        monkeypatch.setitem(COMMANDS, "trial", "trial")
        monkeypatch.setitem(sys.modules, "pusu.cli.trial", SimpleNamespace(trial=click.command("trial")(function)))
        return command("trial", code=code)

    return call


def test_version_and_help(command):
    assert command("--version").out == f"pusu, version {pusu.__version__}\n"
    listed = command("-h").out.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listed.splitlines()] == list(COMMANDS)
    assert "Usage: pusu" in command(code=2).err


def test_wrong_usage_gets_two_lines(command):
    assert command("bays", code=2).err == 'error: there is no command "bays". Did you mean "bayes"?\nSee: pusu --help\n'
    first, second = command("rate", "--hits", 1, code=2).err.splitlines()
    assert "--trials" in first and second == "See: pusu rate --help"


@pytest.mark.parametrize(
    ("failure", "line"),
    [
        (pusu.PusuError("no such column"), "error: no such column\n"),
        (FileNotFoundError(2, "No such file", "a.csv"), "error: a.csv: No such file or directory\n"),
        (MemoryError(), "error: out of memory."),
    ],
)
def test_a_refusal_is_one_line_and_exit_2(trial, failure, line):
    def fail():
        raise failure

    refused = trial(fail, code=2)
    assert refused.err.startswith(line) and refused.err.count("\n") == 1 and not refused.out


def test_warnings_and_notes_are_said_once_on_standard_error(trial):
    def work():
        for _ in range(2):
            warn("a rare class")
            note("read as GBK")

    outcome = trial(work)
    assert (outcome.out, outcome.err) == ("", "warning: a rare class\nnote: read as GBK\n")


def test_json_is_a_results_public_fields(trial):
    @dataclass
    class Result:
        scores: dict
        interval: tuple
        _private: int = 0

    outcome = trial(lambda: print_json(Result({"鲑鱼": -math.inf, 1: Fraction(1, 4)}, (True, None))))
    assert outcome.out == '{"scores": {"鲑鱼": null, "1": 0.25}, "interval": [true, null]}\n'


def test_output_is_utf8_whatever_the_locale():
    assert start(r'print("\u6734\u7d20")').communicate() == ("朴素\n".encode(), b"")


def test_ctrl_c_ends_quietly_and_leaves_no_file(tmp_path):
    body = 'with atomic_write("model.pusu"):\n    print("ready", flush=True)\n    time.sleep(60)'
    process = start(body, cwd=tmp_path)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].strip() == b""
    assert process.returncode == 130 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("body", ['print("short")', 'click.echo("long" * 100_000)'])
def test_a_closed_pipe_ends_quietly(body):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(body, stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == b""
    assert process.returncode == 141


def on_a_terminal(body):
    """What reaches standard output, and what reaches the terminal that is standard error."""
    screen, terminal = pty.openpty()
    process, shown = start(body, stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):  # How Linux says that the other end has closed.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return process.communicate()[0], shown


def test_long_work_shows_a_bar_on_a_terminal_and_gives_the_cursor_back():
    out, shown = on_a_terminal(WORK.format(delay=0))
    assert out == b"done True\n"
    assert b"Counting [red]" in shown and b"100%" in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")


def test_quick_work_shows_no_bar():
    assert on_a_terminal(WORK.format(delay=60)) == (b"done False\n", b"")


def test_no_bar_is_written_into_a_pipe():
    assert start(WORK.format(delay=0)).communicate() == (b"done False\n", b"")


def test_output_that_is_cut_short_is_an_error_even_when_unbuffered(tmp_path):
    body = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    sys.stdout.buffer.write(b"x" * {size})
    """
    for size in 200, 200_000:
        with (tmp_path / "out").open("wb") as file:
            process = start(
                textwrap.dedent(body).format(size=size), stdout=file, env=os.environ | {"PYTHONUNBUFFERED": "1"}
            )
        errors = process.communicate()[1]
        assert (process.returncode, errors) == (2, b"error: File too large. The output is incomplete.\n")


WRITING = """
with atomic_write("out.csv") as file:
    file.write(b"half")
    file.flush()
    {event}
    time.sleep({seconds})
"""
SWALLOWED = "import ctypes; ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()"
DISGUISED = "\n    ".join(["try: signal.raise_signal(signal.SIGINT)", "except BaseException: raise ImportError"])


@pytest.mark.parametrize(
    ("event", "seconds", "code"),
    [("signal.raise_signal(signal.SIGTERM)", 9, 143), (SWALLOWED, 0, 130), (DISGUISED, 9, 130)],
)
def test_an_interrupt_changes_nothing_wherever_it_arrives(event, seconds, code, tmp_path):
    with start(WRITING.format(event=event, seconds=seconds), cwd=tmp_path) as process:
        assert (process.stderr.read().strip(), process.wait()) == (b"", code)
    assert not list(tmp_path.iterdir())


def test_work_stops_after_an_interrupt_that_a_callback_swallowed():
    with start(f"{SWALLOWED}\nfor _ in range(900): time.sleep(0.01)\nprint('went on')") as process:
        assert (*process.communicate(), process.returncode) == (b"", b"\n", 130)


def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    with start(WRITING.format(event="signal.raise_signal(signal.SIGKILL)", seconds=0), cwd=tmp_path):
        pass
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]
    with start(WRITING.format(event="pass", seconds=0), cwd=tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
