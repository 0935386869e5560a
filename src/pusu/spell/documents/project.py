"""The files that one run of a command reads."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pusu.base.errors import PusuError, listed, note, option
from pusu.base.formatting import printable
from pusu.base.translation import tr
from pusu.spell.documents.folders import files_in
from pusu.spell.documents.settings import Settings
from pusu.spell.documents.text_file import NotText, TextFile


@dataclass(frozen=True)
class Project:
    settings: Settings
    files: list[TextFile]  # The files to check.
    texts: dict[str, str]  # The text of those files, and of others that only show which words the project uses.
    named: list[str]  # The files that were named one by one.
    paths_within: dict[str, str]  # For each file that was found in a folder, its path within the project.

    @classmethod
    def read(cls, paths: Sequence[str], whole: str | None, encoding: str | None) -> "Project":
        """Reads the files at these paths.

        With `whole`, all of that folder is read, and only the files in it that are at these paths are checked.
        """
        settings, within = Settings.find([whole] if whole else paths), {}

        def read_folder(folder: str) -> Iterator[TextFile]:
            root = Path(folder).resolve()
            from_project = root.relative_to(settings.folder) if root.is_relative_to(settings.folder) else ""
            for relative in files_in(root, settings):
                name = str(Path(folder, relative))
                within[name] = f"{from_project}/{relative}".lstrip("/")
                try:
                    yield TextFile.read(name, encoding)
                except NotText as error:
                    note(tr("a file was not read: {error}", error=error))

        named = [path for path in paths if not Path(path).is_dir()]
        if whole is None:
            found = [
                file
                for path in paths
                for file in (read_folder(path) if Path(path).is_dir() else [TextFile.read(path, encoding)])
            ]
            everything = files = list({os.path.normpath(file.name): file for file in found}.values())
            for name in named:
                within.pop(os.path.normpath(name), None)
            named = [file.name for file in files if file.name not in within]
            if not files:
                note(
                    tr(
                        "{paths}: found no file to check, because each is ignored or has an unknown format. To check "
                        "a file anyway, give its own path as an argument.",
                        paths=listed(paths),
                    )
                )
        else:
            everything = list(read_folder(whole))
            files, named = _among(everything, paths, whole), []
        return cls(settings, files, {file.name: file.text for file in everything if files}, named, within)


def _among(files: list[TextFile], paths: Sequence[str], project: str) -> list[TextFile]:
    """The files of the project that are at these paths, or in these folders."""
    wanted = {Path(path).resolve(): path for path in paths}
    for place, path in wanted.items():
        if path == "-" or not place.is_relative_to(Path(project).resolve()):
            raise PusuError(
                tr(
                    "{path} is not in the project {project}. Leave out {option}, or name another folder.",
                    path=path,
                    project=project,
                    option=option("project"),
                )
            )
    places = {Path(file.name).resolve(): file for file in files}
    if unread := [printable(path) for place, path in wanted.items() if place not in places and not place.is_dir()]:
        note(
            tr(
                "did not read {files}: {option} leaves out ignored files and unknown formats.",
                files=listed(unread, 3),
                option=option("project"),
            )
        )
    return [file for place, file in places.items() if not wanted.keys().isdisjoint([place, *place.parents])]
