"""How long a search of what was said takes, over generated subtitles of an hour each.

Their sentences are the development talks' words, drawn at random. Embedding them would take hours,
so the index is given random vectors, which take as long to compare.
"""

import random
import statistics
import tempfile
import time
from functools import cache
from pathlib import Path

import av
import numpy as np
from pysubs2 import SSAEvent, SSAFile

from bench.speech.fitting import talks
from dart_vtg import Grounder, Settings
from dart_vtg.library.spoken_index import SpokenIndex
from dart_vtg.models.checkpoint import Checkpoint

_SENTENCES, _WORDS, _SECONDS = 600, 15, 6  # 150 words a minute
_SETTLING_SECONDS = 2.1


@cache
def _words() -> list[str]:
    return [word.strip(".,?") for talk in talks() for cue in talk.cues for word in cue.text.split()]


def write_talk(path: Path, seed: int, planted: str | None = None) -> Path:
    """An hour's subtitles, beside a sound file that is silent at both ends and empty between."""
    chance = random.Random(seed)
    lines = [" ".join(chance.choices(_words(), k=_WORDS)) + "." for _ in range(_SENTENCES)]
    lines[_SENTENCES // 2] = planted or lines[_SENTENCES // 2]
    file, step = SSAFile(), 1000 * _SECONDS
    file.extend(SSAEvent(n * step, (n + 1) * step, line) for n, line in enumerate(lines))
    file.save(str(path.with_suffix(".srt")))
    with av.open(path, "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        for second in (0, _SENTENCES * _SECONDS):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 8000, 8000 * second
            container.mux(stream.encode(frame))
    time.sleep(_SETTLING_SECONDS * (seed == 0))
    return path


def measure(settings: Settings, hours: int) -> dict[str, object]:
    sentences = [cue.text for talk in talks() for cue in talk.cues if len(cue.text.split()) > 15][
        :10
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder, settings = Path(scratch, "talks").resolve(), settings.changed(cache_dir=scratch)
        folder.mkdir()
        for seed in reversed(range(hours)):
            write_talk(folder / f"{seed}.mka", seed, sentences[seed] if seed < 10 else None)
        with Grounder(settings, evidence="speech") as grounder:
            start = time.perf_counter()
            grounder.search(folder, '"a first search indexes"')
            indexing, times, right = time.perf_counter() - start, [], 0
            for seed, sentence in enumerate(sentences[:hours]):
                words = sentence.split()[2:12]
                words[4] = "misheard"
                start = time.perf_counter()
                [best, *_] = grounder.search(folder, f'someone says "{" ".join(words)}"')
                times.append(time.perf_counter() - start)
                right += best.found and Path(best.video).stem == str(seed)

        index, chance = SpokenIndex(folder, settings), np.random.default_rng(0)
        encoder, numbers = Checkpoint.find(settings.sentence_encoder).revision, index.numbers()
        vectors = chance.standard_normal((_SENTENCES, 768), np.float32)
        for number in numbers.values():
            index.put_meanings(number, encoder, vectors)
        start = time.perf_counter()
        index.by_meaning(vectors[0], encoder, 10, set(numbers.values()))
        return {
            "hours": hours,
            "indexing the words, s": round(indexing, 1),
            "a quotation, median s": round(statistics.median(times), 2),
            "planted quotations ranked first": f"{right} of {len(times)}",
            "a topic's shortlist, s": round(time.perf_counter() - start, 2),
            "index, MB": index.path.stat().st_size // 10**6,
        }
