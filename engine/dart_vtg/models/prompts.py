"""The prompts, written once for all models."""

from dataclasses import dataclass

NOT_THERE = "Not there"
# Control tokens and chat markers are spelt with these brackets.
_HARMLESS = str.maketrans('<>[]"', "\u2039\u203a()'")


@dataclass(frozen=True)
class Prompts:
    """Format strings. Frames come before the query, so that prompts can share a prefix.

    `frame` takes {number} and {time}; `fast`, `slow` and `generic` take {query}, {start} and
    {end}. `absent` ends a question about times, except with the `paper` method.
    The answers' form is fixed by the grammars, whatever the wording.
    """

    frame: str = "Frame {number} at {time} s:"
    fast: str = (
        "These frames come from a video that runs from {start} s to {end} s.\n"
        'Event: "{query}"\n'
        "When does the event start and end? Use the times above, and answer in the form "
        '"From START s to END s".'
    )
    slow: str = (
        "These frames come from a video that runs from {start} s to {end} s.\n"
        'Event: "{query}"\n'
        'First write one short line that starts with "Analysis:". Name the actions that make up '
        "the event, how they relate in time, and roughly where in the video the event lies.\n"
        'Then write a line "NUMBER: ROLE" for every frame. The role says where the frame stands '
        "in the event: before, start, during, end or after. Roles never go backwards."
    )
    generic: str = (
        "These frames come from a video that runs from {start} s to {end} s.\n"
        'Event: "{query}"\n'
        "When does the event start and end? Think step by step on one line that starts with "
        '"Reasoning:". Then use the times above, and answer in the form "From START s to END s".'
    )
    absent: str = f'If the frames do not show the event, answer "{NOT_THERE}".'


def as_plain_text(query: str) -> str:
    """The query on one line, unable to close its quotes or to spell a control token."""
    return " ".join(query.translate(_HARMLESS).split())


def time_label(seconds: float) -> str:
    return f"{seconds:.1f}"
