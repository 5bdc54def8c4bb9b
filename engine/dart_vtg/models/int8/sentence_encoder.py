"""Speech and topics as unit vectors, which lie close where the one answers the other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import ml_dtypes  # noqa: F401 (it teaches NumPy the bfloat16 of these weights)
import numpy as np
from safetensors import safe_open

from dart_vtg.errors import ModelError
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import cpu_threads
from dart_vtg.models.encoder import Features, unit
from dart_vtg.models.int8.keeping import kept
from dart_vtg.models.int8.session import session_of
from dart_vtg.models.int8.tokenizer import tokenizer_of

_MOST_TOKENS = 256  # inside its sliding window, so every layer sees the whole text
_BEGIN, _END = 2, 1
# It was trained with these.
_PASSAGE, _TOPIC = "title: none | text: ", "task: search result | query: "


class SentenceEncoder:
    """EmbeddingGemma 2's text model. Each text has a thread and scales of its own."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._threads = ThreadPoolExecutor(cpu_threads(), thread_name_prefix="dart-vtg-sentences")
        with checkpoint.explaining_failure():
            if checkpoint.read_json("config.json").get("model_type") != "embedding_gemma2":
                raise ModelError("--sentence-encoder takes EmbeddingGemma 2, or a model made of it")
            self._weights = checkpoint.file("model.safetensors")
            file = safe_open(self._weights, "numpy")
            self._table = file.get_slice("language_model.embed_tokens.weight")
            self._tokenizer = tokenizer_of(checkpoint)
            self._tower = session_of(kept(checkpoint, "sentences.onnx", self._convert_tower))

    def embed(self, texts: Sequence[str], are_topics: bool = False) -> Features:
        name, prefix = self._tower.get_inputs()[0].name, _TOPIC if are_topics else _PASSAGE
        rows = self._threads.map(
            lambda text: self._tower.run(None, {name: self._embedded(prefix + text)})[0], texts
        )
        return unit(np.concatenate(list(rows)))

    def _embedded(self, text: str) -> Features:
        ids = [_BEGIN, *self._tokenizer.encode(text)[: _MOST_TOKENS - 2], _END]
        return np.concatenate([self._table[one : one + 1] for one in ids]).astype(np.float32)[None]

    def _convert_tower(self) -> bytes:
        from dart_vtg.models.int8.conversion import SAMPLE_TEXTS, int8_tower
        from dart_vtg.models.int8.sentence_tower import sentence_tower

        config = self._checkpoint.read_json("config.json")["text_config"]
        texts = [prefix + text for prefix in (_PASSAGE, _TOPIC) for text in SAMPLE_TEXTS]
        build = partial(sentence_tower, config, _MOST_TOKENS)
        return int8_tower(build, self._weights, list(map(self._embedded, texts)))
