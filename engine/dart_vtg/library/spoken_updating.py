"""Brings the index of what is said in a folder up to date."""

import asyncio
from pathlib import Path, PurePath

from dart_vtg.answering import Answerer
from dart_vtg.errors import ROW_ERRORS, BadContentError, GroundingError, VideoChangedError
from dart_vtg.evidence.speech.places import transcript_folder
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.library.listing import Listing
from dart_vtg.library.spoken_index import Spoken, SpokenIndex
from dart_vtg.library.updating import video_file
from dart_vtg.runtime.concurrency import for_each, in_thread_to_the_end
from dart_vtg.settings import Settings
from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.names import has_video_suffix
from dart_vtg.video.sidecars import sidecars_of

_MAY_HOLD_TEXT = {".3gp", ".m4a", ".m4v", ".mka", ".mkv", ".mov", ".mp4", ".webm"}
_UNSETTLED = "?"  # ends the version of what may change and keep its stamp
_WORDLESS_PER_COMMIT = 500


def states(listing: Listing, settings: Settings) -> dict[str, Spoken]:
    """For each file, what the index would hold if it had no words and was not yet transcribed."""

    def state(path: str, version: str | None) -> Spoken:
        location = str(listing.root / path)
        sidecars = sidecars_of(location) if settings.subtitles else ()
        if not version and (own := Stamp.of(location)):
            is_settled, version = False, own.version
        else:
            is_settled = all(one.is_settled for one in sidecars)
        size = int((version or "0").partition("-")[0])
        stored = settings.reuse_transcripts and Stamp.of(str(transcript_folder(settings, size)))
        versions = "+".join([version or "", *(one.version for one in sidecars)])
        untranscribed = stored.version if stored else ""
        return Spoken(versions + _UNSETTLED * (not is_settled), untranscribed=untranscribed)

    return {path: state(path, version) for path, version in listing.versions.items()}


def is_current(known: Spoken | None, now: Spoken) -> bool:
    """Whether it may be searched, as far as can be told."""
    return bool(known and known.version.rstrip(_UNSETTLED) == now.version.rstrip(_UNSETTLED))


def backlog(known: dict[str, Spoken], now: dict[str, Spoken], transcribes: bool) -> list[str]:
    def is_due(old: Spoken | None, new: Spoken) -> bool:
        if not old or old.version != new.version or new.version.endswith(_UNSETTLED):
            return True
        return old.untranscribed is not None and (
            transcribes or old.untranscribed != new.untranscribed
        )

    # Subtitles first: they are ready in moments.
    due = (path for path, new in now.items() if is_due(known.get(path), new))
    return sorted(due, key=lambda path: "+" not in now[path].version)


async def update_spoken(
    index: SpokenIndex, listing: Listing, answerer: Answerer, transcribes: bool
) -> None:
    """A file is committed as soon as it has words, and so can be searched while others wait."""
    settings, observer = answerer.settings, answerer.observer
    known, now = await asyncio.to_thread(lambda: (index.files(), states(listing, settings)))
    due, done = backlog(known, now, transcribes), 0
    waiting: dict[str, tuple[Spoken, Transcript | None]] = {}
    committing = asyncio.Lock()

    def pass_over(path: str, error: GroundingError) -> None:
        # Without transcribing, the picture is searched too, and its index names bad files.
        if transcribes and (has_video_suffix(path) or not isinstance(error, BadContentError)):
            observer.skipped(video_file(listing, path).name, error)

    async def commit() -> None:
        nonlocal waiting
        batch, waiting = waiting, {}
        async with committing:
            await in_thread_to_the_end(index.put, batch)

    async def read(path: str) -> tuple[Spoken, Transcript | None]:
        file, state = video_file(listing, path), now[path]
        if not listing.is_within_bounds(Path(file.path)):
            raise VideoChangedError.of(file.name)
        if not all(listing.is_within_bounds(Path(one.path)) for one in sidecars_of(file.path)):
            return state._replace(untranscribed=None), None  # the listing has named the link
        if not (transcribes or state.untranscribed or "+" in state.version):
            may_hold = settings.subtitles and PurePath(path).suffix.lower() in _MAY_HOLD_TEXT
            if not (may_hold and await answerer.decoders.has_text_track(answerer.source_of(file))):
                return state, None
        transcript = await answerer.transcript(await answerer.identify(file, settings), transcribes)
        is_final = transcribes or transcript.words
        return (Spoken(state.version, bool(transcript.words)) if is_final else state), transcript

    async def take_in(path: str) -> None:
        nonlocal done
        try:
            entry = await read(path)
        except ROW_ERRORS as error:
            pass_over(path, error)
            if isinstance(error, BadContentError):  # any other may pass
                fault = str(error).removeprefix(video_file(listing, path).name)
                waiting[path] = Spoken(now[path].version, fault=fault), None
        else:
            waiting[path] = entry
            if entry[0].has_words or transcribes or len(waiting) >= _WORDLESS_PER_COMMIT:
                await commit()
        done += 1
        if transcribes:
            observer.indexing(done, len(due))

    for path in sorted(now.keys() - set(due)):
        if fault := known[path].fault:
            pass_over(path, BadContentError(video_file(listing, path).name + fault))
    await for_each(due, settings.videos_in_flight, take_in)
    if waiting:
        await commit()
