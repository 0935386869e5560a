"""Rules for the source, what start-up loads, and what the help and the manual must name. See also `lint-imports`."""

import ast
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import pytest

import pusu
from pusu.cli.main import pusu as top_command
from pusu.kinds.kind import Feature

SOURCE = Path(pusu.__file__).parent
DOCS = Path(__file__).parent.parent / "docs"
OWN_PAGES = {"mail": "mail.md", "spell": "spelling.md"}
HEAVY = {
    "chardet",
    "dask",
    "jinja2",
    "matplotlib",
    "numba",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "rich",
    "scipy",
    "sklearn",
}


def offences(rule, outside):
    """The file and line of each syntax node that breaks a rule, outside one folder of the source."""
    files = (file for file in sorted(SOURCE.rglob("*.py")) if not file.is_relative_to(SOURCE / outside))
    return [f"{file.relative_to(SOURCE)}:{line}" for file in files for line in rule(file.read_text(encoding="utf-8"))]


def subclass_names(cls):
    return {cls.__name__}.union(*map(subclass_names, cls.__subclasses__()))


def feature_class_checks(source):
    import_module("pusu.api")  # Defines every feature.
    features = subclass_names(Feature)
    for node in ast.walk(ast.parse(source)):
        match node:
            case (
                ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, classes])
                | ast.Compare(left=ast.Call(func=ast.Name("type")), comparators=[classes])
                | ast.MatchClass(cls=classes)
            ) if features & set(re.findall(r"\w+", ast.unparse(classes))):
                yield node.lineno


def literal_flags(source):
    """Docstrings may name a flag. Other strings use `errors.option`, since a Python caller can't give one."""
    flags = {flag for _, each in commands() for option in each.params for flag in option.opts if flag.startswith("--")}
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        match node:
            case ast.Constant(str(text)) if node not in docstrings and flags & set(re.findall(r"--[\w-]+", text)):
                yield node.lineno


def test_only_kinds_test_a_features_class():
    assert offences(feature_class_checks, outside="kinds") == []
    sample = "isinstance(f, str)\nisinstance(f, int | kinds.Text)\ntype(f) is Date\nmatch f:\n case Number(): pass"
    assert sorted(feature_class_checks(sample)) == [2, 3, 5]


def test_only_the_command_names_flags():
    assert offences(literal_flags, outside="cli") == []
    sample = '"""As --label does."""\nwarn(f"{file}: give --label.")\nboundary = "--part--"'
    assert list(literal_flags(sample)) == [2]


def test_every_public_name_is_there():
    assert set(pusu._HOMES) <= set(pusu.__all__)
    assert [name for name in pusu.__all__ if not hasattr(pusu, name)] == []


def commands(command=top_command, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def heavy_modules_after(program):
    report = "import sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", f"{program}\n{report}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return HEAVY & set(done.stderr.split())


def test_importing_pusu_loads_nothing_heavy():
    assert heavy_modules_after("import pusu") == set()
    assert heavy_modules_after("import pusu, numpy") == {"numpy"}


def test_help_loads_nothing_heavy():
    calls = [f"assert run({[*path, '--help']}) == 0" for path, _ in commands()]
    assert heavy_modules_after("\n".join(["from pusu.cli.main import run", *calls])) == set()


def test_every_command_has_an_example_in_its_help(command):
    def has_example(path):
        example = command(*path, "--help").out.partition("Example")[2]
        return re.search(rf"\b{' '.join(['pusu', *path])}\b", example)

    assert [path for path, _ in commands() if not has_example(path)] == []


def undocumented(pages):
    """The public names, commands and flags that the pages lack. A flag belongs in its own command's row or page."""
    reference = pages["reference.md"]
    rows = [line for line in reference.splitlines() if line.startswith("|")]
    model_table = reference.partition("| `pusu.Model` |")[2].partition("\n\n")[0]

    def absent(spellings, text):
        return not any(re.search(rf"(?<![\w.-]){re.escape(each)}(?![\w-])", text) for each in spellings)

    missing = [f"pusu.{name}" for name in pusu.__all__ if absent([f"pusu.{name}"], reference)]
    missing += [f"Model.{name}" for name in dir(pusu.Model) if name[0] != "_" and absent([f"`{name}"], model_table)]
    for path, each in commands():
        if isinstance(each, click.Group):
            continue
        title = " ".join(["pusu", *path])
        text = "".join(row for row in rows if not absent([f"`{title}"], row.split("|")[1]))
        missing += [title] * (not text)
        # A row includes a group of shared options by its name, as in "reading" for the row "| [Reading](...) |".
        groups = [row for row in rows if (name := re.match(r"\| \[(\w+)]", row)) and name[1].lower() in text]
        text = pages[OWN_PAGES[path[0]]] if path[0] in OWN_PAGES else "".join([text, *groups])
        options = [option.opts for option in each.params if isinstance(option, click.Option) and not option.hidden]
        options.remove(["--lang"])  # Every command has it, and the reference says so once.
        missing += [f"{title} {flags[-1]}" for flags in options if absent(flags, text)]
    return missing


@pytest.fixture
def pages():
    return {page.name: page.read_text(encoding="utf-8") for page in DOCS.glob("*.md")}


def test_the_manual_names_every_command_flag_and_python_name(pages):
    assert undocumented(pages) == []


@pytest.mark.parametrize(
    ("cut", "missed"),
    [
        ("`--keep`", "pusu predict --keep"),  # --keep-all remains.
        ("`--row`", "pusu explain --row"),  # --row-weight remains.
        ("`--trials`, `--prior`", "pusu rate --prior"),  # Other commands' --prior remains.
        ("`predict(data)`", "Model.predict"),  # predict_proba remains.
        ("`pusu.Rate`", "pusu.Rate"),
        ("`pusu mail prune`", "pusu mail prune"),
    ],
)
def test_a_name_cut_from_the_manual_is_missed(pages, cut, missed):
    assert missed in undocumented(pages | {"reference.md": pages["reference.md"].replace(cut, "")})
