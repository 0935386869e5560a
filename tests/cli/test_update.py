import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pusu

FILES = {
    "old.csv": "x,y\nred,a\nred,a\nblue,b\n",
    "new.csv": "y,X\nc,green\nb,blue\n",
    "other.csv": "z,y\nred,a\nblue,b\n",
    "unlabelled.csv": "x,y\nred,\n",
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def before(command):
    for name, text in FILES.items():
        Path(name).write_text(text)
    command("train", "old.csv", "--label", "y", "--textbook", "-o", "model")
    return Path("model").read_bytes()


def started(preparation, **pipes):
    """`pusu learn model new.csv` in a process of its own."""
    program = f"import os, sys, pusu.api\nfrom pusu.cli.main import main\n{preparation}\nmain()"
    return subprocess.Popen([sys.executable, "-B", "-c", program, "learn", "model", "new.csv"], text=True, **pipes)


def test_learning_and_forgetting_in_place(command, before):
    assert command("learn", "model", "new.csv").out == "y, from 5 rows: a (2), b (2), c (1)\n"
    assert command("forget", "model", "-", "--json", stdin=FILES["new.csv"].encode()).json["classes"] == ["a", "b"]
    assert Path("model").read_bytes() == before


def test_learning_elsewhere_is_merging(command, before):
    command("learn", "model", "new.csv", "-o", "learned")
    command("train", "new.csv", "--like", "model", "-o", "shard")
    command("merge", "shard", "model", "-o", "merged")
    assert Path("model").read_bytes() == before
    command("merge", "model", "shard", "-o", "./model")
    assert Path("learned").read_bytes() == Path("merged").read_bytes() == Path("model").read_bytes()


@posix
def test_an_update_keeps_a_link_and_the_permissions(command):
    Path("link").symlink_to("model")
    Path("model").chmod(0o600)
    command("learn", "link", "new.csv")
    assert (pusu.load("model").summary.rows, Path("model").stat().st_mode & 0o777) == (5, 0o600)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forget model new.csv", "new.csv has rows that the model never learned"),
        ("forget model old.csv", "would leave no rows at all"),
        ("learn model new.csv other.csv", 'other.csv has no column "x"'),
        ("learn model unlabelled.csv", "no rows with a label"),
        ("learn model new.csv -o new.csv", "also an input"),
        ("learn new.csv model", "new.csv is not a pusu model"),
        ("learn absent new.csv", "can't open the model absent"),
        ("merge model old.csv -o model", "old.csv is not a pusu model"),
        ("merge model stranger -o model", "model and stranger can't be merged"),
    ],
)
def test_refusals(command, arguments, message):
    command("train", "other.csv", "--label", "y", "--textbook", "-o", "stranger")
    files = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    done = command(*arguments.split(), code=2)
    assert (done.out, message in done.err) == ("", True), done.err
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == files


def test_two_processes_lose_neither_update():
    def while_the_other_waits(model):
        others.append(started("", stderr=subprocess.PIPE))
        assert any("waiting for another update" in line for line in others[0].stderr)
        return model.learn({"x": "red", "y": "d"})

    others = []
    pusu.update("model", while_the_other_waits)
    others[0].communicate()
    assert pusu.load("model").summary.class_rows == [2, 2, 1, 1]


@posix
def test_a_kill_in_mid_write_leaves_the_old_model_and_no_lock(command, before):
    kill = "import zipfile\nzipfile.ZipFile.close = lambda self: self.mode == 'w' and os.kill(os.getpid(), 9)"
    assert started(kill).wait() == -signal.SIGKILL
    assert Path("model").read_bytes() == before
    assert command("learn", "model", "new.csv", "--json").json["rows"] == 5


@posix
def test_a_full_disk_leaves_the_old_model(before):
    process = started("import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))", stderr=subprocess.PIPE)
    error = process.communicate()[1]
    assert (process.returncode, "Traceback" in error) == (2, False)
    assert error.splitlines()[-1] == "error: can't write model: File too large. Nothing was changed."
    assert Path("model").read_bytes() == before
    assert not list(Path().glob("*.part"))


def test_likely_mistakes_in_an_update_get_a_warning(command, examples):
    train, test = (examples / f"penguins/{part}.csv" for part in ("train", "test"))
    command("train", train, "--label", "species", "--textbook", "-o", "a.pusu")
    assert "more than once: a.pusu" in command("merge", "a.pusu", "./a.pusu", "-o", "twice.pusu").err
    assert "only valid for training rows" in command("evaluate", "a.pusu", test, "--leave-one-out").err
    assert "warning" not in command("evaluate", "a.pusu", train, "--leave-one-out").err
    misspelt = test.read_bytes().replace(b"Gentoo", b"Gento")
    assert 'new to the model: the class "Gento"' in command("learn", "a.pusu", "-", stdin=misspelt).err


def test_when_the_output_fails_the_error_says_that_the_model_was_saved(command):
    Path("t.csv").write_text("x,y\nr,a\nb,b\n")
    command("train", "t.csv", "--label", "y", "--textbook", "-o", "m.pusu")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "pusu", "learn", "m.pusu", "t.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, pusu.load("m.pusu").summary.rows) == (0, 4)
    assert b"m.pusu was saved" in done.stderr
