"""`serve --library`, over HTTP."""

import asyncio
import base64
import csv
import io
import shutil
from pathlib import PurePath
from urllib.parse import unquote
from zipfile import ZipFile

import av
import httpx
import numpy as np
import pytest
from opentimelineio import adapters
from PIL import Image

from dart_launch.server.errors import ApiError
from dart_launch.server.library.filters import Filters
from dart_launch.server.library.folders import Library
from dart_vtg import AsyncGrounder, Observer, Settings
from dart_vtg.errors import SearchIndexError
from tests.support.clips import number_of, write_numbered, write_sound
from tests.support.command import assert_refused, run
from tests.support.serving import wait_until

CAFE, TAPE = "footage/day 1/Café <b>.mp4", "footage/kinds/h264.ts"


def search(server, query="bars", **body):
    return server.http.post("/v1/search", json={"query": query, "max_moments": 100, **body})


def names(response):
    return {PurePath(one["video"]).name for one in response.raise_for_status().json()["data"]}


def status(server):
    return server.http.get("/v1/status").json()["library"]


def numbers_in(content):
    with av.open(io.BytesIO(content)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        return [number_of(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def picked(video, *spans):
    moments = [{"start_seconds": start, "end_seconds": end} for start, end in spans]
    return {"video": video, "query": "=bars", "duration_seconds": 4, "moments": moments}


def test_a_search_ranks_videos_and_says_what_it_covered(library, footage):
    response = search(library)
    scores = [result["moments"][0]["score"] for result in response.json()["data"]]
    assert (len(scores), scores) == (9, sorted(scores, reverse=True))
    assert response.json()["videos"] == {"ready": 9, "waiting": 0}
    assert sum(len(one["moments"]) for one in search(library, max_moments=2).json()["data"]) == 2
    now = status(library)
    assert now["folders"] == ["footage", "footage/day 1", "footage/kinds"]
    assert [problem.split(" is ")[0].split(" links ")[0] for problem in now["problems"]] == [
        *("footage/day 1/broken.mp4", "footage/day 1/out.mp4", "footage/day 1/up"),
        "footage/kinds/plain.srt",
    ]
    assert str(footage) not in response.text + str(now)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"folder": "footage/day 1/"}, {"Café <b>.mp4"}),
        ({"folder": "footage/day"}, set()),
        ({"name": "CAFE\u0301"}, {"Café <b>.mp4"}),
        ({"name": "*.MKV"}, {"plain.mkv", "late.mkv"}),
        ({"name": "[a-z]"}, set()),
        ({"since": "2020-05-14", "until": "2020-05-16"}, {"Café <b>.mp4"}),
        ({"until": "2020-05-15T11:59:00Z"}, set()),
        ({"since": "2020-05-15T12:01:00Z", "until": "9999-12-31", "name": "c"}, {"hevc.mov"}),
    ],
)
def test_filters(library, filters, expected):
    response = search(library, **filters)
    assert (names(response), response.json()["videos"]["ready"]) == (expected, len(expected))


@pytest.mark.parametrize(
    "body", [{"since": "2020"}, {"until": 5}, {"from_seconds": 3}, {"stream": True}, {"top": 1}]
)
def test_a_bad_parameter_is_named(library, body):
    response = search(library, **body)
    assert (response.status_code, [response.json()["error"]["param"]]) == (400, list(body))


def test_what_is_said_is_found_but_not_through_a_link_that_leads_outside(library):
    def heard(words):
        results = search(library, f'someone says "{words}"').json()["data"]
        return [(r["video"], m["text"]) for r in results if r["found"] for m in r["moments"]]

    [(video, text)] = wait_until(lambda: heard("spare key"))
    assert (video, "spare key" in text) == (CAFE, True)
    assert heard("safe combination") == []


def test_a_frame_is_the_one_on_screen_and_serves_as_a_query(library):
    still = library.http.get("/v1/media/frame", params={"video": TAPE, "seconds": 2.5}).content
    assert number_of(np.asarray(Image.open(io.BytesIO(still)))) == 62
    image = f"data:image/jpeg;base64,{base64.b64encode(still).decode()}"
    [result] = search(library, "", image=image, name="h264").json()["data"]
    assert (result["video"], result["image"]) == (TAPE, "image")


