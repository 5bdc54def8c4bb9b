"""The slow path, Temporal Markup Prompting: an analysis, then a role for every keyframe."""

import bisect
import re
from itertools import accumulate

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.judges.paths.reading import FREE_CHARACTER, FREE_LENGTHS, Reading, Scene
from dart_vtg.results import Role
from dart_vtg.video.timeline import Span

_ROLES = list(Role)
_INSIDE = {Role.START, Role.DURING, Role.END}
_ROLE_BY_INITIAL = {role[0]: role for role in Role}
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
        offsets = [0, *accumulate(len(token.text) for token in answer.tokens)]
        inside = [_chance_inside(answer, offsets, word.start()) for word in words]
        return Reading(span_of_roles(roles, scene), inside, roles, match[1].strip())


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


def _chance_inside(answer: Answer, offsets: list[int], position: int) -> float:
    """A role is decided by its first letter: weigh the tokens that could have supplied it."""
    index = bisect.bisect_right(offsets, position) - 1
    token, letter = answer.tokens[index], position - offsets[index]
    votes = [
        (role in _INSIDE, probability)
        for text, probability in token.alternatives
        if (role := _ROLE_BY_INITIAL.get(text[letter : letter + 1]))
    ]
    return sum(p for is_inside, p in votes if is_inside) / sum(p for _, p in votes)
