"""The slow path, Temporal Markup Prompting: an analysis, then a role for every keyframe."""

import re

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.judges.paths.chances import chances_of, sureness
from dart_vtg.judges.paths.reading import FREE_CHARACTER, FREE_LENGTHS, Reading, Scene
from dart_vtg.results import Role
from dart_vtg.video.timeline import Span

_ROLES = list(Role)
_INSIDE = {Role.START, Role.DURING, Role.END}
_LEAD = " Analysis: "
_WORD = re.compile(r"[a-z]+")
_ANSWER = re.compile(r" ?Analysis: (.*)((?:\n\d+: \w+)+)")


class MarkupPath:
    priority = 1

    def grammar(self, scene: Scene, max_tokens: int) -> str:
        """Answers are ASCII, so a bound on characters is a bound on tokens."""
        count = len(scene.times_seconds)
        room = min(max_tokens - _fixed_characters(count), FREE_LENGTHS[1])
        rules = [
            f'root ::= " "? "{_LEAD.lstrip()}" {FREE_CHARACTER}{{1,{room}}} "\\n1: " frame1-before'
        ]
        for number in range(1, count + 1):
            for role, later in zip(_ROLES, [*_ROLES[1:], None], strict=True):
                rest = f' "\\n{number + 1}: " frame{number + 1}-{role}' if number < count else ""
                otherwise = f" | frame{number}-{later}" if later else ""
                rules.append(f'frame{number}-{role} ::= "{role}"{rest}{otherwise}')
        return "\n".join(rules)

    def least_tokens(self, scene: Scene) -> int:
        return _fixed_characters(len(scene.times_seconds)) + FREE_LENGTHS[0]

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        if not (match := _ANSWER.fullmatch(answer.text)):
            return None
        words = list(_WORD.finditer(answer.text, match.start(2)))
        if len(words) != len(scene.times_seconds) or any(word[0] not in _ROLES for word in words):
            return None
        roles = [Role(word[0]) for word in words]
        inside: dict[float, float] = {}
        times = scene.times_seconds
        for time, word, previous in zip(times, words, [Role.BEFORE, *roles], strict=False):
            allowed = _ROLES[_ROLES.index(previous) :]
            chances = chances_of([*allowed], answer, word.start())
            if (previous, word[0]) == (Role.BEFORE, Role.AFTER) and inside:
                inside[(max(inside) + time) / 2] = float(chances[-1])  # it fell between two frames
            inside[time] = float(chances @ [role in _INSIDE for role in allowed])
        sure, absent = sureness(answer, match.start(2)), 1 - max(inside.values())
        return Reading(span_of_roles(roles, scene), inside, sure, absent, roles, match[1].strip())


def span_of_roles(roles: list[Role], scene: Scene) -> Span | None:
    """Roles never go backwards, so the first and last frames inside cover incomplete markup too."""
    inside = [i for i, role in enumerate(roles) if role in _INSIDE]
    if not inside:
        return None
    times, first, last = scene.times_seconds, inside[0], inside[-1]
    if first < last:
        return Span(times[first], times[last])
    before, here, after = [scene.window[0], *times, scene.window[1]][first : first + 3]
    return Span((before + here) / 2, (here + after) / 2)


def _fixed_characters(frame_count: int) -> int:
    """All but the analysis, at its longest, and one for the stop token."""
    return len(_LEAD) + sum(len(f"\n{n}: during") for n in range(1, frame_count + 1)) + 1
