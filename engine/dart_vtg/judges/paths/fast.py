"""The fast path: the model names the start and the end."""

import math
import re

from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.paths.prompts import time_label
from dart_vtg.judges.paths.reading import Reading, Scene
from dart_vtg.video.timeline import Span

_ANSWER = re.compile(r" ?From (\S+) s to (\S+) s")


class FastPath:
    priority = 0

    def grammar(self, scene: Scene, max_tokens: int) -> str:
        """Any two of the times that the prompt shows, in order."""
        labels = list(_choices(scene))
        starts = [f'"{label} s to " end{i + 1}' for i, label in enumerate(labels[:-1])]
        rules = [f'root ::= " "? "From " ({" | ".join(starts)}) " s"']
        for i, label in enumerate(labels[1:], 1):
            later = f" | end{i + 1}" if i + 1 < len(labels) else ""
            rules.append(f'end{i} ::= "{label}"{later}')
        return "\n".join(rules)

    def least_tokens(self, scene: Scene) -> int:
        return len(" From  s to  s") + 2 * max(map(len, _choices(scene))) + 1

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        return self.read_times(answer.text, answer.tokens, scene)

    def read_times(self, text: str, tokens: list[Token], scene: Scene) -> Reading | None:
        choices, match = _choices(scene), _ANSWER.fullmatch(text)
        if not match or not all(label in choices for label in match.groups()):
            return None
        start, end = (choices[label] for label in match.groups())
        if start >= end:
            return None
        # Only the numbers were the model's to choose; how it spelt the rest is no evidence.
        confidence = math.prod(
            token.probability for token in tokens if any(map(str.isdigit, token.text))
        )
        signs = (1 if start <= t <= end else -1 for t in scene.times_seconds)
        return Reading(Span(start, end), [(1 + sign * confidence) / 2 for sign in signs])


def _choices(scene: Scene) -> dict[str, float]:
    """Times by their labels, rising. A window's edge wins over a frame with the same label."""
    start, end = scene.window
    choices = {time_label(t): t for t in (start, *scene.times_seconds, end)}
    choices[time_label(start)] = start
    if len(choices) == 1:  # a video of under a tenth of a second
        choices[time_label(start + 0.1)] = end
    return choices
