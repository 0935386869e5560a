"""Real SQL engines. The servers are started here, and listen only on a socket in a private folder."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
import warnings
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pg8000.dbapi
import polars as pl
import pymysql
import pytest

import pusu
from pusu.training.interactions import forest

TYPES = {
    pl.String: "TEXT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Decimal: "DECIMAL(12, 2)",
}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.cursor = dialect, connection.cursor()

    def quoted(self, name):
        mark = "`" if self.dialect == "mysql" else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def load(self, frame, table="rows"):
        """Makes a table of the frame, with its row numbers in `id`."""
        frame = frame.with_row_index("id").cast({"id": pl.Int64})
        types = TYPES | ({pl.Datetime: "DATETIME(6)"} if self.dialect == "mysql" else {})
        columns = ", ".join(f"{self.quoted(name)} {types[dtype.base_type()]}" for name, dtype in frame.schema.items())
        self.cursor.execute(f"DROP TABLE IF EXISTS {self.quoted(table)}")
        self.cursor.execute(f"CREATE TABLE {self.quoted(table)} ({columns})")
        if self.dialect == "duckdb":
            self.cursor.from_arrow(frame.to_arrow()).insert_into(self.quoted(table))
            return
        if self.dialect == "mysql":  # It has no NaN and no infinity.
            frame = frame.with_columns(pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)))
        if self.dialect == "sqlite":
            frame = frame.cast({pl.selectors.temporal() | pl.selectors.decimal(): pl.String})
        row = "(" + ", ".join(["?" if self.dialect == "sqlite" else "%s"] * frame.width) + ")"
        for part in frame.iter_slices(max(5_000 // frame.width, 1)):
            cells = [cell for cells in part.rows() for cell in cells]
            self.cursor.execute(f"INSERT INTO {self.quoted(table)} VALUES {', '.join([row] * part.height)}", cells)

    def run(self, query):
        self.cursor.execute(query)
        names = [column[0] for column in self.cursor.description]
        rows = [tuple(row) for row in self.cursor.fetchall()]
        return pl.DataFrame(rows, names, orient="row", infer_schema_length=None).sort("id").drop("id")


@contextmanager
def database(setup, server, connect):
    """Each argument is a function of the folder. Neither server runs as root."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        user = {"user": "nobody"} if os.getuid() == 0 else {}
        if user:
            shutil.chown(folder, "nobody")
        made = subprocess.run(setup(folder), cwd=folder, capture_output=True, text=True, **user)
        assert made.returncode == 0, made.stdout + made.stderr
        with (log := Path(folder, "log")).open("w") as file:
            process = subprocess.Popen(server(folder), cwd=folder, stdout=file, stderr=file, **user)
        try:
            for _ in range(600):
                assert process.poll() is None, log.read_text()
                try:
                    connection = connect(folder)
                    break
                except (pg8000.Error, pymysql.Error):
                    time.sleep(0.2)
            else:
                pytest.fail(log.read_text())
            with closing(connection):
                yield connection
        finally:
            process.terminate()
            process.wait(60)


@contextmanager
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("needs PostgreSQL")
    programs, settings = Path(found).resolve().parent, ["--listen_addresses=", "--fsync=off", "--jit=off"]
    with database(
        lambda folder: [programs / "initdb", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
        lambda folder: [programs / "postgres", "-D", "data", "-k", folder, "-p", "5432", *settings],
        lambda folder: pg8000.dbapi.connect("test", database="postgres", unix_sock=f"{folder}/.s.PGSQL.5432"),
    ) as connection:
        connection.autocommit = True
        yield connection


@contextmanager
def mysql():
    if not (server := shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")):
        pytest.skip("needs MariaDB")
    private = ["--skip-networking", "--skip-grant-tables"]

    def settings(folder):
        # A server that starts deletes the temporary tables in its tmpdir, even those of another test's server.
        return ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-log-file-size=8M"]

    with database(
        lambda folder: ["mariadb-install-db", *settings(folder), "--force"],
        lambda folder: [server, *settings(folder), f"--socket={folder}/s", *private],
        lambda folder: pymysql.connect(unix_socket=f"{folder}/s", user="test", autocommit=True),
    ) as connection:
        connection.query("CREATE DATABASE scoring CHARACTER SET utf8mb4")
        connection.select_db("scoring")
        yield connection


@contextmanager
def sqlite():
    """As if it were built without its mathematical functions."""
    with closing(sqlite3.connect(":memory:")) as connection:
        for name in "exp", "ln", "log", "pow", "power", "floor", "ceil", "sqrt", "mod":
            for arguments in 1, 2:
                connection.create_function(name, arguments, lambda *_: 1 / 0)
        yield connection


ENGINES = {
    "sqlite": sqlite,
    "duckdb": lambda: duckdb.connect(config={"threads": 1}),
    "postgres": postgres,
    "mysql": mysql,
}


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    with ENGINES[request.param]() as connection:
        yield Engine(request.param, connection)


@pytest.fixture
def duck():
    with duckdb.connect() as connection:
        yield Engine("duckdb", connection)


@pytest.fixture(scope="session")
def loans():
    """Rows in which blanks, a ratio, a time between dates and a rule over three columns all tell the class."""

    def rows(n, seed):
        random = np.random.default_rng(seed)
        loan, value, age = random.lognormal(9, 0.8, n).round(), random.lognormal(10, 0.8, n), random.integers(18, 80, n)
        job, owner = random.choice(["Office", "sales", "self", "other"], n), random.random(n) < 0.3
        opened, days = np.datetime64("2020-01-01") + random.integers(1_500, size=n), random.integers(60, size=n)
        value = (value * loan / 8_000).round(2)
        risk = 1.5 * np.log(loan / value) + (days - 30) / 20 - age / 60
        cards, debts = random.integers(10, size=(2, n))
        risk += np.where(owner ^ (cards < 3) ^ (debts < 3), 3, -3) + 3 * ((age < 45) & (job < "s") & (cards > 4))
        bad = random.random(n) < 1 / (1 + np.exp(-risk - 1))
        columns = {"loan": loan, "value": value, "age": age, "job": job, "owner": owner, "cards": cards, "debts": debts}
        frame = pl.DataFrame(columns | {"opened": opened, "asked": opened + days, "y": np.where(bad, "bad", "good")})
        gaps = {"age": 0.05, "job": np.where(bad, 0.25, 0.05), "value": np.where(bad, 0.03, 0.15), "asked": 0.02}
        return frame.with_columns(pl.when(pl.Series(random.random(n) >= p)).then(name) for name, p in gaps.items())

    with warnings.catch_warnings(action="ignore"), mock.patch.object(forest, "MAX_SPLITS", 600):  # For quick queries.
        return pusu.train(rows(6_000, 0), label="y"), rows(1_500, 1)
