"""A dual encoder: frames and queries as unit vectors in one space."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.errors import RequestError
from dart_vtg.models.device import Device
from dart_vtg.video.messages import FrameSize, Pixels

Features: TypeAlias = NDArray[np.float32]


class QueryFeature(NamedTuple):
    feature: Features
    was_cut: bool  # longer than the encoder reads


class Encoder(Protocol):
    device: Device
    frame_size: FrameSize
    max_query_tokens: int
    signature: tuple[str, str, FrameSize]  # revision, precision and size decide a frame's feature

    def embed_runs(self, runs: Sequence[Pixels]) -> Features:
        """Runs of consecutive frames to features (frames, views, D).

        The first view is the whole frame, and any others are its regions.
        """

    def embed_queries(self, queries: Sequence[str]) -> list[QueryFeature]: ...


def unit(features: Features) -> Features:
    if not np.isfinite(features).all():
        raise RequestError("the encoder overflowed; use --dtype float32")
    return features / np.linalg.norm(features, axis=-1, keepdims=True).clip(1e-12)
