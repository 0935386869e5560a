"""The project as a prior, folders, settings and the pre-commit hook."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pusu.spell.documents import folders, parallel_reading

REPOSITORY = Path(__file__).parents[2]
CLEAN = "The program reads each file in the folder and writes a short report about it.\n" * 100


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def flagged(command, *arguments):
    return [Path(each["file"]).as_posix() for each in command("spell", "check", "--json", *arguments, code=1).json]


def test_a_word_that_recurs_in_the_project_is_no_typo(english):
    one = {"a.md": CLEAN + "Start the schedulr first."}
    assert [each.typed for each in english.check_many(one)["a.md"]] == ["schedulr"]
    others = {f"{n}.md": "The schedulr runs the jobs. Stop the schedulr." for n in range(6)}
    assert not any(english.check_many(one | others).values())


def test_a_name_in_the_code_is_no_typo(english):
    one = {"a.md": CLEAN + "Start the schedulr first."}
    for code in "def run_schedulr(): return run_schedulr", "class SchedulrThread: ...\nSchedulrThread()":
        assert not english.check_many(one | {"a.py": code})["a.md"]


def test_a_common_misspelling_is_found_though_it_recurs(english):
    assert len(english.check(CLEAN * 5 + "You will recieve the report.\n" * 4)) == 4


@pytest.mark.skipif(not shutil.which("git"), reason="needs the program git")
def test_a_folder_is_read_as_git_would(command):
    subprocess.run(["git", "init", "-q"], check=True)
    read = ["README", "docs/a.md", "docs/keep.gen.md", "src/a.py", "src/wide.txt"]
    ignored = ["build/a.md", "docs/a.gen.md", "docs/local.md", "secret.md", "vendor/a.md", "data.csv", "env/a.md"]
    write(dict.fromkeys([*read, *ignored, ".git/a.md", "node_modules/a.md"], "# the mesage\n"))
    write(
        {
            ".gitignore": "build/\n*.gen.md\n",
            ".git/info/exclude": "secret.md\n",
            "docs/.gitignore": "/local.md\n!keep.gen.md\n",
            "env/pyvenv.cfg": "",
            "pyproject.toml": '[tool.pusu.spell]\nexclude = ["/vendor"]\n',
            "src/binary.txt": b"the mesage\0\0\1",
            "src/wide.txt": "the mesage".encode("utf-16"),
        }
    )
    Path("docs/loop").symlink_to("..")
    assert flagged(command, ".") == read
    assert flagged(command, "docs", "docs/a.md") == read[1:3]
    assert flagged(command, "vendor/a.md", "data.csv") == ["vendor/a.md", "data.csv"]
    assert flagged(command, "--project", ".", "vendor/a.md", "data.csv", "src") == read[3:]
    command("spell", "fix", "--in-place", ".")
    command("spell", "check", ".")
    assert {Path(name).read_text() for name in ignored} == {"# the mesage\n"}


def test_a_large_file_in_a_folder_is_passed_over_with_a_note(command, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILE_BYTES", 5)
    write({"a.txt": "the mesage"})
    said = command("spell", "check", ".").err
    assert "a.txt was not read" in said and "found no file to check" in said


@pytest.mark.skipif(not shutil.which("git"), reason="needs the program git")
@pytest.mark.parametrize("in_repository", [True, False])
@pytest.mark.parametrize(
    ("rules", "read"),
    [("*\n!*/\n!*.md\n", ["docs/a.md", "out/b.md"]), ("out/\nbuild\\\n!\n[z-a].txt\n", ["c.txt", "docs/a.md"])],
)
def test_git_says_what_is_ignored(command, in_repository, rules, read):
    if in_repository:
        subprocess.run(["git", "init", "-q"], check=True)
    write(dict.fromkeys(["docs/a.md", "out/b.md", "c.txt"], "Read the mesage.") | {".gitignore": rules})
    assert flagged(command, ".") == read
    assert flagged(command, "out") == ["out/b.md"]


def test_without_git_ignored_files_are_still_left_out(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(dict.fromkeys(["docs/a.md", "docs/b.md", "out/b.md"], "Read the mesage."))
    write({".gitignore": "out/\nbuild\\\n[z-a]\n", "docs/.gitignore": "/b.md"})
    assert flagged(command, ".") == ["docs/a.md"]


def test_one_file_gets_the_result_that_its_project_gives_it(command):
    write({"a.md": CLEAN + "Start the schedulr and read the mesage.", "a.py": "schedulr = schedulr", "b.md": "teh end"})
    assert "schedulr" in command("spell", "check", "a.md", code=1).out
    assert command("spell", "check", "a.md", "--project", ".", code=1).out == "a.md:101:33: mesage -> message\n"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parsing_in_other_processes_changes_nothing(command, monkeypatch):
    write({f"{n}.md": f"{'word ' * n}the mesage `teh`" for n in range(5)})
    alone = command("spell", "check", ".", code=1).out
    monkeypatch.setattr(parallel_reading, "_CHARACTERS_PER_PROCESS", 10)
    monkeypatch.setenv("PUSU_THREADS", "2")
    assert command("spell", "check", ".", code=1).out == alone and alone.count("mesage") == 5


SLOW_WORKERS = """
import os, sys, time
from pusu.cli.main import main
from pusu.spell.documents import parallel_reading

