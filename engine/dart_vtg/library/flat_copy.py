"""A small index's vectors in one plain file. It is searched sooner than LanceDB is imported."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dart_vtg.runtime.atomic import replacing

_NAME = "flat-v1.safetensors"


class FlatCopy(NamedTuple):
    keys: list[str]
    vectors: NDArray[np.float32]  # a row for each key

    @classmethod
    def read(cls, folder: Path, version: str) -> Self | None:
        """None unless there is a copy of this version of the table."""
        try:
            with safe_open(folder / _NAME, "numpy") as file:
                if file.metadata()["version"] == version:
                    return cls(file.metadata()["keys"].split(), file.get_tensor("vectors"))
        except (OSError, SafetensorError):
            pass
        return None

    def write(self, folder: Path, version: str) -> None:
        metadata = {"version": version, "keys": " ".join(self.keys)}
        with replacing(folder / _NAME) as staged:
            staged.write_bytes(save({"vectors": self.vectors}, metadata))

    def nearest(self, query: NDArray[np.float32], excluded: Collection[str]) -> list[str]:
        rows = np.argsort(-np.vecdot(self.vectors, query), kind="stable").tolist()
        return [key for key in dict.fromkeys(self.keys[row] for row in rows) if key not in excluded]
