"""What differs between SQL engines. SQLGlot quotes every name and string, and translates the functions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import sqlglot
from sqlglot import exp

from pusu.base.translation import translatable

MAX_BYTES = 16_000_000  # MariaDB's default limit, and more than the other engines plan in reasonable time.
_NUMERAL = "^[-+]?(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(,[0-9]{{3}})+)([.][0-9]*)?$"
_DAYS = "DATE_DIFF('DAY', CAST('0001-01-01' AS DATE), CAST({0} AS DATE))"  # Since a Monday.

# In DuckDB's dialect. {0} is the argument.
FUNCTIONS = {
    "double": "CAST({0} AS DOUBLE)",
    "trimmed": "TRIM(REPLACE(CAST({0} AS TEXT), CHR(160), ' '), ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(12288))",
    "is_numeral": f"REGEXP_MATCHES({{0}}, '{_NUMERAL}')",
    "without_plus": "LTRIM({0}, '+')",
    "without_trailing_zeros": "RTRIM(RTRIM({0}, '0'), '.')",
    "timestamp": "CAST({0} AS TIMESTAMP)",
    "on_day_zero": "'1970-01-01 ' || CAST({0} AS VARCHAR)",
    "seconds": "DATE_DIFF('MICROSECOND', CAST('1970-01-01' AS TIMESTAMP), {0}) / 1e6",
    "month": "EXTRACT(MONTH FROM {0}) - 1",
    "weekday": f"{_DAYS} % 7",
    "hour": "EXTRACT(HOUR FROM {0})",
}


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str  # SQLGlot's.
    max_columns: int = 10_000  # In one SELECT.
    max_name_bytes: int = 255
    max_bytes: int = MAX_BYTES  # In a query.
    illegal_in_names: str = ""  # A regular expression for the characters that no column's name may have, even quoted.
    upper_case_names: bool = False  # Whether a name that was created without quotes is stored in upper case.
    concat: str = "{0} || {1}"
    tested: bool = False  # Whether the tests run its queries on the engine itself.
    # Ends a step, so that the planner doesn't copy the step's expressions into every place that uses them.
    barrier: str = ""
    greatest: str = "GREATEST"
    least: str = "LEAST"
    has_math: bool = True  # EXP and LN.
    has_booleans: bool = True
    # Used as written, where SQLGlot has no translation or a wrong one. An engine whose CAST takes anything for a
    # number also has `is_number`.
    functions: Mapping[str, str] = field(default_factory=dict)
    advice: str = ""

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def legal_name(self, name: str) -> str:
        return re.sub(self.illegal_in_names, "_", name) if self.illegal_in_names else name

    def stored_name(self, name: str) -> str:
        """What a table or a column that was created under this name is called."""
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name)
        return name.upper() if self.upper_case_names and is_plain else name

    def string(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name, copy=False)

    def function(self, name: str) -> str:
        """A template for `str.format`."""
        return self.functions.get(name) or _translated(FUNCTIONS[name], self.name)


@cache
def _translated(template: str, dialect: str) -> str:
    translated = sqlglot.transpile(template.format("argument"), read="duckdb", write=dialect)[0]
    return re.sub("[{}]", r"\g<0>\g<0>", translated).replace("argument", "{0}")


_SQLITE = {
    "is_number": "{0} = CAST({0} AS NUMERIC)",
    "is_numeral": (
        "{0} GLOB '[-+0-9]*' AND {0} NOT GLOB '?*[^0-9.,]*' AND {0} NOT GLOB '*.*[.,]*'"
        " AND LTRIM({0}, '-+') GLOB '[0-9]*' AND LTRIM({0}, '-+') NOT GLOB '0[0-9,]*'"
        " AND ({0} NOT LIKE '%,%' OR {0} || '.' GLOB '*,[0-9][0-9][0-9].*')"
    ),
    # A date is ISO 8601 text. Its offset from UTC is cut off, as pusu reads the time on the writer's clock.
    "timestamp": (
        "STRFTIME('%Y-%m-%d %H:%M:%f', CASE WHEN {0} GLOB '*:*[-+]??:??' THEN SUBSTR({0}, 1, LENGTH({0}) - 6)"
        " WHEN {0} GLOB '????-*' THEN {0} END)"
    ),
    "seconds": "STRFTIME('%s', SUBSTR({0}, 1, 19)) + CAST(SUBSTR({0}, 20) AS REAL)",
    "month": "STRFTIME('%m', {0}) - 1",
    "weekday": "(STRFTIME('%w', {0}) + 6) % 7",
    "hour": "STRFTIME('%H', {0}) + 0",
}
_POSTGRES = {
    "seconds": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
    "weekday": "EXTRACT(ISODOW FROM {0}) - 1",
}
_MYSQL = {
    "is_number": "CAST({0} AS CHAR) REGEXP '^ *[-+]?[0-9]*[.]?[0-9]+[.]?([eE][-+]?[0-9]+)? *$'",
    # The default collations take é for e.
    "trimmed": (
        "REGEXP_REPLACE(REPLACE(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin, _utf8mb4 X'C2A0', ' '),"
        " '^[[:space:]]+|[[:space:]]+$', '')"
    ),
    "is_numeral": f"{{0}} REGEXP '{_NUMERAL}'",
    "timestamp": "CAST({0} AS DATETIME(6))",
    "seconds": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6",
    "weekday": "WEEKDAY({0})",
}
# Spark's CHR takes its argument modulo 256, so a wide space is written as an escape.
_SPARK = {"trimmed": r"TRIM(' \t\n\r\u3000' FROM REPLACE(CAST({0} AS STRING), '\u00A0', ' '))"}

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("duckdb", max_name_bytes=1 << 20, tested=True),
        Dialect(
            "sqlite",
            max_columns=2_000,
            max_name_bytes=1 << 20,
            tested=True,
            barrier="LIMIT -1 OFFSET 0",
            greatest="MAX",
            least="MIN",
            has_math=False,  # They are an option of the build.
            has_booleans=False,
            functions=_SQLITE,
            advice=translatable("EXP and LN are written out as series, because some builds of SQLite lack them."),
        ),
        Dialect(
            "postgres",
            max_columns=1_600,
            max_name_bytes=63,
            tested=True,
            barrier="OFFSET 0",
            functions=_POSTGRES,
            advice=translatable("Run SET jit = off first: compiling the query can take far longer than running it."),
        ),
        Dialect(
            "mysql",
            max_columns=1_000,
            tested=True,
            barrier="LIMIT 18446744073709551615",
            has_booleans=False,
            functions=_MYSQL,
            concat="CONCAT({0}, {1})",
        ),
        Dialect("bigquery", max_name_bytes=300, max_bytes=1_024_000, illegal_in_names=r"[^\w &%=+:'<>#|-]"),
        Dialect("databricks", functions=_SPARK),
        Dialect("snowflake", upper_case_names=True),
        Dialect("spark", functions=_SPARK),
    )
}
ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
