"""From the cosine of a picture and a frame to the chance that the frame is what was meant."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from dart_vtg.evidence.frames.calibration import commonness, fitted_for
from dart_vtg.evidence.log_odds import chance_of
from dart_vtg.models.encoder import Features
from dart_vtg.video.messages import Pixels
from dart_vtg.video.timeline import Curve

FOLDER = Path(__file__).with_name("calibrations")
# A test card: colours that run across it, under a chequerboard.
_DOWN, _ACROSS = np.indices((256, 256))
CARD: Pixels = np.dstack([_DOWN, _ACROSS, (_DOWN // 64 + _ACROSS // 64) % 2 * 255]).astype(np.uint8)
# Two precisions give the card a higher cosine than this, and two encoders about 0.
_SAME_ENCODER = 0.8


class ImageCalibration(NamedTuple):
    """The defaults are rough ones, for an encoder that was never fitted."""

    card: Features
    # The slopes and offsets of two logistic regressions. That a frame is like the picture, from how
    # far their cosine exceeds the picture's commonness. That it is its very shot, from the cosine.
    alike: Features = np.array([40, -3], np.float32)
    same: Features = np.array([40, -35], np.float32)
    scenes: Features = np.zeros((0, 0), np.float32)  # the mean frame of each video of the fit
    least_commonness: float = 0.75  # a picture unlike all the scenes earns no more credit

    @classmethod
    def of(cls, card: Features) -> Self:
        """An encoder is known by its feature for the test card."""
        fitted = fitted_for(FOLDER, "card", card, _SAME_ENCODER)
        return cls(**fitted) if fitted else cls(card)

    @property
    def is_fitted(self) -> bool:
        return bool(len(self.scenes))

    def log_odds_alike(self, cosines: Curve, picture: Features, scene: Features) -> Curve:
        """`scene` is the video's mean frame."""
        common = commonness(self.scenes, picture, scene) if self.is_fitted else 0
        slope, offset = self.alike.tolist()
        return slope * (cosines - max(common, float(self.least_commonness))) + offset

    def chances(self, cosines: Curve, log_odds_alike: Curve) -> Curve:
        """What is only like the picture counts half, so that its own shot ranks above it."""
        slope, offset = self.same.tolist()
        return chance_of(log_odds_alike) * (1 + chance_of(slope * cosines + offset)) / 2
