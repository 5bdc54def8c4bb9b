"""Labelled videos, and results scored against them."""

from pathlib import Path

from dart_launch.evaluation.label_files import read_labels
from dart_launch.evaluation.videos import with_files
from dart_vtg.evaluation.scoring import Prediction, score
from dart_vtg.video.timeline import Span


def labels_with_paths(annotations, videos):
    labels = with_files(read_labels(Path(annotations)), str(videos))
    return [label._replace(video=str(Path(videos, label.video).absolute())) for label in labels]


def pairs(labels):
    return [(label.video, label.query) for label in labels]


def spans(result):
    return [Span(moment.start_seconds, moment.end_seconds) for moment in result.moments]


def scored(labels, results):
    return score(labels, [Prediction(spans(one), one.duration_seconds) for one in results])


def markdown(headings, rows):
    def cell(value):
        return f"{value:.1f}" if isinstance(value, float) else "" if value is None else str(value)

    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)
