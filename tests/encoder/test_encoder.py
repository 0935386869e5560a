import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import pusu
from pusu.base.parallel import parallel_map
from pusu.encoder import cache
from pusu.encoder.encoder import Encoder, load
from pusu.kinds.text.meaning import MULTILINGUAL

TEXTS = ["My card has not arrived.", "Why?", "Où est la gare ? 🚉", "one two three", "red green blue", "word " * 5_000]


def test_vectors_are_those_of_sentence_transformers(encoder):
    """The numbers are from sentence-transformers 6.3, with `normalize_embeddings=True`."""
    assert encoder.encode(TEXTS[:1])[0, :4] == pytest.approx([-0.02564, 0.02665, 0.0038, 0.01305], abs=2e-5)
    assert load(MULTILINGUAL, None, "").encode(["这家酒店很干净。"])[0, :4] == pytest.approx(
        [0.08609, 0.01211, -0.07205, 0.0479], abs=2e-5
    )


def test_an_onnx_export_of_the_same_model_agrees(encoder):
    exported = load("Xenova/all-MiniLM-L6-v2", None, "")
    assert exported.files.weights.suffix == ".onnx"
    assert exported.encode(TEXTS[:-1]) == pytest.approx(encoder.encode(TEXTS[:-1]), abs=1e-5)


def test_a_vector_does_not_depend_on_the_other_texts(encoder):
    alone = Encoder(encoder.pipeline)
    assert np.vstack([alone.encode([text]) for text in TEXTS]) == pytest.approx(encoder.encode(TEXTS), abs=1e-6)


def test_the_tokens_shares_add_up_to_the_vector(encoder):
    offsets, shares = encoder.by_token(TEXTS[0])
    assert shares.sum(axis=0) == pytest.approx(encoder.encode(TEXTS[:1])[0], abs=1e-6)
    assert [TEXTS[0][start:stop] for start, stop in offsets[1:3]] == ["My", "card"]


def test_an_error_in_another_thread_stops_the_encoding(encoder, monkeypatch):
    monkeypatch.setenv("PUSU_THREADS", "2")
    done = []

    def work(job):
        if job:
            return encoder.encode([f"text number {n}" for n in range(20_000)], done.append)
        while len(done) < 2:
            time.sleep(0.01)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, [0, 1])
    assert sum(done) < 10_000


def test_the_cache_drops_its_oldest_vectors(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 4_000)
    vectors, keys = cache.VectorCache(4), [b"%04d" % n for n in range(1_500)]
    vectors.put(zip(keys, keys, strict=True))
    assert vectors.get(keys) == {key: key for key in keys[500:]}


def test_damaged_weights_are_refused(encoder, tmp_path):
    for name in "config.json", "tokenizer.json":
        (tmp_path / name).symlink_to(encoder.files.folder / name)
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(pusu.PusuError, match=r"can't be run: .* Name another\.$"):
        load(str(tmp_path), None, "Name another.")


def test_offline_with_only_the_files_that_0_1_0_downloaded(encoder, tmp_path):
    kept = tmp_path / "models--owner--model"
    (kept / "refs").mkdir(parents=True)
    (kept / "refs/main").write_text(commit := encoder.files.revision)
    ignored = shutil.ignore_patterns("tokenizer_config.json", "config_sentence_transformers.json")
    shutil.copytree(encoder.files.folder, kept / "snapshots" / commit, ignore=ignored, copy_function=os.symlink)
    program = "from pusu.encoder.encoder import load; print(load('owner/model', None, '').digest)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=offline, capture_output=True, text=True)
    assert done.stdout.strip() == encoder.digest and "downloading" not in done.stderr


def test_offline_with_nothing_cached(tmp_path):
    (tmp_path / "t.csv").write_text("text,y\nred apples,a\nblue sky,b\n")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    arguments = ["train", "t.csv", "--label", "y", "--kind", "text=text", "--meaning", "-o", "m.pusu"]
    done = subprocess.run(
        [sys.executable, "-m", "pusu", *arguments], cwd=tmp_path, env=offline, capture_output=True, text=True
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "could not be downloaded" in done.stderr and "Give --encoder another name, or a folder" in done.stderr
