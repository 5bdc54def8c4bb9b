"""The language model in transformers, for machines without vLLM."""

from functools import cached_property
from itertools import chain
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText

from dart_vtg.errors import EngineError, RequestError, first_line
from dart_vtg.judges.backends.chat import SEGMENT_OPTIONS, Chat, frames_in, segments_in
from dart_vtg.judges.backends.frame_embedder import FrameEmbedder
from dart_vtg.judges.backends.greedy_decoding import Generation, Job, grammar_compiler
from dart_vtg.judges.backends.llava_tower import LlavaTower
from dart_vtg.judges.backends.messages import Answer, Request
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.cpu_tuning import pack_layers, tune_vision_tower
from dart_vtg.models.device import Device
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.video.messages import Pixels

_GPU_BATCH, _CPU_BATCH = 32, 16


class TransformersEngine:
    def __init__(self, model: Any, chat: Chat, compute: Compute) -> None:
        self.chat, self.context_tokens = chat, chat.context_tokens
        self._model = model
        self._fault: str | None = None
        is_gpu = model.device.type == "cuda"
        max_batch = _GPU_BATCH if is_gpu else _CPU_BATCH
        # Fast and slow requests are batched apart: a batch lasts as long as its longest answer.
        self._fast = Batcher(compute, "model", self._generate, max_batch)
        self._slow = Batcher(compute, "model", self._generate, max_batch)
        self._alone = Batcher(compute, "model", self._generate, 1)  # a segment is a batch's worth
        self._embedder = None
        if chat.is_llava:
            parts = model.model.vision_tower, model.model.multi_modal_projector
            self._embedder = FrameEmbedder(
                LlavaTower(chat, *parts, model.model.image_newline), is_gpu
            )
        elif chat.is_smolvlm:
            self._embedder = FrameEmbedder(self._smolvlm_tower, is_gpu)
        stops = model.generation_config.eos_token_id or []
        stops = [stops] if isinstance(stops, int) else stops
        self._stop_ids = sorted({*stops, chat.tokenizer.eos_token_id})

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, chat: Chat, device: Device, compute: Compute
    ) -> "TransformersEngine":
        model = checkpoint.load(AutoModelForImageTextToText, dtype=device.dtype)
        if chat.is_smolvlm:
            tune_vision_tower(model.model.vision_model, device)
            pack_layers(model, device)
        return cls(model.to(device.where).eval(), chat, compute)

    async def generate(self, request: Request) -> Answer:
        job, batcher = Job(request), self._slow if request.priority else self._fast
        try:
            return await (self._alone if segments_in(request.parts) else batcher).submit(job)
        except torch.AcceleratorError as error:  # CUDA does not recover from these
            self._fault = f"the GPU failed: {first_line(error)}"
            raise EngineError(self._fault) from error
        except (RuntimeError, ValueError) as error:
            raise RequestError(f"the language model failed: {first_line(error)}") from error
        finally:
            job.is_abandoned = True

    async def check_health(self) -> None:
        if self._fault:
            raise EngineError(self._fault)

    async def aclose(self) -> None:
        pass

    @cached_property
    def _grammars(self) -> Any:
        vocabulary_size = self._model.get_output_embeddings().out_features
        return grammar_compiler(self.chat.tokenizer, vocabulary_size, self._stop_ids)

    @torch.inference_mode()
    def _generate(self, jobs: list[Job]) -> list[Answer]:
        requests = [job.request for job in jobs]
        grammars = [r.grammar and self._grammars.compile_grammar(r.grammar) for r in requests]
        generations = [
            Generation(job, grammar, self._stop_ids)
            for job, grammar in zip(jobs, grammars, strict=True)
        ]
        inputs = (
            self._embeddings(self._embedder, requests) if self._embedder else self._pixels(requests)
        )
        self._decode(inputs, generations)
        prompt_tokens = inputs["attention_mask"].sum(dim=1).tolist()
        return list(map(self.chat.answer, (one.steps for one in generations), prompt_tokens))

    def _decode(self, inputs: Any, generations: list[Generation]) -> None:
        def choose(_token_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            for generation, own in zip(generations, logits, strict=True):
                if not generation.is_done:
                    generation.choose(own)
            return logits

        def finished(token_ids: torch.Tensor, _logits: Any, **_: Any) -> torch.Tensor:
            return torch.tensor([one.is_done for one in generations], device=token_ids.device)

        self._model.generate(
            **inputs,
            logits_processor=[choose],
            stopping_criteria=[finished],
            max_new_tokens=max(one.tokens_left for one in generations),
            eos_token_id=self._stop_ids,
            pad_token_id=self._stop_ids[0],
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            use_cache=True,
        )

    def _embeddings(self, embedder: FrameEmbedder, requests: list[Request]) -> Any:
        """Prompts as embeddings, so that frames seen before skip the tower."""
        rows = [torch.tensor(self.chat.expanded_token_ids(request.parts)) for request in requests]
        ids = pad_sequence(rows, True, -1, "left").to(self._model.device)
        frames = embedder([frames_in(request.parts) for request in requests])
        prompts = self._model.get_input_embeddings()(ids.clamp(min=0))
        prompts[ids == self.chat.image_token_id] = torch.cat([*chain(*frames)]).to(ids.device)
        return {"inputs_embeds": prompts, "attention_mask": (ids >= 0).long()}

    def _pixels(self, requests: list[Request]) -> Any:
        prompts = [self.chat.render(request.parts) for request in requests]
        media: dict[str, Any] = {
            "images": [[frame.pixels for frame in frames_in(one.parts)] for one in requests]
        }
        if segments := segments_in(requests[0].parts):
            metadata = [segment.metadata for segment in segments]
            media = {
                "videos": [segment.pixels for segment in segments],
                "videos_kwargs": SEGMENT_OPTIONS | {"video_metadata": metadata},
            }
        return self.chat.processor(
            text=prompts,
            **media,
            add_special_tokens=self.chat.needs_special_tokens(prompts[0]),
            padding=True,
            padding_side="left",
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)

    def _smolvlm_tower(self, frames: list[Pixels]) -> torch.Tensor:
        images = self.chat.processor.image_processor(
            [frames], return_tensors="pt", **self.chat.processor_options
        )
        pixels = images["pixel_values"][0].to(self._model.device, self._model.dtype)
        return self._model.model.connector(self._model.model.vision_model(pixels).last_hidden_state)
