"""Delta, Iceberg and Hudi tables, whose folders also hold files of rows that were deleted or changed."""

import json
from pathlib import Path
from urllib.parse import unquote

from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr


def current_files(root: Path, paths: list[Path]) -> list[Path]:
    """The `paths` under `root` that hold current rows. Only a plain Delta log is understood: others are refused."""
    for folder in (root := root.resolve()), *root.parents:
        if (folder / "_delta_log").is_dir():
            current = _delta_files(folder)
            if found := [path for path in paths if path.resolve() in current]:
                return found
            raise _unsupported_table(folder, "Delta")
        if (folder / ".hoodie").is_dir() or any(folder.glob("metadata/*.metadata.json")):
            raise _unsupported_table(folder, "Hudi" if (folder / ".hoodie").is_dir() else "Iceberg")
    return paths


def _delta_files(folder: Path) -> set[Path]:
    """The files that a Delta log lists. Empty if the log is incomplete, or uses deletion vectors or renamed columns."""
    commits, files = sorted(folder.glob(f"_delta_log/{'[0-9]' * 20}.json")), set[str]()
    try:
        for action in (json.loads(line) for commit in commits for line in commit.read_bytes().splitlines() if line):
            if action.get("metaData", {}).get("configuration", {}).get("delta.columnMapping.mode", "none") != "none":
                return set()
            if "remove" in action:
                files.discard(action["remove"]["path"])
            if "add" in action:
                if action["add"].get("deletionVector"):
                    return set()
                files.add(action["add"]["path"])
    except (ValueError, KeyError, AttributeError, TypeError):
        return set()
    is_whole = [int(commit.stem) for commit in commits] == list(range(len(commits)))
    return {(folder / unquote(path)).resolve() for path in files} if is_whole else set()


def _unsupported_table(folder: Path, format: str) -> PusuError:
    problem = tr(
        "{folder} is a table in {format} format, and pusu can't tell which of its rows were deleted.",
        folder=folder,
        format=format,
    )
    return PusuError(
        sentences(problem, tr("Export it to Parquet, or in Python give a frame, as from polars.scan_delta."))
    )
