"""The constants of keyframe selection."""

from dataclasses import dataclass
from typing import Literal

# Frames further apart than this many temporal sigmas contribute under 2e-8, and count as 0.
BAND_SIGMAS = 6.0
# Below this share of the first residual, what is left of a float32 Cholesky factor is rounding.
RESIDUAL_FLOOR = 1e-5


@dataclass(frozen=True)
class KernelSettings:
    """The `printed` rules are the paper's own; docs/method.md says why they are not the default."""

    visual_sigma: float = 0.5
    temporal_sigma_seconds: float = 2.0
    relevance_temperature: float = 0.1
    min_score_range: float = 0.02
    relevance_rule: Literal["scaled", "printed"] = "scaled"
    stop_ratio: float = 0.05
    stop_rule: Literal["residual", "printed"] = "residual"
    tie_tolerance: float = 1e-4
    max_keyframes: int = 24
    memory_budget_bytes: int = 256 * 2**20
