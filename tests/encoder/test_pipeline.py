"""Encoders with other steps than mean pooling give their publisher's vectors, or are refused by name."""

import json
import shutil

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

import pusu
from pusu.encoder import files
from pusu.encoder.encoder import load
from pusu.encoder.pipeline import Pipeline

TEXT = "My new Card has not arrived, although I ordered it three weeks ago."
ROWS = [{"text": text, "y": y} for text, y in [("red apples", "a"), ("ripe pears", "a"), ("blue sky", "b")] * 2]
PROMPT = {"prompts": {"query": "query: ", "other": "passage: "}, "default_prompt_name": "query"}


def modules(*names):
    types = [name if "." in name else f"sentence_transformers.models.{name}" for name in ("Transformer", *names)]
    paths = ["", *(f"{index}_{name}" for index, name in enumerate(names, 1))]
    return [{"name": path or "0", "path": path, "type": type} for path, type in zip(paths, types, strict=True)]


def pooling(**settings):
    return {"1_Pooling/config.json": {"word_embedding_dimension": 384, **settings}}


def dense(folder, inputs, outputs, activation, bias=True):
    weights = {"linear.weight": np.sin(np.arange(outputs * inputs, dtype=float) ** 2).reshape(outputs, inputs) / 5}
    weights |= {"linear.bias": np.cos(np.arange(outputs)) / 5} if bias else {}
    config = {"in_features": inputs, "out_features": outputs, "bias": bias, "activation_function": activation}
    return {f"{folder}/config.json": config, f"{folder}/model.safetensors": weights}


TANH, IDENTITY = "torch.nn.modules.activation.Tanh", "torch.nn.modules.linear.Identity"
# The files that differ from those of the default encoder.
VARIANTS = {
    "cls": pooling(pooling_mode_cls_token=True, pooling_mode_mean_tokens=False),
    "max": pooling(pooling_mode_max_tokens=True, pooling_mode_mean_tokens=False),
    "last token": pooling(pooling_mode="lasttoken"),
    "weighted mean": pooling(pooling_mode="weightedmean"),
    "several modes": pooling(pooling_mode=["mean", "mean_sqrt_len_tokens", "cls"]),
    "dense": {"modules.json": modules("Pooling", "Dense"), **dense("2_Dense", 384, 8, TANH)},
    "two dense": {
        "modules.json": modules("Pooling", "Normalize", "Dense", "Dense", "Normalize"),
        **dense("3_Dense", 384, 16, "torch.nn.modules.activation.ReLU"),
        **dense("4_Dense", 16, 8, IDENTITY, bias=False),
    },
    "prompt": {"config_sentence_transformers.json": PROMPT},
    "prompt not pooled": {"config_sentence_transformers.json": PROMPT, **pooling(include_prompt=False)},
    "fewer dimensions": {"config_sentence_transformers.json": {"truncate_dim": 8}},
    "tokenizer's length": {"sentence_bert_config.json": {}, "tokenizer_config.json": {"model_max_length": 8}},
}
# The first two and the last number that sentence-transformers 6.3 gives for TEXT, with `normalize_embeddings=True`.
PUBLISHED = {
    "cls": [-0.00869, -0.0107, -0.00568],
    "max": [0.01069, 0.02571, 0.07028],
    "last token": [-0.03678, 0.02793, 0.01736],
    "weighted mean": [-0.06085, -0.01341, 0.08166],
    "several modes": [-0.0115, -0.00819, -0.00227],
    "dense": [-0.02434, -0.2322, 0.4895],
    "two dense": [-0.76226, 0.0538, -0.30685],
    "prompt": [-0.03947, -0.0302, 0.07905],
    "prompt not pooled": [-0.0488, -0.03659, 0.06232],
    "fewer dimensions": [-0.50211, -0.35755, -0.39346],
    "tokenizer's length": [-0.01952, -0.03209, -0.01268],
}


def variant(original, folder, changes):
    (folder / "1_Pooling").mkdir(parents=True)
    for path in original.rglob("*.*"):
        if str(path.relative_to(original)) not in changes:
            (folder / path.relative_to(original)).symlink_to(path)
    for name, content in changes.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".json"):
            (folder / name).write_text(json.dumps(content))
        elif content:
            save_file({key: array.astype(np.float32) for key, array in content.items()}, folder / name)
    return str(folder)


