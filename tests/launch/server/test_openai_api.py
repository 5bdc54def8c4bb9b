"""The official client against the running server."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from openai.types import FileDeleted, FileObject, Model
from openai.types.chat import ChatCompletion
from pydantic import BaseModel

from dart_vtg import Grounder, Grounding
from tests.support.serving import serving, wait_until


@pytest.fixture(scope="module")
def expected(tiny, clip):
    with Grounder(**tiny, entropy_threshold=0) as grounder:
        return grounder.ground(clip, "a cat").model_copy(update={"video": clip.name})


@pytest.fixture
def chat(file_id):
    parts = [{"type": "file", "file": {"file_id": file_id}}, {"type": "text", "text": "a cat"}]
    return {"model": "dart-vtg", "messages": [{"role": "user", "content": parts}]}


@pytest.fixture
def response(file_id):
    parts = [{"type": "input_file", "file_id": file_id}, {"type": "input_text", "text": "a cat"}]
    return {"model": "dart-vtg", "input": [{"role": "user", "content": parts}]}


def test_chat_gives_the_librarys_result_and_its_true_token_usage(client, chat, expected):
    completion = client.chat.completions.create(
        **chat, temperature=0.7, max_tokens=5, n=1, user="u"
    )
    assert ChatCompletion.model_validate(completion.to_dict())
    assert Grounding.model_validate_json(completion.choices[0].message.content) == expected
    assert completion.usage.prompt_tokens == expected.usage.prompt_tokens > 0
    assert completion.usage.completion_tokens == expected.usage.completion_tokens > 0


def test_chat_streams(client, chat, expected):
    options = {"stream_options": {"include_usage": True}, "response_format": Grounding}
    with client.chat.completions.stream(**chat, **options) as stream:
        completion = stream.get_final_completion()
    assert completion.choices[0].message.parsed == expected
    assert completion.usage.prompt_tokens == expected.usage.prompt_tokens


def test_a_later_turn_reuses_the_conversations_video(client, chat):
    chat["messages"] += [
        {"role": "assistant", "content": "{}"},
        {"role": "user", "content": "a rocket"},
    ]
    result = (
        client.chat.completions.parse(**chat, response_format=Grounding).choices[0].message.parsed
    )
    assert (result.query, result.duration_seconds) == ("a rocket", 9)


@pytest.mark.parametrize("kind", ["file_data", "data URL", "path", "file URL"])
def test_every_way_of_sending_a_video(client, chat, clip, media_root, expected, kind):
    data = f"data:video/mp4;base64,{base64.b64encode(clip.read_bytes()).decode()}"
    urls = {
        "data URL": data,
        "path": "a clip.mp4",
        "file URL": (media_root / "a clip.mp4").as_uri(),
    }
    part = {"type": "video_url", "video_url": {"url": urls.get(kind)}}
    if kind == "file_data":
        part = {"type": "file", "file": {"file_data": data, "filename": "x.mp4"}}
    chat["messages"][0]["content"][0] = part
    content = client.chat.completions.create(**chat).choices[0].message.content
    assert Grounding.model_validate_json(content).moments == expected.moments


class Start(BaseModel):
    start_seconds: float


class Subset(BaseModel):
    found: bool
    moments: list[Start]
    route: str | None


class Recipe(BaseModel):
    steps: list[str]


class WrongType(BaseModel):
    found: str


class NeverNull(BaseModel):
    error: dict


def test_parse_takes_a_subset_of_the_fields(client, chat, expected):
    completion = client.chat.completions.parse(**chat, response_format=Subset)
    assert json.loads(completion.choices[0].message.content) == {
        "found": True,
        "moments": [{"start_seconds": expected.moments[0].start_seconds}],
        "route": "slow",
    }


@pytest.mark.parametrize(
    ("schema", "named"), [(Recipe, "steps"), (WrongType, "found"), (NeverNull, "error is null")]
)
def test_another_schema_is_refused(client, chat, schema, named):
    with pytest.raises(openai.BadRequestError, match=named):
        client.chat.completions.parse(**chat, response_format=schema)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", 2),
        ("logprobs", True),
        ("tools", [{"type": "function"}]),
        ("max_moments", 0),
        ("colour", 1),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(client, chat, name, value):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**chat, extra_body={name: value})
    assert (refusal.value.param, refusal.value.type) == (name, "invalid_request_error")


@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_video_is_a_400_that_shows_no_path(client, chat, media_root, stream):
    chat["messages"][0]["content"][0] = {"type": "video_url", "video_url": {"url": "notes.mp4"}}
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**chat, stream=stream)
    assert refusal.value.code == "unreadable_video"
    assert refusal.value.body["message"].startswith("notes.mp4 is not a video")


@pytest.mark.parametrize("is_inline", [False, True])
def test_responses_parse_stream_and_continue(client, response, expected, clip, is_inline):
    if is_inline:
        inline = {"file_data": base64.b64encode(clip.read_bytes()).decode(), "filename": clip.name}
        response["input"][0]["content"][0] = {"type": "input_file", **inline}
    first = client.responses.parse(**response, text_format=Grounding)
    assert first.output_parsed == expected
    assert first.usage.output_tokens == expected.usage.completion_tokens
    follow_up = {"model": "dart-vtg", "input": "a rocket", "previous_response_id": first.id}
    with client.responses.stream(**follow_up) as stream:
        text = "".join(
            event.delta for event in stream if event.type == "response.output_text.delta"
        )
        assert stream.get_final_response().output_text == text
    assert json.loads(text)["query"] == "a rocket"
    with pytest.raises(openai.NotFoundError):
        client.responses.create(**follow_up | {"previous_response_id": "resp_gone"})


def test_a_response_is_retrieved_replayed_and_deleted(client, response):
    made, unstored = (client.responses.create(**response, store=store) for store in (True, False))
    assert client.responses.retrieve(made.id) == made
    events = list(client.responses.retrieve(made.id, stream=True, starting_after=3))
    assert (events[0].sequence_number, events[-1].response) == (4, made)
    client.responses.delete(made.id)
    for gone in (made.id, unstored.id):
        for call in (client.responses.retrieve, client.responses.delete):
            with pytest.raises(openai.NotFoundError):
                call(gone)
        with pytest.raises(openai.NotFoundError):
            client.responses.create(model="dart-vtg", input="a cat", previous_response_id=gone)


def test_a_video_reference_is_read_on_the_server_only(client, response, file_id, expected):
    def ask(tool_execution, **part):
        response["input"][0]["content"][0] = {"type": "input_video_reference", **part}
        tools = [{"type": "video_read", "execution": tool_execution}]
        return client.responses.parse(**response, tools=tools, text_format=Grounding)

    assert ask("server", execution="server", file_id=file_id).output_parsed == expected
    for tool_execution, param in [("client", "tools"), ("server", "input")]:
        with pytest.raises(openai.BadRequestError, match="upload the video") as refusal:
            ask(tool_execution, execution="client", video_id="local")
        assert refusal.value.param == param


def test_a_vllm_clients_options_change_nothing_and_its_frame_list_is_named(client, chat, expected):
    options = {
        "mm_processor_kwargs": {"fps": 2, "do_sample_frames": True},
        "media_io_kwargs": {"video": {"num_frames": 8}},
        "chat_template_kwargs": {"enable_thinking": False},
    }
    completion = client.chat.completions.create(**chat, extra_body=options)
    assert Grounding.model_validate_json(completion.choices[0].message.content) == expected
    frames = {"url": "data:video/jpeg;base64,/9j/4AAQ,/9j/4AAQ"}
    chat["messages"][0]["content"][0] = {"type": "video_url", "video_url": frames}
    with pytest.raises(openai.BadRequestError, match="is a list of frames"):
        client.chat.completions.create(**chat)


def test_a_body_of_countless_empty_items_is_refused_unparsed(server):
    before = server.metric("process_resident_memory_bytes")
    body = b'{"model": "dart-vtg", "messages": [' + b"{}," * 7_000_000 + b"{}]}"
    reply = server.http.post(
        "/v1/chat/completions", content=body, headers={"Content-Type": "application/json"}
    )
    assert (reply.status_code, "200,000 values" in reply.text) == (413, True)
    assert server.metric("process_resident_memory_bytes") < before + 50e6


def test_models(client, chat):
    assert [Model.model_validate(model.to_dict()).id for model in client.models.list()] == [
        "dart-vtg"
    ]
    with pytest.raises(openai.NotFoundError, match='no model "gpt"'):
        client.chat.completions.create(**chat | {"model": "gpt"})


def test_files_are_listed_in_pages_retrieved_and_deleted(client):
    made = [
        client.files.create(file=(f"../{n}猫.mp4", b"x" * n), purpose="batch") for n in range(3)
    ]
    assert [(file.filename, file.bytes) for file in made] == [(f"{n}猫.mp4", n) for n in range(3)]
    assert FileObject.model_validate(client.files.retrieve(made[2].id).to_dict()) == made[2]
    assert client.files.content(made[2].id).read() == b"xx"
    deleted = [client.files.delete(file.id) for file in client.files.list(purpose="batch", limit=2)]
    assert [FileDeleted.model_validate(one.to_dict()).id for one in deleted] == [
        f.id for f in made[::-1]
    ]
    with pytest.raises(openai.NotFoundError):
        client.files.retrieve(made[0].id)


def test_a_file_expires_and_frees_its_room(client, server):
    def upload(seconds):
        expiry = {"anchor": "created_at", "seconds": seconds}
        return client.files.create(file=("a.mp4", b"x"), purpose="vision", expires_after=expiry)

    kept, brief = upload(3600), upload(1)
    assert kept.expires_at == kept.created_at + 3600
    wait_until(lambda: not (server.data / "uploads-v1" / brief.id).exists(), seconds=10)
    assert client.files.list(purpose="vision").data[0] == kept
    with pytest.raises(openai.BadRequestError, match=r"expires_after\.seconds"):
        upload(0)


def test_groundings_answers_the_good_queries_beside_a_bad_one(server, file_id):
    good, bad = server.ground(
        "a cat", "", file_id=file_id, method="similarity", max_moments=2
    ).json()["data"]
    assert (len(good["moments"]), good["route"], bad["error"]["code"]) == (2, None, "invalid_query")


def test_generated_requests_get_documented_answers(tmp_path, tiny):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    schemathesis = [Path(sys.executable).with_name("schemathesis"), "run", f"--checks={checks}"]
    schemathesis += ["--seed=1", "--max-examples=40", "--suppress-health-check=all"]
    # With default settings, the server fetches no generated address and reads no generated path.
    with serving(tmp_path, **tiny) as server:
        command = [*schemathesis, f"{server.url}/openapi.json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_request_sets_its_own_range_and_minimum(client, chat, server, file_id):
    body = {"from_seconds": "0:04", "to_seconds": 6, "every": True, "min_score": 0.5}
    content = client.chat.completions.create(**chat, extra_body=body).choices[0].message.content
    result = Grounding.model_validate_json(content)
    assert (result.found, result.min_score) == (True, 0.5)
    assert all(4 <= edge <= 6 for moment in result.moments for edge in moment.span)
    for bad, param in [
        ({"from_seconds": "noon"}, "from_seconds"),
        (body | {"to_seconds": 3}, "to_seconds"),
    ]:
        reply = server.ground(file_id=file_id, **bad)
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
