"""What a file's name says of its format."""

from pathlib import Path

# In a folder, only files with the first suffixes are tables, unless there are none.
TABLES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xlsm", ".jsonl", ".ndjson")
OTHER_TABLES = (".xls", ".ods", ".arff", ".tab", ".data", ".json", ".db", ".sqlite", ".sqlite3")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def suffix_of(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def named_as_table(path: Path) -> bool:
    return suffix_of(path) in TABLES
