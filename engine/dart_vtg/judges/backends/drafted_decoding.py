"""Decodes a batch, checking several drafted tokens of each answer in every pass.

A draft is text that the grammar forces, or that repeats earlier text. Its tokens stand as far as
the model itself would have chosen them, so the answers are those of plain greedy decoding.
"""

from typing import Any

import torch

from dart_vtg.judges.backends.greedy_decoding import Generation
from dart_vtg.judges.backends.ragged_attention import RAGGED_ATTENTION, KeyValues

# Up to about this many tokens, a pass costs no more than reading the weights.
_TOKENS_PER_PASS = 16
_LEAST_DRAFT = 5


class DraftedDecoder:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._layers = model.get_decoder()
        self._layers.config._attn_implementation = RAGGED_ATTENTION

    def decode(
        self, token_ids: list[list[int]], prompts: list[torch.Tensor], generations: list[Generation]
    ) -> None:
        """`prompts` are the embeddings of `token_ids`, with their frames' put in."""
        lengths = [len(prompt) for prompt in prompts]
        longest = max(n + one.tokens_left for n, one in zip(lengths, generations, strict=True))
        past = KeyValues(len(prompts), longest, prompts[0].device)
        for row, (prompt, generation) in enumerate(zip(prompts, generations, strict=True)):
            last = self._pass(past, [(row, range(len(prompt)))], prompt)[-1:]
            generation.choose(self._model.lm_head(last)[0].float())

        while rows := [row for row, one in enumerate(generations) if not one.is_done]:
            most = max(_TOKENS_PER_PASS // len(rows), _LEAST_DRAFT)
            drafts = {row: self._draft(token_ids[row], generations[row], most) for row in rows}
            new = [(row, range(lengths[row], lengths[row] + len(d))) for row, d in drafts.items()]
            drafted = torch.tensor([i for d in drafts.values() for i in d], device=last.device)
            states = self._pass(past, new, self._model.get_input_embeddings()(drafted))
            logits = self._model.lm_head(states).float().split(list(map(len, drafts.values())))
            for (row, draft), own in zip(drafts.items(), logits, strict=True):
                for following, expected in zip(own, [*draft[1:], None], strict=True):
                    lengths[row] += 1
                    if generations[row].choose(following) != expected or generations[row].is_done:
                        break

    def _pass(
        self, past: KeyValues, new: list[tuple[int, range]], embeddings: torch.Tensor
    ) -> torch.Tensor:
        return self._layers(
            inputs_embeds=embeddings[None],
            position_ids=past.begin_pass(new)[None],
            use_cache=False,
            key_values=past,
        ).last_hidden_state[0]

    def _draft(self, prompt: list[int], generation: Generation, most: int) -> list[int]:
        """The last token chosen, and a guess at those that follow."""
        past = prompt + [token for token, _ in generation.steps]

        def guess(drafted: list[int], forced: str) -> list[int]:
            # A space belongs to the next word's token.
            if not (forced := forced.rstrip(" ")):
                return _continuation(past + drafted)
            # After a digit, or SentencePiece would put a space in front.
            digit, whole = self._tokenizer(["0", f"0{forced}"], add_special_tokens=False).input_ids
            return whole[len(digit) :]

        return [past[-1], *generation.rehearse(guess, min(most, generation.tokens_left) - 1)]


def _continuation(tokens: list[int]) -> list[int]:
    """What came next when the last two tokens, or else the last one, were last seen."""
    ends = [i for i in range(len(tokens) - 2, 0, -1) if tokens[i] == tokens[-1]]
    best = next((i for i in ends if tokens[i - 1] == tokens[-2]), ends[0] if ends else None)
    return [] if best is None else [tokens[best + 1]]
