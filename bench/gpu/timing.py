"""Times contenders side by side."""

import statistics
import time

import torch


def side_by_side(contenders, repeats):
    """Median and range in milliseconds, interleaved, after a warm-up of each."""
    for run in contenders.values():
        run()
    samples = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            samples[name].append(milliseconds(run))
    return {
        name: {"median_ms": statistics.median(times), "min_ms": min(times), "max_ms": max(times)}
        for name, times in samples.items()
    }


def milliseconds(run):
    if not torch.cuda.is_available():
        start = time.perf_counter()
        run()
        return 1000 * (time.perf_counter() - start)
    # CuPy and torch both use the default stream, so these events bracket either, host time too.
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)
