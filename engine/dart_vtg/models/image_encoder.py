"""Any dual encoder of images and text that transformers can run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import MODEL_MAPPING, AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer

from dart_vtg.errors import ModelError
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.cpu_tuning import tune_vision_tower
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import Features, QueryFeature, unit
from dart_vtg.models.regions import region_masks
from dart_vtg.video.messages import FrameSize, Pixels

# For processors that take any size.
_DEFAULT_SIDE = 384


class ImageEncoder:
    def __init__(
        self, model: Any, image_processor: Any, tokenizer: Any, device: Device, revision: str
    ) -> None:
        self._model, self._image_processor, self._tokenizer = model, image_processor, tokenizer
        self.device = device
        self.frame_size = _frame_size(image_processor)
        self.max_query_tokens: int = model.config.text_config.max_position_embeddings
        self.signature = (revision, device.dtype_name, self.frame_size)
        # SigLIP was trained on lower case, padded to full length, and pools the last position.
        self._is_siglip = model.config.model_type.startswith("siglip")

    @classmethod
    def load(cls, checkpoint: Checkpoint, device: Device) -> "ImageEncoder":
        config = checkpoint.load(AutoConfig)
        with checkpoint.explaining_failure():
            model_class = MODEL_MAPPING[type(config)]
        if not all(hasattr(model_class, f"get_{kind}_features") for kind in ("text", "image")):
            raise ModelError(
                f"{checkpoint.name} is not a dual encoder of images and text; "
                "give --encoder a model such as SigLIP 2, CLIP or EmbeddingGemma 2"
            )
        model = checkpoint.load(AutoModel, dtype=device.dtype).to(device.where).eval()
        if config.model_type in {"siglip", "clip"}:
            tune_vision_tower(model.vision_model, device)
        tokenizer = checkpoint.load(AutoTokenizer, split_special_tokens=True)
        return cls(
            model, checkpoint.load(AutoImageProcessor), tokenizer, device, checkpoint.revision
        )

    @torch.inference_mode()
    def embed_runs(self, runs: Sequence[Pixels]) -> Features:
        images = torch.from_numpy(np.concatenate(runs)).to(self.device.where).permute(0, 3, 1, 2)
        inputs = self._image_processor(
            images=images, input_data_format="channels_first", return_tensors="pt"
        )
        output = self._model.get_image_features(**inputs.to(self.device.where, self.device.dtype))
        views = [output.pooler_output[:, None]]
        if self._model.config.model_type == "siglip":
            views.append(_region_features(self._model.vision_model.head, output.last_hidden_state))
        return on_host(torch.cat(views, dim=1))

    @torch.inference_mode()
    def embed_queries(self, queries: Sequence[str]) -> list[QueryFeature]:
        texts = [query.lower() if self._is_siglip else query for query in queries]
        lengths = map(len, self._tokenizer(texts, verbose=False)["input_ids"])
        tokens = self._tokenizer(
            texts,
            padding="max_length" if self._is_siglip else "longest",
            truncation=True,
            max_length=self.max_query_tokens,
            return_attention_mask=not self._is_siglip,
            return_tensors="pt",
        )
        features = on_host(
            self._model.get_text_features(**tokens.to(self.device.where)).pooler_output
        )
        return [
            QueryFeature(feature, length > self.max_query_tokens)
            for feature, length in zip(features, lengths, strict=True)
        ]


def on_host(features: torch.Tensor) -> Features:
    return unit(features.float().cpu().numpy())


def _region_features(head: Any, patches: torch.Tensor) -> torch.Tensor:
    hidden = torch.from_numpy(~region_masks(patches.shape[1])).to(patches.device)
    probes = head.probe.expand(len(patches), len(hidden), -1)
    pooled, _ = head.attention(probes, patches, patches, attn_mask=hidden, need_weights=False)
    return pooled + head.mlp(head.layernorm(pooled))


def _frame_size(processor: Any) -> FrameSize:
    """The size that leaves the processor nothing to resize, so that the decoders do that work."""
    size = getattr(processor, "size", None) or {}
    if side := size.get("shortest_edge"):
        return FrameSize(side, side, "crop")
    return FrameSize(
        size.get("width") or _DEFAULT_SIDE, size.get("height") or _DEFAULT_SIDE, "stretch"
    )
