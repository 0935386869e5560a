"""A project's settings, in `pusu.toml` or `pyproject.toml`, and its list of words."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pusu.base.errors import PusuError, did_you_mean, listed
from pusu.base.translation import tr, translatable

WORD_LIST = ".pusu-words"  # It is read without being named in the settings.
_TABLES = {"pusu.toml": "spell", "pyproject.toml": "tool.pusu.spell"}
_SETTINGS: dict[str, tuple[Any, str]] = {
    "words": (list, translatable('{file}: "{name}" must be a list of strings, such as ["kubectl"].')),
    "word-lists": (list, translatable('{file}: "{name}" must be a list of files, such as ["words.txt"].')),
    "exclude": (list, translatable('{file}: "{name}" must be a list of patterns, such as ["vendor/"].')),
    "model": (str, translatable('{file}: "{name}" must be the name of a speller file.')),
    "min-probability": (int | float, translatable('{file}: "{name}" must be a number above 0 and at most 1.')),
}


@dataclass(frozen=True)
class Settings:
    """A project's spelling settings. The patterns in `exclude` are relative to `folder`, the project's root."""

    folder: Path
    words: Sequence[str] = ()
    word_lists: Sequence[str] = ()
    exclude: Sequence[str] = ()
    model: str | None = None
    min_probability: float | None = None

    @classmethod
    def find(cls, paths: Sequence[str]) -> "Settings":
        """The nearest settings at or above the folder that holds all the paths, within its repository."""
        start = Path(os.path.commonpath([Path(path).resolve() for path in paths or ["."]]))
        folders = list(up_to_repository(start if start.is_dir() else start.parent))
        own_lists = [str(folder / WORD_LIST) for folder in folders if (folder / WORD_LIST).is_file()]
        for folder in folders:
            for name, heading in _TABLES.items():
                if (table := _read_table(folder / name, heading)) is not None:
                    values = {name.replace("-", "_"): value for name, value in table.items()}
                    values["word_lists"] = [*(str(folder / name) for name in values.get("word_lists", ())), *own_lists]
                    values["model"] = str(folder / values["model"]) if "model" in values else None
                    return cls(folder, **values)
        if (folders[-1] / ".git").exists():
            return cls(folders[-1], word_lists=own_lists)
        return cls(Path.cwd() if Path.cwd() in folders else folders[0], word_lists=own_lists)


def up_to_repository(start: Path) -> Iterator[Path]:
    """The folder and its parents, up to the root of its git repository if it is in one."""
    for folder in start, *start.parents:
        yield folder
        if (folder / ".git").exists():
            return


def _read_table(file: Path, heading: str) -> dict[str, Any] | None:
    text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    if "pusu" not in file.name + text or not text:
        return None
    import tomllib

    try:
        table: Any = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise PusuError(tr("{file} is not valid TOML: {error}.", file=file, error=error)) from None
    if heading == "spell" and table.keys() - {heading}:
        raise PusuError(tr("{file}: put the settings under the heading [spell].", file=file))
    for key in heading.split("."):
        if not isinstance(table := table.get(key), dict):
            return None
    for name, value in table.items():
        _check_setting(file, name, value)
    return dict(table)


def _check_setting(file: Path, name: str, value: object) -> None:
    if name not in _SETTINGS:
        unknown = tr('{file}: there is no spelling setting "{name}".', file=file, name=name)
        advice = did_you_mean(name, _SETTINGS) or " " + tr("The settings are {names}.", names=listed(_SETTINGS))
        raise PusuError(unknown + advice)
    kind, message = _SETTINGS[name]
    if (
        not isinstance(value, kind)
        or (isinstance(value, list) and not all(isinstance(item, str) for item in value))
        or (isinstance(value, int | float) and not 0 < value <= 1)
    ):
        raise PusuError(tr(message, file=file, name=name))
