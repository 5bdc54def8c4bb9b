"""Each feature on a job and on one ten times as large."""

import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain, cycle, islice
from pathlib import Path

import psutil

from bench.labelled import spans
from bench.processes import in_own_process
from bench.speed.workload import PLANTED_SCENE, timed
from dart_launch.evaluation import evaluate
from dart_launch.exports import write_clips, write_export
from dart_launch.page.report import write_report
from dart_vtg import Grounder, Moment
from dart_vtg.sample_clip import HEIGHT, QUERIES, WIDTH, panned, photograph
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.playback import pictures, source_of
from dart_vtg.video.timeline import Span
from dart_vtg.video.writing import write_pictures

_FPS, _EVENT_SECONDS = 6, 10


def measure(workload, short_seconds=360):
    size = FrameSize(WIDTH, HEIGHT, "stretch")
    footage = [one for v in workload.videos for one in pictures(source_of(v), 0, size, _FPS)]
    runs = []
    for scale in (1, 10):
        seconds = scale * short_seconds
        start, frames = round(0.71 * seconds), cycle(footage)
        shots = [
            islice(frames, start * _FPS),
            panned(photograph(PLANTED_SCENE), _EVENT_SECONDS * _FPS),
        ]
        shots.append(islice(frames, (seconds - start - _EVENT_SECONDS) * _FPS))
        video = write_pictures(workload.folder / f"long-{scale}.mp4", chain(*shots), _FPS)
        runs.append(
            in_own_process(run, workload, video, Span(start, start + _EVENT_SECONDS), scale)
        )
        print(runs[-1], flush=True)
    return {"growth": {name: [one[name] for one in runs] for name in runs[0]}}


def run(workload, video, event, scale):
    with (
        tempfile.TemporaryDirectory() as name,
        Grounder(workload.settings, cache_dir=name) as grounder,
    ):
        folder, figures = Path(name), {}
        grounder.ground(*workload.warm_up)
        seconds, result, peak = _with_peak_megabytes(grounder.ground, video, QUERIES[PLANTED_SCENE])
        figures["A long video, seconds"], figures["Its peak memory, MB"] = seconds, peak
        figures["Its event's IoU, per cent"] = 100.0 * spans(result)[0].iou(event)
        figures["Another query of it, seconds"] = timed(
            grounder.ground, video, workload.labels[0].query
        )[0]

        step = result.duration_seconds / (5 * scale)
        moments = [
            Moment(start_seconds=n * step, end_seconds=n * step + 5, score=1)
            for n in range(5 * scale)
        ]
        cut = [result.model_copy(update={"moments": moments, "found": True})]
        figures["5 or 50 clips of it, seconds"] = timed(write_clips, cut, folder / "clips")[0]
        figures["Their EDL, milliseconds"] = 1000 * timed(write_export, cut, folder / "cut.edl")[0]

        def report():
            drawn = [grounder.illustrate(video, result) for _ in range(3 * scale)]
            write_report(folder / "report.html", "", [result] * len(drawn), drawn)

        figures["A report of 3 or 30 results, seconds"] = timed(report)[0]
        (library := folder / "library").mkdir()
        for number, clip in enumerate(sorted((folder / "clips").iterdir())):
            shutil.copy(clip, library / f"{number}.mp4")
        for title, query in [
            ("Indexing and searching the clips", "a cat"),
            ("Searching again", "a dog"),
        ]:
            figures[f"{title}, seconds"] = timed(
                grounder.search, library, query, method="similarity"
            )[0]
        figures["Scoring 2,000 or 20,000 predictions, seconds"] = _scoring_seconds(
            folder, 2000 * scale
        )
    return figures


def _with_peak_megabytes(function, *arguments):
    """Of this process and its decoders, while the call lasts."""
    process, peak = psutil.Process(), 0
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(timed, function, *arguments)
        while wait([call], 0.05).not_done:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()]
                peak = max(peak, sum(one.memory_info().rss for one in family))
        return *call.result(), peak / 2**20


def _scoring_seconds(folder, count):
    labels, predictions = folder / "labels.txt", folder / "predictions.jsonl"
    labels.write_text("".join(f"v{n // 3} 1 5##event {n}\n" for n in range(count)))
    rows = ({"id": n + 1, "pred_relevant_windows": [[n % 4, 6]] * 10} for n in range(count))
    predictions.write_text("\n".join(map(json.dumps, rows)))
    return timed(evaluate, labels, predictions=predictions)[0]
