"""Model-written queries, on which no constant was chosen, asked of three real videos.

The rule that cuts long sentences was changed after set 1 had been run, and set 2 written then.
"""

import json
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from scipy.stats import binomtest

from dart_vtg import Grounder, Grounding, Settings
from dart_vtg.evidence.speech.spelling import tokens_of

WORDINGS = {"quotation": 'someone says "{}"', "topic": "the speaker talks about {}"}


def is_right(result: Grounding, span: list[float] | None) -> bool:
    """The best moment shares half of its time, or half of the label's, with the other."""
    if not (span and result.found):
        return not (span or result.found)
    start, end = result.moments[0].span
    return min(end, span[1]) - max(start, span[0]) >= min(end - start, span[1] - span[0]) / 2


def measure(folder: Path, settings: Settings) -> dict[str, object]:
    lines = Path(__file__).with_name("held_out.jsonl").read_text("utf-8").splitlines()
    labels, report, words = list(map(json.loads, lines)), {}, {}
    pairs = [(folder / one["video"], WORDINGS[one["kind"]].format(one["words"])) for one in labels]
    for source in ("subtitles", "sound"):
        with Grounder(settings, evidence="speech", subtitles=source == "subtitles") as grounder:
            results = grounder.ground_many(pairs)
            words[source] = {
                video.name: tokens_of(
                    " ".join(s.text for s in grounder.transcribe(video).sentences)
                )
                for video, _ in dict(pairs).items()
            }
        assert not any(result.error for result in results)
        groups: dict[str, list[bool]] = {}
        wrong, ious = [], []
        for label, result in zip(labels, results, strict=True):
            name = (
                f"{label['kind']}s {'right' if label['span'] else 'not found'}, set {label['set']}"
            )
            groups.setdefault(name, []).append(right := is_right(result, label["span"]))
            if not right:
                wrong.append(f"{label['words']}: {result.moments[0].score:.2f}")
            if label["span"]:
                ious.append(result.moments[0].span.iou(label["span"]) * result.found)
        report[source] = {name: _share(own) for name, own in groups.items()}
        report[source] |= {"mean IoU": round(sum(ious) / len(ious), 3), "wrong": wrong}
    errors = {
        v: Levenshtein.distance(own, words["sound"][v]) for v, own in words["subtitles"].items()
    }
    counts = {video: len(own) for video, own in words["subtitles"].items()}
    rates = {video: round(errors[video] / counts[video], 3) for video in errors}
    rates["all"] = round(sum(errors.values()) / sum(counts.values()), 3)
    return report | {"word error rate": rates, "words": sum(counts.values())}


def _share(outcomes: list[bool]) -> str:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)} of {len(outcomes)} ({low:.0%} to {high:.0%})"
