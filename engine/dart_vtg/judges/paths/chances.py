"""How likely a model found each of its options, from the tokens that it chose and nearly chose."""

import math
from collections import defaultdict
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dart_vtg.judges.backends.messages import Answer

Chances = NDArray[np.float64]


def chances_of(options: list[str], answer: Answer, position: int) -> Chances:
    """For each of the texts that could stand at `position`, none the start of another.

    Only the chosen tokens were followed, so any other's probability is shared evenly among the
    options that it leads to.
    """
    text, chances, reached = answer.text, np.zeros(len(options)), 1.0
    possible, offset = np.ones(len(options), bool), 0

    def agreeing(token_text: str) -> NDArray[np.bool_]:
        written = (text[:offset] + token_text)[position:]
        return possible & [one.startswith(written) or written.startswith(one) for one in options]

    for token in answer.tokens:
        if offset + len(token.text) > position and possible.sum() > 1:
            # A token that ends before `position` has not chosen yet.
            branches = [
                (agreeing(other), probability)
                for other, probability in token.alternatives
                if offset + len(other) > position
            ]
            branches = [(among, probability) for among, probability in branches if among.any()]
            possible = agreeing(token.text)
            total = sum(probability for _, probability in branches)
            staying = 0.0 if total else 1.0
            for among, probability in branches:
                if (among == possible).all():
                    staying += probability / total
                else:
                    chances += reached * probability / total * among / among.sum()
            reached *= staying
        offset += len(token.text)
    return chances + reached * possible / max(possible.sum(), 1)


def sureness(answer: Answer, position: int) -> float:
    """One less the entropy of its choices from `position` on, as a share of even chances'."""
    spread = even_spread = 0.0
    ends = accumulate(len(token.text) for token in answer.tokens)
    for token in (token for token, end in zip(answer.tokens, ends, strict=True) if end > position):
        # Times and roles differ in the next character. The rest of a token is only spelling.
        options: defaultdict[str, float] = defaultdict(float)
        for text, probability in token.alternatives:
            options[text.strip()[:1]] += probability
        if chances := [chance for character, chance in options.items() if character and chance]:
            spread -= sum(chance * math.log(chance / sum(chances)) for chance in chances)
            even_spread += sum(chances) * math.log(len(chances))
    return 1 - spread / even_spread if even_spread else 1
