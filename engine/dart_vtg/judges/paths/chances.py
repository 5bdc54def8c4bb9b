"""How likely a model found each of its options, from the tokens that it chose and nearly chose."""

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


def sureness(*choices: Chances) -> float:
    """1 for one option in each; 0 for chances that are spread as widely as even ones."""
    variance = even_variance = 0.0
    for chances in choices:
        places = np.arange(len(chances))
        variance += chances @ (places - chances @ places) ** 2
        even_variance += places.var()
    # A choice between two or three neighbours is doubt about an edge, and not about the event.
    return float(np.clip(1 - variance / max(even_variance, 1), 0, 1))
