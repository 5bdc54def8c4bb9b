"""Finds a model and pins its revision, so that every file comes from the same one."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from dart_vtg.errors import ModelError, first_line

_PINNED = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "google/embeddinggemma-2": "f9972ac22e696a105c482202646979e33e4b5a1e",
}
_SHARD = re.compile(r"model-\d+-of-(\d+)\.safetensors")
_NEEDED_FILES = [
    {"tokenizer_config.json"},
    {"tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json"},
    {"preprocessor_config.json", "processor_config.json"},
]

# SigLIP's configuration names special tokens that it never uses, and transformers warns of them.
logging.getLogger("transformers.configuration_utils").addFilter(
    lambda record: "_token_id must be `None` or an integer" not in record.getMessage()
)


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
        repository, _, asked = name.partition("@")
        try:
            return cls(repository, _commit(repository, asked), False)
        except (OSError, ValueError):
            raise ModelError(
                f"{name} is neither a folder nor a model that can be had from the Hugging Face "
                "Hub; check the name, the network and, for a gated model, HF_TOKEN"
            ) from None

    @property
    def location(self) -> tuple[str, str | None]:
        """A folder if all its files are here, which saves requests; else its name and commit."""
        if self.is_folder:
            return self.name, None
        config = _cached_config(self.name, self.revision)
        if config and _is_whole(config.parent):
            return str(config.parent), None
        return self.name, self.revision

    def load(self, auto_class: Any, **options: Any) -> Any:
        name, revision = self.location
        with self.explaining_failure(), quietly(is_local=revision is None):
            return auto_class.from_pretrained(
                name, revision=revision, trust_remote_code=False, **options
            )

    def file(self, filename: str) -> Path:
        if self.is_folder:
            return Path(self.name, filename).resolve(strict=True)
        # Even for a file that it has, the download may call the Hub.
        cached = try_to_load_from_cache(self.name, filename, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(self.name, filename, revision=self.revision))

    def read_json(self, filename: str) -> Any:
        return json.loads(self.file(filename).read_bytes())

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # transformers has no common type for a checkpoint's faults
            raise ModelError(f"{self.name} cannot be loaded: {first_line(error)}") from error


def _commit(repository: str, asked: str) -> str:
    """One that is already here wins, so that an upstream edit orphans no cache and no index."""
    wanted = [asked] if asked else [*filter(None, [_PINNED.get(repository)]), "main"]
    if cached := next(filter(None, (_cached_config(repository, one) for one in wanted)), None):
        return cached.parent.name
    for revision in wanted[:-1]:
        with suppress(OSError):  # a mirror may hold only the main branch
            return Path(hf_hub_download(repository, "config.json", revision=revision)).parent.name
    return Path(hf_hub_download(repository, "config.json", revision=wanted[-1])).parent.name


def _cached_config(repository: str, revision: str) -> Path | None:
    path = try_to_load_from_cache(repository, "config.json", revision=revision)
    return Path(path) if isinstance(path, str) else None


def _is_whole(snapshot: Path) -> bool:
    """transformers would make up a blank tokenizer for a download that was cut short."""
    names = {path.name for path in snapshot.iterdir()}
    shards = [match for name in names if (match := _SHARD.fullmatch(name))]
    has_shards = bool(shards) and len(shards) == int(shards[0][1])
    has_weights = has_shards or bool(names & {"model.safetensors", "pytorch_model.bin"})
    return has_weights and all(names & choices for choices in _NEEDED_FILES)


@contextmanager
def quietly(is_local: bool) -> Iterator[None]:
    """Bars are for downloads."""
    from transformers import logging as hf_logging

    hides_bars = is_local and hf_logging.is_progress_bar_enabled()
    if hides_bars:
        hf_logging.disable_progress_bar()
    try:
        yield
    finally:
        if hides_bars:
            hf_logging.enable_progress_bar()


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
