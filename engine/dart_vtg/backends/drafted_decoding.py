"""Decodes a batch, taking the tokens that a grammar forces in one pass instead of one each.

Forced text is only a draft: its tokens stand as far as the model itself would have chosen them,
so the answers are those of plain greedy decoding.
"""

from typing import Any

import torch

from dart_vtg.backends.greedy_decoding import Generation
from dart_vtg.backends.ragged_attention import RAGGED_ATTENTION, KeyValues

_LONGEST_DRAFT = 6


class DraftedDecoder:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._layers = model.get_decoder()
        self._layers.config._attn_implementation = RAGGED_ATTENTION

    def decode(self, prompts: list[torch.Tensor], generations: list[Generation]) -> None:
        """`prompts` are embeddings (tokens, hidden)."""
        lengths = [len(prompt) for prompt in prompts]
        longest = max(n + one.tokens_left for n, one in zip(lengths, generations, strict=True))
        past = KeyValues(len(prompts), longest, prompts[0].device)
        for row, (prompt, generation) in enumerate(zip(prompts, generations, strict=True)):
            last = self._pass(past, [(row, range(len(prompt)))], prompt)[-1:]
            generation.choose(self._model.lm_head(last)[0].float())

        while drafts := {r: self._draft(g) for r, g in enumerate(generations) if not g.is_done}:
            new = [(row, range(lengths[row], lengths[row] + len(d))) for row, d in drafts.items()]
            token_ids = torch.tensor([i for d in drafts.values() for i in d], device=last.device)
            states = self._pass(past, new, self._model.get_input_embeddings()(token_ids))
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

    def _draft(self, generation: Generation) -> list[int]:
        """The last token chosen, and a guess at those that follow."""
        forced = []
        if text := generation.forced_text:
            # After a digit, or SentencePiece would put a space in front.
            digit, whole = self._tokenizer(["0", f"0{text}"], add_special_tokens=False)["input_ids"]
            forced = whole[len(digit) :]
        return [generation.steps[-1][0], *forced][: min(_LONGEST_DRAFT, generation.tokens_left)]
