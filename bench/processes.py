"""A fresh process for each measurement, so that none inherits another's memory or caches."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from dart_launch.cli.terminal import quieten_libraries


def in_own_process(function, *arguments):
    quieten_libraries()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # for Ray's workers
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()
