"""Puts a query and its keyframes to the model, in a prompt that fits its context."""

from typing import NamedTuple

from dart_vtg.errors import LimitError
from dart_vtg.judges.backends.interface import Backend
from dart_vtg.judges.backends.messages import Request
from dart_vtg.judges.paths.fast import FastPath
from dart_vtg.judges.paths.markup import MarkupPath
from dart_vtg.judges.paths.reading import Path, Reading, Scene
from dart_vtg.judges.paths.thought import ThoughtPath
from dart_vtg.models.prompts import Prompts, as_plain_text, time_label
from dart_vtg.results import Route, Transcript, Usage
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Frame
from dart_vtg.video.timeline import Span

_QUERY_SHARE_OF_CONTEXT = 1 / 4


class Shot(NamedTuple):
    time_seconds: float
    frame: Frame


class Outcome(NamedTuple):
    shown: int  # how many of the shots fitted
    reading: Reading | None
    warnings: list[str]
    usage: Usage
    transcript: Transcript | None


class Reader:
    def __init__(self, backend: Backend, prompts: Prompts) -> None:
        self._backend, self._prompts = backend, prompts
        self._paths: dict[str, tuple[Path, str]] = {
            "fast": (FastPath(), prompts.fast),
            "markup": (MarkupPath(), prompts.slow),
            "generic": (ThoughtPath(), prompts.generic),
        }

    async def read(
        self, query: str, shots: list[Shot], window: Span, route: Route, settings: Settings
    ) -> Outcome:
        """`shots` come most important first; the reading's lists are in time order."""
        path, template = self._paths["fast" if route == Route.FAST else settings.slow_prompt]
        warnings: list[str] = []
        start, end = map(time_label, window)
        question = template.format(query=self._fit_query(query, warnings), start=start, end=end)
        may_be_absent = isinstance(path, FastPath) and settings.chosen_method.model_role != "answer"
        question += f" {self._prompts.absent}".rstrip() * may_be_absent
        max_tokens = min(settings.max_answer_tokens, self._backend.context_tokens // 2)
        scene, request = self._fit_request(
            path, question, shots, Scene([], window, may_be_absent), max_tokens
        )
        if (shown := len(scene.times_seconds)) < len(shots):
            warnings.append(f"only {shown} of {len(shots)} keyframes fit the model's token limits")
        answer = await self._backend.generate(request)
        if (reading := path.read(answer, scene)) is None:
            warnings.append("the model's answer was unusable, so similarity alone decided")
        usage = Usage(prompt_tokens=answer.prompt_tokens, completion_tokens=len(answer.tokens))
        transcript = None
        if settings.transcripts:
            prompt = self._backend.chat.render(request.parts)
            transcript = Transcript(prompt=prompt, answer=answer.text)
        return Outcome(shown, reading, warnings, usage, transcript)

    def _fit_query(self, query: str, warnings: list[str]) -> str:
        tokenizer, text = self._backend.chat.tokenizer, as_plain_text(query)
        limit = int(self._backend.context_tokens * _QUERY_SHARE_OF_CONTEXT)
        token_ids = tokenizer.encode(text, add_special_tokens=False)
        if len(token_ids) <= limit:
            return text
        warnings.append(f"the language model read only the query's first {limit} tokens")
        return tokenizer.decode(token_ids[:limit])

    def _fit_request(
        self, path: Path, question: str, shots: list[Shot], scene: Scene, max_tokens: int
    ) -> tuple[Scene, Request]:
        for count in range(len(shots), 0, -1):
            shown = sorted(shots[:count], key=lambda shot: shot.time_seconds)
            scene = scene._replace(times_seconds=[shot.time_seconds for shot in shown])
            parts: list[str | Frame] = []
            for number, (seconds, frame) in enumerate(shown, 1):
                label = self._prompts.frame.format(number=number, time=time_label(seconds))
                parts += [f"\n{label}" if parts else label, frame]
            parts.append(f"\n{question}")
            room = self._backend.context_tokens - len(self._backend.chat.expanded_token_ids(parts))
            if (budget := min(max_tokens, room)) >= path.least_tokens(scene):
                return scene, Request(parts, path.grammar(scene, budget), budget, path.priority)
        raise LimitError(
            f"not even one frame fits the model's context of {self._backend.context_tokens} tokens"
        )
