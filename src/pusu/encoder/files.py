"""Finds an encoder's files, in a folder or on the Hugging Face hub, and reads its configuration."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError

from pusu.base.errors import PusuError, note
from pusu.base.translation import tr
from pusu.encoder.bert import is_bert

MAX_TOKENS = 512
SAFETENSORS, ONNX = "model.safetensors", ("onnx/model.onnx", "model.onnx")
_CONFIGURATION = ["config.json", "modules.json", "sentence_bert_config.json", "1_Pooling/config.json", "tokenizer.json"]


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
    def complete(self) -> bool:
        return self.tokenizer.is_file() and self.weights is not None

    @property
    def max_tokens(self) -> int:
        limit = self.configuration("config.json").get("max_position_embeddings", MAX_TOKENS)
        return int(
            min(self.configuration("sentence_bert_config.json").get("max_seq_length") or limit, limit, MAX_TOKENS)
        )

    @property
    def pools_first_token(self) -> bool:
        """Whether a text's vector is that of its first token. Otherwise it is the mean of all its tokens'."""
        pooling = self.configuration("1_Pooling/config.json")
        return bool(pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls")

    def digest(self) -> str:
        """SHA-256 of all that the vectors depend on."""
        digest = hashlib.sha256(f"{self.max_tokens} {self.pools_first_token}".encode())
        for path in filter(None, [self.tokenizer, self.weights]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def find(name: str, revision: str | None, way_out: str) -> EncoderFiles:
    """A folder of that name, else the hub's cache, and only then the network. `way_out` says how to name another."""
    if Path(name).expanduser().is_dir():
        files = EncoderFiles(Path(name).expanduser().resolve())
    else:
        files = _from_hub(name, revision, way_out)
    if not files.complete:
        raise PusuError(
            tr(
                '"{name}" is not a sentence encoder that pusu can run. It needs tokenizer.json, and either '
                "{onnx} or a BERT model's config.json and {safetensors}. {way_out}",
                name=name,
                onnx=ONNX[0],
                safetensors=SAFETENSORS,
                way_out=way_out,
            )
        )
    return files


def _from_hub(name: str, revision: str | None, way_out: str) -> EncoderFiles:
    def snapshot(patterns: list[str], **options: Any) -> EncoderFiles:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns, **options))
        return EncoderFiles(folder, folder.name)

    try:
        with suppress(OSError):
            if (files := snapshot(_CONFIGURATION, local_files_only=True)).complete:
                return files
        note(tr("downloading the encoder {name} from the Hugging Face hub. It is kept for later runs.", name=name))
        files = snapshot(_CONFIGURATION)
        for weights in files.weight_names:
            if not files.complete:
                files = snapshot([weights])
        return files
    except HFValidationError:
        raise PusuError(
            tr(
                'the encoder "{name}" is not a folder here, nor a name such as OWNER/MODEL. {way_out}',
                name=name,
                way_out=way_out,
            )
        ) from None
    except Exception as error:  # The hub's client raises those of whichever HTTP library it uses.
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
