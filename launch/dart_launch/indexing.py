"""Embeds or transcribes a large folder on Ray, into the place where a search looks first."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from dart_launch.corpus import ground_corpus
from dart_vtg import AsyncGrounder, Grounder, Grounding, Settings
from dart_vtg.errors import ROW_ERRORS
from dart_vtg.library.listing import Listing
from dart_vtg.moments.speech.routing import Senses, senses_for
from dart_vtg.video.names import has_video_suffix

# Below both, starting Ray would cost more than its further engines and decoders gain.
_MANY_FILES, _MANY_BYTES = 500, 20 * 10**9


class _Embedder(AsyncGrounder):
    """Does a bulk job's rows by embedding their videos, and reads no query."""

    async def ground_many(self, pairs: Any, **_: Any) -> list[Grounding]:
        for video, _query in pairs:
            with suppress(*ROW_ERRORS):  # indexing names the files that fail
                await self.embed(video)
        return [Grounding(id="", video=video, query=query) for video, query in pairs]


def embed_on_ray(
    grounder: Grounder,
    folder: str | os.PathLike[str],
    *,
    senses: Senses | None = None,
    ray_address: str | None = None,
    **options: Any,
) -> None:
    """Does nothing for a small backlog, unless given a cluster. `options` are `ground_corpus`'s.

    Call it before the grounder has loaded its models, which would fill the GPU. `senses` are
    those of the query that is to be answered, and by default those of the grounder's `evidence`.
    """
    listing, settings = Listing.of(folder), grounder.settings
    senses = senses or senses_for("", settings)
    options |= {"ray_address": ray_address, "max_failure_share": 1, "grounder": _Embedder}
    if senses.transcribes:
        _transcribe(listing, settings, options)
    if senses not in {Senses.SPEECH, Senses.BOTH}:
        _embed(listing, grounder, options)


def _transcribe(listing: Listing, settings: Settings, options: dict[str, Any]) -> None:
    from dart_vtg.library.spoken_index import SpokenIndex
    from dart_vtg.library.spoken_updating import backlog, states

    known = SpokenIndex(listing.root, settings).files()
    paths = backlog(known, states(listing, settings), transcribes=True)
    # The cache is all that carries the workers' transcripts back.
    if settings.cache_size and _is_worth_ray(files := [listing.root / p for p in paths], options):
        own = settings.changed(evidence="speech", cache_dir=settings.cache_folder)
        _run(files, own.changed(method="similarity"), options)


def _embed(listing: Listing, grounder: Grounder, options: dict[str, Any]) -> None:
    from dart_vtg.library.index import Index, index_home  # slow to import

    settings, setup = grounder.settings, grounder.describe()
    index = Index(index_home(listing, settings, setup))
    with FileLock(index.lock_path):
        index.load()
    files = [listing.root / path for path in index.backlog(listing)]
    if not _is_worth_ray(files, options):
        return
    # A cluster's devices may be unlike this machine's, and it must make features that ours accepts.
    is_int8 = setup.dtype == "int8"
    leaves_choice = settings.is_sparse and (is_int8 or not options["ray_address"])
    embedding_only = settings.changed(
        method="similarity",
        evidence="picture",
        encoder=setup.encoder,
        dtype=settings.dtype if is_int8 else setup.dtype,
        min_change=None if leaves_choice else settings.frame_change,
        cache_dir=index.home,
        cache_size="1EB",
    )
    _run(files, embedding_only, options)


def _is_worth_ray(files: list[Path], options: dict[str, Any]) -> bool:
    count = sum(has_video_suffix(file.name) for file in files)  # the rest may be pictures or sound
    is_large = count >= _MANY_FILES or _size(files) >= _MANY_BYTES
    return bool(files and (options["ray_address"] or is_large))


def _run(files: list[Path], settings: Settings, options: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        manifest, results = Path(scratch, "videos.jsonl"), Path(scratch, "results.jsonl")
        rows = (json.dumps({"video": str(file), "query": "(none)"}) for file in files)
        manifest.write_text("\n".join(rows))
        ground_corpus(manifest, results, settings, **options)


def _size(files: list[Path]) -> int:
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.stat().st_size
    return total
