"""The fast path: the model names the start and the end."""

import re

import numpy as np

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.judges.paths.chances import chances_of, sureness
from dart_vtg.judges.paths.reading import Reading, Scene
from dart_vtg.models.prompts import NOT_THERE, time_label
from dart_vtg.video.timeline import Span

_ANSWER = re.compile(rf" ?(From (\S+) s to (\S+) s|{NOT_THERE})")


class FastPath:
    priority = 0

    def grammar(self, scene: Scene, max_tokens: int) -> str:
        """Any two of the times that the prompt shows, in order."""
        labels = list(_choices(scene))
        starts = [f'"{label} s to " end{i + 1}' for i, label in enumerate(labels[:-1])]
        absent = f' | "{NOT_THERE}"' * scene.may_be_absent
        rules = [f'root ::= " "? ("From " ({" | ".join(starts)}) " s"{absent})']
        for i, label in enumerate(labels[1:], 1):
            later = f" | end{i + 1}" if i + 1 < len(labels) else ""
            rules.append(f'end{i} ::= "{label}"{later}')
        return "\n".join(rules)

    def least_tokens(self, scene: Scene) -> int:
        return len(" From  s to  s") + 2 * max(map(len, _choices(scene))) + 1

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        return self.read_times(answer, 0, scene)

    def read_times(self, answer: Answer, position: int, scene: Scene) -> Reading | None:
        if not (match := _ANSWER.fullmatch(answer.text, position)):
            return None
        absent = float(chances_of(["From", NOT_THERE], answer, match.start(1))[1])
        if match[1] == NOT_THERE:
            return Reading(None, {0: 0}, sureness(answer, match.start(1)), absent)
        choices = _choices(scene)
        labels, times = list(choices), np.array(list(choices.values()))
        if not (match[2] in choices and match[3] in choices):
            return None
        if (later := labels.index(match[2]) + 1) > labels.index(match[3]):
            return None
        starts = chances_of(labels[:-1], answer, match.start(2))
        ends = chances_of(labels[later:], answer, match.start(3))
        # A time that it names stands for those nearest to it, so its answer is plain only between.
        between = (times[:-1] + times[1:]) / 2
        chances = starts.cumsum() * np.pad(ends, (later - 1, 0))[::-1].cumsum()[::-1]
        inside = dict(zip(between.tolist(), chances.tolist(), strict=True))
        span = Span(choices[match[2]], choices[match[3]])
        return Reading(span, inside, sureness(answer, match.start(2)), absent)


def _choices(scene: Scene) -> dict[str, float]:
    """Times by their labels, rising. A window's edge wins over a frame with the same label."""
    start, end = scene.window
    choices = {time_label(t): t for t in (start, *scene.times_seconds, end)}
    choices[time_label(start)] = start
    if len(choices) == 1:  # a video of under a tenth of a second
        choices[time_label(start + 0.1)] = end
    return choices
