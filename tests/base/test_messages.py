"""No message for a user escapes translation."""

import ast
import re
from pathlib import Path

import pytest

import pusu

SOURCE = Path(pusu.__file__).parent
TRANSLATING = {"tr", "trn", "translatable"}
# Calls whose first argument is shown to a user. The subclasses of PusuError are added to these.
SHOWING = {"PusuError", "warn", "note", "track", "UsageError", "BadParameter", "ClickException", "echo", "prompt"}
SHOWING |= {"warn_once", "assume"}
PROSE = re.compile(r"[A-Za-z]{2,}[.,:;]? +[A-Za-z]{2,}|[A-Za-z]{3,}[.,:;]? |(?<!\S)[A-Z][a-z]+ing$| [a-z]{3,}")


def called(node):
    return getattr(node.func, "id", None) or getattr(node.func, "attr", None)


def error_classes(trees):
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    errors = {"PusuError"}
    while more := {each.name for each in classes if errors & set(map(ast.unparse, each.bases))} - errors:
        errors |= more
    return errors


def literals(node, variables):
    """The strings that an expression is put together from, without those that are looked up or translated."""
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.Name(name):
            for value in variables.get(name, ()):
                yield from literals(value, variables | {name: ()})
        case ast.Call() if called(node) in TRANSLATING:
            for keyword in node.keywords:
                yield from literals(keyword.value, variables)
        case ast.Call(func=ast.Attribute(value=text, attr="format" | "join")):
            for each in [text, *node.args, *(keyword.value for keyword in node.keywords)]:
                yield from literals(each, variables)
        case ast.Call(func=ast.Name("sentences")):
            for each in node.args:
                yield from literals(each, variables)
        case ast.IfExp():
            yield from literals(node.body, variables)
            yield from literals(node.orelse, variables)
        case ast.JoinedStr() | ast.BinOp() | ast.BoolOp() | ast.FormattedValue():
            for each in ast.iter_child_nodes(node):
                yield from literals(each, variables)


def untranslated(tree, showing):
    """The lines that show English which no catalogue translates. A variable is followed within its function."""
    found = set()
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        variables = {}
        for node in ast.walk(function):
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), value=value):
                    variables.setdefault(name, []).append(value)
        for node in ast.walk(function):
            if isinstance(node, ast.Call) and called(node) in showing and node.args:
                prose = [text for text in literals(node.args[0], variables) if PROSE.search(text)]
                found |= {node.lineno for text in prose if not text.startswith(("python -m ", "pusu ", "awk ", "{"))}
    return sorted(found)


def test_every_error_warning_and_note_is_translated():
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in sorted(SOURCE.rglob("*.py"))}
    showing = SHOWING | error_classes(trees.values())
    places = [
        f"{path.relative_to(SOURCE)}:{line}" for path, tree in trees.items() for line in untranslated(tree, showing)
    ]
    assert places == [], "give these messages to tr or trn"


@pytest.mark.parametrize(
    ("statement", "is_found"),
    [
        ("raise PusuError('no such column')", True),
        ("warn(f'{rows} rows were skipped')", True),
        ("text = 'too few rows'; note(text)", True),
        ("note(tr('Skipped {what}', what='some rows'))", True),
        ("note(tr('Skipped') + (' and more' if many else ''))", True),
        ("track('Counting')", True),
        ("raise PusuError(tr('no column {name}', name=name))", False),
        ("text = tr('give {flag}'); warn(text.format(flag=option('row weight')))", False),
    ],
)
def test_the_search_finds_what_it_should(statement, is_found):
    assert bool(untranslated(ast.parse(f"def f():\n    {statement}"), SHOWING)) == is_found
