"""What each method is made of. No other file tests a method's name."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MethodName: TypeAlias = Literal["refined", "paper", "similarity"]


@dataclass(frozen=True)
class Method:
    name: MethodName
    version: int  # rises when its answers change, so that a bulk job never mixes two versions
    min_change: float  # frames that change less are not embedded
    refines_curve: bool  # with a second wording and each frame's best region
    reads_order: bool
    # The language model's answer is further evidence, or the answer itself, or never asked for.
    model_role: Literal["evidence", "answer"] | None

    @property
    def takes_whole_video(self) -> bool:
        return self.model_role == "answer"


METHODS: dict[MethodName, Method] = {
    "refined": Method(
        "refined",
        version=3,
        min_change=0.13,
        refines_curve=True,
        reads_order=True,
        model_role="evidence",
    ),
    "paper": Method(
        "paper",
        version=3,
        min_change=0.0,
        refines_curve=False,
        reads_order=False,
        model_role="answer",
    ),
    "similarity": Method(
        "similarity",
        version=3,
        min_change=0.13,
        refines_curve=False,
        reads_order=False,
        model_role=None,
    ),
}
