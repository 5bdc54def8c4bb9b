"""Embeds a large folder on Ray, into the place where a search looks first."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from dart_launch.corpus import ground_corpus
from dart_vtg import AsyncGrounder, Grounder, Grounding
from dart_vtg.errors import ROW_ERRORS
from dart_vtg.library.listing import Listing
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
    ray_address: str | None = None,
    **options: Any,
) -> None:
    """Does nothing for a small backlog, unless given a cluster. `options` are `ground_corpus`'s.

    Call it before the grounder has loaded its models, which would fill the GPU.
    """
    listing = Listing.of(folder)

    from dart_vtg.library.index import Index, index_home  # slow to import

    settings, setup = grounder.settings, grounder.describe()
    index = Index(index_home(listing, settings, setup))
    with FileLock(index.lock_path):
        index.load()
    files = [listing.root / path for path in index.backlog(listing)]
    count = sum(has_video_suffix(file.name) for file in files)  # the rest may be pictures or sound
    if not files or not (ray_address or count >= _MANY_FILES or _size(files) >= _MANY_BYTES):
        return
    embedding_only = settings.changed(
        method="similarity",
        encoder=setup.encoder,
        dtype=setup.dtype,
        min_change=None if settings.is_sparse else settings.frame_change,
        cache_dir=index.home,
        cache_size="1EB",
    )
    with tempfile.TemporaryDirectory() as scratch:
        manifest, results = Path(scratch, "videos.jsonl"), Path(scratch, "results.jsonl")
        rows = (json.dumps({"video": str(file), "query": "(none)"}) for file in files)
        manifest.write_text("\n".join(rows))
        options |= {"ray_address": ray_address, "max_failure_share": 1, "grounder": _Embedder}
        ground_corpus(manifest, results, embedding_only, **options)


def _size(files: list[Path]) -> int:
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.stat().st_size
    return total
