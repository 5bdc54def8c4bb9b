"""The DART paper's own figures, for LLaVA-1.6-7B. Nobody here has confirmed them."""

from typing import Any

CHARADES, ACTIVITYNET = "Charades-STA", "ActivityNet Captions"
CD, COMPOSITION, WORD = "Charades-CD", "Charades-CG, novel composition", "Charades-CG, novel word"
TEST_SET_SIZES = {CHARADES: 3720, ACTIVITYNET: 17031, CD: 3375, COMPOSITION: 3442, WORD: 703}
OOD_SECONDS = {CHARADES: (10, 15), ACTIVITYNET: (30, 60)}

_ALL = "r1@0.3", "r1@0.5", "r1@0.7", "miou"
# The test set, the seconds put in front, the table, and its scores.
_ROWS = [
    (CHARADES, 0, 1, _ALL, (70.98, 52.04, 29.45, 48.93)),
    (CHARADES, 0, 4, ("r1@0.5", "r1@0.7", "r5@0.5", "r5@0.7"), (53.17, 27.84, 87.43, 46.97)),
    (ACTIVITYNET, 0, 1, _ALL, (54.90, 32.14, 18.11, 39.89)),
    (CHARADES, 10, 2, _ALL[1:], (48.7, 25.8, 48.1)),
    (CHARADES, 15, 2, _ALL[1:], (47.2, 24.5, 47.8)),
    (ACTIVITYNET, 30, 2, _ALL[1:], (31.8, 17.9, 39.7)),
    (ACTIVITYNET, 60, 2, _ALL[1:], (31.6, 17.6, 39.5)),
    (CD, 0, 3, _ALL[:3], (70.41, 53.75, 30.45)),
    (COMPOSITION, 0, 3, _ALL[1:], (46.45, 24.11, 45.30)),
    (WORD, 0, 3, _ALL[1:], (55.61, 35.43, 51.09)),
]


def paper_rows(test_set: str | None, prepend_seconds: float) -> dict[str, dict[str, Any]]:
    return {
        f"Table {table}": {"test_set": name, "queries": TEST_SET_SIZES[name]}
        | dict(zip(metrics, scores, strict=True))
        for name, seconds, table, metrics, scores in _ROWS
        if (name, seconds) == (test_set, prepend_seconds)
    }
