"""Measures queries about what is said. Each part prints one JSON object.

python -m bench.speech accuracy FOLDER   the three speech videos, from subtitles and from sound
python -m bench.speech speed FOLDER      Whisper against its library's own call, and later queries
python -m bench.speech library           a search of many hours of generated subtitles
python -m bench.speech visual LABELS FOLDER   visual queries, with subtitles beside each video
python -m bench.speech fit               the weights of a topic's score
"""

import argparse
import json
from pathlib import Path

from dart_vtg import Settings


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["accuracy", "speed", "library", "visual", "fit"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--speech-model")
    parser.add_argument("--minutes", type=float, default=5, help="Of speech, for speed.")
    parser.add_argument("--no-stock", action="store_true", help="Time only our own Whisper.")
    parser.add_argument("--hours", type=int, default=1000, help="For library.")
    given = parser.parse_args()
    settings = Settings.load(speech_model=given.speech_model)

    from bench.speech import accuracy, fitting, library, speed, visual

    parts = {
        "accuracy": lambda: accuracy.measure(*given.paths, settings),
        "speed": lambda: speed.measure(*given.paths, settings, given.minutes, not given.no_stock),
        "library": lambda: library.measure(settings, given.hours),
        "visual": lambda: visual.measure(*given.paths, settings),
        "fit": fitting.fit,
    }
    print(json.dumps(parts[given.part](), indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
