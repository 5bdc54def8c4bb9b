"""The language model in transformers, for machines without vLLM."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForImageTextToText

from dart_vtg.backends.chat import Chat, frames_in
from dart_vtg.backends.frame_embedder import FrameEmbedder
from dart_vtg.backends.greedy_decoding import GreedyDecoding, Job, grammar_compiler
from dart_vtg.backends.llava_tower import LlavaTower
from dart_vtg.backends.messages import Answer, Request
from dart_vtg.batching import Batcher, Compute
from dart_vtg.errors import EngineError, RequestError, first_line
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.video.messages import Pixels

_GPU_BATCH, _CPU_BATCH = 32, 8


class TransformersEngine:
    def __init__(self, model: Any, chat: Chat, compute: Compute) -> None:
        self.chat, self.context_tokens = chat, chat.context_tokens
        self._model = model
        self._fault: str | None = None
        max_batch = _GPU_BATCH if model.device.type == "cuda" else _CPU_BATCH
        # Fast and slow requests are batched apart: a batch lasts as long as its longest answer.
        self._batchers: dict[int, Batcher[Job, Answer]] = defaultdict(
            lambda: Batcher(compute, "model", self._generate, max_batch)
        )
        self._embedder = None
        if chat.is_llava:
            parts = model.model.vision_tower, model.model.multi_modal_projector
            self._embedder = FrameEmbedder(LlavaTower(chat, *parts, model.model.image_newline))
        elif chat.is_smolvlm:
            self._embedder = FrameEmbedder(self._smolvlm_tower)
        stops = model.generation_config.eos_token_id or []
        stops = [stops] if isinstance(stops, int) else stops
        self._stop_ids = sorted({*stops, chat.tokenizer.eos_token_id})

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, chat: Chat, device: Device, compute: Compute
    ) -> "TransformersEngine":
        model = checkpoint.load(AutoModelForImageTextToText, dtype=device.dtype)
        return cls(model.to(device.where).eval(), chat, compute)

    async def generate(self, request: Request) -> Answer:
        job = Job(request)
        try:
            return await self._batchers[request.priority].submit(job)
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
        inputs = (
            self._embedded(requests, self._embedder) if self._embedder else self._pixels(requests)
        )
        grammars = [r.grammar and self._grammars.compile_grammar(r.grammar) for r in requests]
        decoding = GreedyDecoding(jobs, grammars, self._stop_ids)
        self._model.generate(
            **inputs,
            logits_processor=[decoding.choose],
            stopping_criteria=[decoding.finished],
            max_new_tokens=max(request.max_tokens for request in requests),
            eos_token_id=self._stop_ids,
            pad_token_id=self._stop_ids[0],
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            use_cache=True,
        )
        prompt_tokens = inputs["attention_mask"].sum(dim=1).tolist()
        return list(map(self.chat.answer, decoding.steps, prompt_tokens))

    def _embedded(self, requests: list[Request], embedder: FrameEmbedder) -> dict[str, Any]:
        """Prompts as embeddings, so that frames seen before skip the tower."""
        device, prompts = self._model.device, []
        frames = embedder([frames_in(request.parts) for request in requests])
        for request, embeddings in zip(requests, frames, strict=True):
            token_ids = torch.tensor(self.chat.expanded_token_ids(request.parts), device=device)
            prompt = self._model.get_input_embeddings()(token_ids)
            prompt[token_ids == self.chat.image_token_id] = torch.cat(embeddings).to(device)
            prompts.append(prompt)
        masks = [torch.ones(len(prompt), dtype=torch.long, device=device) for prompt in prompts]
        return {"inputs_embeds": _pad_left(prompts), "attention_mask": _pad_left(masks)}

    def _pixels(self, requests: list[Request]) -> Any:
        prompts = [self.chat.render(request.parts) for request in requests]
        return self.chat.processor(
            text=prompts,
            images=[[frame.pixels for frame in frames_in(request.parts)] for request in requests],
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


def _pad_left(rows: list[torch.Tensor]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side="left")
