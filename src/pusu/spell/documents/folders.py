"""Finds the files to check in a folder. git is asked which are ignored, since no library matches its rules exactly."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from pusu.base.errors import PusuError, note
from pusu.base.translation import tr
from pusu.spell.documents.document import DATA, NOTEBOOK, UNKNOWN, format_of
from pusu.spell.documents.settings import Settings, up_to_repository

MAX_FILE_BYTES = 5_000_000  # A larger file in a folder is taken for data,
MAX_NOTEBOOK_BYTES = 100_000_000  # unless it is a notebook, which may be full of pictures.
_NOT_THE_PROJECTS = frozenset((".git", ".hg", ".svn", ".tox", ".nox", "node_modules", "__pycache__"))
_LOCATION_VARIABLES = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"  # Hooks set these, relative to their own folder.

_TESTS = re.compile(r"(?i)_*(?:tests?|testing|specs?|t)_*")
_KEPT_AS_THEY_ARE = re.compile(
    r"(?i)_*(?:test[-_]?(?:data|files)|fixtures?|snapshots?|golden|expected|vendor(?:ed)?|(?:third|3rd)[-_]?party)_*"
)
_LICENCE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:[-_.].*)?")


def files_in(root: Path, settings: Settings) -> list[str]:
    """The paths, relative to `root`, of the files to check.

    Links and binary, ignored, excluded and unknown files are left out.
    """
    names = sorted(_not_ignored(root), key=lambda name: name.split("/"))
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    is_excluded = _matcher(settings.exclude)
    prefix = f"{root.relative_to(settings.folder).as_posix()}/" if root.is_relative_to(settings.folder) else ""
    return [
        name
        for name in names
        if _NOT_THE_PROJECTS.isdisjoint(name.split("/"))
        and not name.startswith(environments)
        and not is_excluded(prefix.removeprefix("./") + name)
        and _has_prose(root / name)
    ]


def is_kept_as_it_is(name: str, is_program: bool) -> bool:
    """Whether a file, by its path within a project, is a licence, a test's data or a copy of another project."""
    path = PurePath(name)
    folders = path.parts[:-1]
    if not is_program and _LICENCE.fullmatch(path.name):
        return True
    is_test_data = not is_program and any(map(_TESTS.fullmatch, folders)) and path.stem.upper() != "README"
    is_documentation = any(folder.lower().startswith("doc") for folder in folders)
    return (is_test_data and not is_documentation) or any(map(_KEPT_AS_THEY_ARE.fullmatch, folders))


def _not_ignored(folder: Path) -> Iterator[str]:
    try:
        names = _ask_git(folder) if _has_ignore_rules(folder) else _without_git(folder)
    except FileNotFoundError:
        names = _without_git(folder)
    for name in names:
        if name.endswith("/"):  # Another repository, which is not a submodule.
            yield from (name + inner for inner in _not_ignored(folder / name))
        else:
            yield name


def _has_ignore_rules(folder: Path) -> bool:
    *_, top = up_to_repository(folder)
    return (top / ".git").exists() or any(
        not {".git", ".gitignore"}.isdisjoint([*folders, *files]) for _, folders, files in os.walk(folder)
    )


def _ask_git(folder: Path) -> set[str]:
    import subprocess

    def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
        command = ["git", "-c", "core.fsmonitor=", *arguments]  # That setting would run a program.
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL)

    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", *(f"-x{n}" for n in _NOT_THE_PROJECTS)]
    *_, top = up_to_repository(folder)
    done = git(*listing) if (top / ".git").exists() else None
    is_ignored = done and not done.stdout and git("check-ignore", "-q", ".").returncode == 0
    if not done or done.returncode or is_ignored:
        # The folder is in no repository, or in one that git won't open, or was named although it is ignored.
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as empty:
            git("init", "--bare", "--template=", empty)
            done = git(f"--git-dir={empty}", f"--work-tree={top if done and not is_ignored else folder}", *listing)
    if done.returncode:
        error = done.stderr.decode(errors="replace").strip()
        raise PusuError(tr("git can't list the files in {folder}: {error}", folder=folder, error=error))
    return set(os.fsdecode(done.stdout).split("\0")[:-1])


def _without_git(folder: Path) -> set[str]:
    """Lists a folder's files without running git. A file is left out if any `.gitignore` above it matches it."""
    names, rules = set(), {}
    for parent, folders, files in os.walk(folder):
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        if ".gitignore" in files:
            rules[prefix] = _matcher(Path(parent, ".gitignore").read_text("utf-8-sig", "replace").splitlines(), False)
        folders[:] = set(folders) - _NOT_THE_PROJECTS
        for name in (prefix + file for file in files):
            if not any(name.startswith(base) and matches(name[len(base) :]) for base, matches in rules.items()):
                names.add(name)
    return names


def _matcher(lines: Iterable[str], strict: bool = True) -> Callable[[str], bool]:
    """Tells whether a path matches patterns in the syntax of .gitignore. Unless `strict`, bad patterns are skipped."""
    if not lines:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):
            if strict:
                message = tr(
                    'the setting "exclude" has a bad pattern, "{pattern}". Correct it or remove it.', pattern=line
                )
                raise PusuError(message) from None
    return GitIgnoreSpec(patterns).match_file


def _has_prose(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():  # git also lists submodules, and files that were deleted.
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    is_binary = b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff"))  # Those start UTF-16.
    if is_binary or (text_format := format_of(path.name, head.decode("latin-1"))) in (UNKNOWN, DATA):
        return False
    limit = MAX_NOTEBOOK_BYTES if text_format == NOTEBOOK else MAX_FILE_BYTES
    if too_large := path.stat().st_size > limit:
        note(
            tr(
                "{file} was not read, as it is over {size} MB. To check it anyway, give its own path as an argument.",
                file=path,
                size=limit // 10**6,
            )
        )
    return not too_large
