"""Keeps a model's answers on disk, so that trying another rule on the same prompts is quick."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from dart_vtg.errors import SettingsError
from dart_vtg.judges.backends.interface import Backend
from dart_vtg.judges.backends.messages import Answer, Request, Token
from dart_vtg.runtime.atomic import replacing

FORMAT_VERSION = 1


class CachedAnswers:
    """`recipe` names all that decides an answer besides its request."""

    def __init__(self, backend: Backend, folder: Path, recipe: str) -> None:
        self.chat, self.context_tokens = backend.chat, backend.context_tokens
        self._backend, self._recipe = backend, recipe
        self._folder = folder.expanduser().absolute() / f"answers-v{FORMAT_VERSION}"

    async def generate(self, request: Request) -> Answer:
        parts = [part if isinstance(part, str) else [part.key] for part in request.parts]
        identity = json.dumps([self._recipe, parts, request.grammar, request.max_tokens])
        path = self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"
        with suppress(OSError, ValueError, TypeError):  # missing or damaged
            tokens, prompt_tokens = json.loads(path.read_text())
            return Answer([Token(*token) for token in tokens], prompt_tokens)
        answer = await self._backend.generate(request)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(path, sync=False) as staged:
                staged.write_text(json.dumps(answer))
        except OSError as error:
            raise SettingsError(f"--answer-cache {self._folder}: {error.strerror}") from None
        return answer

    async def check_health(self) -> None:
        await self._backend.check_health()

    async def aclose(self) -> None:
        await self._backend.aclose()
