"""From an encoder's cosines to the log odds that an event is there."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file

from dart_vtg.models.encoder import Features
from dart_vtg.video.timeline import Curve

FOLDER = Path(__file__).with_name("calibrations")
# It means nothing, so its cosines show what a frame gives any text.
NONSENSE = "xqzt vbnk"
_SAME_ENCODER = 0.995  # the cosine of two precisions' features for it is higher
_SAME_SCENE, _NEAREST_SCENES = 0.97, 3
# With no calibration: log odds for a cosine above the nonsense's, and for one equal to it.
_ROUGH_SLOPE, _NONSENSE_LOG_ODDS = 45, -1.5
# A query earns at most this many times the usual slope for its lead over nonsense.
_MOST_LEAD_WEIGHT, _PEAK_SAMPLES = 2.5, 3


class Calibration(NamedTuple):
    nonsense: Features
    # A logistic regression's weights for a cosine, the query's commonness, and 1.
    plain: Features | None = None
    refined: Features | None = None
    scenes: Features = np.zeros((0, 0), np.float32)  # the mean frame of each video of the fit
    least_commonness: float = -1  # below this the fit saw too little to earn a query more credit
    moving_distance: float = 0.02  # between the features on either side of a plain movement

    @classmethod
    def of(cls, nonsense: Features) -> Self:
        """An encoder is known by its feature for nonsense, so a copy of it counts as itself."""
        fitted = fitted_for(FOLDER, "nonsense", nonsense, _SAME_ENCODER)
        return cls(**fitted)._replace(nonsense=nonsense) if fitted else cls(nonsense)

    def commonness(self, text: Features, scene: Features) -> float:
        return max(commonness(self.scenes, text, scene), float(self.least_commonness))

    def log_odds(
        self, cosines: Curve, nonsense: Curve, text: Features, scene: Features, is_refined: bool
    ) -> Curve:
        """`nonsense` is that text's own curve, and `scene` the video's mean frame."""
        if (weights := self.refined if is_refined else self.plain) is None:
            return _ROUGH_SLOPE * (cosines - nonsense.mean()) + _NONSENSE_LOG_ODDS
        slope, per_commonness, offset = weights.tolist()
        curve = slope * cosines + per_commonness * self.commonness(text, scene) + offset
        peak = np.argsort(cosines)[-_PEAK_SAMPLES:]
        lead = (cosines[peak] - nonsense[peak]).mean()
        most = _MOST_LEAD_WEIGHT * slope * lead + _NONSENSE_LOG_ODDS
        return curve - max(curve[peak].mean() - most, 0)


def fitted_for(folder: Path, name: str, feature: Features, min_cosine: float) -> dict[str, Any]:
    """The arrays of the stored calibration whose array `name` is this feature; else none."""
    for path in folder.glob("*.safetensors"):
        arrays = {key: array.astype(np.float32) for key, array in load_file(path).items()}
        if feature.shape == arrays[name].shape and feature @ arrays[name] > min_cosine:
            return arrays
    return {}


def commonness(scenes: Features, query: Features, scene: Features) -> float:
    """How well a query matches other videos at best. A match must beat that to mean much."""
    likeness = scenes @ scene / np.linalg.norm(scenes, axis=1) / np.linalg.norm(scene)
    others = np.sort(scenes[likeness < _SAME_SCENE] @ query)[-_NEAREST_SCENES:]
    return float(others.mean()) if len(others) else 0
