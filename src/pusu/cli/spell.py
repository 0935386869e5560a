"""`pusu spell`: suggest, fix, check and train."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pusu.base.errors import PusuError, note
from pusu.base.formatting import printable, table
from pusu.base.translation import tr, trn
from pusu.cli.output import json_option, print_json

if TYPE_CHECKING:
    from pusu.spell import Correction, Speller, Suggestion
    from pusu.spell.documents.project import Project
    from pusu.spell.documents.settings import Settings
    from pusu.spell.documents.text_file import TextFile
    from pusu.spell.review import Review

_INPUT = click.Path(exists=True, allow_dash=True)
_PAIRS = click.Path(exists=True, dir_okay=False, allow_dash=True)

_model_option = click.option(
    "--model", metavar="MODEL", help="Use a speller made by `pusu spell train` instead of the built-in English one."
)
_words_option = click.option(
    "--words",
    "word_lists",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    envvar="PUSU_WORDS",
    show_envvar=True,
    help="A file of your own words, one on each line. They are never corrected, and they may be suggested. Repeatable.",
)
_encoding_option = click.option("--encoding", metavar="NAME", help="The text's encoding, if it is guessed wrongly.")
_probability_option = click.option(
    "--min-probability",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="P",
    help="Act on a word only if its probability of being a typo is at least P (above 0, and at most 1).",
)
_project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="Learn the project's own terms from this whole folder, so that each PATH gets the same results as in a run "
    "on the folder.",
)


@click.group()
def spell() -> None:
    """Find and correct spelling mistakes in text and source code.

    \b
    Example:
      pusu spell suggest tlp
      pusu spell fix letter.txt --diff
    """
    if "numpy" not in sys.modules:  # Spelling needs no linear algebra, and starting its threads slows a short run.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@spell.command()
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    default=5,
    show_default=True,
    help="How many suggestions to show for each word.",
)
@_model_option
@_words_option
@json_option
def suggest(words: Sequence[str], limit: int, model: str | None, word_lists: Sequence[str], as_json: bool) -> None:
    """Suggest corrections for a word, with their probabilities.

    Each suggestion is ranked by its prior (how common the word is) times the likelihood of the typo. With no WORD,
    words are read from standard input, one on each line.

    \b
    Example:
      pusu spell suggest tlp recieve
    """
    from pusu.spell.documents.settings import Settings

    speller = _speller(model, word_lists, Settings.find([]))
    words = words or [line for line in _read("-").lines() if line]
    answers = zip(words, speller.suggest_many(words, limit=limit), strict=True)
    if as_json:
        # Not print_json: every number here is finite, and its walk over each would be a tenth of a long run.
        results = [{"word": word, "suggestions": found} for word, found in answers]
        click.echo(json.dumps(results, ensure_ascii=False, default=vars))
    else:
        click.echo("\n\n".join(_suggestion_table(word, suggestions) for word, suggestions in answers))


def _suggestion_table(word: str, suggestions: "list[Suggestion]") -> str:
    if not suggestions:
        return tr("{word}: no known word is similar to it", word=printable(word))
    rows = [[word, tr("prior"), tr("likelihood"), tr("joint"), tr("posterior")]]
    for each in suggestions:
        figures = (f"{figure:.2e}" for figure in (each.prior, each.likelihood, each.prior * each.likelihood))
        rows.append([f"  {each.word}", *figures, f"{each.posterior:.3f}"])
    rest, first = 1 - sum(each.posterior for each in suggestions), suggestions[0]
    if rest >= 0.0005:
        evidence = first.prior * first.likelihood / first.posterior
        rows.append(["  " + tr("(any other)"), "", "", f"{rest * evidence:.2e}", f"{rest:.3f}"])
    return table(rows)


@spell.command()
@click.argument("paths", nargs=-1, type=_INPUT, metavar="[PATH]...")
@click.option("--diff", is_flag=True, help="Print the changes as a unified diff, instead of the corrected text.")
@click.option("-i", "--in-place", is_flag=True, help="Overwrite each file with its corrected text.")
@click.option("--interactive", is_flag=True, help="Ask about each word, and rewrite the files unless --diff is given.")
@_probability_option
@_project_option
@_model_option
@_words_option
@_encoding_option
def fix(
    paths: Sequence[str],
    diff: bool,
    in_place: bool,
    interactive: bool,
    min_probability: float | None,
    project: str | None,
    model: str | None,
    word_lists: Sequence[str],
    encoding: str | None,
) -> None:
    """Correct the typos that pusu is sure of.

    Everything else is left as it was. This prints the corrected text, unless --diff, --in-place or --interactive is
    given. With no PATH, the text is read from standard input. In source code, only comments and docstrings change.

    \b
    Example:
      pusu spell fix letter.txt --diff
      pusu spell fix docs/ --in-place
      pusu spell fix . --interactive
    """
    paths, in_place = paths or ["-"], in_place or (interactive and not diff)
    if interactive and "-" in paths:
        raise click.UsageError(tr("--interactive needs a file, as it reads your answers from standard input."))
    if in_place and "-" in paths:
        raise click.UsageError(tr("--in-place needs a file, not standard input."))
    if (len(paths) > 1 or Path(paths[0]).is_dir()) and not (diff or in_place):
        raise click.UsageError(tr("several files need --diff, --in-place or --interactive."))
    found = _read_project(paths, project, encoding)
    speller, review = _review(found, model, word_lists, min_probability)
    if interactive:
        results = _chosen_corrections(found, speller, review, word_lists)
    else:
        results = _sure_corrections(found, review)
    _write(results, diff, in_place)


def _sure_corrections(project: "Project", review: "Review") -> "Iterable[tuple[TextFile, str]]":
    """Each file, with its corrected text."""
    from pusu.spell.fixing import apply_corrections

    results = []
    for file in project.files:
        corrections = [] if _is_kept(file.name, project, review) else review.safe_corrections(file.name)
        results.append((file, apply_corrections(file.text, corrections)))
        file.encode(results[-1][1])  # If any file can't be encoded, none is written.
    if unsure := sum(not each.is_sure for file in project.files for each in review.proposals[file.name]):
        note(
            trn(
                "left {count:,} word unchanged that may be wrong. `pusu spell check` lists it, and --interactive asks "
                "you.",
                "left {count:,} words unchanged that may be wrong. `pusu spell check` lists them, and --interactive "
                "asks you.",
                unsure,
            )
        )
    return results


def _chosen_corrections(
    project: "Project", speller: "Speller", review: "Review", word_lists: Sequence[str]
) -> "Iterable[tuple[TextFile, str]]":
    """Asks about each file's words, and yields it with its corrected text.

    Each file is yielded as soon as it is done, so that Ctrl-C loses only the answers for the current one.
    """
    from pusu.cli.spell_questions import Questions
    from pusu.spell.documents.settings import WORD_LIST
    from pusu.spell.fixing import apply_corrections

    word_list = [*project.settings.word_lists, *word_lists, str(project.settings.folder / WORD_LIST)][0]
    questions = Questions(speller, review, Path(word_list))
    for file in project.files:
        if not (questions.has_quit or _is_kept(file.name, project, review)):
            yield file, apply_corrections(file.text, questions.choose(file.name, review.proposals[file.name]))


def _is_kept(name: str, project: "Project", review: "Review") -> bool:
    """Whether a file that was found in a folder must stay as it is. If it has typos, a note says so."""
    from pusu.spell.documents.folders import is_kept_as_it_is

    path = project.paths_within.get(name)
    if not (path and review.proposals[name] and is_kept_as_it_is(path, review.documents[name].is_program)):
        return False
    note(
        tr(
            "{file} was not changed, because it looks like a licence, test data or another project's file. To correct "
            "it anyway, give its own path as an argument.",
            file=printable(name),
        )
    )
    return True


def _write(results: "Iterable[tuple[TextFile, str]]", diff: bool, in_place: bool) -> None:
    from pusu.spell.documents.text_file import ChangedMeanwhile

    errors = []
    for file, fixed in results:
        if in_place and fixed != file.text:
            try:
                file.replace(fixed)
            except ChangedMeanwhile as error:
                errors.append(str(error))
                continue
        if diff or not in_place:
            sys.stdout.buffer.write(file.diff(fixed) if diff else file.encode(fixed))
    if errors:
        raise PusuError("\n".join(errors))


@spell.command()
@click.argument("paths", nargs=-1, type=_INPUT, metavar="PATH...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "github"]),
    default="text",
    help="With github, GitHub Actions shows each typo on its line in a pull request.",
)
@_probability_option
@_project_option
@_model_option
@_words_option
@_encoding_option
@json_option
def check(
    paths: Sequence[str],
    output_format: str,
    min_probability: float | None,
    project: str | None,
    model: str | None,
    word_lists: Sequence[str],
    encoding: str | None,
    as_json: bool,
) -> int:
    """List the words that are probably misspelled.

    The exit code is 1 if any is found. Each line reads `file:line:column: typed -> suggestion`. A PATH is a file, a
    folder, or `-` for standard input. In source code, only comments and docstrings are read. Settings come from [spell]
    in pusu.toml, or from [tool.pusu.spell] in pyproject.toml.

    \b
    Example:
      pusu spell check .
      pusu spell check README.md docs/*.md --words words.txt
    """
    if not paths:
        raise click.UsageError(tr("give a file or folder to check: . for this folder, or - for standard input."))
    if as_json and output_format != "text":
        raise click.UsageError(tr("give --json or --format, not both."))
    found = _read_project(paths, project, encoding)
    _, review = _review(found, model, word_lists, min_probability or found.settings.min_probability)
    from pusu.spell.review import describe

    typos = [(file.name, each.correction) for file in found.files for each in review.proposals[file.name]]
    if as_json:
        print_json([{"file": name, **vars(correction)} for name, correction in typos])
    else:
        for typo in typos:
            click.echo(_workflow_command(*typo) if output_format == "github" else describe(*typo))
    return 1 if typos else 0


def _workflow_command(name: str, typo: "Correction") -> str:
    """A warning for GitHub Actions, which looks for the file from the root of the repository."""
    from pusu.spell.documents.settings import up_to_repository

    path = Path(name).resolve()
    *_, root = up_to_repository(path.parent)
    file = (path.relative_to(root) if (root / ".git").exists() else Path(name)).as_posix()
    file = file.translate({ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n:,"})
    place = f"file={file},line={typo.line},col={typo.column},endColumn={typo.column + len(typo.typed) - 1}"
    return printable(f"::warning {place}::{typo.typed} -> {typo.suggestion}")


@spell.command()
@click.argument("corpus", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True), metavar="CORPUS...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="Where to write the speller.")
@click.option(
    "--base", metavar="english|MODEL", help="Add to the counts of this speller, instead of starting from nothing."
)
@click.option(
    "--typos", type=_PAIRS, metavar="PAIRS", help="A file of typos to learn from, with `typed,intended` on each line."
)
@click.option(
    "--min-count",
    type=click.IntRange(1),
    metavar="N",
    default=1,
    show_default=True,
    help="Leave out words that occur fewer times than this.",
)
@_words_option
@_encoding_option
def train(
    corpus: Sequence[str],
    output: str,
    base: str | None,
    typos: str | None,
    min_count: int,
    word_lists: Sequence[str],
    encoding: str | None,
) -> None:
    """Make a speller for your own field or language.

    A CORPUS is a text file, or a folder whose .txt, .md and .rst files are read.

    \b
    Example:
      pusu spell train notes/ --base english -o clinic.speller
      pusu spell fix report.txt --model clinic.speller
    """
    from pusu.spell import Speller

    names = list(_text_files(corpus))
    if Path(output).resolve() in {Path(name).resolve() for name in [*names, *word_lists, typos or "-"]}:
        raise PusuError(tr("{output} is one of the files to learn from. Give -o another name.", output=output))
    speller = Speller.train(
        (_read(name, encoding).text for name in names),
        typos=_read(typos, encoding).typos() if typos else (),
        base=None if base is None else Speller.english() if base == "english" else Speller.load(base),
        min_count=min_count,
    )
    speller = _with_words(speller, word_lists)
    speller.save(output)
    click.echo(trn("Wrote {output}: {count:,} word.", "Wrote {output}: {count:,} words.", len(speller), output=output))


def _text_files(corpus: Sequence[str]) -> Iterator[str]:
    for name in corpus:
        if not Path(name).is_dir():
            yield name
            continue
        found = [path for path in Path(name).rglob("*") if path.suffix.lower() in (".txt", ".md", ".rst")]
        if not found:
            raise PusuError(tr("{name} has no .txt, .md or .rst file. Name the files themselves.", name=name))
        yield from sorted(str(path) for path in found if path.is_file())


def _read(name: str, encoding: str | None = None) -> "TextFile":
    from pusu.spell.documents.text_file import TextFile

    return TextFile.read(name, encoding)


def _read_project(paths: Sequence[str], project: str | None, encoding: str | None) -> "Project":
    from pusu.spell.documents.project import Project

    return Project.read(paths, project, encoding)


def _review(
    project: "Project", model: str | None, word_lists: Sequence[str], min_probability: float | None
) -> "tuple[Speller, Review]":
    from pusu.spell.documents.parallel_reading import read_documents

    with read_documents(project.texts) as documents:
        speller = _speller(model, word_lists, project.settings)
        review = speller._review(project.texts, documents, min_probability)
    review.note_not_read(project.named)
    review.note_foreign(file.name for file in project.files)
    return speller, review


def _speller(model: str | None, word_lists: Sequence[str], settings: "Settings") -> "Speller":
    from pusu.spell import Speller

    model = model or settings.model
    speller = Speller.english() if model is None else Speller.load(model)
    return _with_words(speller, [*word_lists, *settings.word_lists], settings.words)


def _with_words(speller: "Speller", word_lists: Sequence[str], words: Sequence[str] = ()) -> "Speller":
    words = [*words, *(word for name in word_lists for word in _read(name).words())]
    return speller.with_words(words) if words else speller
