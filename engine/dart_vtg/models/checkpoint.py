"""Finds a model and pins its revision, so that every file comes from the same one."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from dart_vtg.errors import ModelError, first_line


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str  # the Hub's commit, or a digest of a folder's files
    is_folder: bool

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        folder = Path(name).expanduser()
        if folder.is_dir():
            if not (folder / "config.json").is_file():
                raise ModelError(f"the folder {name} holds no model (it has no config.json)")
            return cls(str(folder), _digest_of_files(folder), True)
        try:
            return cls(name, Path(hf_hub_download(name, "config.json")).parent.name, False)
        except (OSError, ValueError):
            raise ModelError(
                f"{name} is neither a folder nor a model that can be had from the Hugging Face "
                "Hub; check the name, the network and, for a gated model, HF_TOKEN"
            ) from None

    @property
    def hub_revision(self) -> str | None:
        return None if self.is_folder else self.revision

    def load(self, auto_class: Any, **options: Any) -> Any:
        with self.explaining_failure():
            return auto_class.from_pretrained(
                self.name, revision=self.hub_revision, trust_remote_code=False, **options
            )

    def file(self, filename: str) -> Path:
        if self.is_folder:
            return Path(self.name, filename).resolve(strict=True)
        return Path(hf_hub_download(self.name, filename, revision=self.revision))

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # transformers has no common type for a checkpoint's faults
            raise ModelError(f"{self.name} cannot be loaded: {first_line(error)}") from error


def _digest_of_files(folder: Path) -> str:
    """By content, so that copies on other machines are the same model."""

    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return path.name + hashlib.file_digest(file, "sha256").hexdigest()

    files = sorted(f for f in folder.iterdir() if f.is_file() and not f.name.startswith("."))
    try:
        with ThreadPoolExecutor() as pool:
            return hashlib.sha256(repr(list(pool.map(digest, files))).encode()).hexdigest()
    except OSError as error:
        raise ModelError(f"{error.filename} cannot be read: {error.strerror}") from None
