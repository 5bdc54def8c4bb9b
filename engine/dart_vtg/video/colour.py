"""Reads a frame's colour tags, and maps HDR and wide-gamut pictures to ordinary BT.709."""

from functools import cache

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

from dart_vtg.video.messages import Pixels

# Matrices, by their numbers in H.273. FFmpeg's scaler refuses those that are not listed.
BT709, _BT601, _BT2020, _BT2020_CONSTANT_LUMINANCE = 1, 6, 9, 10
_KNOWN_MATRICES = {BT709, 4, 5, _BT601, 7, _BT2020}
_HDR = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}
# Linear RGB in other primaries to BT.709's.
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_FROM_PRIMARIES: dict[int, object] = {
    ColorPrimaries.BT709: np.eye(3),
    ColorPrimaries.SMPTE432: _FROM_P3,
}
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # BT.2408
_KNEE = 0.75  # of white: what is darker is kept, and all that is brighter shares the rest
_GAMMA = 2.4  # BT.1886
_ROWS_AT_ONCE = 32  # which stay in the processor's cache


def settle_matrix(frame: VideoFrame) -> None:
    """Where the tag is missing or unusable, takes the matrix that players assume."""
    if frame.colorspace in _KNOWN_MATRICES:
        return
    if frame.colorspace == _BT2020_CONSTANT_LUMINANCE or needs_mapping(frame):
        frame.colorspace = _BT2020
    else:
        is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
        frame.colorspace = BT709 if is_hd else _BT601


def needs_mapping(frame: VideoFrame) -> bool:
    return frame.color_trc in _HDR or frame.color_primaries == ColorPrimaries.BT2020


def mapped(rgb: NDArray[np.uint16], transfer: int, primaries: int) -> Pixels:
    """FFmpeg's scaler can do this too, but takes 3 s to prepare for each new size."""
    gamut = np.array(_FROM_PRIMARIES.get(primaries, _FROM_BT2020), np.float32).T
    pixels = np.empty(rgb.shape, np.uint8)
    for top in range(0, len(rgb), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        light = _light(transfer).take(rgb[rows].reshape(-1, 3))
        if transfer == ColorTrc.ARIB_STD_B67:  # from the scene's light to a screen's
            light *= (light @ _BT2020_LUMINANCE)[:, None] ** 0.2 * (_HLG_PEAK_NITS / _WHITE_NITS)
        light = light @ gamut
        if transfer in _HDR:  # by the brightest channel, so that hues stay
            peak = np.maximum(np.maximum(light[:, 0], light[:, 1]), np.maximum(light[:, 2], _KNEE))
            excess, room = peak - _KNEE, 1 - _KNEE
            light *= ((_KNEE + room * excess / (excess + room)) / peak)[:, None]
        steps = (light.clip(0, 1) * 65535).astype(np.uint16)
        pixels[rows] = _levels().take(steps).reshape(pixels[rows].shape)
    return pixels


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """For each 16-bit value, by BT.2100. White is 1, but for HLG, whose peak is."""
    signal = np.linspace(0, 1, 2**16, dtype=np.float32)
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (1 / 78.84375)
        share = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        return share ** (1 / 0.1593017578125) * (10_000 / _WHITE_NITS)
    if transfer == ColorTrc.ARIB_STD_B67:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    return signal**_GAMMA


@cache
def _levels() -> Pixels:
    return (np.linspace(0, 1, 2**16) ** (1 / _GAMMA) * 255).round().astype(np.uint8)
