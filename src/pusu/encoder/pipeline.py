"""The steps around a transformer, as sentence-transformers configures them: prompt, pooling and dense layers."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from pusu.base.cached import cached
from pusu.base.errors import listed
from pusu.base.translation import tr
from pusu.encoder.files import SAFETENSORS, EncoderFiles

Array = NDArray[Any]
MAX_TOKENS = 512
# Each pooling mode, by the flag that older configurations have for it. Several modes are concatenated in this order.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Identity": lambda values: values,
    "ReLU": lambda values: values.clip(min=0),
    "Tanh": np.tanh,
}


class UnsupportedStep(Exception):
    """The argument is the name of a module or setting that pusu does not implement."""


class Layer(NamedTuple):
    """A dense layer or, if it has no weights, a scaling to unit length."""

    weights: Path | None = None
    activation: str = "Identity"


@dataclass(frozen=True)
class Pipeline:
    files: EncoderFiles
    max_tokens: int
    pooling: tuple[str, ...]
    prompt: str = ""
    pools_prompt: bool = True
    lowercase: bool = False
    layers: tuple[Layer, ...] = ()
    max_dimensions: int | None = None
    external_weights: tuple[Path, ...] = ()

    @classmethod
    def of(cls, files: EncoderFiles) -> "Pipeline":
        """What the publisher's `SentenceTransformer.encode` does, up to `MAX_TOKENS`."""
        if files.missing_parts:
            raise FileNotFoundError(tr("it lacks {files}", files=listed(files.missing_parts)))
        transformer, tokenizer, model = map(
            files.configuration,
            ["sentence_bert_config.json", "tokenizer_config.json", "config_sentence_transformers.json"],
        )
        if tokenizer.get("truncation_side") == "left":
            raise UnsupportedStep("truncation_side=left")
        pooling, layers = files.configuration("1_Pooling/config.json"), []
        for module in files.modules:
            package, name = module["type"].partition(".")[0], module["type"].rpartition(".")[2]
            if package != "sentence_transformers" or name not in ("Transformer", "Pooling", "Dense", "Normalize"):
                raise UnsupportedStep(module["type"])
            if name == "Pooling":
                pooling = files.configuration(f"{module['path']}/config.json")
            elif name != "Transformer":
                layers.append(_dense_layer(files, module["path"]) if name == "Dense" else Layer())
        while layers and not layers[-1].weights:  # Every vector is scaled to unit length in the end.
            layers.pop()
        prompt = (model.get("prompts") or {}).get(model.get("default_prompt_name")) or ""
        return cls(
            files,
            _max_tokens(files, transformer.get("max_seq_length") or tokenizer.get("model_max_length")),
            _pooling_modes(pooling),
            prompt,
            not prompt or pooling.get("include_prompt", True),
            bool(transformer.get("do_lower_case")),
            tuple(layers),
            model.get("truncate_dim"),
            tuple(files.folder / name for name in files.external_weights),
        )

    @classmethod
    def of_format_2(cls, files: EncoderFiles) -> "Pipeline":
        """The pipeline for a model of format 2, whose vectors were made with pooling alone and must stay so."""
        pooling = files.configuration("1_Pooling/config.json")
        is_cls = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        length = files.configuration("sentence_bert_config.json").get("max_seq_length")
        return cls(files, _max_tokens(files, length), ("cls" if is_cls else "mean",))

    @cached
    def digest(self) -> str:
        """SHA-256 of all that the vectors depend on. An encoder without further steps has the digest of format 2."""
        digest = hashlib.sha256(f"{self.max_tokens} {self.pooling == ('cls',)}".encode())
        if self.pooling not in [("cls",), ("mean",)] or any(
            [self.prompt, self.lowercase, self.layers, self.max_dimensions]
        ):
            layers = [layer.weights and layer.activation for layer in self.layers]
            steps = self.pooling, self.prompt, self.pools_prompt, self.lowercase, layers, self.max_dimensions
            digest.update(json.dumps(steps).encode())
        dense = [layer.weights for layer in self.layers]
        for path in filter(None, [self.files.tokenizer, self.files.weights, *self.external_weights, *dense]):
            digest.update(_file_digest(path))
        return digest.hexdigest()

    def pool(self, states: Array, prompt_tokens: int) -> Array:
        """From hidden states to each token's share of the pooled vector. Both are texts × tokens × dimensions."""
        places, first = np.arange(states.shape[1], dtype=np.float32)[:, None], 0 if self.pools_prompt else prompt_tokens
        pooled, parts = places >= first, []
        for mode in self.pooling:
            if mode == "max":
                weights = places == first + states[:, first:].argmax(axis=1, keepdims=True)
            elif mode in ("cls", "lasttoken"):
                weights = places == (first if mode == "cls" else places[-1])
            else:
                weights = pooled * (places + 1 if mode == "weightedmean" else np.float32(1))
                if self.layers or len(self.pooling) > 1:  # Otherwise the final scaling makes the divisor irrelevant.
                    weights /= np.sqrt(weights.sum()) if mode == "mean_sqrt_len_tokens" else weights.sum()
            parts.append(states * weights)
        return np.concatenate(parts, axis=2)

    def project(self, shares: Array) -> Array:
        """Takes shares of pooled vectors (texts × shares × dimensions) through the layers, to shares of unit vectors.

        An activation acts on the whole vector, and each share of a dimension is scaled by the same factor.
        """
        for layer, parameters in zip(self.layers, self._parameters, strict=True):
            if not layer.weights:
                shares = _to_unit_length(shares)
                continue
            # A product for each text, as BLAS rounds a row differently in a larger matrix.
            shares = shares @ parameters["linear.weight"].T + parameters.get("linear.bias", 0) / shares.shape[1]
            whole = shares.sum(axis=1, keepdims=True)
            shares *= ACTIVATIONS[layer.activation](whole) / np.where(whole == 0, 1, whole)
        return _to_unit_length(shares[:, :, : self.max_dimensions])

    @cached
    def _parameters(self) -> list[dict[str, Array]]:
        return [load_file(layer.weights) if layer.weights else {} for layer in self.layers]


@cache
def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _to_unit_length(shares: Array) -> Array:
    return np.asarray(shares / np.linalg.norm(shares.sum(axis=1, keepdims=True), axis=2, keepdims=True))


def _max_tokens(files: EncoderFiles, configured: float | None) -> int:
    positions = files.configuration("config.json").get("max_position_embeddings", MAX_TOKENS)
    return int(min(configured or positions, positions, MAX_TOKENS))


def _pooling_modes(pooling: dict[str, Any]) -> tuple[str, ...]:
    modes = pooling.get("pooling_mode") or [mode for mode, flag in POOLING_FLAGS.items() if pooling.get(flag)] or "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if unknown := [mode for mode in modes if mode not in POOLING_FLAGS]:
        raise UnsupportedStep(f"pooling_mode={unknown[0]}")
    return modes


def _dense_layer(files: EncoderFiles, folder: str) -> Layer:
    settings = files.configuration(f"{folder}/config.json")
    activation = settings.get("activation_function", "Tanh")
    if activation.rpartition(".")[2] not in ACTIVATIONS:
        raise UnsupportedStep(activation)
    if settings.get("use_residual"):
        raise UnsupportedStep("use_residual")
    if settings.get("module_input_name", "sentence_embedding") != "sentence_embedding":
        raise UnsupportedStep(f"module_input_name={settings['module_input_name']}")
    return Layer(files.folder / folder / SAFETENSORS, activation.rpartition(".")[2])
