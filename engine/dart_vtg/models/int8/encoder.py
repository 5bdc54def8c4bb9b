"""Runs the converted towers. Each picture or text has a thread and scales of its own, so its
feature does not depend on what it is batched with, and threads never wait for each other.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from safetensors import safe_open

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device, cpu_threads
from dart_vtg.models.encoder import Features, QueryFeature, unit
from dart_vtg.models.int8.keeping import kept
from dart_vtg.models.int8.session import session_of
from dart_vtg.models.int8.tokenizer import tokenizer_of
from dart_vtg.video.messages import FrameSize, Pixels

_TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
_PAD, _END = 0, 1


class Int8Encoder:
    max_query_tokens = 64

    def __init__(self, checkpoint: Checkpoint, device: Device) -> None:
        self._checkpoint, self.device = checkpoint, device
        self._threads = ThreadPoolExecutor(cpu_threads(), thread_name_prefix="dart-vtg-encoder")
        with checkpoint.explaining_failure():
            vision = checkpoint.read_json("config.json")["vision_config"]
            side, self._patch = vision.get("image_size", 224), vision.get("patch_size", 16)
            self.frame_size = FrameSize(side, side, "stretch")
            self._weights = checkpoint.file("model.safetensors")
            # 800 MB, of which a query reads a few rows.
            self._table = safe_open(self._weights, "numpy").get_slice(_TOKEN_TABLE)
            self._tokenizer = tokenizer_of(checkpoint)
            self._text = session_of(kept(checkpoint, "text.onnx", self._convert_text))
            self._vision_model = kept(checkpoint, "vision.onnx", self._convert_vision)
        self.signature = (checkpoint.revision, "int8", self.frame_size)

    def embed_runs(self, runs: Sequence[Pixels]) -> Features:
        return self._run(self._vision, self._patches, list(chain(*runs)))

    def embed_queries(self, queries: Sequence[str]) -> list[QueryFeature]:
        texts = list(map(self.token_ids, queries))
        features = self._run(self._text, self._embedded, texts)[:, 0]
        are_cut = (len(ids) >= self.max_query_tokens for ids in texts)
        return list(map(QueryFeature, features, are_cut))

    def token_ids(self, query: str) -> list[int]:
        return self._tokenizer.encode(query.lower())  # SigLIP was trained on lower case

    @cached_property
    def _vision(self) -> Any:
        """A query on an embedded video never loads it."""
        with self._checkpoint.explaining_failure():
            return session_of(self._vision_model)

    def _run(self, tower: Any, prepare: Callable[[Any], Features], inputs: list[Any]) -> Features:
        name = tower.get_inputs()[0].name
        features = self._threads.map(lambda one: tower.run(None, {name: prepare(one)})[0], inputs)
        return unit(np.concatenate(list(features)))

    def _patches(self, picture: Pixels) -> Features:
        size, count = self._patch, self.frame_size.width // self._patch
        patches = picture.reshape(count, size, count, size * 3).swapaxes(1, 2)
        return patches.reshape(1, count**2, -1).astype(np.float32) / 127.5 - 1

    def _embedded(self, ids: list[int]) -> Features:
        ids = [*ids[: self.max_query_tokens - 1], _END]
        ids += [_PAD] * (self.max_query_tokens - len(ids))
        rows = {one: self._table[one : one + 1] for one in set(ids)}
        return np.concatenate([rows[one] for one in ids])[None]

    def _convert_text(self) -> bytes:
        from dart_vtg.models.int8 import conversion, towers

        samples = [self._embedded(self.token_ids(text)) for text in conversion.SAMPLE_TEXTS]
        return conversion.int8_tower(towers.text_tower, self._weights, samples)

    def _convert_vision(self) -> bytes:
        from dart_vtg.models.int8 import conversion, towers

        samples = list(map(self._patches, conversion.sample_pictures(self.frame_size)))
        return conversion.int8_tower(towers.vision_tower, self._weights, samples)
