"""What release 0.2.0 stored must open whole. Never write these samples again with a later one.

They are of a.mp4 (2 s), b.mkv (3 s) and broken.mov, seen by the tests' tiny random models.
"""

import json
import shutil
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from dart_launch.corpus import JobOptions, storage
from dart_launch.corpus.errors import OutputError
from dart_launch.corpus.fingerprint import settings_record
from dart_launch.corpus.ledger import Ledger
from dart_launch.corpus.manifest import read_manifest
from dart_launch.corpus.old_results import take_over
from dart_launch.corpus.worklist import Worklist
from dart_launch.exports.destinations import Receipts
from dart_launch.server.uploads import Uploads
from dart_launch.tables.writing import WRITERS
from dart_vtg import Grounder, Grounding, Observer, Settings
from dart_vtg.errors import SettingsError
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.judges.backends.answer_cache import CachedAnswers
from dart_vtg.judges.backends.messages import Request
from dart_vtg.library.index import Index, index_home
from dart_vtg.models.presets import Setup
from dart_vtg.video.messages import Frame

FINGERPRINT = "44a6f8f04e323e53"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("0.2.0"), tmp_path / "stored")


@pytest.fixture
def index_folder(stored):
    [folder] = stored.glob("cache/index-v1/*")
    return folder


def holds(new, old):
    """Later releases may add fields, and must change none."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_result_keeps_every_field(stored):
    text = (stored / "result.json").read_text()
    assert holds(Grounding.model_validate_json(text).model_dump(mode="json"), json.loads(text))


def test_cached_features_are_read(stored):
    cache = EmbeddingCache(stored / "cache", 0)
    [entry] = map(cache.read, cache.keys())
    assert (entry.duration_seconds, len(entry.frame_ids)) == (2, 6)
    assert entry.times_seconds == pytest.approx((np.arange(6) + 0.5) / 3)
    assert np.linalg.norm(entry.features, axis=1) == pytest.approx(np.ones(6), abs=1e-3)


@pytest.fixture
def resume(stored, index_folder, monkeypatch):
    """Opens the job with the options that it was given then, and today's defaults."""
    # A file's change time cannot be set, so its version is the one that the index noted.
    listed = json.loads((index_folder / "files.json").read_text())
    monkeypatch.setattr(storage, "version", lambda path: listed["files"][Path(path).name][0])

    def resume(more_rows="", settings=(), **options):
        (manifest := stored / "more.csv").write_text(
            (stored / "queries.csv").read_text() + more_rows
        )
        ledger, worklist = Ledger(str(stored / "results.jsonl"), "results.jsonl"), Worklist()
        ledger.check_output()
        worklist.add_rows(read_manifest(str(manifest), "q"), "q", Settings())
        worklist.locate_videos(str(Path(listed["folder"]).parent))
        worklist.plan("another", retry_failed=False)
        setup = Setup(**ledger.recorded_settings()[FINGERPRINT]["setup"], device="CPU")
        given = {"method": "similarity", "min_level_drop": 1e-4, "found_threshold": -1}
        record = settings_record(Settings(**given | dict(settings)), setup)
        return worklist, take_over(ledger, worklist, record, JobOptions(**options))

    return resume


def test_an_unfinished_job_goes_on_only_as_its_user_chooses(resume):
    more = "footage/a.mp4,blue\n"
    with pytest.raises(OutputError, match="holds 3 rows done by version 1 of method similarity"):
        resume(more)
    with pytest.raises(OutputError, match="with another --top-k"):
        resume(settings={"top_k": 5})
    with pytest.raises(OutputError, match="with another --smoothing-seconds,"):
        resume(settings={"smoothing_seconds": 3})
    assert resume(more, old_results="redo")[0].rows_to_do == 4
    [task] = resume(more, old_results="keep")[0].tasks()
    assert [entry.query for entry in task.entries] == ["blue"]


