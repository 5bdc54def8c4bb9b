"""A vision-language model's prompt format: its chat template, its tokens, its frames' cost."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from transformers import AutoConfig, AutoProcessor

from dart_vtg.errors import ModelError
from dart_vtg.judges.backends.messages import Answer, Part, Segment, Token
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.video.messages import Frame, FrameSize

_SMOLVLM_TYPES = {"smolvlm", "idefics3"}
_FRAME_SIDE = 512  # for models that take any size
SEGMENT_OPTIONS = {"do_resize": False, "do_sample_frames": False, "cap_pixels_per_frame": False}
_KEPT_PROMPTS = 256  # each is tokenised to measure it, and its tokens are sent soon after


class Chat:
    def __init__(self, config: Any, processor: Any, pooling: int, side: int | None = None) -> None:
        self.config, self.processor, self.tokenizer = config, processor, processor.tokenizer
        self.context_tokens: int = config.get_text_config().max_position_embeddings
        self.image_token_id: int = self.tokenizer.convert_tokens_to_ids(str(processor.image_token))
        self.is_llava = config.model_type == "llava_next"
        self.is_smolvlm = config.model_type in _SMOLVLM_TYPES
        self.takes_segments = takes_video(config)
        self.pooling = pooling
        self.processor_options: dict[str, Any] = {}
        self.frame_size = FrameSize(side or _FRAME_SIDE, side or _FRAME_SIDE, "fit")
        if self.is_llava or self.is_smolvlm:
            # One tile a frame. Both models squeeze the whole picture into their overview tile.
            own_side = config.vision_config.image_size
            side = own_side if self.is_llava else min(side or own_side, own_side)
            self.frame_size = FrameSize(side, side, "stretch")
            if self.is_smolvlm:
                size = {"longest_edge": side}
                self.processor_options = {"do_image_splitting": False, "size": size}
                if side != own_side:
                    self.processor_options["max_image_size"] = size
                    processor.image_seq_len = processor.image_seq_len * side**2 // own_side**2
        # LLaVA's template moves all images to the front, away from their times.
        probe = self._apply_template([_text("<before>"), {"type": "image"}])
        self.template_keeps_order = probe.find(str(processor.image_token)) > probe.find("<before>")
        self.frame_token_ids = cache(self._frame_token_ids)
        self._encode = lru_cache(_KEPT_PROMPTS)(self._encode_prompt)
        self.token_text = cache(self._decode_token)

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, pooling: int, side: int | None = None, on_vllm: bool = False
    ) -> "Chat":
        config, processor = checkpoint.load(AutoConfig), checkpoint.load(AutoProcessor)
        if not all(getattr(processor, name, None) for name in ("image_token", "chat_template")):
            raise unsuitable(checkpoint)
        if on_vllm and config.model_type in _SMOLVLM_TYPES:
            side = None  # vLLM takes its frames at no size but the model's own
        with checkpoint.explaining_failure():
            return cls(config, processor, pooling, side)

    def render(self, parts: Sequence[Part]) -> str:
        """The prompt as text, with one placeholder for each frame or segment."""
        if self.takes_segments:
            # Each pair of frames gets these marks, and transformers before 5.25 would also keep
            # those around the whole video, which the model was trained without.
            own, prompt = self.processor, self._apply_template(list(map(_content, parts)))
            marked = own.vision_start_token + own.video_token + own.vision_end_token
            return prompt.replace(marked, own.video_token)
        if self.template_keeps_order:
            return self._apply_template(list(map(_content, parts)))
        image = str(self.processor.image_token)
        return self._apply_template(
            [_text("".join(p if isinstance(p, str) else image for p in parts))]
        )

    def needs_special_tokens(self, prompt: str) -> bool:
        return not (self.tokenizer.bos_token and prompt.startswith(self.tokenizer.bos_token))

    def token_ids(self, parts: Sequence[Part]) -> list[int]:
        return list(self._encode(self.render(parts)))

    def expanded_token_ids(self, parts: Sequence[Part]) -> list[int]:
        """With each frame's placeholder replaced by all the tokens that the frame takes up."""
        frames, expanded = iter(frames_in(parts)), []
        for token_id in self.token_ids(parts):
            is_frame = token_id == self.image_token_id
            expanded += self.frame_token_ids(next(frames).pixels.shape) if is_frame else [token_id]
        return expanded

    def answer(
        self, steps: Iterable[tuple[int, Mapping[int, float]]], prompt_tokens: int
    ) -> Answer:
        """From each generated token's id, and the log-probabilities of the likeliest ids there."""
        tokens = [
            Token(
                self.token_text(chosen),
                math.exp(logprobs[chosen]),
                [(self.token_text(i), p) for i, lp in logprobs.items() if (p := math.exp(lp)) > 0],
            )
            for chosen, logprobs in steps
        ]
        return Answer(tokens, prompt_tokens)

    def _apply_template(self, content: list[dict[str, str]]) -> str:
        messages = [{"role": "user", "content": content}]
        return self.processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )

    def _encode_prompt(self, prompt: str) -> list[int]:
        return self.tokenizer.encode(prompt, add_special_tokens=self.needs_special_tokens(prompt))

    def _frame_token_ids(self, shape: tuple[int, ...]) -> list[int]:
        if self.is_llava:
            vision = self.config.vision_config
            side = math.ceil(vision.image_size // vision.patch_size / self.pooling)
            return [self.image_token_id] * (side**2 + 1)  # and the newline vector
        inputs = self.processor(
            text=str(self.processor.image_token),
            images=[np.zeros(shape, np.uint8)],
            add_special_tokens=False,
            **self.processor_options,
        )
        return [int(token_id) for token_id in inputs["input_ids"][0]]

    def _decode_token(self, token_id: int) -> str:
        # Decoded after another token, or SentencePiece would drop its leading space.
        anchor = self.tokenizer.encode("a", add_special_tokens=False)
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        text = self.tokenizer.decode([*anchor, token_id], **options)
        return text.removeprefix(self.tokenizer.decode(anchor, **options))


def takes_video(config: Any) -> bool:
    """Qwen3-VL, and so TimeLens2, was trained at every size to say when things happen in video."""
    return config.model_type.startswith("qwen3_vl")


def unsuitable(checkpoint: Checkpoint) -> ModelError:
    return ModelError(
        f"{checkpoint.name} is not a vision-language model with a chat template; "
        "give --model one such as LLaVA-1.6, Qwen3-VL or SmolVLM2"
    )


def frames_in(parts: Sequence[Part]) -> list[Frame]:
    return [part for part in parts if isinstance(part, Frame)]


def segments_in(parts: Sequence[Part]) -> list[Segment]:
    return [part for part in parts if isinstance(part, Segment)]


def _content(part: Part) -> dict[str, str]:
    if isinstance(part, str):
        return _text(part)
    return {"type": "image" if isinstance(part, Frame) else "video"}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