@pytest.mark.parametrize("name", VARIANTS)
def test_vectors_are_the_publishers(name, encoder, tmp_path):
    other = load(variant(encoder.files.folder, tmp_path / "encoder", VARIANTS[name]), None, "")
    (vector,), (offsets, shares) = other.encode([TEXT]), other.by_token(TEXT)
    assert vector[[0, 1, -1]] == pytest.approx(PUBLISHED[name], abs=2e-5)
    assert shares.sum(axis=0) == pytest.approx(vector, abs=1e-5)
    assert [TEXT[start:stop] for start, stop in offsets if stop][:3] == ["My", "new", "Card"]
    assert other.digest != encoder.digest


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"modules.json": modules("Pooling", "LayerNorm")}, "uses sentence_transformers.models.LayerNorm"),
        ({"modules.json": modules("custom.Pooling")} | {"1_custom.Pooling/config.json": {}}, "uses custom.Pooling"),
        (pooling(pooling_mode="median"), "uses pooling_mode=median"),
        (VARIANTS["dense"] | dense("2_Dense", 384, 8, "torch.nn.GELU"), "uses torch.nn.GELU"),
        (VARIANTS["dense"] | {"2_Dense/model.safetensors": None}, "lacks 2_Dense/model.safetensors"),
        ({"tokenizer_config.json": {"truncation_side": "left"}}, "uses truncation_side=left"),
    ],
)
def test_other_steps_are_refused_by_name(changes, named, encoder, tmp_path):
    with pytest.raises(pusu.PusuError, match=named):
        load(variant(encoder.files.folder, tmp_path / "encoder", changes), None, "")


def test_layer_norms_with_their_tensorflow_names(encoder, tmp_path):
    weights = load_file(encoder.files.weights).items()
    renamed = {
        key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): each for key, each in weights
    }
    other = load(variant(encoder.files.folder, tmp_path / "encoder", {"model.safetensors": renamed}), None, "")
    assert np.array_equal(other.encode([TEXT]), encoder.encode([TEXT]))


def test_a_model_of_format_2_keeps_the_vectors_that_it_counted(encoder, tmp_path, monkeypatch):
    """Format 2 skipped the dense layer, and so had the vectors and the digest of the encoder without it."""
    assert encoder.digest == "d177ba2e189e6ec9eafd957865adf6139cd270a870f6327b75d7f8ca6d76ee3c"
    model = pusu.train(ROWS, label="y", kinds={"text": "text"}, meaning=True)
    wanted = model.predict_proba({"text": "green plums"})
    monkeypatch.setenv("PUSU_ENCODER", variant(encoder.files.folder, tmp_path / "encoder", VARIANTS["dense"]))
    assert np.array_equal(model.predict_proba({"text": "green plums"}), wanted)


def with_external_weights(encoder, folder, seed):
    """An ONNX model that looks up each token in a random table, which is in a file of its own."""
    table = onnx.numpy_helper.from_array(np.random.default_rng(seed).random((30_522, 4), np.float32), "table")
    ids = onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "tokens"])
    states = onnx.helper.make_tensor_value_info("states", onnx.TensorProto.FLOAT, ["texts", "tokens", 4])
    node = onnx.helper.make_node("Gather", ["table", "input_ids"], ["states"])
    graph = onnx.helper.make_graph([node], "lookup", [ids], [states], [table])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx", save_as_external_data=True, location="model.onnx_data")
    shutil.copy(encoder.files.tokenizer, folder)
    return folder


def test_external_weights_are_in_the_digest(encoder, tmp_path):
    one, other = (with_external_weights(encoder, tmp_path / str(seed), seed) for seed in range(2))
    assert (one / "onnx/model.onnx").read_bytes() == (other / "onnx/model.onnx").read_bytes()
    assert load(str(one), None, "").digest != load(str(other), None, "").digest
    recorded = Pipeline.of_format_2(files.EncoderFiles(one)).digest
    assert load(str(one), None, "", recorded).digest == recorded


def test_external_weights_and_dense_layers_are_downloaded(encoder, tmp_path, monkeypatch):
    hub, snapshot = with_external_weights(encoder, tmp_path / "hub", 0), tmp_path / "cache/snapshots/commit"
    (hub / "2_Dense").mkdir()
    (hub / "1_Pooling").mkdir()
    layer = dense("2_Dense", 4, 3, TANH)
    save_file(layer.pop("2_Dense/model.safetensors"), hub / "2_Dense/model.safetensors")
    for name, content in ({"modules.json": modules("Pooling", "Dense")} | pooling() | layer).items():
        (hub / name).write_text(json.dumps(content))

    def download(name, revision, allow_patterns):
        """As the hub's client does it: the snapshot has links to files that are named for their content."""
        for wanted in allow_patterns:
            if (hub / wanted).is_file():
                for folder in (blobs := tmp_path / "cache/blobs"), (snapshot / wanted).parent:
                    folder.mkdir(parents=True, exist_ok=True)
                (snapshot / wanted).symlink_to(shutil.copy(hub / wanted, blobs / wanted.encode().hex()))
        return snapshot

    monkeypatch.setattr(files, "snapshot_download", download)
    with pytest.warns(pusu.PusuWarning, match="downloading"):
        downloaded = load("owner/model-with-parts", None, "")
    assert np.array_equal(downloaded.encode([TEXT]), load(str(hub), None, "").encode([TEXT]))
    assert downloaded.dimensions == 3
