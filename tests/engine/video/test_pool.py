import asyncio
import signal

import psutil
import pytest

from dart_vtg.errors import DecoderError, VideoError
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.pool import DecoderPool
from dart_vtg.video.reading import identify
from tests.support.clips import write_numbered

LARGE = FrameSize(512, 512, "stretch")  # a scan cannot run ahead of its reader


def decoder_processes():
    children = psutil.Process().children()
    return {
        c for c in children if c.status() != "zombie" and "video.worker" in " ".join(c.cmdline())
    }


@pytest.fixture
def video(tmp_path):
    return identify(Source(str(write_numbered(tmp_path / "v.mp4", 30)), "v.mp4"))


@pytest.fixture
async def pool():
    others, pool = decoder_processes(), DecoderPool(2, stall_seconds=2)
    pool.own_processes = lambda: decoder_processes() - others
    yield pool
    await pool.aclose()
    assert not pool.own_processes()


async def duration(scan):
    return [message async for message in scan][-1].duration_seconds


@pytest.mark.parametrize(
    ("fault", "message"),
    [(signal.SIGKILL, "crashed on v.mp4"), (signal.SIGSTOP, "no progress on v.mp4 for 2 s")],
)
async def test_a_crash_or_hang_fails_one_video_and_nothing_else(pool, video, fault, message):
    doomed = pool.scan(video, LARGE)
    await anext(doomed)
    [process] = pool.own_processes()
    bystander = asyncio.create_task(duration(pool.scan(video, LARGE)))
    process.send_signal(fault)
    with pytest.raises(DecoderError, match=message):
        await duration(doomed)
    assert not process.is_running()
    assert await bystander == await duration(pool.scan(video, LARGE)) == 30


async def test_hung_decoders_make_way_for_others(video):
    pool, others = DecoderPool(1, stall_seconds=600), decoder_processes()
    doomed = pool.scan(video, LARGE)
    await anext(doomed)
    [process] = decoder_processes() - others
    process.send_signal(signal.SIGSTOP)
    waiting = asyncio.create_task(duration(doomed))
    assert await duration(pool.scan(video, LARGE)) == 30
    assert waiting.cancel()
    await asyncio.wait([waiting])
    await pool.aclose()


async def test_a_slow_reader_is_not_taken_for_a_hang(pool, video):
    scan = pool.scan(video, LARGE)
    await anext(scan)
    await asyncio.sleep(2.5)
    assert await duration(scan) == 30


async def test_an_abandoned_scan_leaks_nothing_into_the_next_call(pool, video):
    scan = pool.scan(video, LARGE)
    await anext(scan)
    await scan.aclose()
    assert (await pool.identify(video.source)).stated_seconds == 30


async def test_a_refusal_keeps_its_process(pool, video, tmp_path):
    with pytest.raises(VideoError, match="is a folder"):
        await pool.identify(Source(str(tmp_path), "folder"))
    before = pool.own_processes()
    await pool.identify(video.source)
    assert pool.own_processes() == before != set()


async def test_short_calls_do_not_wait_for_scans(pool, video):
    scans = [pool.scan(video, LARGE) for _ in range(2)]
    [first, _] = [await anext(scan) for scan in scans]
    assert len(await pool.frames_at(video, first.frame_ids[:2], LARGE)) == 2
    for scan in scans:
        await scan.aclose()
