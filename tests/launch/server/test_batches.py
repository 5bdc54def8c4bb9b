"""The Batch API, through the official client."""

import base64
import json
import os
import shutil

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from tests.support.clips import write_numbered
from tests.support.serving import serving, wait_until

CHAT, RESPONSES, GROUNDINGS = "/v1/chat/completions", "/v1/responses", "/v1/groundings"
SCANS = {"name": "dart_vtg_feature_lookups_total", "origin": "scan"}
ENDED = {"completed", "failed", "expired", "cancelled"}


def line(custom_id, body, url=CHAT):
    return json.dumps({"custom_id": custom_id, "method": "POST", "url": url, "body": body})


def chat(video, query="a cat", **more):
    part = {"type": "video_url", "video_url": {"url": video}}
    if video.startswith("file-"):
        part = {"type": "file", "file": {"file_id": video}}
    message = {"role": "user", "content": [part, {"type": "text", "text": query}]}
    return {"model": "dart-vtg", "messages": [message], "method": "similarity", **more}


def many(video, count, **more):
    return [line(f"row {n}", chat(video, f"cat {n}", **more)) for n in range(count)]


def submit(client, lines, endpoint=CHAT, encoding="utf-8", **options):
    content = "".join(f"{text}\n" for text in lines).encode(encoding)
    file = client.files.create(file=("requests.jsonl", content), purpose="batch")
    options = {"completion_window": "24h", **options}
    batch = client.batches.create(input_file_id=file.id, endpoint=endpoint, **options)
    client.files.delete(file.id)
    return batch


def once(client, batch, condition=lambda batch: batch.status in ENDED):
    return wait_until(lambda: condition(now := client.batches.retrieve(batch.id)) and now)


def is_under_way(batch):
    return batch.request_counts.completed


def rows_of(client, file_id):
    return [json.loads(text) for text in client.files.content(file_id).iter_lines()]


def result_of(row):
    return json.loads(ChatCompletion(**row["response"]["body"]).choices[0].message.content)


def test_each_row_gets_what_a_request_would_and_a_bad_one_fails_alone(client, file_id):
    good = chat(file_id, method="refined")
    lines = [
        line("good", good | {"stream": True}),
        "",
        '{"custom_id": "cut short", "bo',
        line("no video", chat("notes.mp4")),
        line("outside", chat("../a.mp4")),
        line("bad value", chat(file_id, max_moments=0)),
        line("elsewhere", good, url=RESPONSES),
        line("deep", {"metadata": json.loads("[" * 100 + "]" * 100)}),
        line("猫", chat("a clip.mp4", "a rocket")),
    ]
    expiry = {"anchor": "created_at", "seconds": 3600}
    batch = submit(client, lines, metadata={"shoot": "1"}, output_expires_after=expiry)
    assert (batch.status, batch.expires_at) == ("validating", batch.created_at + 86_400)
    batch = once(client, batch)
    assert (batch.status, batch.metadata) == ("completed", {"shoot": "1"})
    assert batch.request_counts.to_dict() == {"total": 8, "completed": 2, "failed": 6}
    assert batch.created_at <= batch.in_progress_at <= batch.finalizing_at <= batch.completed_at

    first, last = rows_of(client, batch.output_file_id)
    direct = client.post(CHAT.removeprefix("/v1"), body=good, cast_to=ChatCompletion)
    assert result_of(first) == json.loads(direct.choices[0].message.content)
    assert batch.usage.total_tokens == direct.usage.total_tokens > 0
    assert (last["custom_id"], result_of(last)["query"]) == ("猫", "a rocket")
    output = client.files.retrieve(batch.output_file_id)
    assert (output.purpose, output.expires_at) == ("batch_output", output.created_at + 3600)

    def cause(row):
        if not (response := row["response"]):
            return row["custom_id"], f"line {row['error']['line']}", row["error"]["code"]
        return row["custom_id"], response["status_code"], response["body"]["error"]["code"]

    assert list(map(cause, rows_of(client, batch.error_file_id))) == [
        (None, "line 3", "invalid_json"),
        ("no video", 400, "unreadable_video"),
        ("outside", 403, "video_not_allowed"),
        ("bad value", 400, "invalid_value"),
        ("elsewhere", "line 7", "invalid_value"),
        (None, "line 8", "limit_exceeded"),
    ]
    with pytest.raises(openai.BadRequestError, match="is completed"):
        client.batches.cancel(batch.id)


def test_the_other_endpoints_and_files_as_windows_saves_them(client, file_id):
    parts = [{"type": "input_file", "file_id": file_id}, {"type": "input_text", "text": "a café"}]
    body = {"model": "dart-vtg", "input": [{"role": "user", "content": parts}]}
    responses = submit(client, [line("a", body, RESPONSES) + ",\r"], RESPONSES, "utf-16")
    body = {"file_id": file_id, "queries": ["a cat", "a rocket"]}
    groundings = submit(client, [line("a", body, GROUNDINGS)], GROUNDINGS, "utf-8-sig")
    batches = [once(client, batch) for batch in (groundings, responses)]
    [several], [one] = (rows_of(client, batch.output_file_id) for batch in batches)
    assert json.loads(Response(**one["response"]["body"]).output_text)["query"] == "a café"
    assert [result["query"] for result in several["response"]["body"]["data"]] == body["queries"]
    assert all(batch.usage.output_tokens and not batch.error_file_id for batch in batches)
    assert list(client.batches.list(limit=1))[:2] == batches


