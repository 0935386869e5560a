import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pusu.base.jit import Kernel, kernel, numpy_fallback_for

PENGUINS = Path(__file__).parents[2] / "examples/penguins/train.csv"
KERNELS = """
from pusu.base.jit import inline, kernel

@inline
def twice(x):
    return 2 * x

@kernel
def ratio(x, y):
    return twice(x) / y

@kernel
def other(x):
    return x + 1
"""
# A module under `pusu.`, because only pusu's own kernels are announced.
PROGRAM = """
import pusu
pusu.__path__.append(".")
from pusu.trial import other, ratio
print(ratio(3, 4), ratio(1.0, 0.0), other(1))
"""


def test_the_first_run_says_once_that_it_compiles_and_the_second_is_silent(tmp_path):
    (tmp_path / "trial.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "1.5 inf 2\n"
    assert first.stderr.count("compiling pusu's numerical code") == 1 and second.stderr == ""
    assert first.stderr.startswith("<string>:5: Note")  # The user's line, and none of Numba's.


def run(program, folder, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_with_no_cache_folder_to_write_to_a_private_temporary_one_is_used(tmp_path):
    (tmp_path / "trial.py").write_text(KERNELS)
    (tmp_path / "__pycache__").touch()  # Files, so that not even root can make these folders.
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(tmp_path / "home"))

    def compiles():
        return "compiling" in run(PROGRAM, tmp_path, TMPDIR=str(tmp_path), **nowhere).stderr

    assert [compiles(), compiles()] == [True, False]
    (cache,) = tmp_path.glob("pusu-cache-*")
    cache.chmod(0o777)
    assert compiles()


@pytest.mark.parametrize(("suffix", "kept_bytes"), [("nbi", 0), ("nbc", 40)])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, suffix, kept_bytes):
    (tmp_path / "trial.py").write_text(KERNELS)
    program = PROGRAM.replace("ratio(3, 4), ratio(1.0, 0.0), ", "")
    run(program, tmp_path, NUMBA_CACHE_DIR="cache")
    (path,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, kept_bytes)
    again, then = (run(program, tmp_path, NUMBA_CACHE_DIR="cache") for _ in range(2))
    assert again.stdout == then.stdout == "2\n"
    assert "compiling" in again.stderr and then.stderr == ""


def test_kernels_run_without_a_writable_cache(tmp_path):
    (tmp_path / "trial.py").write_text(KERNELS)
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert run(full_disk + PROGRAM, tmp_path, NUMBA_CACHE_DIR="cache").stdout == "1.5 inf 2\n"
    assert list(tmp_path.rglob("*.nbi")) and not list(tmp_path.rglob("*.nbc"))


def test_a_small_table_is_learned_and_scored_without_numba(tmp_path):
    program = f"""
import sys, pusu
pusu.train({str(PENGUINS)!r}, label="species").save("m.pusu")
print("numba" in sys.modules)
"""
    assert run(program, tmp_path).stdout == "False\n"
    program = f"""
import sys, pusu
pusu.load("m.pusu").predict_frame({str(PENGUINS)!r}, reasons=2)
print(*{{"numba", "pusu.training.fitting", "pusu.evaluation.metrics", "pusu.regression"}} & set(sys.modules))
"""
    assert run(program, tmp_path).stdout == "\n"


def test_a_fallback_gives_way_to_its_kernel_on_large_input_or_after_enough_time(monkeypatch):
    def which(array):
        return 1

    by_size, by_time = kernel(which), kernel(which)
    for each in by_size, by_time:
        numpy_fallback_for(each)(lambda array: 0)
    assert [by_size(np.empty(size)) for size in (1, 10**6, 1)] == [0, 1, 1]
    monkeypatch.setattr("pusu.base.jit.thread_time", itertools.count().__next__)
    monkeypatch.setattr(Kernel, "seconds_in_fallbacks", 0.0)
    assert [by_time(np.empty(1)) for _ in range(2)] == [0, 1]
