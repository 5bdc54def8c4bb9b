"""Parts of a frame that get their own features, from the one pass that gave the whole frame's."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

_REGIONS_A_SIDE = 3
_SIDE_SHARE = 4 / 7


def region_masks(patch_count: int) -> NDArray[np.bool_]:
    """What SigLIP's pooling head is shown of nine overlapping squares: (9, patches)."""
    side = math.isqrt(patch_count)
    width = max(round(side * _SIDE_SHARE), 1)
    offsets = [(side - width) * step // (_REGIONS_A_SIDE - 1) for step in range(_REGIONS_A_SIDE)]
    masks = np.zeros((_REGIONS_A_SIDE**2, side, side), bool)
    for region, (top, left) in zip(masks, product(offsets, repeat=2), strict=True):
        region[top : top + width, left : left + width] = True
    return masks.reshape(len(masks), -1)
