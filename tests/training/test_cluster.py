"""Every cluster here is the test's own, on loopback."""

import os
import pickle
import socket
import threading
import time
import warnings
from contextlib import nullcontext
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal

import pusu
from pusu.api.model import load_classifier
from pusu.base import progress
from pusu.data import limits
from pusu.data.inference.scan import Request
from pusu.kinds.registry import input_types
from pusu.training import cluster as on_dask

PARTS = 10  # More than one task adds, so that the tree has two levels.


def local_cluster(**options):
    usual = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "silence_logs": 50}
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return LocalCluster(**usual | options, **loopback, dashboard_address=None)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Sorted by class, so that no part has them all."""
    random = np.random.default_rng(0)
    y = np.sort(random.integers(3, size=1200))
    words = np.array(["cheap", "pills", "lunch", "team", "会议", "prize", "today", "agenda", "now", "the"])
    return pd.DataFrame(
        {
            "size": np.where(random.random(len(y)) < 0.1, np.nan, random.normal(y).round(3)),
            "colour": np.array(["red", "green", "blue", "grey"])[y + random.integers(2, size=len(y))],
            "note": [" ".join(words[k + random.integers(8, size=6)]) for k in y],
            "times": random.integers(3, size=len(y)),
            "label": np.array(["a", "b", "c"])[y],
        }
    )


@pytest.fixture
def files(table, tmp_path):
    paths = [tmp_path / f"part{number}.csv" for number in range(PARTS)]
    for path, rows in zip(paths, np.array_split(table.index, PARTS), strict=True):
        table.loc[rows].to_csv(path, index=False)
    return paths


def assert_same_counts(model, wanted):
    ours, theirs = load_classifier(model).counts, load_classifier(wanted).counts
    assert ours.classes == theirs.classes
    for mine, other in zip([{"": ours.rows}, *ours.tables], [{"": theirs.rows}, *theirs.tables], strict=True):
        for name, cells in other.items():
            assert_array_equal(mine[name].cells, cells.cells)
            assert_array_equal(mine[name].counts, cells.counts)


def test_the_command_writes_the_model_that_one_machine_does(cluster, files, command, table, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 300)
    arguments = "train", "part*.csv", "--label", "label", "--row-weight", "times"
    before, alone = cluster.scheduler.n_tasks, command(*arguments, "-o", "alone.pusu")
    assert command(*arguments, "-o", "spread.pusu", "--scheduler", cluster.scheduler_address).out == alone.out
    assert cluster.scheduler.n_tasks - before >= 2 * PARTS
    assert_same_counts(pusu.load("spread.pusu"), pusu.load("alone.pusu"))
    assert_array_equal(pusu.load("spread.pusu").predict_proba(table), pusu.load("alone.pusu").predict_proba(table))


def test_a_dask_frame_on_a_cluster(client, table, cluster):
    frame, before = dd.from_pandas(table, npartitions=PARTS), cluster.scheduler.n_tasks
    model, wanted = pusu.train(frame, label="label"), pusu.train(table, label="label")
    assert cluster.scheduler.n_tasks - before >= 2 * PARTS
    assert_same_counts(model, wanted)
    posterior = model.predict_proba(frame, prior="balanced")
    assert isinstance(posterior, da.Array) and posterior.shape[1] == 3
    assert_allclose(posterior.compute(), wanted.predict_proba(table, prior="balanced"))
    assert_allclose(model.log_joint(frame).compute(), wanted.log_joint(table))
    predicted = frame.assign(prediction=model.predict(frame, min_probability=0.9)).compute().prediction
    assert list(predicted.fillna("")) == [each or "" for each in wanted.predict(table, min_probability=0.9)]


def test_a_forest_counts_the_same_on_a_cluster(client):
    numbers = np.random.default_rng(0).normal(size=(2_000, 3)).round(2)
    rows = pd.DataFrame(numbers, columns=[*"abc"]).assign(label=(numbers > 0).sum(axis=1) % 2)
    model, wanted = pusu.train(dd.from_pandas(rows, npartitions=PARTS), label="label"), pusu.train(rows, label="label")
    assert model.summary.rules
    assert_same_counts(model, wanted)
    assert_array_equal(model.predict_proba(rows), wanted.predict_proba(rows))


def test_a_dask_frame_without_a_cluster_and_with_empty_partitions(table):
    frame = dd.from_pandas(table, npartitions=PARTS)
    old, new = frame[frame.label != "a"], frame[frame.label == "a"]
    first = pusu.train(old, label="label", textbook=True, kinds={"size": "number"})
    assert_same_counts(first.learn(new), pusu.train(table, like=first))
    assert_same_counts(first.learn(new).forget(new), first)
    assert_array_equal(first.predict(new).compute(), first.predict(table[table.label == "a"]))
    with pytest.raises(pusu.PusuError, match=r"^the frame has no rows"):
        pusu.train(frame[frame.label == "z"], label="label")


def test_one_file_and_a_client_as_the_scheduler(client, files):
    model = pusu.train(files[3], label="label", scheduler=client)
    assert_same_counts(model, pusu.train(files[3], label="label"))
    assert client.status == "running"


def test_progress_is_reported(client, files):
    steps = []
    token = progress.listener.set(
        lambda title, total: nullcontext(lambda amount: steps.append((title, amount / total)))
    )
    try:
        pusu.train(files, label="label", textbook=True, scheduler=client)
    finally:
        progress.listener.reset(token)
    assert steps == [("Scanning", 1 / PARTS)] * PARTS + [("Counting", 1 / PARTS)] * PARTS


@pytest.mark.filterwarnings("ignore:one column by itself")
@pytest.mark.parametrize("form", ["files", "frame"])
def test_what_travels_does_not_grow_with_the_rows(client, tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 100)
    sizes, as_task = [], on_dask._as_task

    def measured(*arguments):
        outcome = as_task(*arguments)
        sizes.append(len(pickle.dumps(outcome)))
        return outcome

    def largest(rows):
        sizes.clear()
        table = pd.DataFrame({"colour": ["a long name for red", "a long name for blue"] * rows, "label": [0, 1] * rows})
        table.to_csv(tmp_path / "rows.csv", index=False)
        data = [tmp_path / "rows.csv"] * 2 if form == "files" else dd.from_pandas(table, npartitions=2)
        pusu.train(data, label="label", scheduler=client)
        return max(sizes)

    monkeypatch.setattr(on_dask, "_as_task", measured)
    assert largest(50_000) < 1.5 * largest(500)


def test_counts_are_pickled_without_what_was_worked_out_from_them(table):
    model = pusu.train(table, label="label", textbook=True)
    model.predict(table)
    copy = pickle.loads(pickle.dumps(load_classifier(model).counts))
    for each in copy, copy.classes, copy.tables[-1]["values"]:
        assert set(vars(each)) == set(each.__dataclass_fields__)


def test_a_workers_notes_reach_the_user_once(cluster, files, command):
    files[4].write_text("Sales in May\n\n" + files[4].read_text(encoding="utf-8"), encoding="utf-8")
    said = command("train", *files, "--label", "label", "-o", "m", "--scheduler", cluster.scheduler_address).err
    assert f"note: {files[4]}: the header is taken to be on line 3" in said
    with pytest.warns(pusu.PusuWarning) as caught:
        pusu.train(files, label="label", scheduler=cluster.scheduler_address)
    assert [each.filename for each in caught if "header" in str(each.message)] == [__file__]


def test_a_workers_refusal_names_the_place(client, files, table, command):
    table[-5:].assign(times=[1, 1, -1, 1, 1]).to_csv(files[7], index=False)
    arguments = "--label", "label", "--row-weight", "times", "-o", "m", "--scheduler", client.scheduler.address
    said = command("train", "part*.csv", *arguments, code=2).err
    assert said.endswith(
        "part7.csv, line 4: \"times\" is '-1', but a row's weight must be a number that is 0 or more.\n"
    )
    assert not (files[0].parent / "m").exists()
    frame = dd.from_pandas(table.assign(times=np.where(table.index == 602, -1, 1)), npartitions=2)
    with pytest.raises(pusu.PusuError, match=r'^partition 1, row 3: "times"'):
        pusu.train(frame, label="label", row_weight="times")


def test_a_file_that_a_worker_cannot_see(client, files):
    passes = on_dask.Cluster.of_files(files, {}, client)
    passes.first_pass(Request("label", input_types()))  # This process has now read the headings, and needs no file.
    files[2].unlink()
    with pytest.raises(pusu.PusuError, match=r"part2\.csv.* on a worker: each must see the files at the same path"):
        passes.first_pass(Request("label", input_types()))


def test_slips_are_refused_before_any_work(client, cluster, files, table, command):
    frame, model = dd.from_pandas(table, npartitions=2), pusu.train(table, label="label", textbook=True)
    before = cluster.scheduler.n_tasks
    for message, call in {
        'Did you mean "label"': lambda: pusu.train(files, label="lable", scheduler=client),
        'no kind "numbr"': lambda: pusu.train(frame, label="label", kinds={"size": "numbr"}),
        'no column "colour"': lambda: model.predict(frame.drop(columns="colour")),
        "not a class": lambda: model.predict(frame, prior={"z": 0.5}),
        "a Dask Series": lambda: model.predict(frame.note),
        r"frame\.compute": lambda: model.evaluate(frame),
        "files or a Dask frame": lambda: pusu.train(table, label="label", scheduler=client),
        "an address or a distributed.Client": lambda: pusu.train(files, label="label", scheduler=8786),
    }.items():
        with pytest.raises(pusu.PusuError, match=message):
            call()
    piped = command("train", "-", "--label", "a", "-o", "m", "--scheduler", cluster.scheduler_address, code=2)
    assert "standard input" in piped.err and cluster.scheduler.n_tasks == before


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "http://127.0.0.1:1"])
def test_a_malformed_address_is_refused_without_connecting(files, command, monkeypatch, address):
    monkeypatch.setattr(Client, "__init__", lambda *_, **__: pytest.fail("it tried to connect"))
    said = command("train", files[0], "--label", "label", "-o", "m", "--scheduler", address, code=2).err
    assert said.startswith("error: --scheduler takes an address such as")


def test_an_unreachable_scheduler(files, command, monkeypatch):
    monkeypatch.setattr(on_dask, "CONNECT_SECONDS", 0.3)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    said = command("train", files[0], "--label", "label", "-o", "m", "--scheduler", address, code=2).err
    assert said.startswith(f"error: no Dask scheduler answers at {address}") and said.count("\n") == 1


def test_the_wrong_port_of_a_cluster(cluster, files, monkeypatch):
    with pytest.raises(pusu.PusuError, match="a worker's address"):
        pusu.train(files, label="label", scheduler=cluster.workers[0].address)
    monkeypatch.setattr(on_dask, "CONNECT_SECONDS", 0.3)
    with pytest.raises(pusu.PusuError, match="no Dask scheduler answers"):
        pusu.train(files, label="label", scheduler=f"127.0.0.1:{cluster.scheduler.http_server.port}")


def test_a_scheduler_that_stops_in_mid_run(table):
    with local_cluster(n_workers=0) as cluster:

        def stop():
            while not cluster.scheduler.tasks:
                time.sleep(0.01)
            cluster.close()

        threading.Thread(target=stop, daemon=True).start()
        with pytest.warns(pusu.PusuWarning, match="no workers"), pytest.raises(pusu.PusuError, match="stopped"):
            pusu.train(dd.from_pandas(table, npartitions=2), label="label", scheduler=cluster.scheduler_address)


@pytest.fixture(scope="module")
def processes():
    """A client of workers that are processes of their own, so that they can die, and share nothing with the test."""
    with local_cluster(processes=True) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_a_worker_is_killed_in_mid_count_and_the_counts_are_the_same(processes, files, tmp_path):
    grave = tmp_path / "killed"

    class Killer(WorkerPlugin):
        """Ends the first worker that finishes a second part, while it holds counts that no other has."""

        def setup(self, worker):
            self.counted = 0

        def transition(self, key, start, finish, **_):
            self.counted += key[0].startswith("Counting") and (start, finish) == ("executing", "memory")
            if self.counted == 2 and not grave.exists():
                grave.write_text(str(os.getpid()))
                os._exit(1)

    before = set(processes.run(os.getpid).values())
    processes.register_plugin(Killer(), name="killer")
    model = pusu.train(files, label="label", scheduler=processes)
    processes.unregister_worker_plugin("killer")
    processes.wait_for_workers(2, timeout=60)
    assert int(grave.read_text()) in before - set(processes.run(os.getpid).values())
    assert_same_counts(model, pusu.train(files, label="label"))


def test_a_lazy_answers_warnings_reach_the_user(processes, table):
    model = pusu.train(table, label="label", textbook=True)
    frame = dd.from_pandas(table.assign(size=["1"] * 1199 + ["big"]), npartitions=2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert len(model.predict(frame).compute(scheduler=processes)) == 1200
        deadline = time.monotonic() + 30
        while not any("partition 1, row 600" in str(each.message) for each in caught):
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_a_worker_with_another_version_is_refused(processes, files):
    def pretend(version):
        import pusu

        pusu.__version__ = version

    processes.run(pretend, "0.0.1")
    try:
        with pytest.raises(pusu.PusuError, match=r"the worker tcp://127\S+ has pusu 0\.0\.1, and this is"):
            pusu.train(files, label="label", scheduler=processes)
    finally:
        processes.run(pretend, pusu.__version__)


def test_a_worker_of_another_commit_is_refused(processes, files):
    def pretend(digest):
        from pusu.training import cluster

        cluster.SOURCE_DIGEST = digest

    processes.run(pretend, "another")
    try:
        with pytest.raises(pusu.PusuError, match=r"the worker tcp://127\S+ runs other code under the same version"):
            pusu.train(files, label="label", scheduler=processes)
        as_if_it_joined_later = mock.patch.object(on_dask, "_check_cluster", lambda client: client)
        with as_if_it_joined_later, pytest.raises(pusu.PusuError, match="a worker runs other code"):
            pusu.train(files, label="label", scheduler=processes)
    finally:
        processes.run(pretend, on_dask.SOURCE_DIGEST)


def test_the_digest_of_the_source_follows_its_code_and_not_its_line_endings(tmp_path, monkeypatch):
    monkeypatch.setattr(on_dask, "__file__", tmp_path / "training/cluster.py")
    digests = []
    for code in b"x = 1\n", b"x = 1\r\n", b"x = 2\n":
        (tmp_path / "module.py").write_bytes(code)
        digests.append(on_dask._digest_of_source())
    assert digests[0] == digests[1] != digests[2]


def test_vectors_and_tags_are_counted_on_a_cluster(client, table, tmp_path):
    random = np.random.default_rng(0)
    frame = table[["colour"]].assign(
        v=list(random.normal(size=(len(table), 8)) + table[["times"]].to_numpy()),
        tags=[[label] + ["often"] * (times > 1) for label, times in zip(table.label, table.times, strict=True)],
        label=table.label,
    )
    for part, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
        frame.iloc[rows].to_parquet(tmp_path / f"{part}.parquet")
    for label, other in ("label", "tags"), ("tags", "label"):
        here, there = (
            pusu.train(tmp_path, label=label, kinds={other: "ignore"}, scheduler=way) for way in (None, client)
        )
        assert there.summary.columns["v"].kind == "vector" and ("often" in there.classes) == (label == "tags")
        assert_allclose(there.predict_proba(frame), here.predict_proba(frame), atol=1e-5)


def test_meaning_is_counted_on_a_cluster(client, table, encoder):
    frame = table[["note", "label"]].iloc[::40]
    here = pusu.train(frame, label="label", meaning=True)
    there = pusu.train(dd.from_pandas(frame, npartitions=3), like=here)
    assert_allclose(there.predict_proba(dd.from_pandas(frame, npartitions=2)).compute(), here.predict_proba(frame))
