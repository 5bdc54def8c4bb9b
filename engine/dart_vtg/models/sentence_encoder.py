"""Sentences as unit vectors, which lie close where their meanings do, in any of 50 languages."""

from collections.abc import Sequence

import numpy as np
from ctranslate2 import Encoder
from tokenizers import Tokenizer

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.converted import converted, thread_count
from dart_vtg.models.encoder import Features, unit

_MOST_TOKENS = 128
_TEXTS_PER_BATCH = 16


class SentenceEncoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        with checkpoint.explaining_failure():
            folder = converted(checkpoint, {"bert"}, ["tokenizer.json"])
            self._model = Encoder(str(folder), compute_type="int8", intra_threads=thread_count())
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def embed(self, texts: Sequence[str]) -> Features:
        """The mean of each text's token states. Texts of like length share a batch."""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        order, means = sorted(range(len(texts)), key=lambda n: len(tokens[n])), {}
        for start in range(0, len(order), _TEXTS_PER_BATCH):
            batch = order[start : start + _TEXTS_PER_BATCH]
            output = self._model.forward_batch([tokens[n] for n in batch])
            for n, states in zip(batch, np.array(output.last_hidden_state), strict=True):
                means[n] = states[: len(tokens[n])].mean(axis=0)
        return unit(np.array([means[n] for n in range(len(texts))], np.float32))
