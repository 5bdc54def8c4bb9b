"""Whole commands on videos that are already embedded, beside importing the model's classes."""

import json
import shutil
import subprocess
import sys
import time

from bench.speed.interfaces import timed_command
from bench.speed.workload import ratio, timed

_IMPORT = [sys.executable, "-c", "from transformers import SiglipModel, AutoTokenizer"]
_SETTLING_SECONDS = 2  # a younger file is read again by every search


def measure(workload):
    settings = workload.settings.changed(cache_dir=workload.folder / "start-up")
    (footage := workload.folder / "footage").mkdir()
    video, *_ = [shutil.copy(one, footage) for one in workload.videos]
    time.sleep(_SETTLING_SECONDS)
    timed_command(settings, "index", footage)
    theirs, ours = [], {"ground": [], "search": [], "batch": []}
    for number in range(workload.rounds):
        query, manifest = f"{number + 2} people walk by", workload.folder / f"{number}.jsonl"
        manifest.write_text(json.dumps({"video": video, "query": query}))
        theirs.append(timed(subprocess.run, _IMPORT, check=True)[0])
        ours["ground"].append(timed_command(settings, "ground", video, query))
        ours["search"].append(timed_command(settings, "search", footage, query))
        ours["batch"].append(timed_command(settings, "batch", manifest, f"--out={manifest}.csv"))
    names = {name: f"A later {name}, against importing transformers" for name in ours}
    return {"ratios": [ratio(names[name], 2, theirs, own) for name, own in ours.items()]}
