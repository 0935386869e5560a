"""What `fix` must leave alone, and what it says when it does."""

from pathlib import Path

import pytest

from pusu.spell import Speller, fixing
from pusu.spell.terms import edit_distance

ENGLISH = "The program reads each file in the folder and writes a short report about it.\n\n"
CODE = {"tool.py": "import os\n"}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


@pytest.mark.parametrize(
    "foreign",
    [
        "Esperienza molto piacevole.",
        "# Bancos adicionados\n\nTestei a consulta.\n\nRetorna informações de todos os bancos do Brasil.",
        "Instala el paquete y ejecuta el programa.",
        "Cette commande affiche la liste des fichiers.",
        "Das Programm liest jede Datei im Ordner.",
        "Dit programma leest alle bestanden.",
        "Program ini membaca semua berkas.",
        "Ten program czyta wszystkie pliki.",
        "这个程序会读取文件夹里的每个文件。",
        "Программа читает файл mesage и пишет отчёт.",
    ],
)
def test_another_language_is_left_alone_with_one_note(command, foreign):
    done = command("spell", "check", write("a.md", foreign), write("b.md", foreign))
    assert done.err == "note: did not check the text that isn't English in a.md, b.md.\n"
    assert command("spell", "fix", stdin=foreign.encode()).out == foreign
    mixed = f"{ENGLISH * 3}{foreign}\n\nPlease read the mesage that comes with it."
    assert command("spell", "fix", write("c.md", mixed)).out == mixed.replace("the mesage", "the message")


def test_english_with_symbols_and_names_is_not_taken_for_another_language(command):
    code = (
        "# Symbols for e and pi, with a simple parser.\nexpr = atom\n\n# e pi expr atom a o e i\n\n# Read the mesage.\n"
    )
    done = command("spell", "check", write("a.py", code), code=1)
    assert "mesage" in done.out and done.err == ""


def test_a_short_page_is_judged_with_the_rest_of_its_project(english):
    page = "Lag en fil med navnet som står over. Sjekk om programmet ditt er riktig ved å kjøre denne kommandoen.\n\n"
    project = {"a.md": page * 5 + "`du hjelp denne se`", "b.md": "Trenger du hjelp? Se denne workshopen."}
    assert not any(english.check_many(project).values())


def test_a_phrase_of_another_language_is_left_alone_within_english(english):
    text = "She wrote that it was an esperienza molto piacevole, and sent the mesage."
    assert english.fix(text) == text.replace("mesage", "message")


def test_a_speller_of_another_language_checks_that_language(examples):
    spanish = Speller.train((examples / "spelling/cuento.txt").read_text("utf-8") * 20)
    assert spanish.fix("la vetnana de la casa") == "la ventana de la casa"


@pytest.mark.parametrize(
    "comment",
    [
        "@author: bnavigator",
        "Returns the gradient dy over dlambda, as (ddeg, ndeg).",
        "Open it in Google Colaboratory first.",
        "Colaboratory is a service for notebooks.",
        "This was reported by telesphore, thanks.",
        "It was spotted by rransom (in the log).",
        "It uses the improved regula falsi here.",
        "The patch is by\nDyego Costa.",
        "The group has a groupid, as in a_id, b_id and c_id.",
        "Check the maximality and the injectivity of the map.",
        "There must be enough timepoints in the list.",
        "The buffer was alloc'd by the caller.",
        "It is true iff the list is empty.",
        'Fix the typo "recieve" in the guide.',
        "Their is the set of locks that others hold.",
    ],
)
def test_names_and_terms_are_not_changed(english, comment):
    code = f'"""Slopes.\n\n{comment}\n"""\n'
    assert english.fix_many({"a.py": code})["a.py"] == code


def test_a_name_is_not_changed_in_a_letter_either(english):
    for text in "Open it in Google Colaboratory first.", "Colaboratory is a service for notebooks.":
        assert english.fix(text) == text


def test_a_word_that_the_code_uses_even_once_is_not_changed(english):
    text = {"a.md": "Please read the mesage first."}
    assert english.fix_many(text | CODE)["a.md"] == "Please read the message first."
    assert english.fix_many(text | {"tool.py": "def mesage(): ..."})["a.md"] == text["a.md"]


def test_a_misspelled_term_of_the_project_is_not_turned_into_english(english):
    project = {"a.md": "The preprocessing is done.\n" * 12, "b.md": "Start the preprocssing of the file."} | CODE
    assert [each.suggestion for each in english.check_many(project)["b.md"]] == ["preprocessing"]
    assert english.fix_many(project) == project


