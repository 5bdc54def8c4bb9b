"""Greedy choices under a grammar, for one request."""

from dataclasses import dataclass
from typing import Any

import torch

from dart_vtg.judges.backends.messages import ALTERNATIVES, Request

_GRAMMAR_CACHE_BYTES = 128 * 2**20


@dataclass
class Job:
    request: Request
    is_abandoned: bool = False


def grammar_compiler(tokenizer: Any, vocabulary_size: int, stop_ids: list[int]) -> Any:
    import xgrammar

    info = xgrammar.TokenizerInfo.from_huggingface(
        tokenizer, vocab_size=vocabulary_size, stop_token_ids=stop_ids
    )
    return xgrammar.GrammarCompiler(info, cache_limit_bytes=_GRAMMAR_CACHE_BYTES)


class _Constraint:
    def __init__(self, grammar: Any) -> None:
        import xgrammar

        self.matcher = xgrammar.GrammarMatcher(grammar)
        self._bitmask = xgrammar.allocate_token_bitmask(1, grammar.tokenizer_info.vocab_size)

    def mask(self, logits: torch.Tensor) -> None:
        import xgrammar

        self.matcher.fill_next_token_bitmask(self._bitmask)
        bitmask = self._bitmask.to(logits.device)
        # Its default on a GPU is Triton, which needs a C compiler.
        xgrammar.apply_token_bitmask_inplace(logits[None], bitmask, backend="torch_native")


class Generation:
    def __init__(self, job: Job, grammar: Any, stop_ids: list[int]) -> None:
        self._job, self._stop_ids = job, stop_ids
        self._constraint = _Constraint(grammar) if grammar else None
        # For each step: the token chosen, and the likeliest tokens' log-probabilities.
        self.steps: list[tuple[int, dict[int, float]]] = []
        self.is_done = False

    @property
    def tokens_left(self) -> int:
        return self._job.request.max_tokens - len(self.steps)

    def choose(self, logits: torch.Tensor) -> None:
        """Masks `logits` in place."""
        if self._constraint:
            self._constraint.mask(logits)
        chosen = int(logits.argmax())
        logprobs, candidates = (t.tolist() for t in logits.log_softmax(dim=-1).topk(ALTERNATIVES))
        likeliest = dict(zip(candidates, logprobs, strict=True))
        self.steps.append((chosen, likeliest | {chosen: logprobs[0]}))
        if self._constraint:
            self._constraint.matcher.accept_token(chosen)
        self.is_done = not self.tokens_left or chosen in self._stop_ids or self._job.is_abandoned
