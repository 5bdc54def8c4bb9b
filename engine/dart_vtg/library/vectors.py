"""The vector index: which videos hold the stretches nearest to a query."""

import shutil
import warnings
from collections.abc import Collection, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dart_vtg.library.flat_copy import FlatCopy
from dart_vtg.video.catalogue import Stamp

Vectors: TypeAlias = NDArray[np.float32]

_TABLE = "stretches"
_STRETCH_SECONDS = 2
_SAME_STRETCH = 0.995  # the cosine above which a stretch adds nothing to the one before
# Fewer rows than this are scanned exactly, which is quick enough.
_ROWS_PER_REBUILD = 20_000
# Text lies far from every cluster of frames, so no partition can be passed over. What makes the
# search quick is that all rows are compared in 4 bits a dimension, and only the best exactly.
_PARTITIONS, _BITS, _REFINE_FACTOR = 16, 4, 2
_ROWS_PER_VIDEO = 40
_MOST_FRAGMENTS = 64


def stretch_vectors(features: Vectors, fps: float) -> Vectors:
    """Means, not scaled to unit length: a product with one is that stretch's mean cosine."""
    starts = np.arange(0, len(features), max(round(_STRETCH_SECONDS * fps), 1))
    means = np.add.reduceat(features, starts) / np.diff(starts, append=len(features))[:, None]
    units, kept = means / np.linalg.norm(means, axis=1, keepdims=True), [0]
    for number in range(1, len(units)):
        if units[number] @ units[kept[-1]] < _SAME_STRETCH:
            kept.append(number)
    return means[kept].astype(np.float32)


class VectorIndex:
    """Videos are known by keys of hexadecimal digits. One caller at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._table_folder = folder, folder / f"{_TABLE}.lance"
        self._opened: Any = None
        self._version = ""  # of the table, as it was last seen; empty if there is none
        self._flat: FlatCopy | None = None

    def refresh(self) -> bool:
        """Takes in what other processes have written. False if there is nothing yet."""
        if (version := self._stored_version()) != self._version or not version:
            self._version, self._opened, self._flat = version, None, None
        if version and not self._flat:
            self._flat = FlatCopy.read(self._folder, version)
        return bool(version)

    def add(self, videos: Mapping[str, Vectors]) -> None:
        if not videos:
            return
        import lancedb
        import pyarrow as pa

        vectors = np.concatenate(list(videos.values()), dtype=np.float16)
        rows = pa.table(
            {
                "video": [key for key, own in videos.items() for _ in own],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
            }
        )
        if self._table is None:
            shutil.rmtree(self._table_folder, ignore_errors=True)  # a first commit was cut off
            self._opened = lancedb.connect(self._folder).create_table(_TABLE, rows)
        else:
            self.remove(videos)  # an interrupted run may have added them
            self._table.add(rows)

    def remove(self, keys: Collection[str]) -> None:
        if keys and self._table is not None:
            self._flat = None
            self._table.delete(_among(keys))

    def tidy(self, has_shrunk: bool = False) -> None:
        if self._flat or (table := self._table) is None:  # with a copy, nothing has changed
            return
        from lancedb.index import IvfRq

        indexes = [table.index_stats(index.name) for index in table.list_indices()]
        if not indexes and table.count_rows() >= _ROWS_PER_REBUILD:
            table.create_index("vector", config=IvfRq("dot", _PARTITIONS, _BITS))
        is_behind = any(index.num_unindexed_rows >= _ROWS_PER_REBUILD for index in indexes)
        if has_shrunk or is_behind or len(table.list_versions()) > _MOST_FRAGMENTS:
            # It warns of other readers and writers, whom the caller's lock keeps out.
            warnings.filterwarnings("ignore", r"optimize\(cleanup_older_than=0\)")
            table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
        if 0 < table.count_rows() < _ROWS_PER_REBUILD:
            rows = table.to_arrow()
            vectors = rows["vector"].combine_chunks().flatten().to_numpy().astype(np.float32)
            flat = FlatCopy(rows["video"].to_pylist(), vectors.reshape(len(rows), -1))
            flat.write(self._folder, self._stored_version())

    def nearest(self, query: Vectors, count: int, excluded: Collection[str] = ()) -> list[str]:
        """The keys of the videos with the best stretches, best first."""
        if self._flat:
            return self._flat.nearest(query, excluded)[:count]
        keys: dict[str, None] = {}
        limit = _ROWS_PER_VIDEO * count
        while self._table is not None and len(keys) < count:
            search = self._table.search(query).distance_type("dot").select(["video", "_distance"])
            if keys or excluded:  # a few long videos may have filled the last answer
                search = search.where(f"NOT {_among([*keys, *excluded])}", prefilter=True)
            rows = search.nprobes(_PARTITIONS).refine_factor(_REFINE_FACTOR).limit(limit).to_arrow()
            keys |= dict.fromkeys(rows["video"].to_pylist())
            if len(rows) < limit:
                break
        return list(keys)[:count]

    @property
    def _table(self) -> Any:
        if self._opened is None and self._version:
            import lancedb

            # Connected afresh: LanceDB caches by version number, and a rebuild starts those again.
            self._opened = lancedb.connect(self._folder).open_table(_TABLE)
        return self._opened

    def _stored_version(self) -> str:
        stamps = (Stamp.of(str(path)) for path in self._table_folder.glob("_versions/*.manifest"))
        return " ".join(sorted(stamp.version for stamp in stamps if stamp))


def _among(keys: Collection[str]) -> str:
    return f"video IN ({', '.join(map(repr, keys))})"