def test_a_jobs_parts_answer_all_its_rows_in_every_format(stored, resume):
    worklist, notice = resume()
    assert (worklist.rows_to_do, "done by version 1" in notice) == (0, True)

    expected = list(map(json.loads, (stored / "results.jsonl").read_text().splitlines()))
    assert holds(list(worklist.records()), expected)
    for suffix in (".parquet", ".csv"):
        WRITERS[suffix](stored / f"out{suffix}", worklist.records(), {})
    written = [row | {"extra": {}} for row in pq.read_table(stored / "out.parquet").to_pylist()]
    assert holds(written, expected)
    assert "2,footage/b.mkv,red,True,1.333,2.667,1.0," in (stored / "out.csv").read_text()


def test_a_files_version_is_spelt_as_parts_and_indexes_hold_it(stored):
    status = (stored / "queries.csv").stat()
    expected = f"73-{status.st_mtime_ns}-{status.st_ctime_ns}"
    assert storage.version(str(stored / "queries.csv")) == expected


def test_a_search_index_is_found_and_knows_each_video(stored, index_folder):
    listing = SimpleNamespace(root=json.loads((index_folder / "files.json").read_text())["folder"])
    [record] = stored.glob("results.jsonl.parts/v1-settings-*")
    setup = SimpleNamespace(**json.loads(record.read_text())["setup"], device="CPU")
    settings = Settings(cache_dir=stored / "cache", method="similarity")
    assert index_home(listing, settings, setup) == index_folder

    index = Index(index_folder)
    index.load()
    entries = {name: index.features.read(index.files[name].key) for name in ("a.mp4", "b.mkv")}
    assert [entry.duration_seconds for entry in entries.values()] == [2, 3]
    assert sorted(index.shortlist(entries["a.mp4"].features[0], 5)) == ["a.mp4", "b.mkv"]


def test_an_upload_is_listed_with_its_content(stored):
    uploads = Uploads(SimpleNamespace(data_dir=stored / "server"))
    [file] = uploads.all()
    uploads.close()
    assert (file.filename, file.purpose, file.bytes) == ("a.mp4", "vision", 3881)
    assert len(uploads.content(file).read_bytes()) == 3881


async def test_a_kept_answer_is_given_with_no_model(stored):
    no_model = SimpleNamespace(chat=None, context_tokens=0)
    answers = CachedAnswers(no_model, stored / "cache", "recipe")
    answer = await answers.generate(Request(["When?", Frame("frame", None)], None, 64))
    assert (answer.text, answer.prompt_tokens) == (" From 1.5 s to 2.0 s", 126)


def test_an_export_may_be_replaced_until_it_is_edited(stored):
    receipts, export = Receipts(Settings(cache_dir=stored / "cache")), stored / "moments.srt"
    receipts.check("--export", export)
    export.write_text("edited")
    with pytest.raises(SettingsError, match="unedited"):
        receipts.check("--export", export)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_features_and_indexes_from_before_int8_stay_in_use(dtype, clip, tmp_path):
    """They are named here as releases up to 0.3.0 named them."""

    class Scans(Observer):
        def found_features(self, video, origin):
            origins.append(origin)

    origins, cache = [], EmbeddingCache(tmp_path, 2**30)
    with Grounder(cache_dir=tmp_path, device="cpu") as grounder:
        grounder.embed(clip)
        revision = grounder.describe().encoder_revision
    [key] = cache.keys()
    size = "FrameSize(width=224, height=224, mode='stretch')"
    digest = sha256(clip.read_bytes()).hexdigest()
    name = f"('{digest}', 'av', 3, ('{revision}', '{dtype}', {size}), 0.13)"
    cache.write(sha256(name.encode()).hexdigest(), cache.read(key))
    cache.remove([key])
    name = ascii((str(clip.parent), revision, dtype, "av", 3.0, 0.13))
    (home := tmp_path / "index-v1" / sha256(name.encode()).hexdigest()[:24]).mkdir(parents=True)

    with Grounder(cache_dir=tmp_path, device="cpu", observer=Scans()) as grounder:
        assert grounder.search(clip.parent, "a cat")[0].found
    assert (origins[0], list(home.parent.iterdir())) == ("disk", [home])
