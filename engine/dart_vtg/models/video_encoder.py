"""A video-text encoder, EmbeddingGemma 2: each frame is embedded with its neighbours, as a clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from dart_vtg.errors import ModelError
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Features, QueryFeature
from dart_vtg.models.image_encoder import on_host
from dart_vtg.video.messages import FrameSize, Pixels

MODEL_TYPE = "embedding_gemma2"
_NEIGHBOURS = 1  # on each side
# Its smallest budget of tokens for a frame, and the size that fills it with no resizing.
_FRAME_TOKENS, _FRAME_SIZE = 70, FrameSize(480, 336, "stretch")
_QUERY_PREFIX = "task: search result | query: "


class VideoEncoder:
    frame_size, max_query_tokens = _FRAME_SIZE, 256

    def __init__(self, checkpoint: Checkpoint, device: Device) -> None:
        if device.dtype == torch.float16:
            raise ModelError(f"{checkpoint.name} overflows in float16; use --dtype float32")
        model = checkpoint.load(AutoModel, dtype=device.dtype, audio_config=None)
        self._model: Any = model.to(device.where).eval()
        self._images = checkpoint.load(AutoImageProcessor, max_soft_tokens=_FRAME_TOKENS)
        self._tokenizer = checkpoint.load(AutoTokenizer, split_special_tokens=True)
        self.device = device
        self.signature = (checkpoint.revision, device.dtype_name, self.frame_size)

    @torch.inference_mode()
    def embed_runs(self, runs: Sequence[Pixels]) -> Features:
        features = []
        for run in runs:
            tokens = self._frame_tokens(run)  # the costly part, which neighbouring clips share
            features += [
                self._clip(tokens[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS + 1])
                for middle in range(len(run))
            ]
        return on_host(torch.stack(features))[:, None]

    @torch.inference_mode()
    def embed_queries(self, queries: Sequence[str]) -> list[QueryFeature]:
        texts, most = [_QUERY_PREFIX + query for query in queries], self.max_query_tokens
        lengths = map(len, self._tokenizer(texts, verbose=False)["input_ids"])
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=most, return_tensors="pt"
        ).to(self.device.where)
        states = self._model(**tokens).last_hidden_state.float()
        features = on_host((states * tokens["attention_mask"][..., None]).sum(dim=1))
        return list(map(QueryFeature, features, (length > most for length in lengths)))

    def _frame_tokens(self, run: Pixels) -> list[torch.Tensor]:
        images = torch.from_numpy(np.array(run)).to(self.device.where).permute(0, 3, 1, 2)
        inputs = self._images(list(images), input_data_format="channels_first", return_tensors="pt")
        pixels, positions = inputs["pixel_values"], inputs["image_position_ids"]
        return self._model.get_image_features(
            pixels.to(self.device.where, self.device.dtype), positions.to(self.device.where)
        ).pooler_output

    def _clip(self, frames: Sequence[torch.Tensor]) -> torch.Tensor:
        """Laid out as the model's processor lays out a video."""
        config, text = self._model.config, self._model.config.text_config
        marks = [text.bos_token_id, config.boi_token_id, config.eoi_token_id, text.eos_token_id]
        table = self._model.get_input_embeddings()
        begin, before, after, end = table(torch.tensor(marks, device=self.device.where))[:, None]
        parts = [begin, *(part for frame in frames for part in (before, frame, after)), end]
        states = self._model.language_model(inputs_embeds=torch.cat(parts)[None]).last_hidden_state
        return states[0].float().mean(dim=0)
