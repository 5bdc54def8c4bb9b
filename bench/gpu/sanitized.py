"""A few launches of each CUDA kernel, for compute-sanitizer to watch."""

import cupy

from dart_kernels import VideoQueries
from dart_kernels.chunks import split_into_chunks
from dart_kernels.fused import select_fused
from tests.support.reference import DEFAULTS, random_video

cupy.cuda.set_allocator(None)  # a pool would hide overruns inside its own blocks
sizes = [(1, 1), (33, 768), (37, 768), (129, 7), (384, 24), (700, 8)]
videos = [VideoQueries(*map(cupy.asarray, random_video(0, m, 2, d))) for m, d in sizes]
for chunk in split_into_chunks(videos, DEFAULTS):
    assert (select_fused(chunk, DEFAULTS).keyframes[:, 0] >= 0).all()
