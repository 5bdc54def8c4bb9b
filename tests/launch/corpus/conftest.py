from pathlib import Path

import pytest

from dart_launch.corpus import ground_corpus
from tests.support.clips import write_numbered
from tests.support.corpus import read_results, write_manifest


@pytest.fixture(scope="package", autouse=True)
def _actors_can_import_test_support():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
        yield


@pytest.fixture
def videos(tmp_path):
    """Twelve videos in `tmp_path`; n.mp4 lasts n + 2 seconds."""
    return [write_numbered(tmp_path / f"{n}.mp4", n + 2, fps=5).name for n in range(12)]


@pytest.fixture(scope="session")
def quick(tiny):
    return tiny | {"method": "similarity"}


@pytest.fixture
def job(tmp_path, quick):
    def run(rows, **options):
        manifest = write_manifest(tmp_path / "manifest.csv", rows)
        summary = ground_corpus(manifest, run.out, **quick | options)
        return summary, read_results(run.out)

    run.out = tmp_path / "results.jsonl"
    return run
