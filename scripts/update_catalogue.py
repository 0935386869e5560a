"""Brings the translations in src/pusu/base/locale in step with the source's messages, and compiles them.

Each language has one .po file for each package of the source, and one .mo file that is compiled from all of them.
Run this after changing a message, write the translations that it asks for, and run it again.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from pusu.base.translation import language
from pusu.cli.language import CLICK_MESSAGES, translated_help
from pusu.cli.main import pusu

PACKAGE = Path(__file__).parents[1] / "src" / "pusu"
DATE = datetime(2026, 1, 1, tzinfo=UTC)  # Fixed, so that the same messages compile to the same bytes.


def package_of(path: str) -> str:
    """The commands for mail and spelling are translated with their packages."""
    return next((name for name in ("mail", "spell") if path.startswith(f"cli/{name}")), Path(path).parts[0])


def marked_messages(source: str) -> Iterator[str | tuple[str, str]]:
    """Babel's own extractor misses a call in the arguments of another."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Name("tr" | "translatable"), [ast.Constant(message)]):
                yield message
            case ast.Call(ast.Name("trn"), [ast.Constant(singular), ast.Constant(plural), *_]):
                yield singular, plural


def help_messages(command: click.Command = pusu, name: str = "") -> Iterator[tuple[str, str]]:
    """Each message in the help of a command and of those under it, with its package."""
    found = [each.help for each in command.params if isinstance(each, click.Option) and each.help]
    translated_help(command.help or "", lambda message: found.append(message) or message)
    yield from ((package_of(f"cli/{name}"), message) for message in found)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            yield from help_messages(command.get_command(context, each), name or each)


def templates() -> dict[str, Catalog]:
    """Every marked message, the commands' help and Click's own words, by package."""
    messages = defaultdict[str, Catalog](Catalog)
    for path in sorted(PACKAGE.rglob("*.py")):
        for message in marked_messages(path.read_text(encoding="utf-8")):
            messages[package_of(path.relative_to(PACKAGE).as_posix())].add(message)
    with language("en"):
        for package, message in [*help_messages(), *(("cli", each) for each in CLICK_MESSAGES)]:
            messages[package].add(message)
    return messages


def empty_catalogue(folder: Path) -> Catalog:
    return Catalog(
        folder.parent.name,
        header_comment="# The terms are those of the tutorial in this language.",
        project="pusu",
        version="",
        msgid_bugs_address=" ",
        last_translator="pusu",
        language_team="pusu",
        creation_date=DATE,
        revision_date=DATE,
        fuzzy=False,
    )


def is_translated(message: Message) -> bool:
    return not message.fuzzy and all(message.string if message.pluralizable else [message.string])


def translations(folder: Path) -> Catalog:
    """The translated messages of all of a language's .po files. A message that moves keeps its translation."""
    found = empty_catalogue(folder)
    for path in sorted(folder.glob("*.po")):
        with path.open("rb") as file:
            for message in read_po(file, folder.parent.name):
                if message.id and is_translated(message) and message.id not in found:
                    found.add(message.id, message.string)
    return found


def main() -> None:
    messages, wanting = templates(), []
    for folder in sorted(PACKAGE.glob("base/locale/*/LC_MESSAGES")):
        known = translations(folder)
        for path in folder.glob("*.po"):
            path.unlink()
        for package, template in sorted(messages.items()):
            catalogue, path = empty_catalogue(folder), folder / f"{package}.po"
            for message in filter(lambda each: each.id, template):
                translated = known.get(message.id)
                catalogue.add(message.id, translated.string if translated else None)
                if not translated:
                    wanting.append(f"{path}: translate {message.id!r}")
            with path.open("wb") as file:
                write_po(file, catalogue, width=0, sort_output=True)
        with (folder / "pusu.mo").open("wb") as file:
            write_mo(file, translations(folder))
    sys.exit("\n".join(wanting) or None)


if __name__ == "__main__":
    main()