def test_changes_are_picked_up_and_searches_go_on_meanwhile(library, footage, tmp_path):
    long = write_numbered(tmp_path / "long.mkv", 200, fps=3)
    (folder := footage / "incoming").mkdir()
    try:
        shutil.copy(long, folder)
        wait_until(lambda: status(library)["waiting"] or status(library)["ready"] == 10)
        meanwhile = search(library)
        assert sum(meanwhile.json()["videos"].values()) == 10
        assert len(names(meanwhile)) == meanwhile.json()["videos"]["ready"] >= 9
        wait_until(lambda: status(library)["ready"] == 10)
        assert names(search(library, folder="footage/incoming")) == {"long.mkv"}

        # Before the server has looked again.
        (folder / "long.mkv").unlink()
        (folder / "long.mkv").symlink_to(footage.parent / "secret.mp4")
        where = {"video": "footage/incoming/long.mkv", "seconds": 0}
        assert library.http.get("/v1/media/frame", params=where).status_code == 404
        assert not any(r["found"] for r in search(library, name="long").json().get("data", []))
    finally:
        shutil.rmtree(folder)
    wait_until(lambda: (status(library)["ready"], status(library)["skipped"]) == (9, 4))


def test_only_listed_videos_are_reachable(library, footage):
    for video in [
        *("footage/../secret.mp4", "../secret.mp4", str(footage.parent / "secret.mp4")),
        *("footage/day 1/out.mp4", "footage/day 1/up/secret.mp4", "footage/day 1/Café <b>.srt"),
        *(str(footage / "kinds" / "plain.mp4"), "footage/kinds", "", "\0"),
    ]:
        where = {"video": video, "seconds": 0, "start_seconds": 0, "end_seconds": 1}
        replies = [
            library.http.get(f"/v1/media/{k}", params=where)
            for k in ("frame", "original", "preview")
        ]
        replies.append(
            library.http.post(
                "/v1/exports", json={"format": "clips", "data": [picked(video, (0, 1))]}
            )
        )
        assert [reply.status_code for reply in replies] == [404] * 4, video


def test_the_cookie_opens_media_and_nothing_else(library):
    granted = library.http.get("/v1/status").headers["set-cookie"]
    assert "HttpOnly" in granted and "SameSite=strict" in granted and "same" not in granted
    cookie, media = granted.partition(";")[0], f"/v1/media/frame?video={TAPE}&seconds=0"

    def answer(method, path, cookie):
        return httpx.request(method, library.url + path, headers={"Cookie": cookie}).status_code

    assert answer("GET", media, cookie) == 200
    for method, path, sent in [
        *(("GET", media, wrong) for wrong in ("a=b", cookie[:-1], cookie.replace("=", "=9"))),
        *(("GET", path, cookie) for path in ("/v1/status", "/v1/files", "/metrics")),
        *(("POST", path, cookie) for path in ("/v1/search", "/v1/exports", media)),
    ]:
        assert answer(method, path, sent) == 401, (method, path, sent)


def test_a_file_is_served_as_it_is_only_where_its_clock_can_be_trusted(library, footage):
    def original(name):
        where = {"video": f"footage/kinds/{name}"}
        return library.http.get("/v1/media/original", params=where, headers={"Range": "bytes=4-9"})

    for name in ("plain.mp4", "vp9.webm"):
        assert original(name).content == (footage / "kinds" / name).read_bytes()[4:10]
    for name in ("mpeg4.avi", "h264.ts", "plain.mkv", "late.mkv", "late.mp4"):
        assert original(name).json()["error"]["code"] == "needs_preview"


def test_a_preview_holds_its_frames_and_is_bounded(library):
    def preview(start, end):
        where = {"video": TAPE, "start_seconds": start, "end_seconds": end}
        return library.http.get("/v1/media/preview", params=where)

    assert numbers_in(preview(1.02, 2).content) == list(range(25, 50))
    assert "ends at 4.0 s" in preview(9, 10).json()["error"]["message"]
    assert [preview(*span).status_code for span in [(2, 1), (0, 31), ("nan", 1)]] == [400] * 3


def test_picked_moments_are_taken_away(library, footage):
    def export(format, *data, **more):
        return library.http.post("/v1/exports", json={"format": format, "data": data, **more})

    both = picked(TAPE, (1, 1.2)), picked(CAFE, (2, 2.2))
    with ZipFile(io.BytesIO(export("clips", *both).content)) as archive:
        clips = {name: numbers_in(archive.read(name)) for name in archive.namelist()}
    assert clips == {
        "bars_01_h264_1.0-1.2s.mp4": [25, 26, 27, 28, 29],
        "bars_02_Café-b_2.0-2.2s.mp4": [50, 51, 52, 53, 54],
    }
    assert numbers_in(export("clips", both[0], pad_seconds=0.04).content) == list(range(24, 31))
    rows = list(csv.reader(export("csv", *both).content.decode("utf-8-sig").splitlines()))
    assert [row[:5] for row in rows[1:]] == [
        [TAPE, "'=bars", "1", "1.0", "1.2"],
        [CAFE, "'=bars", "2", "2.0", "2.2"],
    ]
    assert "00:00:01,000 --> 00:00:01,200" in export("srt", both[0]).text
    [clip] = adapters.read_from_string(export("otio", both[0]).text).find_clips()
    assert clip.media_reference.target_url == (footage / "kinds" / "h264.ts").as_uri()
    assert (
        export("edl", *search(library, max_moments=3).json()["data"]).text.count("CLIP NAME") == 3
    )
    for refused in (picked(TAPE), picked(TAPE, (2, 1)), picked(TAPE, (0, 4000))):
        assert export("clips", refused).status_code == 400


