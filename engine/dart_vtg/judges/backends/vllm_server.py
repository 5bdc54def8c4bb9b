"""A running `vllm serve`, through its Chat Completions route."""

import asyncio
import base64
import io
import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import httpx
import torch
from PIL import Image

from dart_vtg.errors import EngineError, ModelError, RequestError, SettingsError, first_line
from dart_vtg.judges.backends.chat import SEGMENT_OPTIONS, Chat, segments_in
from dart_vtg.judges.backends.messages import ALTERNATIVES, Answer, Request, Segment
from dart_vtg.judges.backends.vllm_frames import VllmFrames, VllmImage
from dart_vtg.runtime.stage_clock import StageClock

# A request may wait long in the server's queue, but the server must answer the door at once.
_TIMEOUT = httpx.Timeout(1800, connect=10, pool=None)


class Server(NamedTuple):
    base_url: str
    api_key: str | None

    @property
    def client_options(self) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        return {"base_url": self.base_url, "headers": headers}

    def __str__(self) -> str:
        return str(httpx.URL(self.base_url).copy_with(userinfo=b""))

    def find_model(self, name: str | None) -> "ServedModel":
        """The one of this name, or the first one served."""
        try:
            with httpx.Client(**self.client_options, timeout=10) as client:
                cards = client.get("models").raise_for_status().json()["data"]
            models = [ServedModel(self, c["id"], c["root"], c["max_model_len"]) for c in cards]
        except httpx.HTTPStatusError as error:
            raise SettingsError(
                f"{self} answers {error.response.status_code} when asked for its models; "
                "check --base-url (it ends in /v1) and --backend-api-key"
            ) from None
        except httpx.HTTPError as error:
            raise EngineError(f"{self} cannot be reached: {first_line(error)}") from None
        except (KeyError, TypeError, ValueError):
            raise SettingsError(f"{self} is not a vLLM server; check --base-url") from None
        for model in models:
            if name in {None, model.id, model.root}:
                return model
        served = ", ".join(model.id for model in models)
        raise ModelError(f"{self} serves {served}, not {name}; change --model or leave it out")


class ServedModel(NamedTuple):
    server: Server
    id: str
    root: str  # the Hub name or folder that the server loaded
    context_tokens: int


class VllmServer:
    def __init__(
        self, model: ServedModel, chat: Chat, frames: VllmFrames, clock: StageClock
    ) -> None:
        self.chat, self.context_tokens = chat, model.context_tokens
        self._model, self._frames, self._clock = model, frames, clock
        self._client = httpx.AsyncClient(
            **model.server.client_options,
            timeout=_TIMEOUT,
            # Idle connections are dropped before uvicorn's 5 s, so that none dies in use.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )

    async def generate(self, request: Request) -> Answer:
        body = await asyncio.to_thread(self._body, request, await self._frames.of(request))
        server = self._model.server
        try:
            # Cancelling closes the connection, upon which vLLM aborts the request.
            with self._clock.busy("model"):
                response = await self._client.post("chat/completions", json=body)
        except httpx.ConnectError as error:
            raise EngineError(f"{server} cannot be reached: {first_line(error)}") from error
        except httpx.HTTPError as error:
            raise RequestError(f"{server} did not answer: {first_line(error)}") from error
        if response.status_code in {401, 403, 404, 503}:  # every request would get it
            raise EngineError(f"{server} answered {response.status_code}: {response.text[:300]}")
        if response.is_error:
            advice = f"; start it with {_server_flags(self.chat)}" * (response.status_code == 400)
            raise RequestError(
                f"{server} answered {response.status_code}: {response.text[:300]}{advice}"
            )
        reply = response.json()
        steps = (
            (_token_id(step), {_token_id(t): t["logprob"] for t in [step, *step["top_logprobs"]]})
            for step in reply["choices"][0]["logprobs"]["content"]
        )
        return self.chat.answer(steps, reply["usage"]["prompt_tokens"])

    async def check_health(self) -> None:
        try:
            (await self._client.get("../health", timeout=30)).raise_for_status()
        except httpx.HTTPError as error:
            raise EngineError(f"{self._model.server} is down: {first_line(error)}") from error

    async def aclose(self) -> None:
        await self._client.aclose()

    def _body(self, request: Request, images: list[VllmImage]) -> dict[str, Any]:
        remaining, prompt = iter(images), self.chat.render(request.parts)
        content = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else _video_part(part)
            if isinstance(part, Segment)
            else _image_part(next(remaining))
            for part in request.parts
        ]
        body = {
            "model": self._model.id,
            "messages": [{"role": "user", "content": content}],
            "add_special_tokens": self.chat.needs_special_tokens(prompt),
            "structured_outputs": request.grammar and {"grammar": request.grammar},
            "temperature": 0,
            "repetition_penalty": 1,
            "max_completion_tokens": request.max_tokens,
            "priority": request.priority,
            "logprobs": True,
            "top_logprobs": ALTERNATIVES,
            "return_tokens_as_token_ids": True,
        }
        if segments := segments_in(request.parts):
            [segment] = segments  # these options hold for all of a request's videos
            body["media_io_kwargs"] = {"video": segment.metadata | {"num_frames": -1}}
            body["mm_processor_kwargs"] = {"videos_kwargs": SEGMENT_OPTIONS}
        if not self.chat.template_keeps_order:
            # A variable, so that the user's text is never read as a template.
            body |= {
                "chat_template": "{{ rendered }}",
                "chat_template_kwargs": {"rendered": prompt},
            }
        return body


def _server_flags(chat: Chat) -> str:
    flags = ["a --max-model-len that holds the prompt"]
    if chat.is_llava:
        flags.append("--enable-mm-embeds")
    if not chat.template_keeps_order:
        flags.append("--trust-request-chat-template")
    if chat.takes_segments:
        flags.append("--trust-request-mm-kwargs")
    if chat.processor_options:
        flags.append(f"--mm-processor-kwargs '{json.dumps(chat.processor_options)}'")
    return " and ".join(flags)


def _image_part(image: VllmImage) -> dict[str, Any]:
    if isinstance(image.content, torch.Tensor):
        encoded = _base64(partial(torch.save, image.content))
        return {"type": "image_embeds", "image_embeds": encoded, "uuid": image.uuid}
    encoded = _base64(partial(image.content.save, format="PNG", compress_level=1))
    url = f"data:image/png;base64,{encoded}"
    return {"type": "image_url", "image_url": {"url": url}, "uuid": image.uuid}


def _video_part(segment: Segment) -> dict[str, Any]:
    pictures = (Image.fromarray(frame.pixels) for frame in segment.frames)
    encoded = (_base64(partial(one.save, format="JPEG", quality=95)) for one in pictures)
    url = f"data:video/jpeg;base64,{','.join(encoded)}"
    return {"type": "video_url", "video_url": {"url": url}, "uuid": segment.key}


def _base64(save: Callable[[io.BytesIO], None]) -> str:
    save(buffer := io.BytesIO())
    return base64.b64encode(buffer.getvalue()).decode()


def _token_id(entry: dict[str, Any]) -> int:
    return int(entry["token"].removeprefix("token_id:"))
