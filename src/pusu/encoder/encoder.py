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
from tokenizers import Tokenizer, normalizers

from pusu.base.errors import PusuError
from pusu.base.parallel import cores, even_slices, parallel_imap, stop_if_cancelled
from pusu.base.progress import Advance
from pusu.base.translation import tr
from pusu.encoder.bert import bert
from pusu.encoder.cache import VectorCache
from pusu.encoder.files import SAFETENSORS, EncoderFiles, find
from pusu.encoder.pipeline import Pipeline, UnsupportedStep

TOKENS_PER_BATCH = 512
CHARACTERS_PER_TOKEN = 32  # An upper bound in practice. It spares the tokenizer the rest of a long text.
Array = NDArray[Any]
_loading = threading.Lock()


class Encoder:
    def __init__(self, pipeline: Pipeline) -> None:
        files = pipeline.files
        self.pipeline, self.files, self.digest = pipeline, files, pipeline.digest
        self.max_characters = pipeline.max_tokens * CHARACTERS_PER_TOKEN
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(pipeline.max_tokens)
        if pipeline.lowercase:
            steps = [normalizers.Lowercase(), *filter(None, [self._tokenizer.normalizer])]
            self._tokenizer.normalizer = normalizers.Sequence(steps)
        prompt = self._tokenizer.encode(pipeline.prompt)
        self._prompt_tokens = len(prompt) - sum(
            prompt.special_tokens_mask[-1:]
        )  # With the start mark, but not the end.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # Batches run side by side, on a core each.
        self._embed: Callable[[Array], Array] | None = None
        graph: str | bytes = str(files.weights)
        if files.weights == files.folder / SAFETENSORS:
            self._embed, graph = bert(files.folder / SAFETENSORS, files.configuration("config.json"))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.dimensions = int(self._vectors(np.array([self._tokenizer.encode(pipeline.prompt + "a").ids])).shape[1])
        self._caches: dict[int, tuple[VectorCache, threading.Lock]] = {}  # By process: neither survives a fork.

    def encode(self, texts: Sequence[str], advance: Advance = lambda _: None) -> Array:
        """The vectors, as texts × dimensions. `advance` is told how many more texts are done."""
        if os.getpid() not in self._caches:
            self._caches.setdefault(os.getpid(), (VectorCache(4 * self.dimensions), threading.Lock()))
        cached, busy = self._caches[os.getpid()]
        texts = [self.pipeline.prompt + text[: self.max_characters] for text in texts]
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
        prompt = self.pipeline.prompt
        tokens = self._tokenizer.encode(prompt + text[: self.max_characters])
        shares = self.pipeline.pool(self._hidden_states(np.array([tokens.ids])), self._prompt_tokens)
        return (np.array(tokens.offsets) - len(prompt)).clip(min=0), self.pipeline.project(shares)[0]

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
        pooled = self.pipeline.pool(self._hidden_states(ids), self._prompt_tokens).sum(axis=1, keepdims=True)
        return np.asarray(self.pipeline.project(pooled)[:, 0], np.float32)

    def _hidden_states(self, ids: Array) -> Array:
        """The last hidden states, as texts × tokens × dimensions."""
        if self._embed:
            inputs = {"embeddings": self._embed(ids)}
        else:
            known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            known["position_ids"] = np.indices(ids.shape)[1]
            inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return np.asarray(self._session.run(None, inputs)[0])


def load(name: str, revision: str | None, way_out: str, digest: str | None = None) -> Encoder:
    """Loads an encoder, once in a process. `way_out` ends an error message: it says how to name another.

    `digest` is the one that a model recorded. It tells whether the model's vectors were made as format 2 made them.
    """
    with _loading:
        try:
            return _encoder(_pipeline(_find(name, revision, way_out), digest))
        except PusuError:
            raise
        except UnsupportedStep as step:
            message = tr(
                'the encoder "{name}" uses {step}, which pusu lacks, so its vectors would not be its publisher\'s. '
                "{way_out}"
            )
            raise PusuError(message.format(name=name, step=step, way_out=way_out)) from None
        except Exception as error:  # ONNX Runtime, tokenizers and safetensors have no narrower base in common.
            cause = " ".join(str(error).split())[:200]
            raise PusuError(
                tr(
                    'the encoder "{name}" can\'t be run: {cause}. {way_out}',
                    name=name,
                    cause=cause,
                    way_out=way_out,
                )
            ) from error


@cache
def _pipeline(files: EncoderFiles, digest: str | None) -> Pipeline:
    if digest and (earlier := Pipeline.of_format_2(files)).digest == digest:
        return earlier
    return Pipeline.of(files)


_find, _encoder = cache(find), cache(Encoder)
