"""A checkpoint's Gemma tokenizer, converted once to a form that loads quickly."""

from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.int8.keeping import kept


def tokenizer_of(checkpoint: Checkpoint) -> Any:
    def convert() -> bytes:
        from dart_vtg.models.int8.conversion import sentencepiece_model

        return sentencepiece_model(checkpoint.file("tokenizer.json"))

    model = kept(checkpoint, "tokenizer.model", convert)
    return SentencePieceProcessor(
        model_proto=model.read_bytes() if isinstance(model, Path) else model
    )
