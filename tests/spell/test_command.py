import codecs
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TYPED = "The café got teh mesage on Monday, and it doesn’t mind.\r\n\r\nIt is a naïve “adress”.\rThe end"
MEANT = TYPED.replace("teh mesage", "the message").replace("adress", "address")


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def test_suggest_shows_the_working(command):
    heading, first, *_, rest = command("spell", "suggest", "tlp", "-n", 2).out.splitlines()
    assert heading.split() == ["tlp", "prior", "likelihood", "joint", "posterior"]
    word, prior, likelihood, joint, _ = first.split()
    assert word == "top" and float(prior) * float(likelihood) == pytest.approx(float(joint), rel=0.02)
    assert "other" in rest


def test_suggest_reads_standard_input(command):
    answers = command("spell", "suggest", "--json", stdin=b"\xef\xbb\xbfteh\r\n\r\nqqqqqqqqqqqq\r\n").json
    assert [answer["word"] for answer in answers] == ["teh", "qqqqqqqqqqqq"]
    assert list(answers[0]["suggestions"][0]) == ["word", "prior", "likelihood", "posterior"]
    assert answers[1]["suggestions"] == []
    assert command("spell", "suggest", "--json").json == []


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_fix_keeps_the_encoding_and_the_line_ends(command, mark, encoding):
    assert command("spell", "fix", stdin=mark + TYPED.encode(encoding)).stdout == mark + MEANT.encode(encoding)


def test_fix_keeps_bytes_that_are_not_valid(command):
    done = command("spell", "fix", "--encoding", "utf-8", stdin=b"the mesage \xff in teh\xe9re")
    assert done.stdout == b"the message \xff in teh\xe9re"
    assert command("spell", "fix").stdout == b""


