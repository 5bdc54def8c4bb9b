"""Frames from outside the event: DPP keyframes crowd round the similarity peaks."""

_CANDIDATES = 6


def context_samples(window: range, keyframes: list[int], most: int) -> list[int]:
    """Those furthest from any keyframe, of a few fixed places that a video's queries share."""
    spacing = len(window) / _CANDIDATES
    candidates = {window[int((i + 0.5) * spacing)] for i in range(_CANDIDATES)}
    distance = {c: min(abs(c - keyframe) for keyframe in keyframes) for c in sorted(candidates)}
    far = [c for c in distance if distance[c] > spacing * window.step / 2]
    return sorted(far, key=lambda c: -distance[c])[: max(most, 0)]