def read_slowly(name, text):
    print(os.getpid(), flush=True)
    time.sleep(60)

import multiprocessing
multiprocessing.set_start_method("fork")
parallel_reading.read_document, parallel_reading._CHARACTERS_PER_PROCESS = read_slowly, 1
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(
    ("victim", "number", "code"),
    [("worker", "SIGKILL", 2), ("worker", "SIGTERM", 2), ("parent", "SIGKILL", -9), ("parent", "SIGTERM", 143)],
)
def test_no_process_hangs_or_stays_when_one_is_killed(tmp_path, victim, number, code):
    write({tmp_path / "a.md": "the mesage", tmp_path / "b.md": "the mesage"})
    arguments = [sys.executable, "-c", SLOW_WORKERS, "spell", "check", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"PUSU_THREADS": "2", "PYTHONUNBUFFERED": ""}
    with subprocess.Popen(arguments, env=environment, **pipes) as parent:
        workers = sorted(int(parent.stdout.readline()) for _ in range(2))
        os.kill(workers[-1] if victim == "worker" else parent.pid, getattr(signal, number))
        _, said = parent.communicate(timeout=30)  # The pipes close only when every worker has ended too.
    assert parent.returncode == code and (b"was stopped" in said) == (victim == "worker")


def test_pusu_toml_has_the_settings_of_any_project(command):
    write({"pusu.toml": '[spell]\nwords = ["adress"]\nexclude = ["old/"]\n', ".pusu-words": "lenght\n"})
    write({"docs/a.md": "Read the mesage, the adress and the lenght.", "docs/old/a.md": "Read the mesage."})
    assert command("spell", "check", "docs", code=1).out == f"{Path('docs/a.md')}:1:10: mesage -> message\n"
    write({"pusu.toml": 'words = ["adress"]\n'})
    assert "[spell]" in command("spell", "check", "docs", code=2).err


def test_settings_are_found_above_the_paths(command, monkeypatch):
    settings = '\ufeff[tool.pusu.spell]\r\nwords = ["Mesage"]\r\nword-lists = ["words"]\r\nmin-probability = 0.7\r\n'
    write({"pyproject.toml": settings, "words": "adress", "docs/a.md": "the mesage, the adress and teh end"})
    write({"docs/pyproject.toml": "[tool.other]\n"})
    monkeypatch.chdir("docs")
    assert command("spell", "check", "a.md", code=1).out == "a.md:1:28: teh -> the\n"
    assert command("spell", "fix", stdin=b"teh mesage").out == "the mesage"


@pytest.mark.parametrize(
    ("setting", "naming"),
    [
        ('word = ["a"]', 'Did you mean "words"'),
        ('words = "a"', "a list of strings"),
        ("exclude = [1]", "a list of patterns"),
        ('exclude = ["[z-a]"]', "bad pattern"),
        ("min-probability = 60", "at most 1"),
        ("words = [", "not valid TOML"),
        ('word-lists = ["none.txt"]', "none.txt"),
        ('model = "none.speller"', "none.speller"),
    ],
)
def test_a_bad_setting_is_refused_by_name(command, setting, naming):
    write({"pyproject.toml": f"[tool.pusu.spell]\n{setting}\n", "a.md": "fine"})
    assert naming in command("spell", "check", ".", code=2).err


@pytest.mark.skipif(not shutil.which("git"), reason="needs the program git")
def test_the_hooks_run_under_pre_commit(tmp_path, monkeypatch):
    """The real manifest, from a local repository. The hooks use this environment's pusu, so nothing is downloaded."""
    pytest.importorskip("pre_commit")
    monkeypatch.chdir(tmp_path)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["PRE_COMMIT_HOME"] = str(tmp_path / "cache")
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(folder, *arguments):
        return subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)

    def commit(folder):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        for arguments in ["init"], ["add", "."], [*identity, "commit", "-m", "Add files"]:
            run(folder, "git", *arguments).check_returncode()
        return run(folder, "git", "rev-parse", "HEAD").stdout.strip()

    write({"hooks/.pre-commit-hooks.yaml": (REPOSITORY / ".pre-commit-hooks.yaml").read_text()})
    hooks = "".join(f"  - id: {name}\n    language: system\n" for name in ("pusu-spell", "pusu-spell-fix"))
    config = f"repos:\n- repo: {Path('hooks').resolve()}\n  rev: '{commit('hooks')}'\n  hooks:\n{hooks}"
    write({"own/.pre-commit-config.yaml": config, "own/a.py": "teh = 1  # the mesage\n", "own/a.csv": "the adress"})
    commit("own")
    done = run("own", sys.executable, "-m", "pre_commit", "run", "--all-files")
    assert done.returncode == 1 and "a.py:1:16: mesage -> message" in done.stdout and "adress" not in done.stdout
    assert Path("own/a.py").read_text() == "teh = 1  # the message\n"
    assert run("own", sys.executable, "-m", "pre_commit", "run", "pusu-spell", "--all-files").returncode == 0