def test_a_sound_file_is_searched_by_its_words_and_previewed(library, footage):
    (folder := footage / "radio").mkdir()
    try:
        write_sound(folder / "talk.m4a")
        (folder / "talk.srt").write_text("1\n00:00:00,200 --> 00:00:00,800\nGood evening all\n")
        query, where = 'someone says "good evening"', {"video": "footage/radio/talk.m4a"}
        wait_until(lambda: names(search(library, query, name="talk")) == {"talk.m4a"})
        where |= {"start_seconds": 0.2, "end_seconds": 0.8}
        with av.open(
            io.BytesIO(library.http.get("/v1/media/preview", params=where).content)
        ) as got:
            assert got.duration / av.time_base == pytest.approx(0.6, abs=0.05)

        data = [picked(where["video"], (0, 0.5)), picked(TAPE, (1, 1.2)), picked("gone é", (0, 1))]
        clips, otio, table = (
            library.http.post("/v1/exports", json={"format": format, "data": data})
            for format in ("clips", "otio", "csv")
        )
        with ZipFile(io.BytesIO(clips.content)) as archive:
            assert archive.namelist() == ["bars_02_h264_1.0-1.2s.mp4", "left-out.txt"]
            reasons = archive.read("left-out.txt").decode()
        assert "footage/radio/talk.m4a" in reasons and "gone é" in reasons
        assert "gone é (and 1 more)" in unquote(clips.headers["X-Left-Out"])
        assert "h264.ts" in otio.text and "X-Left-Out" in otio.headers
        assert "gone é" in table.text and "X-Left-Out" not in table.headers
    finally:
        shutil.rmtree(folder)
    wait_until(lambda: "footage/radio" not in status(library)["folders"])


async def test_a_changed_file_is_named_by_a_search_and_keeps_its_index(unasked, tmp_path, caplog):
    (root := tmp_path / "films").mkdir()
    one, _ = (write_numbered(root / f"{count}.mp4", count) for count in (5, 6))
    observer = Observer()
    async with AsyncGrounder(Settings(**unasked), observer=observer) as grounder:
        films = Library([root], grounder)
        observer.skipped, [folder] = films.note_failure, films._folders

        async def update():
            await folder._look()
            await folder._update(folder.listing)

        async def find(**filters):
            return (await films.search("bars", None, Filters(**filters), {}))[0]

        await update()
        whole = folder.listing
        renamed = one.rename(root / "renamed.mp4")
        [result] = await find()
        assert "could not be searched: films/5.mp4 changed" in result.warnings[-1]
        with pytest.raises(ApiError, match=r"409: films/5\.mp4 changed"):
            await find(name="5")
        assert "not searched: films/5.mp4" in caplog.text

        updating = asyncio.create_task(update())
        while not updating.done():
            renamed.chmod(0o644)
            await asyncio.sleep(0.1)
        assert [result.video for result in await find()] == ["films/6.mp4"]
        assert set(await grounder.indexed(whole)) == {"5.mp4", "6.mp4"}
        await update()
        assert set(await grounder.indexed(whole)) == {"6.mp4"}


def test_a_failed_index_is_the_servers_fault_and_only_the_log_names_it(caplog):
    refusal = ApiError.of(SearchIndexError("the index in /srv/cache failed"))
    assert (refusal.status_code, refusal.code) == (503, "index_failed")
    assert "/srv" not in refusal.detail and "/srv/cache" in caplog.text


def test_a_server_with_no_library_says_so(server):
    assert server.http.get("/v1/status").json() == {"models": "ok", "library": None}
    assert search(server).json()["error"]["code"] == "no_library"


def test_a_start_past_the_end_names_no_flag(server, file_id):
    message = server.ground(file_id=file_id, from_seconds=60).json()["error"]["message"]
    assert "nothing from 60 s" in message and "--" not in message


def test_a_library_must_be_a_folder_outside_the_others(footage):
    assert_refused(run("serve", library=footage / "none"), "is not a folder")
    assert_refused(run("serve", f"--library={footage}", library=footage / "kinds"), "already holds")
