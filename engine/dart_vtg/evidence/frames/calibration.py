"""From an encoder's cosines to the log odds that an event is there."""

import json
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dart_vtg.video.timeline import Curve

Feature = NDArray[np.float32]

# Some footage matches every text well, and this one shows by how much.
GENERIC_TEXT = "a frame of a video"
MARK_LENGTH = 32
_ROUNDING = 0.001  # more than bfloat16's
_LEAST_DISTANCE = 0.02  # for an unknown encoder, nearly any change counts as movement


class Weights(NamedTuple):
    """Of a logistic regression. The defaults assume only that an event beats the generic text."""

    cosine: float = 45
    footage: float = -45  # the generic text's cosine with the surrounding minute
    commonness: float = 0  # the query's cosine with the mean frame of other videos
    vagueness: float = 0  # the query's cosine with the generic text
    offset: float = 0


class Calibration(NamedTuple):
    generic: Feature
    mean_frame: Feature
    weights: dict[str, Weights]  # for the "plain" and the "refined" curve; empty if never fitted
    moving_distance: float  # between the features on either side of a plain movement
    # Below these the fit saw too little to earn a query or a video any further credit.
    least_footage: float = -1
    least_commonness: float = -1

    @classmethod
    def of(cls, generic: Feature) -> Self:
        """An encoder is known by its feature for the generic text, so a copy counts as itself."""
        for known in json.loads(files(__package__).joinpath("calibrations.json").read_bytes()):
            gap = np.median(np.abs(np.resize(generic, MARK_LENGTH) - known["mark"]))
            if len(generic) == len(known["mean_frame"]) and gap < _ROUNDING:
                weights = {name: Weights(**values) for name, values in known["weights"].items()}
                mean_frame = np.array(known["mean_frame"], np.float32)
                return cls(generic, mean_frame, weights, **known["limits"])
        return cls(generic, np.zeros_like(generic), {}, _LEAST_DISTANCE)

    def terms(self, cosines: Curve, footage: Curve, text: Feature) -> list[Curve | float]:
        """What each of the weights multiplies."""
        footage = np.maximum(footage, self.least_footage)
        commonness = max(float(text @ self.mean_frame), self.least_commonness)
        return [cosines, footage, commonness, float(text @ self.generic), 1]

    def log_odds(self, weights: Weights, cosines: Curve, footage: Curve, text: Feature) -> Curve:
        terms = zip(weights, self.terms(cosines, footage, text), strict=True)
        return np.asarray(sum(weight * term for weight, term in terms))