@pytest.mark.parametrize(
    ("lines", "code", "number"),
    [
        ([""], "empty_file", None),
        (["video,query", "a.mp4,a cat"], "invalid_json", 1),
        ([line("a", {}), line("b", {}), line("a", {})], "duplicate_custom_id", 3),
        (["{}"] * 50_001, "limit_exceeded", None),
    ],
    ids=["empty", "csv", "duplicate", "too many"],
)
def test_a_file_that_is_bad_as_a_whole_fails_its_batch(client, lines, code, number):
    batch = once(client, submit(client, lines))
    error = batch.errors.data[0]
    assert (batch.status, error.code, error.line) == ("failed", code, number)


def test_what_cannot_be_a_batch_is_refused_at_once(client, file_id):
    good = {"input_file_id": file_id, "endpoint": CHAT, "completion_window": "24h"}
    for change, status, param in [
        ({}, 400, "input_file_id"),  # it is a video
        ({"input_file_id": "file-gone"}, 404, "input_file_id"),
        ({"endpoint": "/v1/embeddings"}, 400, "endpoint"),
        ({"completion_window": "soon"}, 400, "completion_window"),
    ]:
        with pytest.raises(openai.APIStatusError) as refusal:
            client.batches.create(**good | change)
        assert (refusal.value.status_code, refusal.value.param) == (status, param)
    with pytest.raises(openai.NotFoundError):
        client.batches.retrieve("batch_gone")


def test_rows_share_their_videos_download_and_scan(client, server, web, media_root, tmp_path):
    write_numbered(media_root / "fetched.mp4", 13)
    inline = base64.b64encode(write_numbered(tmp_path / "inline.mp4", 14).read_bytes()).decode()
    videos = f"http://127.0.0.1:{web.server_port}/fetched.mp4", f"data:video/mp4;base64,{inline}"
    before = server.metric(**SCANS)
    lines = [line(str(n), chat(videos[n % 2], f"bars {n}")) for n in range(30)]
    rows = rows_of(client, once(client, submit(client, lines)).output_file_id)
    assert [result_of(row)["query"] for row in rows] == [f"bars {n}" for n in range(30)]
    assert (web.paths, server.metric(**SCANS)) == (["/fetched.mp4"], before + 2)


@pytest.mark.parametrize("ending", ["cancelled", "expired"])
def test_a_batch_that_ends_early_accounts_for_every_row(client, server, file_id, ending):
    window = "2s" if ending == "expired" else "24h"
    batch = submit(client, many(file_id, 2000, method="refined"), completion_window=window)
    if ending == "cancelled":
        once(client, batch, is_under_way)
        assert client.batches.cancel(batch.id).status == "cancelling"
    batch = once(client, batch)
    done = rows_of(client, batch.output_file_id) if batch.output_file_id else []
    rest = rows_of(client, batch.error_file_id)
    assert (batch.status, bool(getattr(batch, f"{ending}_at"))) == (ending, True)
    assert done or ending == "expired"
    assert (len(done), len(rest)) == (batch.request_counts.completed, batch.request_counts.failed)
    assert sorted(int(row["custom_id"][4:]) for row in done + rest) == list(range(2000))
    assert {row["error"]["code"] for row in rest} == {f"batch_{ending}"}
    wait_until(lambda: not (server.data / "batches-v1" / batch.id / "work").exists(), seconds=5)


def test_a_request_passes_a_batchs_long_videos(client, server, long_video, tmp_path):
    def upload(content):
        return client.files.create(file=("v.mp4", content + os.urandom(4)), purpose="vision").id

    before = server.metric(**SCANS)
    batch = submit(client, [line(str(n), chat(upload(long_video))) for n in range(3)])
    wait_until(lambda: server.metric(**SCANS) >= before + 2)
    # Too long for the decoders that are kept for short videos.
    video = upload(write_numbered(tmp_path / "v.mp4", 130, fps=1).read_bytes())
    assert server.ground(file_id=video, method="similarity").is_success
    assert client.batches.cancel(batch.id).request_counts.completed == 0
    assert once(client, batch).status == "cancelled"


def test_a_batch_outlives_a_kill_and_repeats_no_finished_row(tmp_path, unasked, clip):
    total = 1000
    with serving(tmp_path, **unasked) as server:
        client = server.client()
        batch = submit(client, many(server.upload(clip), total))
        counted = once(client, batch, is_under_way).request_counts.completed
        server.process.kill()
    assert counted < total
    shutil.copytree(tmp_path / "data", tmp_path / "other/data")
    with serving(tmp_path, **unasked) as server:
        client = server.client()
        batch = once(client, batch)
        rows = rows_of(client, batch.output_file_id)
        assert [result_of(row)["query"] for row in rows] == [f"cat {n}" for n in range(total)]
        assert batch.request_counts.to_dict() == {"total": total, "completed": total, "failed": 0}
        assert 0 < server.metric("dart_vtg_queries_total") <= total - counted
    # With other settings, no old answer is mixed with the new.
    with serving(tmp_path / "other", **unasked, sample_fps=2) as server:
        assert once(server.client(), batch).request_counts.completed == total
        assert server.metric("dart_vtg_queries_total") == total
