"""`--lang`, which every command takes, and the commands' help in that language."""

import gettext
import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from itertools import pairwise, takewhile
from typing import Any, TypeVar

import click

from pusu.base.translation import (
    DOMAIN,
    LANGUAGE_VARIABLE,
    LANGUAGES,
    LOCALE_FOLDER,
    current_language,
    tr,
    translatable,
)

Command = TypeVar("Command", bound=click.Command)

# Click looks these up through gettext. A pair is a singular and a plural. Some have two wordings, for two versions.
CLICK_MESSAGES: list[str | tuple[str, str]] = [
    "Usage:",
    "Options",
    "Commands",
    "required",
    "default: {default}",
    "env var: {var}",
    "Show this message and exit.",
    "Missing command.",
    "Missing argument",
    "Missing option",
    "Choose from:\n\t{choices}",
    "No such option: {name}",
    "No such option {name!r}.",
    "No such command {name!r}.",
    "Invalid value: {message}",
    "Invalid value for {param_hint}: {message}",
    "Option {name!r} does not take a value.",
    "Argument {name!r} takes {nargs} values.",
    "{value} is not in the range {range}.",
    "{value!r} is not a valid {number_type}.",
    "{name} {filename!r} does not exist.",
    "{name} {filename!r} is a file.",
    "{name} {filename!r} is a directory.",
    "{name} {filename!r} is not readable.",
    "file",
    "directory",
    "path",
    ("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)"),
    ("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})"),
    ("Option {name!r} requires an argument.", "Option {name!r} requires {nargs} arguments."),
    ("{value!r} is not {choice}.", "{value!r} is not one of {choices}."),
]
_LANG_HELP = translatable("The language of results, messages and help: en for English, or zh for Chinese (中文).")
_WIDE = "[\u3000-\u9fff\uff00-\uffef]"  # Characters that are two cells wide.


@contextmanager
def command_language(arguments: list[str]) -> Iterator[None]:
    """Sets the language for the whole process, so that every thread and worker process has it.

    The flag is read before Click parses anything, since help and usage errors are translated too. Click refuses a
    language that pusu doesn't have.
    """
    words = [part for each in takewhile("--".__ne__, arguments) for part in re.split("(?<=^--lang)=", each)]
    asked = [value for flag, value in pairwise(words) if flag == "--lang" and value in LANGUAGES]
    with ExitStack() as stack:
        if asked:
            stack.enter_context(_environment(LANGUAGE_VARIABLE, asked[-1]))
        if current_language() != "en":
            stack.enter_context(_environment("LANGUAGE", current_language()))
            stack.callback(gettext.textdomain, gettext.textdomain())
            gettext.bindtextdomain(gettext.textdomain(DOMAIN), LOCALE_FOLDER)
        yield


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def with_language(original: Command) -> Command:
    """A copy of a command and of its subcommands, with the `--lang` option and with translated help."""
    command = copy(original)
    choices = click.Choice(list(LANGUAGES))
    command.params = [*original.params, click.Option(["--lang"], type=choices, expose_value=False, help=_LANG_HELP)]
    if isinstance(command, click.Group):
        command.commands = {name: with_language(each) for name, each in command.commands.items()}
    if current_language() != "en":
        command.params = [copy(each) for each in command.params]
        for option in command.params:
            if isinstance(option, click.Option) and option.help:
                option.help = tr(option.help)
        command.help = translated_help(command.help or "")
        command.short_help = command.help.partition("\n\n")[0]
        command.context_class = _WideContext
    return command


def translated_help(docstring: str, translate: Callable[[str], str] = tr) -> str:
    """Translates a command's help, a paragraph at a time.

    A block that Click doesn't wrap is translated a line at a time, except for its example commands.
    """

    def paragraph(text: str) -> str:
        if not text.startswith("\b"):
            return translate(" ".join(text.split()))
        lines = text.splitlines()[1:]
        has_commands = lines[0].startswith("Example")
        return "\n".join(["\b", *(line if has_commands and line[0] == " " else translate(line) for line in lines)])

    return "\n\n".join(map(paragraph, inspect.cleandoc(docstring).split("\n\n")))


class _WideFormatter(click.HelpFormatter):
    """Click wraps at spaces and counts characters, but Chinese has no spaces and its characters are two cells wide.

    So each wide character is followed by a space while the text is wrapped, or by a NUL where no line may break.
    """

    def write_text(self, text: str) -> None:
        super().write_text(self._padded(text))

    def write_dl(self, rows: Iterable[tuple[str, str]], *arguments: Any, **options: Any) -> None:
        super().write_dl([(term, self._padded(text)) for term, text in rows], *arguments, **options)

    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        super().write_usage(prog, args, prefix or tr("Usage:"))

    def getvalue(self) -> str:
        return re.sub(f"(?<={_WIDE})[ \0]", "", super().getvalue())

    @staticmethod
    def _padded(text: str) -> str:
        spaced = re.sub(_WIDE, r"\g<0> ", text)
        return re.sub(f"(?<={_WIDE}) (?=[，。；：、）”？])|(?<=（) ", "\0", spaced)


class _WideContext(click.Context):
    formatter_class = _WideFormatter
