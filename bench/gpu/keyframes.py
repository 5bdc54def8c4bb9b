"""Keyframes and entropy: the product's kernels against batched torch and a loop over queries."""

import numpy as np
import torch

from bench.gpu.timing import side_by_side
from dart_kernels import VideoQueries, analyse
from dart_kernels.analysis import select_on_device
from dart_kernels.chunks import split_into_chunks
from dart_kernels.entropy import batched_eigenvalues
from tests.support import reference
from tests.support.reference import DEFAULTS

QUERIES_PER_VIDEO = 4
LOOPED_QUERIES = 16  # the loop is timed on these, and scaled
CHECKED_VIDEOS = 4


def torch_select(features, times, queries):
    """Dense base kernels shared by a video's queries, and no synchronisation in the loop."""
    videos, frames, _ = features.shape
    visual = (1 - features @ features.mT) / DEFAULTS.visual_sigma**2
    temporal = (times[:, :, None] - times[:, None]) ** 2 / (2 * DEFAULTS.temporal_sigma_seconds**2)
    bases = torch.exp(-visual - temporal)
    scores = (queries @ features.mT).flatten(0, 1)
    lowest, highest = scores.aminmax(dim=1, keepdim=True)
    spread = (highest - lowest).clamp(min=DEFAULTS.min_score_range)
    residuals = torch.sigmoid((scores - highest) / (DEFAULTS.relevance_temperature * spread))
    roots, floor = residuals.sqrt(), DEFAULTS.stop_ratio * residuals.amax(dim=1)
    rows = torch.arange(len(scores), device=scores.device)
    video_of = rows // (len(scores) // videos)
    factor = scores.new_zeros(len(scores), DEFAULTS.max_keyframes, frames)
    keyframes = []
    for step in range(DEFAULTS.max_keyframes):
        near_best = residuals.amax(dim=1, keepdim=True) * (1 - DEFAULTS.tie_tolerance)
        picks = (residuals >= near_best).byte().argmax(dim=1)
        gains = residuals[rows, picks]
        keyframes.append(torch.where(gains >= floor, picks, -1))
        row = (bases[video_of, picks] * roots * roots[rows, picks, None])[:, None]
        row = torch.baddbmm(row, factor[rows, :step, picks][:, None], factor[:, :step], alpha=-1)
        factor[:, step] = entry = row[:, 0] * torch.maximum(gains, floor).rsqrt()[:, None]
        residuals.addcmul_(entry, entry, value=-1)
    return torch.stack(keyframes, dim=1), bases, roots


def torch_analyse(features, times, queries):
    keyframes, bases, roots = torch_select(features, times, queries)
    roots = roots.unflatten(0, (len(bases), -1))
    kernels = (roots[..., None] * bases[:, None] * roots[..., None, :]).flatten(0, 1)
    eigenvalues = torch.linalg.eigvalsh(kernels).clamp(min=0)
    shares = eigenvalues / eigenvalues.sum(dim=1, keepdim=True)
    return keyframes, torch.special.entr(shares).sum(dim=1) / np.log(kernels.shape[1])


def measure(xp, device, query_count, frames, repeats):
    """`xp` is CuPy, or NumPy for a rehearsal. torch gets its input already stacked."""
    each = min(QUERIES_PER_VIDEO, query_count)
    distinct = [reference.random_video(seed, frames, each, 768) for seed in range(32)]
    host = [distinct[i % len(distinct)] for i in range(query_count // each)]
    videos = [VideoQueries(xp.array(f), times, xp.array(q)) for f, times, q in host]
    stacked = [
        torch.from_numpy(np.stack(part)).float().to(device) for part in zip(*host, strict=True)
    ]
    features, times, queries = stacked
    looped = [divmod(i, each) for i in range(min(LOOPED_QUERIES, query_count))]

    def loop():
        for video, query in looped:
            torch_analyse(
                features[video, None], times[video, None], queries[video, query][None, None]
            )

    timings = side_by_side(
        {
            "select": lambda: [
                select_on_device(c, DEFAULTS) for c in split_into_chunks(videos, DEFAULTS)
            ],
            "torch_select": lambda: torch_select(*stacked),
            "analyse": lambda: analyse(videos),
            "torch_analyse": lambda: torch_analyse(*stacked),
            "loop_sample": loop,
        },
        repeats,
    )
    median = {name: timing["median_ms"] for name, timing in timings.items()}
    loop_ms = median["loop_sample"] * query_count / len(looped)
    checked = host[:CHECKED_VIDEOS]
    ours = [(r.keyframes, r.entropy) for r in analyse(videos)[:CHECKED_VIDEOS]]
    theirs = torch_analyse(*(part[:CHECKED_VIDEOS] for part in stacked))
    return {
        "queries": query_count,
        "frames": frames,
        "timings": timings,
        "select_speedup": median["torch_select"] / median["select"],
        "analyse_speedup": median["torch_analyse"] / median["analyse"],
        "speedup_over_loop": loop_ms / median["analyse"],
        "agreement": agreement(
            checked, *(xp.concatenate(part) for part in zip(*ours, strict=True))
        ),
        "torch_agreement": agreement(checked, *theirs),
    }


def agreement(videos, keyframes, entropy):
    """With the float64 reference."""
    kernels = [reference.query_kernel(v, q) for v in videos for q in range(len(v.queries))]
    same = [
        [pick for pick in row if pick >= 0] == reference.determinant_greedy(kernel)
        for row, kernel in zip(keyframes.tolist(), kernels, strict=True)
    ]
    errors = np.array(entropy.tolist()) - [reference.entropy(kernel) for kernel in kernels]
    return {"same_keyframes": float(np.mean(same)), "max_entropy_error": float(abs(errors).max())}


def eigenvalue_solvers(xp, frames, count, repeats):
    kernel = reference.query_kernel(reference.random_video(0, frames, 1), 0)
    matrices = xp.tile(xp.asarray(kernel, np.float32), (count, 1, 1))
    contenders = {
        "in_use": lambda: batched_eigenvalues(matrices),
        xp.__name__: lambda: xp.linalg.eigvalsh(matrices),
    }
    return {"frames": frames, "matrices": count, "timings": side_by_side(contenders, repeats)}
