"""Encodes texts as unit vectors. A text's vector does not depend on the other texts that are encoded with it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from hashlib import blake2b
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pusu.base.errors import PusuError
from pusu.base.parallel import cores, even_slices, parallel_imap, stop_if_cancelled
from pusu.base.progress import Advance
from pusu.base.translation import tr
from pusu.encoder.bert import bert
from pusu.encoder.cache import VectorCache
from pusu.encoder.files import SAFETENSORS, EncoderFiles, find

TOKENS_PER_BATCH = 512
CHARACTERS_PER_TOKEN = 32  # An upper bound in practice. It spares the tokenizer the rest of a long text.
Array = NDArray[Any]
_loading = threading.Lock()


class Encoder:
    def __init__(self, files: EncoderFiles) -> None:
        self.files, self.digest, self._pools_first_token = files, files.digest(), files.pools_first_token
        self.max_characters = files.max_tokens * CHARACTERS_PER_TOKEN
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(files.max_tokens)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # Batches run side by side, on a core each.
        self._embed: Callable[[Array], Array] | None = None
        graph: str | bytes = str(files.weights)
        if files.weights == files.folder / SAFETENSORS:
            self._embed, graph = bert(files.folder / SAFETENSORS, files.configuration("config.json"))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.dimensions = int(self._vectors(np.array([self._tokenizer.encode("a").ids])).shape[1])
        self._caches: dict[int, tuple[VectorCache, threading.Lock]] = {}  # By process: neither survives a fork.

    def encode(self, texts: Sequence[str], advance: Advance = lambda _: None) -> Array:
        """Texts × dimensions. `advance` is told how many more texts are done."""
        if os.getpid() not in self._caches:
            self._caches.setdefault(os.getpid(), (VectorCache(4 * self.dimensions), threading.Lock()))
        cached, busy = self._caches[os.getpid()]
        texts = [text[: self.max_characters] for text in texts]
        keys = [blake2b(text.encode(), digest_size=16).digest() for text in texts]
        # One call at a time uses every core, and finds in the cache what the call before it encoded.
        with busy if cores() > 1 else nullcontext():
            found = cached.get(keys)
            new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
            advance(len(texts) - len(new))
            new_keys = list(new)
            for rows, vectors in parallel_imap(self._encode_batch, self._batches(list(new.values()))):
                found.update((new_keys[row], vector.tobytes()) for row, vector in zip(rows, vectors, strict=True))
                advance(len(rows))
            cached.put((key, found[key]) for key in new)
        return np.frombuffer(b"".join(map(found.__getitem__, keys)), np.float32).reshape(len(keys), self.dimensions)

    def by_token(self, text: str) -> tuple[Array, Array]:
        """Each token's (start, stop) in the text, and its share of the text's vector. The shares add up to it."""
        tokens = self._tokenizer.encode(text[: self.max_characters])
        states = self._hidden_states(np.array([tokens.ids]))[0]
        states[1:] *= not self._pools_first_token
        return np.array(tokens.offsets), states / np.linalg.norm(states.sum(axis=0))

    def _batches(self, texts: list[str]) -> Iterator[tuple[list[int], Array]]:
        """Rows and their token ids. A batch's texts have the same length, so no time goes on padding."""
        by_length: dict[int, list[tuple[int, Array]]] = defaultdict(list)
        for span in even_slices(len(texts), 256):
            for row, tokens in enumerate(self._tokenizer.encode_batch_fast(texts[span]), span.start):
                by_length[len(tokens)].append((row, np.array(tokens.ids)))
        for length, group in by_length.items():
            for span in even_slices(len(group), max(1, TOKENS_PER_BATCH // length)):
                stop_if_cancelled()
                yield [row for row, _ in group[span]], np.stack([ids for _, ids in group[span]])

    def _encode_batch(self, batch: tuple[list[int], Array]) -> tuple[list[int], Array]:
        return batch[0], self._vectors(batch[1])

    def _vectors(self, ids: Array) -> Array:
        states = self._hidden_states(ids)
        pooled = states[:, 0] if self._pools_first_token else states.sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)

    def _hidden_states(self, ids: Array) -> Array:
        """Texts × tokens × dimensions."""
        if self._embed:
            inputs = {"embeddings": self._embed(ids)}
        else:
            known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return np.asarray(self._session.run(None, inputs)[0])


def load(name: str, revision: str | None, way_out: str) -> Encoder:
    """Each encoder is loaded once in a process. `way_out` ends an error message: it says how to name another."""
    with _loading:
        files = _found(name, revision, way_out)
        try:
            return _loaded(files)
        except Exception as error:  # ONNX Runtime, tokenizers and safetensors have no narrower base in common.
            cause = " ".join(str(error).split())[:200]
            raise PusuError(
                tr(
                    "the encoder in {folder} can't be run: {cause}. {way_out}",
                    folder=files.folder,
                    cause=cause,
                    way_out=way_out,
                )
            ) from error


_found, _loaded = cache(find), cache(Encoder)
