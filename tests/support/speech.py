"""Subtitles with known times, and a voice that speaks at known times."""

import json
import shutil
from fractions import Fraction
from functools import cache

import av
import numpy as np
from pysubs2 import SSAEvent, SSAFile

from tests.support.clips import numbered_picture

WHISPER = "openai/whisper-tiny"
LINES = [
    (0.2, 2.8, "The rocket lifts off at dawn tomorrow."),
    (3.1, 4.9, "Grandma is so proud of you!"),
    (5.2, 8.8, "Knead the flour and water, then let the dough rise overnight."),
]
# Each with its phonemes, so that the voice needs no other program.
SPOKEN = {
    "The garden is full of yellow flowers.": "ðə ɡˈɑːɹdən ɪz fˈʊl ʌv jˈɛloʊ flˈaʊɚz.",  # noqa: RUF001
    "My brother paid the bank on Monday.": "maɪ bɹˈʌðɚ pˈeɪd ðə bˈæŋk ˌɔn mˈʌndeɪ.",  # noqa: RUF001
}
_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 22_050


def write_subtitles(path, lines=LINES, **options):
    file = SSAFile()
    file.extend(
        SSAEvent(round(1000 * start), round(1000 * end), text) for start, end, text in lines
    )
    file.save(str(path), **options)
    return path


def subtitled(video, folder, name="talk.mp4", lines=LINES):
    """A copy of the video, with subtitles beside it."""
    folder.mkdir(exist_ok=True)
    write_subtitles((folder / name).with_suffix(".srt"), lines)
    return shutil.copy(video, folder / name)


def with_text_track(video, path, lines=LINES):
    subtitles = write_subtitles(path.with_name(f".{path.stem}.srt"), lines)
    with av.open(video) as picture, av.open(subtitles) as text, av.open(path, "w") as out:
        inputs = [(one, out.add_stream_from_template(one.streams[0])) for one in (picture, text)]
        for source, stream in inputs:
            for packet in source.demux(source.streams[0]):
                if packet.size:
                    packet.stream = stream
                    out.mux(packet)
    subtitles.unlink()
    return path


@cache
def voice(sentence):
    import onnxruntime
    from huggingface_hub import hf_hub_download

    with open(hf_hub_download(_VOICE[0], f"{_VOICE[1]}.json"), "rb") as file:  # noqa: PTH123
        numbers = json.load(file)["phoneme_id_map"]
    ids = [numbers[sign][0] for sign in "_".join(f"^{SPOKEN[sentence]}$")]
    inputs = {"input": [ids], "input_lengths": [len(ids)], "scales": [0.0, 1.0, 0.0]}  # no noise
    return onnxruntime.InferenceSession(hf_hub_download(*_VOICE)).run(None, inputs)[0].ravel()


def write_spoken(path, seconds, starts, *, first_second=0, has_picture=True, background=None):
    """`starts` gives each sentence its time. The file's clock begins at `first_second`."""
    sound = np.zeros(seconds * RATE, np.float32) if background is None else background
    for sentence, start in starts.items():
        sound[round(start * RATE) :][: len(voice(sentence))] += voice(sentence)
    with av.open(path, "w") as container:
        picture = container.add_stream("libx264", 2) if has_picture else None
        stream = container.add_stream(
            "mp3" if path.suffix == ".mp3" else "aac", RATE, layout="mono"
        )
        if picture:
            picture.height, picture.width, _ = numbered_picture(0).shape
        for second, samples in enumerate(sound.reshape(seconds, 1, RATE), first_second):
            for tick in (2 * second, 2 * second + 1) if picture else ():
                frame = av.VideoFrame.from_ndarray(numbered_picture(tick))
                frame.pts, frame.time_base = tick, Fraction(1, 2)
                container.mux(picture.encode(frame))
            block = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            block.sample_rate, block.pts, block.time_base = RATE, second * RATE, Fraction(1, RATE)
            container.mux(stream.encode(block))
        container.mux(stream.encode() + (picture.encode() if picture else []))
    return path
