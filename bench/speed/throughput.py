"""Whole queries from a cold cache: ours beside the paper's recipe, start-up aside."""

import tempfile
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec

import numpy as np

from bench.labelled import pairs, spans
from bench.processes import in_own_process
from bench.speed.workload import ratio, spread, timed
from dart_vtg import Grounder
from dart_vtg.evaluation.metrics import query_scores

A, B = "A: the paper's recipe", "B: stock vLLM"
OURS, OURS_PAPER, OURS_VLLM = "dart-vtg", "dart-vtg, method paper", "dart-vtg on vLLM"
_OPTIONS = {
    A: {"method": "paper"},
    B: {"method": "paper"},
    OURS_VLLM: {"route": "adaptive"},  # or a small model would not run at all
    OURS_PAPER: {"method": "paper", "pooling": 1},
}
_EARLIER_QUERIES, _NEW_QUERIES = 10, 3
_CPU_VLLM = {"max_num_seqs": 16, "max_model_len": 4096, "kv_cache_memory_bytes": 2**31}


def measure(workload):
    names = [OURS, A, OURS_PAPER] + [B, OURS_VLLM] * bool(find_spec("vllm"))
    runs = {name: [] for name in names}
    for number in range(workload.rounds):
        for name in names[:: -1 if number % 2 else 1]:
            runs[name].append(in_own_process(run, name, workload, workload.of_round(number)))
            print(name, runs[name][-1], flush=True)

    def seconds(name, key="seconds"):
        return [one[key] for one in runs[name]]

    ratios = [
        ratio("Queries a second, against A", 5, seconds(A), seconds(OURS)),
        ratio("With method paper, against A", 2, seconds(A), seconds(OURS_PAPER)),
        ratio(
            "A video's eleventh query, against A's first",
            10,
            seconds(A, "first"),
            seconds(OURS, "later"),
        ),
    ]
    if B in runs:
        ratios.insert(1, ratio("The same on vLLM, against B", 2, seconds(B), seconds(OURS_VLLM)))
    contenders = {
        name: {
            "queries_per_second": spread(len(one["overlaps"]) / one["seconds"] for one in own),
            "miou": 100 * float(np.mean([overlap for one in own for overlap in one["overlaps"]])),
            "rounds": own,
        }
        for name, own in runs.items()
    }
    return {"ratios": ratios, "contenders": contenders}


def run(name, workload, labels):
    import torch

    with ExitStack() as stack:
        vllm_options = {"gpu_memory_utilization": 0.8} if name == B else {}
        if name in {B, OURS_VLLM} and not torch.cuda.is_available():
            from tests.support.vllm_on_cpu import OPTIONS, cpu_plugin

            stack.enter_context(cpu_plugin(torch.get_num_threads()))
            vllm_options = OPTIONS | _CPU_VLLM | {"skip_mm_profiling": True}
        options = {"cache_dir": stack.enter_context(tempfile.TemporaryDirectory())}
        options |= _OPTIONS.get(name, {})
        options |= {"backend": "vllm", "vllm_options": vllm_options} if name == OURS_VLLM else {}
        grounder = stack.enter_context(closing(Grounder(workload.settings, **options)))
        if name in {A, B}:
            found, timings = _theirs(name, grounder.describe(), vllm_options, workload, labels)
        else:
            found, timings = _ours(name, grounder, workload, labels)
    scores = (query_scores(own, one.windows, False) for own, one in zip(found, labels, strict=True))
    return timings | {"overlaps": [round(one["miou"], 3) for one in scores]}


def _theirs(name, setup, vllm_options, workload, labels):
    from bench.speed.recipe import OneAtATime, StockVllm
    from dart_vtg.models.device import Device

    device = Device.choose(workload.settings.device, setup.dtype)
    kinds = {A: OneAtATime, B: partial(StockVllm, options=vllm_options)}
    recipe = kinds[name](setup, device)
    recipe.ground([workload.warm_up])
    if name != A:
        seconds, found = timed(recipe.ground, pairs(labels))
        return [[span] if span else [] for span in found], {"seconds": seconds}
    times, found = zip(*(timed(recipe.ground, [pair]) for pair in pairs(labels)), strict=True)
    return [[span] if span else [] for [span] in found], {"seconds": sum(times), "first": times[0]}


def _ours(name, grounder, workload, labels):
    grounder.ground(*workload.warm_up)
    before = grounder.stage_seconds
    seconds, results = timed(grounder.ground_many, pairs(labels))
    assert not any(result.error for result in results), results
    stages = {stage: total - before[stage] for stage, total in grounder.stage_seconds.items()}
    timings = {"seconds": seconds, "stages": stages}
    if name == OURS:
        timings["later"] = _later_query_seconds(grounder, workload, labels)
    return list(map(spans, results)), timings


def _later_query_seconds(grounder, workload, labels):
    """The further queries are those of other videos, so none is like an earlier one."""
    video = labels[0].video
    own = [label.query for label in labels if label.video == video]
    others = list(dict.fromkeys(one.query for one in workload.labels if one.query not in own))
    new, others = others[:_NEW_QUERIES], others[_NEW_QUERIES:]
    grounder.ground_many((video, query) for query in others[: _EARLIER_QUERIES - len(own)])
    return float(np.mean([timed(grounder.ground, video, query)[0] for query in new]))
