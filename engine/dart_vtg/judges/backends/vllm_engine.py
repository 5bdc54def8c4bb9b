"""vLLM in this process: continuous batching, prefix caching, priorities and abort."""

import math
import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

from transformers import Qwen2VLImageProcessor

from dart_vtg.errors import EngineError, RequestError, SettingsError, first_line
from dart_vtg.judges.backends.chat import SEGMENT_OPTIONS, Chat, segments_in
from dart_vtg.judges.backends.messages import (
    ALTERNATIVES,
    SEGMENT_FRAMES,
    SEGMENT_TOKENS,
    Answer,
    Request,
)
from dart_vtg.judges.backends.vllm_frames import VllmFrames
from dart_vtg.judges.backends.vllm_log import VllmLog
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from dart_vtg.runtime.batching import Compute

# Unless told otherwise, vLLM reports usage, listens on an outside address and logs to stdout.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    # Greedy decoding has no use for it, and its first use may need a CUDA compiler.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # A fork would inherit this process's threads' locks, and any CUDA context.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
# Text around each frame, and the query, the instructions and the answer.
_TOKENS_PER_LABEL, _OTHER_TOKENS = 24, 2048


class VllmEngine:
    def __init__(
        self,
        checkpoint: Checkpoint,
        chat: Chat,
        device: Device,
        compute: Compute,
        max_frames: int,
        options: Mapping[str, Any],
    ) -> None:
        """`options` are vLLM's engine arguments, and override those chosen here."""
        if not find_spec("vllm"):
            raise SettingsError(
                'vLLM is not installed; install the "gpu" extra or change --backend'
            )
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self.chat, self._clock, self._log = chat, compute.clock, VllmLog()
        arguments = _arguments(checkpoint, chat, device, max_frames) | dict(options)
        try:
            self._engine = _start(arguments, self._log)
        except BaseException:
            self._log.delete_if_empty()
            raise
        self.context_tokens: int = self._engine.model_config.max_model_len
        self._frames = VllmFrames(checkpoint, chat, device, compute)

    async def generate(self, request: Request) -> Answer:
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams

        prompt = {"prompt_token_ids": self.chat.token_ids(request.parts)} | await self._media(
            request
        )
        sampling = SamplingParams(
            temperature=0,
            max_tokens=request.max_tokens,
            logprobs=ALTERNATIVES,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            structured_outputs=request.grammar and StructuredOutputsParams(grammar=request.grammar),
        )
        try:
            [rendered] = await self._engine.renderer.render_cmpl_async([prompt])
            # vLLM aborts the request when this generator is cancelled.
            outputs = self._engine.generate(
                rendered, sampling, uuid.uuid4().hex, priority=request.priority
            )
            with self._clock.busy("model"):
                [output] = [output async for output in outputs]
        except Exception as error:
            await self.check_health()
            raise RequestError(f"vLLM refused the request: {first_line(error)}") from error
        [completion] = output.outputs
        logprobs = ({i: entry.logprob for i, entry in step.items()} for step in completion.logprobs)
        steps = zip(completion.token_ids, logprobs, strict=True)
        return self.chat.answer(steps, len(output.prompt_token_ids))

    async def check_health(self) -> None:
        if self._engine.errored:
            raise EngineError(f"vLLM has died: {self._log.explain('its process ended')}")

    async def aclose(self) -> None:
        self._engine.shutdown()  # not in a thread: none can be started at interpreter exit
        self._log.delete_if_empty()

    async def _media(self, request: Request) -> dict[str, Any]:
        items: list[tuple[str, Any]]
        if segments := segments_in(request.parts):
            kind, items = "video", [(one.key, (one.pixels, one.metadata)) for one in segments]
        else:
            kind, items = "image", list(await self._frames.of(request))
        return {
            "multi_modal_data": {kind: [content for _, content in items]},
            "multi_modal_uuids": {kind: [key for key, _ in items]},
        }


def _arguments(
    checkpoint: Checkpoint, chat: Chat, device: Device, max_frames: int
) -> dict[str, Any]:
    frame_tokens = len(chat.frame_token_ids((chat.frame_size.height, chat.frame_size.width, 3)))
    media_tokens = max_frames * (frame_tokens + _TOKENS_PER_LABEL)
    if chat.takes_segments:
        media_tokens = max(media_tokens, SEGMENT_TOKENS + SEGMENT_FRAMES // 2 * _TOKENS_PER_LABEL)
    model, revision = checkpoint.location
    return {
        "model": model,
        "revision": revision,
        "dtype": device.dtype_name,
        "max_model_len": min(media_tokens + _OTHER_TOKENS, chat.context_tokens),
        "enable_prefix_caching": True,
        "scheduling_policy": "priority",
        "disable_log_stats": True,
        "use_tqdm_on_load": False,
        "structured_outputs_config": {"backend": "xgrammar"},
        # With embeddings allowed, a limit of 0 keeps vLLM from loading a tower of its own.
        "enable_mm_embeds": chat.is_llava,
        "limit_mm_per_prompt": {
            "image": 0 if chat.is_llava else max_frames,
            "video": int(chat.takes_segments),
        },
        "mm_processor_kwargs": chat.processor_options | _pixel_limits(chat),
    }


def _pixel_limits(chat: Chat) -> dict[str, Any]:
    """Qwen's processors take pictures of 16,384 tokens, and vLLM would keep room for those."""
    images = chat.processor.image_processor
    if not isinstance(images, Qwen2VLImageProcessor):
        return {}
    unit = images.patch_size * images.merge_size
    area = (math.ceil(chat.frame_size.width / unit) * unit) ** 2
    least, most = images.size["shortest_edge"], images.size["longest_edge"]
    size = {"shortest_edge": least, "longest_edge": min(max(area, least), most)}
    limits: dict[str, Any] = {"images_kwargs": {"size": size}}
    if chat.takes_segments:
        token_pixels = images.temporal_patch_size * unit**2
        size = {"shortest_edge": token_pixels, "longest_edge": SEGMENT_TOKENS * token_pixels}
        limits["videos_kwargs"] = SEGMENT_OPTIONS | {"size": size}
    return limits


def _start(arguments: dict[str, Any], log: VllmLog) -> Any:
    from vllm import AsyncEngineArgs
    from vllm.platforms import current_platform
    from vllm.usage.usage_lib import UsageContext
    from vllm.v1.engine.async_llm import AsyncLLM

    if current_platform.is_unspecified():
        raise SettingsError("vLLM finds no GPU on this machine; use --backend transformers")
    try:
        engine_arguments = AsyncEngineArgs(**{"logging_config": log.config()} | arguments)
    except TypeError as error:
        raise SettingsError(f"--vllm-options: {first_line(error)}") from None
    try:
        with _main_module_hidden():
            # With this context it sizes its batches for the card and for throughput.
            return AsyncLLM.from_engine_args(engine_arguments, usage_context=UsageContext.LLM_CLASS)
    except Exception as error:
        raise EngineError(f"vLLM did not start: {log.explain(first_line(error))}") from error


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keeps spawned processes from running the user's script, which may have no `__main__` guard.

    multiprocessing does not import again a main module whose spec is named `__main__`.
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
