"""Transcribing real speech, repeated to any length, and queries on an hour of subtitles."""

import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bench.speech.fitting import talks
from bench.speech.library import write_talk
from dart_vtg import Grounder, Settings


def measure(
    folder: Path, settings: Settings, minutes: float, with_stock: bool
) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as scratch:
        sound, settings = Path(scratch, "long.flac"), settings.changed(cache_dir=scratch)
        videos = sorted(folder.glob("*.mp4"))
        inputs = [word for video in videos for word in ("-i", video)]
        looped = f"concat=n={len(videos)}:v=0:a=1,aresample=16000,aloop=-1:2e9"
        command = [*inputs, "-filter_complex", looped, "-ac", "1", "-t", str(60 * minutes), sound]
        subprocess.run(["ffmpeg", "-v", "error", *command], check=True)
        report = {"minutes": minutes, "dart-vtg": _apart(_ours, sound, settings)}
        if with_stock:
            report["faster-whisper"] = _apart(_stock, sound, settings)
            report["later queries, ms"] = _later_queries(Path(scratch), settings)
        return report


def _apart(work: Callable[[Path, Settings], int], *arguments: object) -> dict[str, float]:
    """In a process of its own, from its start to its last word."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_timed, work, *arguments).result()


def _timed(work: Callable[..., int], *arguments: object) -> dict[str, float]:
    start, cpu = time.perf_counter(), time.process_time()
    words = work(*arguments)
    status = Path("/proc/self/status").read_text()
    cpu = time.process_time() - cpu + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "CPU seconds": round(cpu, 1),
        "peak MiB": int(status.partition("VmHWM:")[2].split()[0]) >> 10,
        "words": words,
    }


def _ours(sound: Path, settings: Settings) -> int:
    with Grounder(settings, evidence="speech") as grounder:
        return sum(len(one.text.split()) for one in grounder.transcribe(sound).sentences)


def _stock(sound: Path, settings: Settings) -> int:
    """Its README's call for a CPU, on the same int8 weights and threads, with word times."""
    from faster_whisper import WhisperModel

    from dart_vtg.models.checkpoint import Checkpoint
    from dart_vtg.models.device import cpu_threads
    from dart_vtg.models.int8.keeping import kept_path

    folder = kept_path(Checkpoint.find(settings.speech_model), "whisper")
    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=cpu_threads())
    segments, _ = model.transcribe(str(sound), word_timestamps=True)
    return sum(len(segment.words) for segment in segments)


def _later_queries(folder: Path, settings: Settings) -> dict[str, object]:
    """Each is new to the engine, so no vector of it is at hand."""
    video, report = write_talk(folder / "hour.mka", seed=0), {}
    asked = {
        "quotation": [f'he says "{" ".join(c.text.split()[:8])}"' for c in talks()[0].cues],
        "topic": [f"he talks about {topic}" for topic, _ in talks()[0].topics],
    }
    with Grounder(settings, evidence="speech") as grounder:
        for kind, queries in asked.items():
            times = []
            for query in queries:
                start = time.perf_counter()
                grounder.ground(video, query)
                times.append(round(1000 * (time.perf_counter() - start)))
            first, *later = times
            report[kind] = {"first": first, "median": statistics.median(later), "most": max(later)}
    return report
