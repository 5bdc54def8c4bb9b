"""Steers transformers' `generate`: a grammar, a length and a way out for each row of a batch."""

from dataclasses import dataclass
from typing import Any

import torch

from dart_vtg.backends.messages import ALTERNATIVES, Request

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
        self.matcher.fill_next_token_bitmask(self._bitmask)
        words = self._bitmask[0, :, None].to(logits.device)
        allowed = (words >> torch.arange(32, device=logits.device) & 1).flatten()
        logits.masked_fill_(allowed[: len(logits)] == 0, -torch.inf)


class GreedyDecoding:
    def __init__(self, jobs: list[Job], grammars: list[Any], stop_ids: list[int]) -> None:
        self._jobs, self._stop_ids = jobs, stop_ids
        self._constraints = [_Constraint(grammar) if grammar else None for grammar in grammars]
        self._done = [False] * len(jobs)
        # For each row and step: the token chosen, and the likeliest tokens' log-probabilities.
        self.steps: list[list[tuple[int, dict[int, float]]]] = [[] for _ in jobs]

    def choose(self, _token_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        rows = [row for row, done in enumerate(self._done) if not done]
        for row in rows:
            if constraint := self._constraints[row]:
                constraint.mask(logits[row])
        choices = logits.argmax(dim=-1).tolist()
        logprobs, candidates = (t.tolist() for t in logits.log_softmax(dim=-1).topk(ALTERNATIVES))
        for row in rows:
            chosen, job = choices[row], self._jobs[row]
            likeliest = dict(zip(candidates[row], logprobs[row], strict=True))
            self.steps[row].append((chosen, likeliest | {chosen: logprobs[row][0]}))
            if constraint := self._constraints[row]:
                constraint.matcher.accept_token(chosen)
            is_full = len(self.steps[row]) >= job.request.max_tokens
            self._done[row] = is_full or chosen in self._stop_ids or job.is_abandoned
        return logits

    def finished(self, token_ids: torch.Tensor, _logits: Any, **_: Any) -> torch.Tensor:
        return torch.tensor(self._done, device=token_ids.device)
