"""Training in one process beside a Dask cluster on the same cores: what a cluster costs, and what it can't share.

Usage: python benchmarks/cluster.py DATA_FOLDER [FILES...]

DATA_FOLDER/tables/adult/train.csv.gz is repeated to fill each of 2, 8 and 32 files, or of the numbers given.
"""

import gzip
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import pusu
from pusu.base.parallel import cores

COPIES = 8  # How many copies of the table are in one file.


def timed(files, **options):
    """The model, the seconds on the clock, and this process's CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    model = pusu.train(files, label="label", **options)
    return model, time.perf_counter() - wall, time.process_time() - cpu


def main(data, sizes):
    warnings.simplefilter("ignore", pusu.PusuWarning)
    table = data / "tables/adult/train.csv.gz"
    header, rows = gzip.decompress(table.read_bytes()).split(b"\n", 1)
    workers = {"n_workers": cores(), "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder, LocalCluster(**workers) as cluster:
        file = Path(folder, "part.csv")
        file.write_bytes(header + b"\n" + rows * COPIES)
        for options in {}, {"scheduler": cluster.scheduler_address}:  # Loads the libraries, here and on the workers.
            timed([file] * cores(), **options)
        print(
            f"| Files | Rows | MB | One process, s | {cores()} workers, s | CPU outside the workers, s | Same answers |"
        )
        print("|--:|--:|--:|--:|--:|--:|---|")
        for size in sizes:
            alone, alone_wall, _ = timed([file] * size)
            spread, wall, cpu = timed([file] * size, scheduler=cluster.scheduler_address)
            same = "yes" if np.array_equal(alone.predict_proba(table), spread.predict_proba(table)) else "no"
            amount = f"{size} | {alone.summary.rows:,} | {size * file.stat().st_size / 1e6:.0f}"
            print(f"| {amount} | {alone_wall:.1f} | {wall:.1f} | {cpu:.1f} | {same} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or [2, 8, 32])