@pytest.mark.parametrize(
    ("a", "b", "edits"), [("teh", "the", 1), ("", "ab", 2), ("kitten", "sitting", 3), ("a", "a", 0)]
)
def test_edit_distance(a, b, edits):
    assert edit_distance(a, b) == edit_distance(b, a) == edits


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.rst", "+-----------------+\n| read the mesage |\n+-----------------+\n", "no longer be aligned"),
        (
            "a.rst",
            "===============  ===\nread the mesage  a\n\nb                c\n===============  ===\n",
            "no longer be aligned",
        ),
        ("a.rst", "Read the mesage\n===============\n", "no longer be aligned"),
        ("a.py", '"""\nRead the mesage\n---------------\n"""', "no longer be aligned"),
        ("a.adoc", "Read the mesage\n---------------\n", "no longer be aligned"),
        ("a.adoc", "== Read the mesage\n\nSee <<Read the mesage>>.", "a link refers"),
        ("a.org", "* Read the mesage\n\nSee [[*Read the mesage]].", "a link refers"),
        ("a.unknown", "Read the mesage.", "doesn't know this file's format"),
        ("commands", "web: read the mesage --port $PORT", "doesn't know this file's format"),
        ("a.sh", "cat <<END\n# Read the mesage\nEND\n", "and not code"),
        ("a.yaml", "script: |\n  a\n  # Read the mesage\n", "and not code"),
        ("a.js", "a = `${`// Read the mesage\n`}`\n", "and not code"),
    ],
)
def test_a_correction_that_could_break_something_is_only_reported(command, name, text, reason):
    sure = "--min-probability", 0.05
    assert "mesage -> message" in command("spell", "check", write(name, text), *sure, code=1).out
    said = command("spell", "fix", name, "--in-place", *sure).err
    assert Path(name).read_text() == text and "mesage -> message was not changed" in said and reason in said


def test_a_correction_that_keeps_the_layout_is_made(english):
    text = "We recieve it\n=============\n\n=============  =\nwe recieve it  a\n=============  =\n\nRead the mesage.\n"
    text += "\n===  ===\na    b\n===  ===\n"
    assert english.fix_many({"a.rst": text})["a.rst"] == text.replace("recieve", "receive").replace("mesage", "message")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.go", "// Code generated by protoc. DO NOT EDIT.\n\n// Read the mesage.\n", "generated"),
        ("a.py", "# Generated by Django 4.2\n# Read the mesage.\n", "generated"),
        ("a.js", "/** @generated */\n// Read the mesage.\n", "generated"),
        ("a.md", "<!-- This file was auto-generated. -->\nRead the mesage.\n", "generated"),
        ("a.html", '<meta name="generator" content="Sphinx"><p>Read the mesage.', "generated"),
        ("a.json", '["Read the mesage."]', "data"),
        ("a.ipynb", '{"cells": [{"source": "Read the mesage."', "valid JSON"),
        ("a.ipynb", '["Read the mesage."]', "valid JSON"),
    ],
)
def test_a_file_that_was_named_and_not_read_is_reported(command, name, text, reason):
    said = command("spell", "check", write(name, text)).err
    assert said.startswith(f"note: did not read {name}") and reason in said
    assert command("spell", "fix", name).out == text


def test_a_file_that_only_mentions_generating_is_read(english):
    code = '"""Reads the tokens\ngenerated by the lexer, and the mesage."""\n'
    assert english.fix_many({"a.py": code})["a.py"] == code.replace("mesage", "message")


def test_project_says_which_named_files_it_left_out(command):
    assert "did not read a.csv" in command("spell", "check", write("a.csv", "the mesage"), "--project", ".").err


@pytest.mark.parametrize("name", ["LICENSE", "tests/input.txt", "src/testdata/a.go", "vendor/a.go", "third_party/a.md"])
def test_licences_test_data_and_copied_code_are_fixed_only_by_name(command, name):
    write(name, "// Please read the mesage.\n")
    write("tests/test_a.py", "# Please read the mesage.\n")
    assert f"{Path(name)} was not changed" in command("spell", "fix", ".", "--in-place").err
    command("spell", "fix", Path(name).parent, "--in-place")
    assert "mesage" in Path(name).read_text() and "message" in Path("tests/test_a.py").read_text()
    command("spell", "fix", name, "--in-place")
    assert "message" in Path(name).read_text()


def test_a_file_that_is_saved_meanwhile_is_left_alone_and_reported(command, monkeypatch):
    def apply_while_editing(text, corrections, apply=fixing.apply_corrections):
        write("a.md", "A newer mesage.")
        return apply(text, corrections)

    monkeypatch.setattr(fixing, "apply_corrections", apply_while_editing)
    said = command(
        "spell", "fix", "-i", write("a.md", "Read the mesage."), write("b.md", "Find the adress."), code=2
    ).err
    assert "a.md changed while pusu was working" in said
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "a.md": "A newer mesage.",
        "b.md": "Find the address.",
    }


@pytest.mark.parametrize("name", ["CMakeLists.txt", "checks.cmake"])
@pytest.mark.parametrize(("start", "end"), [('"', '"'), ("[=[", "]=]")])
def test_a_cmake_string_of_several_lines_is_not_a_comment(english, name, start, end):
    code = f"check_c_source_compiles({start}\n#error we could not read the mesage\n{end} HAVE_IT)\n"
    text = f"{code}# Please read the mesage that comes with it.\n"
    assert [typo.line for typo in english.check_many({name: text})[name]] == [4]
    fixed = english.fix_many({name: text}, min_probability=0.6)[name]
    assert fixed == f"{code}# Please read the message that comes with it.\n"
