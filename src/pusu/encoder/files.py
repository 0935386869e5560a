"""Finds an encoder's files, in a folder or on the Hugging Face hub, and reads its configuration."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from pusu.base.cached import cached
from pusu.base.errors import PusuError, note
from pusu.base.translation import tr
from pusu.encoder.bert import is_bert

SAFETENSORS, ONNX = "model.safetensors", ("onnx/model.onnx", "model.onnx")
_CONFIGURATION = [
    *("config.json", "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
    *("1_Pooling/config.json", "tokenizer.json", "tokenizer_config.json"),
]


@dataclass(frozen=True)
class EncoderFiles:
    """A folder in the layout of sentence-transformers."""

    folder: Path
    revision: str | None = None  # The hub's commit, if the folder came from there.

    def configuration(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}

    @property
    def tokenizer(self) -> Path:
        return self.folder / "tokenizer.json"

    @property
    def weight_names(self) -> list[str]:
        """The files that could hold its weights, in order of preference."""
        return [SAFETENSORS] * is_bert(self.configuration("config.json")) + list(ONNX)

    @property
    def weights(self) -> Path | None:
        return next((self.folder / name for name in self.weight_names if (self.folder / name).is_file()), None)

    @property
    def can_run(self) -> bool:
        return self.tokenizer.is_file() and self.weights is not None

    @property
    def modules(self) -> list[dict[str, str]]:
        """The steps from text to vector, each with its `type` and the `path` of its folder."""
        return list(self.configuration("modules.json"))

    @cached
    def external_weights(self) -> list[str]:
        """The files, such as model.onnx_data, in which an ONNX model keeps tensors that are not in its own file."""
        if self.weights is None or self.weights.suffix != ".onnx":
            return []
        graph = onnx.load(self.weights, load_external_data=False).graph
        tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
        names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
        return [(self.weights.parent.relative_to(self.folder) / name).as_posix() for name in sorted(names)]

    @property
    def missing_parts(self) -> list[str]:
        """The files that its other files refer to, and that are not here."""
        folders = [each["path"] for each in self.modules if each["type"].endswith((".Pooling", ".Dense"))]
        dense = [f"{each['path']}/{SAFETENSORS}" for each in self.modules if each["type"].endswith(".Dense")]
        wanted = [*(f"{folder}/config.json" for folder in folders), *dense, *self.external_weights]
        return [name for name in wanted if not (self.folder / name).is_file()]


def find(name: str, revision: str | None, way_out: str) -> EncoderFiles:
    """Finds an encoder in a folder, then the hub's cache, and only then online. `way_out` ends an error message."""
    if Path(name).expanduser().is_dir():
        files = EncoderFiles(Path(name).expanduser().resolve())
    else:
        files = _from_hub(name, revision, way_out)
    if not files.can_run:
        raise PusuError(
            tr(
                '"{name}" is not a sentence encoder that pusu can run. It needs tokenizer.json, and either '
                "{onnx} or a BERT model's config.json and {safetensors}. Other models can be exported with "
                "`optimum-cli export onnx`. {way_out}",
                name=name,
                onnx=ONNX[0],
                safetensors=SAFETENSORS,
                way_out=way_out,
            )
        )
    return files


def _from_hub(name: str, revision: str | None, way_out: str) -> EncoderFiles:
    def snapshot(patterns: list[str]) -> EncoderFiles:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
        return EncoderFiles(folder, folder.name)

    kept = None
    try:
        if isinstance(tokenizer := try_to_load_from_cache(name, "tokenizer.json", revision=revision), str):
            cached_files = EncoderFiles(folder := Path(tokenizer).parent, folder.name)
            kept = cached_files if cached_files.can_run else None
        if kept is None:
            note(tr("downloading the encoder {name} from the Hugging Face hub. It is kept for later runs.", name=name))
        elif (kept.folder / "tokenizer_config.json").is_file() and not kept.missing_parts:
            return kept  # Nearly every model has that file. A copy that lacks it is from 0.1.0, which fetched less.
        files = snapshot(_CONFIGURATION)
        for weights in files.weight_names:
            if not files.can_run:
                files = snapshot([weights])
        return snapshot(files.missing_parts) if files.can_run and files.missing_parts else files
    except HFValidationError:
        raise PusuError(
            tr(
                'the encoder "{name}" is not a folder here, nor a name such as OWNER/MODEL. {way_out}',
                name=name,
                way_out=way_out,
            )
        ) from None
    except Exception as error:  # The hub's client raises those of whichever HTTP library it uses.
        if kept:
            return kept
        status = getattr(getattr(error, "response", getattr(error.__cause__, "response", None)), "status_code", None)
        if status in (401, 403, 404):
            message = tr(
                'the encoder "{name}" is not on this machine, and the Hugging Face hub has no model of that name that '
                "you may read. {way_out}"
            )
        else:
            message = tr(
                'the encoder "{name}" is not on this machine, and it could not be downloaded ({error}). Connect once, '
                "and it is kept for later runs. {way_out}"
            )
        raise PusuError(message.format(name=name, error=type(error).__name__, way_out=way_out)) from error