def test_a_file_that_would_not_come_back_the_same_is_refused(command):
    twice_encoded = b"the mesage \x87\x90"
    done = command("spell", "fix", write("a.txt", twice_encoded), "-i", "--encoding", "cp932", code=2)
    assert "without other changes" in done.err and Path("a.txt").read_bytes() == twice_encoded


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_fix_says_when_its_output_is_cut_short():
    with Path("/dev/full").open("wb") as full:
        arguments = [sys.executable, "-m", "pusu", "spell", "fix"]
        done = subprocess.run(arguments, input=b"the mesage", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"incomplete" in done.stderr


def test_in_place_touches_only_what_changes(command):
    before = Path(write("right.txt", MEANT)).stat()
    assert command("spell", "fix", "--in-place", write("wrong.txt", TYPED), "right.txt").out == ""
    assert Path("wrong.txt").read_bytes() == MEANT.encode()
    assert Path("right.txt").stat().st_ino == before.st_ino


def test_in_place_writes_nothing_if_one_file_is_refused(command):
    done = command(
        "spell", "fix", "-i", write("a.txt", TYPED), write("b.png", b"\x89PNG\r\n\x1a\n" + bytes(99)), code=2
    )
    assert "b.png is not a text file" in done.err and Path("a.txt").read_bytes() == TYPED.encode()


@pytest.mark.skipif(not shutil.which("patch"), reason="needs the program patch")
def test_patch_accepts_the_diff(command):
    write("a.txt", "the mesage\n" + "fine\n" * 9 + TYPED)
    subprocess.run(["patch", "--binary", "-p0"], input=command("spell", "fix", "--diff", "a.txt").stdout, check=True)
    assert Path("a.txt").read_bytes() == ("the message\n" + "fine\n" * 9 + MEANT).encode()
    assert command("spell", "fix", "--diff", "a.txt").out == ""


def test_no_command_loads_numba_or_polars(tmp_path):
    code = "import sys; from pusu.cli.main import run; run(sys.argv[1:]); print({'numba', 'polars'} & set(sys.modules))"
    for arguments in ["suggest", "speling"], ["check", write(tmp_path / "a.md", "the mesage")]:
        done = subprocess.run([sys.executable, "-c", code, "spell", *arguments], capture_output=True, check=True)
        assert done.stdout.endswith(b"set()\n")


def test_check(command):
    write("a.txt", "fine\nthe mesage\n")
    assert command("spell", "check", write("b.txt", "fine"), "a.txt", code=1).out == "a.txt:2:5: mesage -> message\n"
    assert command("spell", "check", "b.txt").out == ""
    (found,) = command("spell", "check", "a.txt", "--json", code=1).json
    assert list(found) == ["file", "line", "column", "offset", "typed", "suggestion", "posterior"]


def test_a_word_list_works_in_every_command(command, monkeypatch):
    write("a.txt", "the mesage")
    own = "--words", write("words.txt", "# teh\r\nmesage\r\n".encode("utf-16"))
    assert command("spell", "fix", *own, stdin=b"teh mesage").out == "the mesage"
    assert command("spell", "suggest", "mesage", "--json", *own).json[0]["suggestions"][0]["word"] == "mesage"
    command("spell", "train", write("corpus.txt", "the message " * 50), "-o", "m", *own)
    command("spell", "check", "a.txt", "--model", "m")
    monkeypatch.setenv("PUSU_WORDS", "words.txt")
    command("spell", "check", "a.txt")


@pytest.mark.parametrize(
    "pairs",
    [
        "dino\tvino",
        "Typed;Intended\r\n;\r\ndino;vino;\r\n",
        "dino -> vino",
        '# mine\n"dino","vino"',
        "dino vino\n",
        'note,typed,intended\n"seen; twice, at least",dino,vino\n',
        "Our typos\n\nseen,Intended,Typed\n3,vino,dino\n",
    ],
)
def test_train_reads_a_folder_and_typos_as_people_write_them(command, pairs):
    Path("notes").mkdir()
    write("notes/a.TXT", "paso paso vaso vino dos")
    assert "4 words" in command("spell", "train", "notes", "--typos", write("pairs", pairs), "-o", "m").out
    assert command("spell", "suggest", "daso", "--model", "m", "--json").json[0]["suggestions"][0]["word"] == "vaso"


@pytest.mark.parametrize(
    ("arguments", "naming"),
    [
        ("fix none.txt", "none.txt"),
        ("fix --in-place", "standard input"),
        ("fix --interactive", "needs a file"),
        ("check a.txt --json --format github", "not both"),
        ("fix a.txt a.txt", "several files"),
        ("fix .", "several files"),
        ("check .. --project .", "not in the project"),
        ("fix a.txt --encoding klingon", "klingon"),
        ("fix a.txt --min-probability 60", "--min-probability"),
        ("check a.txt --model a.txt", "not a speller"),
        ("train a.txt -o a.txt", "files to learn from"),
        ("train a.txt --typos a.txt -o m", "a.txt, line 2"),
        ("train a.txt --base french -o m", "french"),
        ("train a.txt -o none/m", "can't write"),
    ],
)
def test_refusals(command, arguments, naming):
    write("a.txt", "teh the\ncat\n")
    assert naming in command("spell", *arguments.split(), code=2).err
    assert [path.name for path in Path().iterdir()] == ["a.txt"]


def test_check_writes_workflow_commands_for_github(command, monkeypatch):
    Path(".git").mkdir()
    Path("docs").mkdir()
    monkeypatch.chdir("docs")
    done = command("spell", "check", write("a,100%.md", "Fine.\nRead the mesage."), "--format", "github", code=1)
    assert done.out == "::warning file=docs/a%2C100%25.md,line=2,col=10,endColumn=15::mesage -> message\n"


QUESTIONS = "Read the mesage.\nFind the adress.\nIt has a lenght.\nWe recieve it.\nThe wrod and the lenght.\n"


def test_interactive_asks_about_each_word(command):
    done = command("spell", "fix", write("a.md", QUESTIONS), "--interactive", stdin=b'?\ny\nn\na\n2\ne\n"\ne\ntext\n')
    second = done.err.split("recieve -> receive")[1].split("[2] ")[1].split()[0]
    wanted = QUESTIONS.replace("mesage", "message").replace("recieve", second).replace("wrod", "text")
    assert Path("a.md").read_text() == wanted and done.out == ""
    assert "  Read the mesage.\n           ^^^^^^\n" in done.err and done.err.count("lenght -> length") == 1
    assert Path(".pusu-words").read_text() == "lenght\n"
    assert "lenght" not in command("spell", "check", "a.md", code=1).out


@pytest.mark.parametrize("answers", [b"y\nq\ny\n", b"y\n"])
def test_interactive_keeps_the_answers_so_far_when_it_ends_early(command, answers):
    assert (
        "+Read the message."
        in command("spell", "fix", write("a.md", QUESTIONS), "--interactive", "--diff", stdin=answers).out
    )
    assert Path("a.md").read_text() == QUESTIONS
    command("spell", "fix", "a.md", "--interactive", stdin=answers)
    assert Path("a.md").read_text() == QUESTIONS.replace("mesage", "message")


def test_interactive_adds_to_the_list_that_the_project_has(command):
    write("pusu.toml", '[spell]\nword-lists = ["words.txt"]')
    write("words.txt", "one\r\ntwo".encode("utf-16"))
    command("spell", "fix", write("a.md", "Read the mesage."), "--interactive", stdin=b"a\n")
    assert Path("words.txt").read_bytes().decode("utf-16") == "one\r\ntwo\r\nmesage\r\n"


def test_it_speaks_chinese(command):
    assert command("spell", "suggest", "tlp", "--lang", "zh").out.split()[1:5] == [
        "先验",
        "似然",
        "联合概率",
        "后验概率",
    ]
    assert "不是英文" in command("spell", "check", write("a.md", "Esperienza molto piacevole."), "--lang", "zh").err


def test_check_without_a_path_says_what_to_give(command):
    assert ". for this folder, or - for standard input" in command("spell", "check", code=2).err
